//! A context's progress: completions, held work, news of other ranks, and local handlers.

use std::time::Duration;

use super::gate::{COUNTED, NEWS, WATCHED};
use super::{Context, Resources};
use crate::clock::{Backoff, turn};
use crate::completion::refuse_in_handler;
use crate::transport::verbs::SendQueue;
use crate::{Error, Rank, Result};

impl Context {
    /// Advances this context's operations and, unless a progress thread does so, drains the inbox
    /// that it sends to. Returns how many things happened.
    ///
    /// It fails while a rank's death has not been
    /// [acknowledged](crate::Engine::acknowledge_deaths), once the job has been ended, and once for
    /// each handler that panicked. It does its work all the same.
    #[inline(always)]
    pub fn progress(&mut self) -> Result<usize> {
        if self.is_idle() && (self.core().is_calm() || self.core().attend_idly()) {
            turn::after_poll(false);
            return Ok(0);
        }
        self.progress_fully()
    }

    /// Whether [`Self::progress`] would return zero. It says so only where that is quick to tell, as
    /// on an idle context that uses no device, or the direct path.
    #[inline(always)]
    pub fn finds_nothing(&mut self) -> bool {
        self.is_idle() && self.core().is_calm()
    }

    /// Whether neither it nor its inbox has work, if that is quick to tell.
    #[inline(always)]
    fn is_idle(&mut self) -> bool {
        let Resources { core, poller, local, inbox, .. } = &self.resources;
        // The gate goes first: a forked child has no completion queues.
        self.is_quiet()
            && poller.is_surely_idle()
            && self.busy.len() | self.flushes.awaited() | local.work() | self.batch == 0
            && !local.requests.has_returned()
            && (self.idle.holds() || core.inboxes.get(*inbox).is_some_and(|it| !it.has_targets()))
    }

    #[inline(never)]
    fn progress_fully(&mut self) -> Result<usize> {
        self.core().require_unforked()?;
        refuse_in_handler()?;
        let count = self.step() + self.drain_inbox();
        turn::after_poll(count > 0);
        self.core().job.take_alarm().map(|()| count)
    }

    #[inline]
    pub(crate) fn drive(&mut self) -> usize {
        self.step() + self.drain_inbox()
    }

    /// Unless that is the progress thread's job. It also serves peers' requests, which it does not count.
    #[inline(always)]
    pub(crate) fn drain_inbox(&mut self) -> usize {
        let Resources { core, inbox, .. } = &self.resources;
        core.serve_requests();
        core.inboxes[*inbox].drain_unless(core, &mut self.idle)
    }

    /// This context's own work.
    #[inline]
    pub(crate) fn step(&mut self) -> usize {
        if self.is_quiet() { self.work() } else { self.step_with_news() }
    }

    #[cold]
    #[inline(never)]
    fn step_with_news(&mut self) -> usize {
        if matches!(self.attend(), Err(Error::Forked)) {
            return 0;
        }
        let count = self.work();
        if self.gate.is_watched() {
            self.watch_poll(count);
        }
        count
    }

    #[inline(always)]
    fn work(&mut self) -> usize {
        if self.is_batching() {
            self.ring_all();
        }
        let poller = &self.resources.poller;
        let may_have_cqes = poller.is_in_use() && !poller.is_surely_idle();
        let mut count = if may_have_cqes { self.poll_device() } else { 0 };
        if !self.busy.is_empty() {
            count += self.step_busy();
        }
        if self.flushes.is_pending() {
            self.advance_flushes();
        }
        if self.resources.local.has_work() {
            count += self.run_handlers();
        }
        count
    }

    /// For an inbox's context, which nobody flushes.
    pub(crate) fn step_unattended(&mut self) -> usize {
        let count = self.step();
        if let Err(failure) = self.take_failure() {
            self.core().job.notify(failure);
        }
        count
    }

    /// Whether some operation has steps left that only progress takes.
    #[inline]
    pub(crate) fn is_holding(&self) -> bool {
        !self.busy.is_empty() || self.flushes.awaited() > 0
    }

    /// Whether progress has anything to find.
    pub(crate) fn awaits_anything(&self) -> bool {
        let mut active = self.active.iter().filter_map(|&rank| self.connections[rank].as_ref());
        self.is_holding() || active.any(|connection| connection.awaits_completion())
    }

    /// Whether there is no news, and no tool watches.
    #[inline(always)]
    pub(super) fn is_quiet(&self) -> bool {
        self.gate.load() == self.resources.key
    }

    /// Acts on news of other ranks. Fails if this context can do nothing any more.
    #[inline(always)]
    pub(super) fn attend(&mut self) -> Result<()> {
        if self.gate.load() & !(WATCHED | COUNTED) == self.resources.key {
            Ok(())
        } else {
            self.take_news()
        }
    }

    #[cold]
    fn take_news(&mut self) -> Result<()> {
        self.core().require_unforked()?;
        self.gate.clear(NEWS);
        if !self.gate.is_watched() {
            self.forget_watched();
        }
        let running = self.core().job.require_running();
        let fate = |&rank: &Rank| {
            Some((rank, running.clone().and(self.core().job.require_present(rank)).err()?))
        };
        let gone: Vec<_> = self.connected.iter().filter_map(fate).collect();
        // What completed before a rank went has succeeded.
        while self.poll_device() > 0 {}
        for (rank, error) in gone {
            if matches!(error, Error::PeerLeft { .. }) {
                self.find_results(rank);
            }
            let (connection, resources) = self.connection(rank);
            connection.sever(error, resources);
        }
        for index in 0..self.connected.len() {
            let rank = self.connected[index];
            let (connection, resources) = self.connection(rank);
            connection.check_far_ends(resources);
            self.track(rank);
        }
        running.inspect_err(|_| self.gate.raise(NEWS))
    }

    /// A result that shares its CQE may have come from a rank before it left. The queue's first failure tells.
    fn find_results(&mut self, rank: Rank) {
        const PATIENCE: Duration = Duration::from_secs(1);
        let connection = self.connection(rank).0;
        if connection.awaits_nic_result()
            && connection.main.queue.as_mut().is_some_and(SendQueue::abort)
        {
            let mut backoff = Backoff::new(Some(PATIENCE));
            while self.connection(rank).0.awaits_nic_result() {
                let worked = self.poll_device() > 0;
                if backoff.pause(&*self.core().clock, worked).is_err() {
                    break;
                }
            }
        }
    }

    /// Takes in completions, if the queue to this rank is short of room. True if there were any.
    #[inline]
    pub(super) fn reap(&mut self, rank: Rank) -> bool {
        let is_short = |queue: &SendQueue| queue.room() < queue.longest_run();
        let Some(Some(connection)) = self.connections.get(rank) else { return false };
        connection.main.queue.as_ref().is_some_and(is_short)
            && self.is_quiet()
            && self.poll_device() > 0
    }

    fn poll_device(&mut self) -> usize {
        let count = self.resources.poller.poll();
        let mut index = 0;
        while index < count {
            index = self.resources.poller.last_of_run(index, count) + 1;
            let completion = self.resources.poller.polled()[index - 1];
            // A queue pair that has been stopped may leave completions behind.
            let Some(&rank) = self.resources.owners.get(&completion.owner()) else { continue };
            let Some(Some(connection)) = self.connections.get_mut(rank) else { continue };
            if !connection.complete(&completion, &mut self.resources) {
                self.track(rank);
            }
        }
        count
    }

    fn step_busy(&mut self) -> usize {
        let (mut count, mut is_held) = (0, false);
        self.busy.retain(|&rank| {
            let Some(connection) = &mut self.connections[rank] else { return false };
            count += connection.step(&mut self.resources);
            connection.update_access();
            is_held |= connection.holds_cpu;
            connection.is_listed_busy = connection.is_busy();
            connection.is_listed_busy
        });
        self.gate.set_held(is_held);
        count
    }

    /// Brings the lists and the gate up to date with a connection that has changed.
    #[inline(never)]
    pub(super) fn track(&mut self, rank: Rank) {
        let Some(connection) = &mut self.connections[rank] else { return };
        if connection.activate() {
            self.active.push(rank);
        }
        connection.update_access();
        if connection.is_busy() {
            if !std::mem::replace(&mut connection.is_listed_busy, true) {
                self.busy.push(rank);
            }
            if connection.holds_cpu {
                self.gate.set_held(true);
            }
        }
    }

    pub(super) fn ring_all(&mut self) {
        for index in 0..self.active.len() {
            self.ring_and_track(self.active[index]);
        }
    }

    #[inline(never)]
    pub(super) fn ring_and_track(&mut self, rank: Rank) {
        let (connection, resources) = self.connection(rank);
        if !connection.ring(resources) {
            self.track(rank);
        }
    }

    pub(super) fn run_handlers(&mut self) -> usize {
        self.resources.local.drain_overflows();
        // Only those that are due now: a handler that posts must not keep us here.
        let due = self.resources.local.calls_due();
        for _ in 0..due {
            let Some((mut handler, target, event)) = self.resources.local.begin_call() else {
                break;
            };
            handler.run(target, event, &[], self);
            self.resources.local.end_call(target, handler);
        }
        due + self.tend_requests()
    }
}
