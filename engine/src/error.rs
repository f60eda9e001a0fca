//! The one error type of the crate.

use std::io;

use crate::tool::{Call, Safety};
use crate::{Rank, Rights, Target};

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call did not do its work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Back-pressure, not a failure: nothing was accepted. Drive progress and call again.
    #[error("no room for the operation yet; drive progress and try again")]
    WouldBlock,
    /// The wait's timeout passed. Nothing is cancelled.
    #[error("timed out")]
    TimedOut,
    /// A [`Wakeup`](crate::Wakeup) ended the wait. Nothing is cancelled.
    #[error("the wait was woken")]
    Woken,
    /// The bytes do not lie inside the region.
    #[error("{length} bytes at offset {offset} do not fit a region of {size} bytes")]
    OutOfRange {
        /// Where the access starts.
        offset: usize,
        /// How many bytes it covers.
        length: usize,
        /// The size of the region.
        size: usize,
    },
    /// A word is not at an address that is a multiple of its size.
    #[error("the word at offset {offset} is not aligned to its size")]
    Misaligned {
        /// The word's offset in its region.
        offset: usize,
    },
    /// The region's owner did not grant this kind of access.
    #[error("the region lacks the right {0}")]
    MissingRight(Rights),
    /// The job has no such rank.
    #[error("there is no rank {rank} in a job of {size}")]
    UnknownRank {
        /// The rank that was asked for.
        rank: Rank,
        /// The number of ranks.
        size: usize,
    },
    /// No completion target has that number.
    #[error("rank {rank} has no completion target {target}")]
    UnknownTarget {
        /// The rank that should hold the target.
        rank: Rank,
        /// The target's number.
        target: Target,
    },
    /// A signal slot must be a counter.
    #[error("completion target {target} of rank {rank} is not a counter, so not a signal slot")]
    NotACounter {
        /// The rank that holds the target.
        rank: Rank,
        /// The target's number.
        target: Target,
    },
    /// The number already names a completion target.
    #[error("completion target {0} exists already")]
    TargetTaken(Target),
    /// The engine has no inbox of that number.
    #[error("there is no inbox {inbox}: the setting `inboxes` is {count}")]
    UnknownInbox {
        /// The inbox that was asked for.
        inbox: usize,
        /// The number of inboxes.
        count: usize,
    },
    /// The bytes are not a handle that this job issued.
    #[error("not a region handle of this job")]
    GarbledHandle,
    /// The owner has deregistered the region.
    #[error("rank {rank} has deregistered the region")]
    StaleHandle {
        /// The region's owner.
        rank: Rank,
    },
    /// A region from one engine was used with another.
    #[error("the region belongs to another engine")]
    WrongEngine,
    /// A signal word cannot prove that data arrived where ordering is relaxed.
    #[error("a signal word cannot be used with a relaxed region; use a tag or a signal slot")]
    RelaxedRegion,
    /// A size or count is past a stated limit.
    #[error("{what} is {value}, past the limit of {limit}")]
    TooLarge {
        /// What was too large.
        what: &'static str,
        /// Its value.
        value: usize,
        /// The greatest value allowed.
        limit: usize,
    },
    /// An array does not have the length that the call's other arguments ask for.
    #[error("{what} has {length} elements, but {expected} are needed")]
    WrongLength {
        /// Which array.
        what: &'static str,
        /// Its length.
        length: usize,
        /// The length that is needed.
        expected: usize,
    },
    /// The call makes no sense as it was made.
    #[error("{0}")]
    Misuse(&'static str),
    /// A setting is unknown or its value is not allowed.
    #[error("{name}: {reason}")]
    Setting {
        /// The setting or environment variable.
        name: String,
        /// What is wrong, and what is expected.
        reason: String,
    },
    /// No RDMA device can serve, or the one in use has failed.
    #[error("no usable RDMA device: {0}")]
    Device(String),
    /// The device could not pin memory.
    #[error(
        "cannot pin {needed} more bytes: the locked-memory limit is {limit} bytes; raise it with \
         `ulimit -l unlimited` or memlock in /etc/security/limits.conf"
    )]
    LockedMemory {
        /// The bytes that were to be pinned.
        needed: usize,
        /// The process's `RLIMIT_MEMLOCK`.
        limit: u64,
    },
    /// The operating system or the device's driver refused.
    #[error("cannot {action}: {}", io::Error::from_raw_os_error(*errno))]
    System {
        /// What was being done.
        action: &'static str,
        /// The error number.
        errno: i32,
    },
    /// The ranks could not form a job.
    #[error("cannot start the job: {0}")]
    Bootstrap(String),
    /// A connection could not be made, or broke. The next operation connects again.
    #[error("the connection to rank {rank} failed: {reason}")]
    ConnectionFailed {
        /// The peer.
        rank: Rank,
        /// What the device or the peer reported.
        reason: String,
    },
    /// A rank ended without dropping its engine, or cannot be reached.
    #[error("rank {rank} is dead")]
    PeerDead {
        /// The dead rank.
        rank: Rank,
    },
    /// A rank that the call needs has dropped its engine.
    #[error("rank {rank} has left the job")]
    PeerLeft {
        /// The rank that left.
        rank: Rank,
    },
    /// A rank called [`Engine::end_job`](crate::Engine::end_job).
    #[error("rank {rank} ended the job with status {status}")]
    JobEnded {
        /// The rank that ended it.
        rank: Rank,
        /// The status that it gave.
        status: i32,
    },
    /// A handler tried to block or to drive progress.
    #[error("a handler may not block or drive progress")]
    InHandler,
    /// A handler panicked. It stays in place and the engine carries on.
    #[error("the handler of completion target {target} panicked: {message}")]
    HandlerPanicked {
        /// The handler's number.
        target: Target,
        /// The panic's message.
        message: String,
    },
    /// The destructor of a request's attribute panicked. The others still run.
    #[error("the destructor of a request's attribute panicked: {message}")]
    DestructorPanicked {
        /// The panic's message.
        message: String,
    },
    /// A tool's callback panicked. It stays in place and the engine carries on.
    #[error("a tool's callback panicked: {message}")]
    ToolPanicked {
        /// The panic's message.
        message: String,
    },
    /// The table of [`Call`]s forbids this at the safety level in force.
    #[error("a callback at the level {level} may not make the call `{}`", call.name())]
    NotAllowed {
        /// The table's row.
        call: Call,
        /// The level.
        level: Safety,
    },
    /// No variable, event type, field or category has the name that was looked up.
    #[error("there is no {0} of that name; `tagwire info --tools` lists them")]
    UnknownName(&'static str),
    /// No event source has that index.
    #[error("there is no event source {0}")]
    UnknownSource(usize),
    /// This engine cannot read the performance variable.
    #[error("the variable is not available: {0}")]
    Unavailable(&'static str),
    /// The engine was started by the parent of this forked process.
    #[error("the engine belongs to the parent of this forked process")]
    Forked,
    /// An argument of the C interface is null, or has a value that is not allowed.
    #[error("the argument `{name}` {problem}")]
    InvalidArgument {
        /// The argument or field.
        name: &'static str,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The library has a bug, and the C interface stopped its panic.
    #[error("a bug in tagwire: {message}")]
    Panicked {
        /// The panic's message.
        message: String,
    },
}

impl Error {
    /// For `map_err`: names the action that an operating-system error stopped.
    pub(crate) fn system<E: Into<io::Error>>(action: &'static str) -> impl FnOnce(E) -> Self {
        move |error| Self::System {
            action,
            errno: error.into().raw_os_error().unwrap_or(libc::EIO),
        }
    }

    pub(crate) fn check_limit(what: &'static str, value: usize, limit: usize) -> Result<()> {
        if value > limit { Err(Self::TooLarge { what, value, limit }) } else { Ok(()) }
    }

    #[inline]
    pub(crate) fn check_range(offset: usize, length: usize, size: usize) -> Result<()> {
        if crate::memory::fits(offset, length, size) {
            Ok(())
        } else {
            Err(Self::OutOfRange { offset, length, size })
        }
    }
}

/// An error, with the value that the call would have consumed.
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Refused<T> {
    /// Why the call failed.
    pub error: Error,
    /// The caller's value, unchanged.
    pub value: T,
}

impl<T> std::fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.error.fmt(f)
    }
}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}
