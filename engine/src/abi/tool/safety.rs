//! Safety levels.

use std::ffi::{c_int, c_void};

use crate::Result;
use crate::abi::{guard, invalid, required, tw_error_t};
use crate::tool::Safety;

/// How careful a callback must be. Each level includes the limits of those before it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum tw_safety_t {
    /// Set-up: it may do anything.
    TW_SAFETY_NONE = 0,
    /// Inside a post or progress: it may not block in the engine.
    TW_SAFETY_RESTRICTED = 1,
    /// On the engine's own threads, or while another of the tool's callbacks runs.
    TW_SAFETY_THREAD_SAFE = 2,
    /// Inside a signal handler: no lock and no allocation.
    TW_SAFETY_ASYNC_SIGNAL_SAFE = 3,
}

impl From<Safety> for tw_safety_t {
    fn from(level: Safety) -> Self {
        match level {
            Safety::None => Self::TW_SAFETY_NONE,
            Safety::Restricted => Self::TW_SAFETY_RESTRICTED,
            Safety::ThreadSafe => Self::TW_SAFETY_THREAD_SAFE,
            Safety::AsyncSignalSafe => Self::TW_SAFETY_ASYNC_SIGNAL_SAFE,
        }
    }
}

/// A tool's code, with the data that was given with it.
pub type tw_tool_function_t = Option<extern "C" fn(data: *mut c_void)>;

pub(super) fn level(number: c_int) -> Result<Safety> {
    let level = Safety::ALL.get(number as usize).copied();
    level.ok_or_else(|| invalid("level", "is no tw_safety_t"))
}

pub(super) extern "C" fn current() -> c_int {
    Safety::current().map_or(-1, |level| tw_safety_t::from(level) as c_int)
}

pub(super) extern "C" fn within(
    number: c_int,
    function: tw_tool_function_t,
    data: *mut c_void,
) -> tw_error_t {
    match level(number) {
        // The guard is inside, so that a failure in a signal handler allocates nothing.
        Ok(level) => level.within(|| guard(|| required(function, "function").map(|run| run(data)))),
        Err(error) => guard(|| Err(error)),
    }
}
