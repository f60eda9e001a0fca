//! The seam for the out-of-band channel, which carries connection set-up and liveness.

mod message;
mod sockets;
pub(crate) mod stream;

use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

pub(crate) use message::{Answer, Destination, Message, Question, encode};
pub(crate) use sockets::Sockets;

use crate::{Rank, Result};

/// A link that has carried nothing for this long is closed.
pub(crate) const IDLE_LIMIT: Duration = Duration::from_secs(5);

/// Ordered messages between any two ranks. Nothing here blocks except [`Self::sleep`].
pub(crate) trait OutOfBand: Send {
    /// How to reach this rank. Only members of the job may learn it.
    fn contact(&self) -> Vec<u8>;
    /// Takes every rank's contact, with whether it is on this node.
    fn introduce(&mut self, ranks: &[(&[u8], bool)]) -> Result<()>;
    /// `files` reach only ranks of this node.
    fn send(&mut self, to: Rank, message: &[u8], files: Vec<OwnedFd>, now: Duration);
    /// Sends what was queued, as far as it can. `poll` does so too.
    fn flush(&mut self);
    fn poll(&mut self, now: Duration) -> Vec<Event>;
    /// Sleeps until `poll` has work, one of `wakers` is readable, or the time is up.
    fn sleep(&mut self, wakers: &[BorrowedFd<'_>], timeout: Duration);

    /// Ends every link in good order. True once all that was sent has left.
    fn close(&mut self) -> bool;
}

pub(crate) enum Event {
    Message {
        from: Rank,
        bytes: Vec<u8>,
        files: Vec<OwnedFd>,
    },
    /// The rank's link to us ended without a goodbye.
    Lost(Rank),
    /// Nothing listens for the rank any more.
    Refused(Rank),
    /// A message could not be sent, through no fault of the rank.
    Unsent(Rank, String),
}
