//! Why a simulation stopped early.

use std::fmt;
use std::time::Duration;

use crate::{Error, Rank};

/// The first thing that went wrong in a simulation.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("rank {rank} {cause}, at {time:?} with seed {seed}")]
#[non_exhaustive]
pub struct Failure {
    /// The seed that replays it.
    pub seed: u64,
    /// The virtual time.
    pub time: Duration,
    /// Where it showed.
    pub rank: Rank,
    /// What it was.
    pub cause: Cause,
}

/// The kinds of [`Failure`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The rank's engine did not start, or its program returned this error.
    #[error("failed: {0}")]
    Error(Error),
    /// One of the rank's threads panicked with this message.
    #[error("panicked: {0}")]
    Panic(String),
    /// The engine did what hardware punishes. That is a bug in tagwire.
    #[error("misused the device: {0}")]
    Misuse(String),
    /// The rank had not finished at the time limit.
    #[error("hangs")]
    Hang,
}

/// As `Display`, since `unwrap` shows this.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
