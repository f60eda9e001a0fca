//! Ends a wait for something that was lost.
//!
//! A timeout would read the clock in every poll. Instead a thread wakes the waits once a tick, and a
//! wait that is woken counts the tick and goes on. A process that is stopped counts none.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use tagwire::{Error, Result, Wakeup};

use crate::Case;

const TICK: Duration = Duration::from_secs(1);
const LIMIT: Duration = Duration::from_secs(60);
/// The bytes that even an emulated device moves in a tick.
const SLOWEST: usize = 1 << 20;

pub(crate) struct Watchdog {
    pub limit: Duration,
    /// Dropping it ends the thread.
    _leash: Sender<()>,
}

/// What one thread has left of it in one trial.
pub(crate) struct Patience {
    pub wakeup: Wakeup,
    limit: u64,
    /// What had come at the last tick, and the ticks since that changed.
    last: (u64, u64),
    /// Once it has run out, as in `3 of 64 notifications came`.
    pub loss: Option<String>,
}

impl Watchdog {
    pub fn start(wakeups: Vec<Wakeup>) -> std::io::Result<Self> {
        let (_leash, held) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            while held.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                wakeups.iter().for_each(Wakeup::wake);
            }
        })?;
        Ok(Self { limit: LIMIT, _leash })
    }

    /// A whole burst of every sender may pass before anything shows.
    pub fn patience(&self, wakeup: &Wakeup, case: Case) -> Patience {
        let transfers = case.depth() * case.shape.senders * case.shape.threads;
        let for_bytes = case.size.saturating_mul(transfers) / SLOWEST;
        let limit = self.limit.div_duration_f64(TICK) as u64 + for_bytes as u64;
        Patience { wakeup: wakeup.clone(), limit, last: (0, 0), loss: None }
    }
}

impl Patience {
    /// Takes the error of a wait for `due` of `what`. Succeeds if the wait should be made again.
    #[cold]
    #[inline(never)]
    pub fn endure(&mut self, error: Error, came: u64, due: u64, what: &str) -> Result<()> {
        if error != Error::Woken {
            return Err(error);
        }
        self.last = (came, if came == self.last.0 { self.last.1 + 1 } else { 0 });
        if self.last.1 <= self.limit {
            return Ok(());
        }
        let time = TICK.mul_f64(self.limit as f64);
        self.loss = Some(format!("{came} of {due} {what} came, and then none for {time:?}"));
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ticks_without_an_arrival_use_it_up() {
        let mut patience = Patience { wakeup: Wakeup::new(), limit: 2, last: (0, 0), loss: None };
        let mut tick = |came| patience.endure(Error::Woken, came, 9, "tags").is_ok();
        assert!([0, 0, 1, 1, 1, 2, 2, 2].into_iter().all(&mut tick) && !tick(2));
        assert_eq!(patience.loss.unwrap(), "2 of 9 tags came, and then none for 2s");
    }
}
