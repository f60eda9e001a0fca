//! The operating system's time and threads.

use std::os::fd::BorrowedFd;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::thread::futex;

use super::{Clock, Thread, ThreadPlan, Wakeup};
use crate::process::{self, Waker};
use crate::{Error, Result};

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        // Not an `Instant`: tools compare the timestamps of different processes.
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
    }

    fn pause(&self, duration: Duration) {
        if duration.is_zero() { thread::yield_now() } else { thread::sleep(duration) }
    }

    fn pause_unless(&self, wakeup: &Wakeup, duration: Duration) {
        // However it ends, the caller looks again.
        let timeout = duration.try_into().ok();
        let _ = futex::wait(wakeup.word(), futex::Flags::PRIVATE, 0, timeout.as_ref());
    }

    fn sleep(&self, wakers: &[BorrowedFd<'_>], timeout: Duration) {
        let interests = wakers.iter().map(|waker| PollFd::new(waker, PollFlags::IN));
        process::poll(&mut interests.collect::<Vec<_>>(), timeout);
    }

    fn spawn(
        &self,
        plan: ThreadPlan<'_>,
        body: Box<dyn FnOnce() + Send>,
    ) -> Result<Box<dyn Thread>> {
        plan.waker.map(Waker::open).transpose()?;
        let Some(id) = plan.core else { return Ok(Box::new(process::spawn(plan.name, body)?)) };
        let (report, pinned) = mpsc::channel();
        let thread = process::spawn(plan.name, move || {
            let is_pinned = core_affinity::set_for_current(core_affinity::CoreId { id });
            if report.send(is_pinned).is_ok() && is_pinned {
                body();
            }
        })?;
        if pinned.recv() != Ok(true) {
            let reason = format!("cannot run on core {id}");
            return Err(Error::Setting { name: "progress_core".into(), reason });
        }
        Ok(Box::new(thread))
    }
}

impl Thread for JoinHandle<()> {
    fn is_current(&self) -> bool {
        self.thread().id() == thread::current().id()
    }

    fn join(self: Box<Self>) {
        let _ = JoinHandle::join(*self);
    }
}
