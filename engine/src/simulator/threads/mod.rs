//! Simulated threads: coroutines that take turns on the thread that runs the simulation.

mod runner;
mod states;

use std::os::fd::BorrowedFd;
use std::sync::mpsc;
use std::time::Duration;

pub(super) use runner::{Runner, is_simulated, maybe_switch, note_work, switch, wake_node, world};
pub(super) use states::{Pause, Role, ThreadId, Threads};

use super::world::SharedWorld;
use crate::Result;
use crate::clock::{Clock, Thread, ThreadPlan};

/// The virtual time since the simulation began.
///
/// # Panics
/// Outside a simulation, as do [`sleep`] and [`spawn`].
pub fn now() -> Duration {
    world().lock().agenda.now()
}

/// Lets `duration` of virtual time pass, as if the thread slept or computed.
pub fn sleep(duration: Duration) {
    note_work();
    switch(Pause::For(duration));
}

/// Starts another thread of this rank. The simulation waits for it, and fails if it panics.
pub fn spawn<T: 'static>(body: impl FnOnce() -> T + 'static) -> JoinHandle<T> {
    let (sender, result) = mpsc::channel();
    JoinHandle {
        thread: runner::spawn(Role::User, Box::new(move || _ = sender.send(body()))),
        result,
    }
}

/// A thread from [`spawn`].
pub struct JoinHandle<T> {
    thread: ThreadId,
    result: mpsc::Receiver<T>,
}

impl<T> JoinHandle<T> {
    /// Waits for the thread's result.
    pub fn join(self) -> T {
        join(self.thread);
        self.result.try_recv().expect("a thread that gives no result ends the simulation")
    }
}

fn join(thread: ThreadId) {
    while !world().lock().threads.is_finished(thread) {
        switch(Pause::Idle);
    }
}

pub(super) fn park(timeout: Duration) {
    note_work();
    switch(Pause::Park(timeout));
}

pub(super) struct VirtualClock(pub SharedWorld);

impl Clock for VirtualClock {
    fn now(&self) -> Duration {
        self.0.lock().agenda.now()
    }

    fn pause(&self, duration: Duration) {
        switch(if duration.is_zero() { Pause::Idle } else { Pause::For(duration) });
    }

    fn sleep(&self, _wakers: &[BorrowedFd<'_>], timeout: Duration) {
        park(timeout);
    }

    fn spawn(&self, _: ThreadPlan<'_>, body: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Thread>> {
        Ok(Box::new(runner::spawn(Role::Engine, body)))
    }
}

impl Thread for ThreadId {
    fn is_current(&self) -> bool {
        runner::current() == Some(*self)
    }

    fn join(self: Box<Self>) {
        join(*self);
    }
}
