//! Fence and flush.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use super::{Context, Resources};
use crate::clock::{Backoff, turn};
use crate::completion::refuse_in_handler;
use crate::{Error, Rank, Request, Result};

/// A flush that has been started. Test it with [`Context::test_flush`].
#[derive(Clone, Copy, Debug)]
#[must_use = "a flush proves nothing until it has been tested"]
pub struct Flush {
    context: (u64, u64),
    round: u64,
}

/// One round runs at a time, so that flushes which keep being started cannot starve each other.
#[derive(Default)]
pub(super) struct Rounds {
    wanted: u64,
    started: u64,
    finished: u64,
    /// The connections that the running round still waits for.
    awaited: Vec<Rank>,
}

impl Rounds {
    pub(super) fn make_room(&mut self, connections: usize) {
        self.awaited.reserve(connections);
    }

    #[inline(always)]
    pub(super) fn is_pending(&self) -> bool {
        self.finished < self.wanted
    }

    /// Zero unless a flush is pending. One that starts after the job has ended awaits nothing.
    #[inline(always)]
    pub(super) fn awaited(&self) -> usize {
        self.awaited.len()
    }
}

impl Context {
    /// Orders this context's operations: at each peer, those posted so far take effect before later
    /// ones. It does not wait.
    #[inline]
    pub fn fence(&mut self) -> Result<()> {
        self.fence_cpu();
        self.attend()?;
        for index in 0..self.active.len() {
            let rank = self.active[index];
            self.connection(rank).0.fence();
            self.track(rank);
        }
        Ok(())
    }

    /// Waits until every operation posted so far has taken effect, so that any rank that looks sees
    /// it, all their buffers and results are the caller's, and their handlers have run.
    ///
    /// Returns the first failure among the operations that ended since the last flush.
    #[inline]
    pub fn flush(&mut self) -> Result<()> {
        refuse_in_handler()?;
        if !self.is_settled() {
            return self.flush_in_rounds();
        }
        self.fence_cpu();
        Ok(())
    }

    /// Whether a flush has nothing to wait for or to report, as after operations on mapped regions.
    #[inline(always)]
    fn is_settled(&self) -> bool {
        let Resources { local, failure, key, .. } = &self.resources;
        self.gate.load() == *key
            && self.active.is_empty()
            && failure.is_none()
            && !local.has_work()
            && !local.awaited.has_handed_out()
    }

    #[inline]
    fn flush_in_rounds(&mut self) -> Result<()> {
        let flush = self.start_flush();
        if self.flush_outcome(flush)? {
            return Ok(());
        }
        self.block_on(|context| context.flush_outcome(flush))
    }

    /// Starts a flush without waiting for it.
    #[inline]
    pub fn start_flush(&mut self) -> Flush {
        self.start_flush_for(None)
    }

    #[inline]
    pub(super) fn start_flush_for(&mut self, request: Option<&mut Request>) -> Flush {
        self.fence_cpu();
        self.flushes.wanted = self.flushes.started + 1;
        let flush = Flush { context: self.identity(), round: self.flushes.wanted };
        if self.is_quiet() || self.attend_flush(flush, request) {
            self.advance_flushes();
        }
        flush
    }

    #[cold]
    fn attend_flush(&mut self, flush: Flush, request: Option<&mut Request>) -> bool {
        let is_running = self.attend().is_ok();
        if is_running {
            self.watch_flush(flush, request.unwrap_or(&mut Request::default()));
        }
        is_running
    }

    /// Drives progress once. Returns true, or the error, that [`Self::flush`] would have by now.
    #[inline]
    pub fn test_flush(&mut self, flush: Flush) -> Result<bool> {
        refuse_in_handler()?;
        if flush.context != self.identity() {
            return Err(Error::Misuse("the flush was started on another context"));
        }
        turn::after_poll(self.drive() > 0);
        self.flush_outcome(flush)
    }

    /// Makes our own stores to mapped regions and rings take effect.
    #[inline]
    fn fence_cpu(&mut self) {
        // Not less: a get must not pass a put.
        fence(SeqCst);
        while let Some(rank) = self.resources.unconfirmed.pop() {
            self.connections[rank].iter_mut().for_each(|connection| connection.confirm());
        }
    }

    #[inline]
    fn identity(&self) -> (u64, u64) {
        (self.core().key, self.resources.number)
    }

    #[inline]
    fn flush_outcome(&mut self, flush: Flush) -> Result<bool> {
        if !self.is_quiet() {
            std::hint::cold_path();
            self.attend()?;
            self.report_endings();
        }
        if !self.has_finished(flush) {
            return Ok(false);
        }
        if self.resources.local.has_work() {
            self.run_handlers();
        }
        self.take_flush_failure().map(|()| true)
    }

    #[inline]
    pub(super) fn has_finished(&self, flush: Flush) -> bool {
        self.flushes.finished >= flush.round
    }

    /// Fails if the next flush will, for a cause that nothing else announces.
    pub(crate) fn require_nothing_lost(&self) -> Result<()> {
        match self.resources.local.awaited.unseen_failure().or(self.resources.failure.clone()) {
            Some(Error::PeerDead { .. } | Error::PeerLeft { .. }) | None => Ok(()),
            Some(failure) => Err(failure),
        }
    }

    /// The first failure since the last call. Connections that failed take operations again.
    #[inline]
    pub(crate) fn take_failure(&mut self) -> Result<()> {
        let Some(failure) = self.resources.failure.take() else { return Ok(()) };
        self.reopen_connections();
        Err(failure)
    }

    #[cold]
    pub(super) fn reopen_connections(&mut self) {
        self.connections.iter_mut().flatten().for_each(|connection| connection.mark_reported());
    }

    pub(super) fn advance_flushes(&mut self) {
        while self.flushes.is_pending() {
            if self.flushes.started == self.flushes.finished {
                self.flushes.started += 1;
                self.start_round();
            }
            for index in (0..self.flushes.awaited.len()).rev() {
                let rank = self.flushes.awaited[index];
                let Some(connection) = &mut self.connections[rank] else { continue };
                let is_well = connection.advance_flush(&mut self.resources);
                if !connection.is_flushing() {
                    self.flushes.awaited.swap_remove(index);
                }
                if !is_well {
                    self.track(rank);
                }
            }
            if !self.flushes.awaited.is_empty() {
                return;
            }
            self.flushes.finished = self.flushes.started;
        }
    }

    #[inline(always)]
    fn start_round(&mut self) {
        for index in (0..self.active.len()).rev() {
            let rank = self.active[index];
            let Some(connection) = &mut self.connections[rank] else { continue };
            if !connection.start_flush() {
                self.active.swap_remove(index);
            } else if connection.is_flushing() {
                self.flushes.awaited.push(rank);
            }
        }
    }

    /// Also finishes what handlers post meanwhile, unless they never stop.
    pub(crate) fn flush_before_drop(&mut self) {
        const MOST_ROUNDS: usize = 1024;
        for _ in 0..MOST_ROUNDS {
            if !(self.flush_patiently()
                && (self.awaits_anything() || self.resources.local.calls_due() > 0))
            {
                return;
            }
        }
    }

    /// Gives up, with false, once nothing has moved for as long as a dead peer takes to be found.
    fn flush_patiently(&mut self) -> bool {
        let flush = self.start_flush();
        let patience = self.core().peer_timeout() * 2;
        let mut backoff = Backoff::new(None);
        while self.flush_outcome(flush) == Ok(false) {
            let worked = if refuse_in_handler().is_ok() { self.drive() } else { self.step() } > 0;
            let clock = &*self.core().clock;
            if backoff.pause(clock, worked).is_err() || backoff.idle(clock) > patience {
                return false;
            }
        }
        self.attend().is_ok()
    }
}
