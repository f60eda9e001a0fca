//! The fixed number of each error.

use std::ffi::{CStr, c_int};

use crate::Error;

/// Why a call did not do its work. The numbers never change, and later versions may add more.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum tw_error_t {
    /// Success.
    TW_OK = 0,
    /// Back-pressure, not a failure: nothing was accepted. Drive progress and call again.
    TW_WOULD_BLOCK = 1,
    /// The wait's timeout passed. Nothing is cancelled.
    TW_TIMED_OUT = 2,
    /// The bytes do not lie inside the region.
    TW_OUT_OF_RANGE = 3,
    /// A word is not at an address that is a multiple of its size.
    TW_MISALIGNED = 4,
    /// The region's owner did not grant this kind of access.
    TW_MISSING_RIGHT = 5,
    /// The job has no such rank.
    TW_UNKNOWN_RANK = 6,
    /// No completion target has that number.
    TW_UNKNOWN_TARGET = 7,
    /// A signal slot must be a counter.
    TW_NOT_A_COUNTER = 8,
    /// The number already names a completion target.
    TW_TARGET_TAKEN = 9,
    /// The engine has no inbox of that number.
    TW_UNKNOWN_INBOX = 10,
    /// The bytes are not a handle that this job issued.
    TW_GARBLED_HANDLE = 11,
    /// The owner has deregistered the region.
    TW_STALE_HANDLE = 12,
    /// A region from one engine was used with another.
    TW_WRONG_ENGINE = 13,
    /// A signal word cannot prove that data arrived where ordering is relaxed.
    TW_RELAXED_REGION = 14,
    /// A size or count is past a stated limit.
    TW_TOO_LARGE = 15,
    /// An array does not have the length that the call's other arguments ask for.
    TW_WRONG_LENGTH = 16,
    /// The call makes no sense as it was made.
    TW_MISUSE = 17,
    /// A setting is unknown or its value is not allowed.
    TW_BAD_SETTING = 18,
    /// No RDMA device can serve, or the one in use has failed.
    TW_NO_DEVICE = 19,
    /// The device could not pin memory.
    TW_LOCKED_MEMORY = 20,
    /// The operating system or the device's driver refused.
    TW_SYSTEM_ERROR = 21,
    /// The ranks could not form a job.
    TW_START_FAILED = 22,
    /// A connection could not be made, or broke. The next operation connects again.
    TW_CONNECTION_FAILED = 23,
    /// A rank ended without freeing its engine, or cannot be reached.
    TW_PEER_DEAD = 24,
    /// A rank that the call needs has freed its engine.
    TW_PEER_LEFT = 25,
    /// A rank called `tw_end_job`.
    TW_JOB_ENDED = 26,
    /// A handler tried to block or to drive progress.
    TW_IN_HANDLER = 27,
    /// A handler written in Rust panicked.
    TW_HANDLER_PANICKED = 28,
    /// A destructor written in Rust panicked.
    TW_DESTRUCTOR_PANICKED = 29,
    /// A tool written in Rust panicked.
    TW_TOOL_PANICKED = 30,
    /// A tool's callback may not make this call at the safety level in force.
    TW_NOT_ALLOWED = 31,
    /// No variable, event type, field or category has the name that was looked up.
    TW_UNKNOWN_NAME = 32,
    /// No event source has that index.
    TW_UNKNOWN_SOURCE = 33,
    /// This engine cannot read the performance variable.
    TW_UNAVAILABLE = 34,
    /// The engine was started by the parent of this forked process.
    TW_FORKED = 35,
    /// An argument is null, or has a value that is not allowed.
    TW_INVALID_ARGUMENT = 36,
    /// The library has a bug. Its state may be damaged.
    TW_PANICKED = 37,
    /// `tw_wake` ended the wait. Nothing is cancelled.
    TW_WOKEN = 38,
}

impl tw_error_t {
    /// The number of `error`.
    pub fn of(error: &Error) -> Self {
        match error {
            Error::WouldBlock => Self::TW_WOULD_BLOCK,
            Error::TimedOut => Self::TW_TIMED_OUT,
            Error::OutOfRange { .. } => Self::TW_OUT_OF_RANGE,
            Error::Misaligned { .. } => Self::TW_MISALIGNED,
            Error::MissingRight(_) => Self::TW_MISSING_RIGHT,
            Error::UnknownRank { .. } => Self::TW_UNKNOWN_RANK,
            Error::UnknownTarget { .. } => Self::TW_UNKNOWN_TARGET,
            Error::NotACounter { .. } => Self::TW_NOT_A_COUNTER,
            Error::TargetTaken(_) => Self::TW_TARGET_TAKEN,
            Error::UnknownInbox { .. } => Self::TW_UNKNOWN_INBOX,
            Error::GarbledHandle => Self::TW_GARBLED_HANDLE,
            Error::StaleHandle { .. } => Self::TW_STALE_HANDLE,
            Error::WrongEngine => Self::TW_WRONG_ENGINE,
            Error::RelaxedRegion => Self::TW_RELAXED_REGION,
            Error::TooLarge { .. } => Self::TW_TOO_LARGE,
            Error::WrongLength { .. } => Self::TW_WRONG_LENGTH,
            Error::Misuse(_) => Self::TW_MISUSE,
            Error::Setting { .. } => Self::TW_BAD_SETTING,
            Error::Device(_) => Self::TW_NO_DEVICE,
            Error::LockedMemory { .. } => Self::TW_LOCKED_MEMORY,
            Error::System { .. } => Self::TW_SYSTEM_ERROR,
            Error::Bootstrap(_) => Self::TW_START_FAILED,
            Error::ConnectionFailed { .. } => Self::TW_CONNECTION_FAILED,
            Error::PeerDead { .. } => Self::TW_PEER_DEAD,
            Error::PeerLeft { .. } => Self::TW_PEER_LEFT,
            Error::JobEnded { .. } => Self::TW_JOB_ENDED,
            Error::InHandler => Self::TW_IN_HANDLER,
            Error::HandlerPanicked { .. } => Self::TW_HANDLER_PANICKED,
            Error::DestructorPanicked { .. } => Self::TW_DESTRUCTOR_PANICKED,
            Error::ToolPanicked { .. } => Self::TW_TOOL_PANICKED,
            Error::NotAllowed { .. } => Self::TW_NOT_ALLOWED,
            Error::UnknownName(_) => Self::TW_UNKNOWN_NAME,
            Error::UnknownSource(_) => Self::TW_UNKNOWN_SOURCE,
            Error::Unavailable(_) => Self::TW_UNAVAILABLE,
            Error::Forked => Self::TW_FORKED,
            Error::InvalidArgument { .. } => Self::TW_INVALID_ARGUMENT,
            Error::Panicked { .. } => Self::TW_PANICKED,
            Error::Woken => Self::TW_WOKEN,
        }
    }
}

/// The name of an error number, or "unknown".
pub fn error_name(number: c_int) -> &'static CStr {
    const NAMES: &[&CStr] = &[
        c"TW_OK",
        c"TW_WOULD_BLOCK",
        c"TW_TIMED_OUT",
        c"TW_OUT_OF_RANGE",
        c"TW_MISALIGNED",
        c"TW_MISSING_RIGHT",
        c"TW_UNKNOWN_RANK",
        c"TW_UNKNOWN_TARGET",
        c"TW_NOT_A_COUNTER",
        c"TW_TARGET_TAKEN",
        c"TW_UNKNOWN_INBOX",
        c"TW_GARBLED_HANDLE",
        c"TW_STALE_HANDLE",
        c"TW_WRONG_ENGINE",
        c"TW_RELAXED_REGION",
        c"TW_TOO_LARGE",
        c"TW_WRONG_LENGTH",
        c"TW_MISUSE",
        c"TW_BAD_SETTING",
        c"TW_NO_DEVICE",
        c"TW_LOCKED_MEMORY",
        c"TW_SYSTEM_ERROR",
        c"TW_START_FAILED",
        c"TW_CONNECTION_FAILED",
        c"TW_PEER_DEAD",
        c"TW_PEER_LEFT",
        c"TW_JOB_ENDED",
        c"TW_IN_HANDLER",
        c"TW_HANDLER_PANICKED",
        c"TW_DESTRUCTOR_PANICKED",
        c"TW_TOOL_PANICKED",
        c"TW_NOT_ALLOWED",
        c"TW_UNKNOWN_NAME",
        c"TW_UNKNOWN_SOURCE",
        c"TW_UNAVAILABLE",
        c"TW_FORKED",
        c"TW_INVALID_ARGUMENT",
        c"TW_PANICKED",
        c"TW_WOKEN",
    ];
    NAMES.get(number as usize).copied().unwrap_or(c"unknown")
}
