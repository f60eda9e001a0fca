//! The guard around every entry point, and the thread's last failure.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::tw_error_t;
use crate::process::panic_message;
use crate::tool::Safety;
use crate::{Error, Result};

struct Last {
    error: Option<Error>,
    /// Made on demand, so that `WouldBlock` stays cheap.
    message: Option<CString>,
    is_described: bool,
}

thread_local! {
    static LAST: RefCell<Last> =
        const { RefCell::new(Last { error: None, message: None, is_described: false }) };
}

/// None in a signal handler, where the first use could allocate, and while the thread exits.
fn with_last<T>(work: impl FnOnce(&mut Last) -> T) -> Option<T> {
    if Safety::current() == Some(Safety::AsyncSignalSafe) {
        return None;
    }
    LAST.try_with(|last| last.try_borrow_mut().ok().map(|mut last| work(&mut last))).ok()?
}

/// Runs an entry point's body, and turns its error or its panic into a number.
#[inline(always)]
pub fn guard(body: impl FnOnce() -> Result<()>) -> tw_error_t {
    guard_or(
        tw_error_t::TW_PANICKED,
        #[inline(always)]
        || body().map_or_else(fail, |()| tw_error_t::TW_OK),
    )
}

/// Runs the body of an entry point that returns no error number. A panic gives `fallback`.
#[inline(always)]
pub fn guard_or<T>(fallback: T, body: impl FnOnce() -> T) -> T {
    // The wrapper's own call would not always be inlined.
    let body = AssertUnwindSafe(body);
    catch_unwind(
        #[inline(always)]
        move || { body }.0(),
    )
    .unwrap_or_else(|panic| {
        note_panic(panic);
        fallback
    })
}

#[cold]
#[inline(never)]
fn note_panic(panic: Box<dyn std::any::Any + Send>) {
    fail(Error::Panicked { message: panic_message(&*panic).to_owned() });
}

/// Makes `error` the thread's last failure, and returns its number.
#[cold]
#[inline(never)]
pub fn fail(error: Error) -> tw_error_t {
    let number = tw_error_t::of(&error);
    with_last(|last| (last.error, last.is_described) = (Some(error), false));
    number
}

/// The thread's last failure.
pub fn last_error() -> Option<Error> {
    with_last(|last| last.error.clone())?
}

/// Its message, or an empty one. It lasts until the thread asks for that of a later failure.
pub fn last_message() -> *const c_char {
    let describe = |last: &mut Last| {
        if !std::mem::replace(&mut last.is_described, true) {
            last.message = CString::new(last.error.as_ref()?.to_string().replace('\0', " ")).ok();
        }
        last.message.as_deref().map(|message| message.as_ptr())
    };
    with_last(describe).flatten().unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_failure() {
        assert_eq!(guard(|| panic!("oops")), tw_error_t::TW_PANICKED);
        assert_eq!(last_error(), Some(Error::Panicked { message: "oops".into() }));
    }

    #[test]
    fn a_signal_handler_leaves_the_last_failure_alone() {
        fail(Error::TimedOut);
        let number = Safety::AsyncSignalSafe.within(|| fail(Error::WouldBlock));
        assert_eq!((number, last_error()), (tw_error_t::TW_WOULD_BLOCK, Some(Error::TimedOut)));
    }
}
