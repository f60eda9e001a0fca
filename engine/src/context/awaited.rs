//! Requests for flushes and barriers. No completion ends these: progress looks for their end.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Context, Flush, Resources};
use crate::collective::Barriers;
use crate::request::{Failure, Subject};
use crate::tool::Span;
use crate::wait::Poll;
use crate::{Error, Opcode, Request, Result};

/// Each is listed with its slot's number, and they end in order.
#[derive(Default)]
pub(super) struct Awaited {
    flushes: VecDeque<(Flush, u64)>,
    /// By their numbers among the collectives.
    barriers: VecDeque<(u64, u64, Option<Span>)>,
    /// From the first barrier on.
    collectives: Option<Barriers>,
    /// What a flush's request was given. Its holder may never look.
    handed_out: Option<Arc<Failure>>,
}

impl Awaited {
    pub(super) fn barrier_spans(&self) -> impl Iterator<Item = &Span> {
        self.barriers.iter().filter_map(|(.., span)| span.as_ref())
    }

    /// Zero if nothing is awaited.
    #[inline(always)]
    pub(super) fn work(&self) -> usize {
        self.flushes.len() | self.barriers.len()
    }

    #[inline(always)]
    pub(super) fn has_handed_out(&self) -> bool {
        self.handed_out.is_some()
    }

    pub(super) fn unseen_failure(&self) -> Option<Error> {
        self.handed_out.as_ref()?.unless_seen()
    }
}

impl Context {
    /// Starts a flush. Its request ends when [`Self::flush`] would return, with the same result. Until
    /// a test or a wait has retired it, later flushes report its failure too.
    pub fn request_flush(&mut self) -> Request {
        let mut request = Request(Some(self.take_body(Subject::bare(Opcode::Flush, false))));
        self.await_flush(&mut request);
        request
    }

    pub(crate) fn request_barrier(&mut self, barriers: &Barriers) -> Result<Request> {
        let mut request = Request(Some(self.take_body(Subject::bare(Opcode::Barrier, false))));
        let entered = self.await_barrier(&mut request, barriers);
        self.hand_out(request, entered)
    }

    pub(super) fn await_flush(&mut self, request: &mut Request) {
        let flush = self.start_flush_for(Some(request));
        self.resources.local.awaited.flushes.extend(request.activate().map(|slot| (flush, slot)));
    }

    pub(super) fn await_barrier(
        &mut self,
        request: &mut Request,
        barriers: &Barriers,
    ) -> Result<()> {
        let number = barriers.start(self.core())?;
        let span = self.begin_bare(Opcode::Barrier, request);
        let awaited = &mut self.resources.local.awaited;
        awaited.collectives.get_or_insert_with(|| barriers.clone());
        awaited.barriers.extend(request.activate().map(|slot| (number, slot, span)));
        Ok(())
    }

    /// The part of progress that serves requests. It follows the handlers, which a flush covers.
    #[inline]
    pub(super) fn tend_requests(&mut self) -> usize {
        if !self.resources.local.has_request_work() {
            return 0;
        }
        self.end_flushes() + self.end_barriers() + self.requests().reap()
    }

    fn end_flushes(&mut self) -> usize {
        let mut count = 0;
        while let Some(&(flush, number)) = self.resources.local.awaited.flushes.front()
            && self.has_finished(flush)
        {
            // Failed connections stay shut: the caller has not been told yet.
            let (ended, newer) = (self.attend().err(), self.resources.failure.take());
            let local = &mut self.resources.local;
            let failure = ended.or(local.awaited.unseen_failure()).or(newer).map(Failure::new);
            local.awaited.flushes.pop_front();
            local.awaited.handed_out = failure.clone().or(local.awaited.handed_out.take());
            local.requests.end(number, failure);
            count += 1;
        }
        count
    }

    fn end_barriers(&mut self) -> usize {
        let Resources { core, source, local, .. } = &mut self.resources;
        let Awaited { barriers, collectives: Some(collectives), .. } = &mut local.awaited else {
            return 0;
        };
        let mut count = 0;
        while let Some(&(barrier, number, span)) = barriers.front() {
            match collectives.step(barrier) {
                Poll::Ready(outcome) => {
                    span.inspect(|span| core.finish(source, span, outcome.is_err()));
                    local.requests.end(number, outcome.err().map(Failure::new));
                }
                Poll::Advanced => return count + 1,
                Poll::Idle => break,
            }
            barriers.pop_front();
            count += 1;
        }
        count
    }

    /// The first failure that no flush has shown to the caller.
    #[inline]
    pub(super) fn take_flush_failure(&mut self) -> Result<()> {
        let newer = self.take_failure();
        let Some(older) = self.resources.local.awaited.handed_out.take() else { return newer };
        self.reopen_connections();
        older.unless_seen().map_or(newer, Err)
    }

    /// A flush's request may have been retired without this context.
    #[inline]
    pub(super) fn reopen_if_seen(&mut self) {
        if self.resources.local.awaited.handed_out.is_some() {
            self.note_seen_failure();
        }
    }

    /// Once the caller has seen all failures in flushes' requests, their connections take work again.
    #[cold]
    pub(crate) fn note_seen_failure(&mut self) {
        let Resources { local, failure, .. } = &self.resources;
        if failure.is_none() && local.awaited.unseen_failure().is_none() {
            // There is nothing left to report.
            let _ = self.take_flush_failure();
        }
    }
}
