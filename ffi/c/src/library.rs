//! The version, and failures.

use std::ffi::{c_char, c_int};

use tagwire::abi::{self, tw_error_t};

/// The version of this header: major * 10000 + minor * 100 + patch.
pub const TW_VERSION: u32 = 100;

/// The version of the library that is loaded, in the form of `TW_VERSION`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_version() -> u32 {
    TW_VERSION
}

/// The same as text, such as "0.1.0". Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_version_string() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The name of an error number, such as "TW_TIMED_OUT", or "unknown". Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_error_name(error: c_int) -> *const c_char {
    abi::error_name(error).as_ptr()
}

/// This thread's last failure, or `TW_OK` if it has had none. Success does not clear it.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_last_error() -> tw_error_t {
    abi::last_error().as_ref().map_or(tw_error_t::TW_OK, tw_error_t::of)
}

/// Describes this thread's last failure. Never null, and valid until the thread calls this again
/// after another failure. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_last_message() -> *const c_char {
    abi::last_message()
}
