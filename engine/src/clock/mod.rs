//! The seam for time, sleeping and threads.

mod atomic_time;
mod backoff;
mod system;
pub(crate) mod turn;
mod wakeup;

use std::os::fd::BorrowedFd;
use std::time::Duration;

pub(crate) use atomic_time::AtomicTime;
pub(crate) use backoff::Backoff;
pub(crate) use system::SystemClock;
pub use wakeup::Wakeup;

use crate::Result;
use crate::process::Waker;

/// Time as the engine sees it. A simulator supplies virtual time, and runs others while one waits.
pub(crate) trait Clock: Send + Sync {
    /// The time since an arbitrary start.
    fn now(&self) -> Duration;

    /// Lets others run, for at least `duration`. Zero only yields.
    fn pause(&self, duration: Duration);

    /// As [`Self::pause`], but it may end early once `wakeup` is woken.
    fn pause_unless(&self, _wakeup: &Wakeup, duration: Duration) {
        self.pause(duration);
    }

    /// Sleeps until one of `wakers` is readable or the time is up. It may return sooner.
    fn sleep(&self, wakers: &[BorrowedFd<'_>], timeout: Duration);

    fn spawn(
        &self,
        plan: ThreadPlan<'_>,
        body: Box<dyn FnOnce() + Send>,
    ) -> Result<Box<dyn Thread>>;
}

#[derive(Default)]
pub(crate) struct ThreadPlan<'a> {
    pub name: &'a str,
    /// The core to pin it to.
    pub core: Option<usize>,
    /// What it will sleep on.
    pub waker: Option<&'a Waker>,
}

pub(crate) trait Thread: Send + Sync {
    fn is_current(&self) -> bool;

    /// The engine's threads catch the panics of users' code, so there is no result.
    fn join(self: Box<Self>);
}
