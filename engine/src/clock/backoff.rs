//! The pace of a polling loop.

use std::time::Duration;

use super::{Clock, Wakeup, turn};

/// Spins, then yields the core, then sleeps for longer and longer.
pub(crate) struct Backoff {
    timeout: Option<Duration>,
    deadline: Option<Duration>,
    spins: u32,
    idle_since: Option<Duration>,
    /// When the loop last worked for others, which puts off its sleep but leaves it idle.
    needed_at: Option<Duration>,
}

/// A few microseconds: longer than a round trip, short enough where ranks share a core.
const SPINS: u32 = 128;
const YIELD_FOR: Duration = Duration::from_millis(5);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// A sleep overshoots the idle time so far by at most this share.
const SLEEP_SHARE: u32 = 32;

impl Backoff {
    #[inline]
    pub(crate) fn new(timeout: Option<Duration>) -> Self {
        Self { timeout, deadline: None, spins: 0, idle_since: None, needed_at: None }
    }

    /// Waits a little before the next poll. Fails once the timeout has passed.
    #[inline]
    pub(crate) fn pause(&mut self, clock: &dyn Clock, worked: bool) -> crate::Result<()> {
        self.pause_unless(None, clock, worked)
    }

    /// Also fails once `wakeup` is woken. A timeout comes first, so that a test never takes a wake.
    #[inline]
    pub(crate) fn pause_unless(
        &mut self,
        wakeup: Option<&Wakeup>,
        clock: &dyn Clock,
        worked: bool,
    ) -> crate::Result<()> {
        turn::after_poll(worked);
        if let Some(timeout) = self.timeout {
            let now = clock.now();
            if now >= *self.deadline.get_or_insert(now.saturating_add(timeout)) {
                return Err(crate::Error::TimedOut);
            }
        }
        if wakeup.is_some_and(Wakeup::take) {
            return Err(crate::Error::Woken);
        }
        if worked {
            (self.spins, self.idle_since) = (0, None);
        } else if self.spins < SPINS {
            self.spins += 1;
            std::hint::spin_loop();
        } else {
            self.rest(wakeup, clock);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn stay_awake(&mut self, needed_at: Option<Duration>) {
        self.needed_at = needed_at;
    }

    fn rest(&mut self, wakeup: Option<&Wakeup>, clock: &dyn Clock) {
        let now = clock.now();
        let since = *self.idle_since.get_or_insert(now);
        let idle = now.saturating_sub(since.max(self.needed_at.unwrap_or_default()));
        let sleep = (idle / SLEEP_SHARE).min(LONGEST_SLEEP);
        match wakeup {
            _ if idle < YIELD_FOR => clock.pause(Duration::ZERO),
            Some(wakeup) => clock.pause_unless(wakeup, sleep),
            None => clock.pause(sleep),
        }
    }

    /// How long the loop has found nothing to do, not counting the first spins.
    #[inline]
    pub(crate) fn idle(&self, clock: &dyn Clock) -> Duration {
        self.idle_since.map_or(Duration::ZERO, |since| clock.now().saturating_sub(since))
    }
}
