//! Most routines have no way to return an error, so a failure ends the job.

use std::ffi::{CStr, c_char};
use std::fmt::Display;
use std::io::Write;

use tagwire::{Error, Result};

use crate::runtime::{self, Runtime};

/// The name of the routine that the program called.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Routine(*const c_char);

impl Routine {
    pub const fn named(name: &'static CStr) -> Self {
        Self(name.as_ptr())
    }

    /// One write, so that the lines of several PEs do not mix.
    pub fn say(self, message: impl Display) {
        // SAFETY: every name is a literal.
        let name = unsafe { CStr::from_ptr(self.0) }.to_string_lossy();
        let place = Runtime::last().map(|runtime| format!(" on PE {}", runtime.me));
        let line = format!("{name}{}: {message}\n", place.unwrap_or_default());
        // There is nowhere else to report to.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    #[cold]
    #[inline(never)]
    pub fn fail(self, cause: impl Display) -> ! {
        self.say(cause);
        runtime::tws_global_exit(1)
    }

    #[inline(always)]
    pub fn check<T>(self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| self.give_up(error))
    }

    #[cold]
    #[inline(never)]
    fn give_up(self, error: Error) -> ! {
        match error {
            Error::JobEnded { status, .. } => runtime::tws_global_exit(status),
            Error::Misaligned { .. } => self.fail("the variable is not aligned to its size"),
            Error::OutOfRange { length, .. } => self.fail(format_args!(
                "{length} bytes from that address are not all symmetric: they pass the end of the \
                 heap or of the global variables"
            )),
            error => self.fail(error),
        }
    }

    #[cold]
    #[inline(never)]
    pub fn no_such_pe(self, pe: i32, size: usize) -> ! {
        self.fail(format_args!("there is no PE {pe} in a team of {size}"))
    }

    #[cold]
    #[inline(never)]
    pub fn not_symmetric(self, address: usize) -> ! {
        self.fail(format_args!(
            "the address {address:#x} is not symmetric: it is neither in the symmetric heap nor a \
             writable global or static variable of the program"
        ))
    }
}
