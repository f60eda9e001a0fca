//! The version, and failures.

use std::ffi::{c_char, c_int};

use tagwire::Error;
use tagwire::abi::{self, tw_error_t};

use crate::arguments::NONE;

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

/// The rank that this thread's last failure names, such as the dead one, or `TW_NONE`.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_last_rank() -> usize {
    use Error::*;
    match abi::last_error() {
        Some(PeerDead { rank } | PeerLeft { rank } | JobEnded { rank, .. }) => rank,
        Some(StaleHandle { rank } | ConnectionFailed { rank, .. } | UnknownRank { rank, .. }) => {
            rank
        }
        Some(UnknownTarget { rank, .. } | NotACounter { rank, .. }) => rank,
        _ => NONE,
    }
}

/// If this thread's last failure is `TW_JOB_ENDED`, the job's status; if it is `TW_SYSTEM_ERROR`,
/// the errno. Otherwise 0. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_last_status() -> c_int {
    match abi::last_error() {
        Some(Error::JobEnded { status, .. } | Error::System { errno: status, .. }) => status,
        _ => 0,
    }
}

/// How many completion targets an inbox or a context can hold. They are numbered from 0.
pub const TW_TARGETS: u16 = 1024;
/// The largest tag or slot value that rides in the immediate. A larger one costs a second request.
pub const TW_MAX_IMMEDIATE_TAG: u64 = 1048575;
/// The most metadata on a tagged put or get, in bytes.
pub const TW_MAX_METADATA: usize = 64;
/// The longest message, in bytes.
pub const TW_MAX_MESSAGE: usize = 8192;
/// The most `bytes` that `tw_try_post` takes.
pub const TW_MAX_COPIED: usize = 16384;

// cbindgen needs the numbers spelled out.
const _: () = assert!(
    TW_TARGETS == tagwire::TARGETS
        && TW_MAX_IMMEDIATE_TAG == tagwire::MAX_IMMEDIATE_TAG
        && TW_MAX_METADATA == tagwire::MAX_METADATA
        && TW_MAX_MESSAGE == tagwire::MAX_MESSAGE
        && TW_MAX_COPIED == tagwire::MAX_COPIED
);
