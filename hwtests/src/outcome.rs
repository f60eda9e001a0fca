//! What a test returns.

use std::error::Error;
use std::fmt;
use std::panic::Location;

pub type Outcome<T = ()> = Result<T, Failure>;

/// An unexpected error, with the place of the `?` that met it.
pub struct Failure(String);

impl<E: Into<Box<dyn Error>>> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        Self(format!("error at {}: {}", Location::caller(), error.into()))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Asserts that a result is an error of this pattern.
macro_rules! assert_fails {
    ($result:expr, $pattern:pat $(if $guard:expr)? $(,)?) => {
        match &$result.err().map(tagwire::Error::from) {
            Some($pattern) $(if $guard)? => {}
            other => panic!("expected {}, got {other:?}", stringify!($pattern $(if $guard)?)),
        }
    };
}
pub(crate) use assert_fails;
