//! What a session needs of a launcher's protocol, and how it calls one safely.

use std::sync::mpsc;
use std::time::Duration;

use crate::{Error, Rank, Result, process};

/// How long the other ranks have to hear that the job has ended, and to flush their output.
pub(super) const GRACE: Duration = Duration::from_secs(1);

/// A launcher's protocol. Any call may block for ever.
pub(super) trait Client: Send + Sync {
    /// This process's rank, and the number of ranks.
    fn place(&self) -> (Rank, usize);

    /// Whether the launcher reports a rank that it has killed instead of the job's status, as srun
    /// does. The ranks must then leave by themselves, and an abort is only the last resort.
    fn kills_hide_status(&self) -> bool;

    /// The time between the exit of the rank that ended the job and the abort.
    fn abort_delay(&self) -> Duration {
        if self.kills_hide_status() { 3 * GRACE } else { GRACE }
    }

    /// `key` is the same on all ranks, and new.
    fn allgather(&self, key: &str, mine: &[u8]) -> Result<Vec<Vec<u8>>, String>;

    /// Says that this process's exit is an orderly one.
    fn finalize(&self);

    /// Does what it can towards ending the job while this process lives. Returns whether that is
    /// all, or else [`Self::abort`] is due at exit.
    fn prepare_end(&self, status: i32, is_first: bool) -> bool;

    /// Ends the job, perhaps with this process.
    fn abort(&self, status: i32);
}

/// Runs `call` on a thread that takes no signals, nor then do any that it starts. After `timeout`
/// the thread is left behind.
pub(super) fn within<T: Send + 'static>(
    timeout: Duration,
    late: &str,
    call: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    let thread = process::spawn("tagwire-launch", move || _ = sender.send(call()))?;
    let outcome = receiver.recv_timeout(timeout).map_err(|_| format!("{late} within {timeout:?}"));
    outcome.inspect(|_| _ = thread.join()).flatten().map_err(Error::Bootstrap)
}
