//! Failures: ending what is under way, and telling the caller before anything else goes out.

use super::Connection;
use super::backlog::Queued;
use super::lane::Lane;
use super::order::FlushState;
use crate::context::resources::Resources;
use crate::tool::Detail;
use crate::transport::verbs::SendQueue;
use crate::transport::{Done, Outcome};
use crate::{Context, Error, Result};

#[derive(Default)]
pub(super) struct Failures {
    pub count: u64,
    /// The count at the last one that ended an operation in error.
    last_loss: u64,
    /// The count at the last one that closed the lanes.
    last_close: u64,
    last: Option<Error>,
    /// Until the caller has been told, nothing may go out that could be ordered after what was lost.
    is_unreported: bool,
}

impl Failures {
    /// Fails if there has been a failure since there were `count`.
    #[inline]
    pub(super) fn none_since(&mut self, count: u64) -> Result<()> {
        if self.count == count { Ok(()) } else { self.report() }
    }

    /// The same, but for failures that ended an operation in error.
    pub(super) fn nothing_lost_since(&mut self, count: u64) -> Result<()> {
        if self.has_lost_since(count) { self.report() } else { Ok(()) }
    }

    pub(super) fn has_lost_since(&self, count: u64) -> bool {
        self.last_loss > count
    }

    /// The same, but for failures that closed the lanes.
    pub(super) fn none_closed_since(&mut self, count: u64) -> Result<()> {
        if self.last_close <= count { Ok(()) } else { self.report() }
    }

    #[inline]
    pub(super) fn is_unreported(&self) -> bool {
        self.is_unreported
    }

    #[cold]
    fn report(&mut self) -> Result<()> {
        self.is_unreported = false;
        self.last.clone().map_or(Ok(()), Err)
    }
}

impl Connection {
    #[inline(always)]
    pub(super) fn check_posts(&mut self, resources: &mut Resources) -> bool {
        let has_failed = |lane: &Lane| lane.queue.as_ref().is_some_and(SendQueue::has_failed);
        let is_well = !has_failed(&self.main) && !has_failed(&self.service);
        if !is_well {
            self.sever_for_refusal(resources);
        }
        is_well
    }

    /// Any failure that the caller has not been told of.
    #[inline(always)]
    pub(in crate::context) fn report_posts(&mut self, resources: &mut Resources) -> Result<()> {
        self.check_posts(resources);
        self.report_failure()
    }

    #[cold]
    fn sever_for_refusal(&mut self, resources: &mut Resources) {
        let refusal = |lane: &Lane| {
            let cause = lane.queue.as_ref()?.refusal()?;
            Some(lane.failed(format_args!("the device refused a post: {cause}")))
        };
        if let Some(error) = refusal(&self.main).or_else(|| refusal(&self.service)) {
            self.sever(error, resources);
        }
    }

    #[inline]
    pub(super) fn report_failure(&mut self) -> Result<()> {
        if self.failures.is_unreported { self.failures.report() } else { Ok(()) }
    }

    pub(in crate::context) fn mark_reported(&mut self) {
        self.failures.is_unreported = false;
    }

    /// A post has failed half-way. Its buffer is the caller's again, so nothing may go on using it.
    #[cold]
    pub(in crate::context) fn stop_chunks(&mut self, error: &Error, resources: &mut Resources) {
        let uses_buffers = |lane: &Lane| lane.in_flight.uses_buffers();
        if uses_buffers(&self.main)
            || uses_buffers(&self.service)
            || self.unanswered.has_destination()
        {
            self.sever(error.clone(), resources);
            self.mark_reported();
        }
    }

    /// An operation has failed, so those that wait behind it fail too.
    pub(super) fn lose_work(&mut self, error: Error, resources: &mut Resources) {
        // One that fails half-way gives its buffer back, so its chunks must be stopped first.
        let has_begun =
            |queued: &Queued| matches!(queued, Queued::Operation(_, cursor) if cursor.has_begun());
        if self.backlog.iter().any(has_begun)
            && (self.main.queue.is_some() || !self.unanswered.is_empty())
        {
            return self.sever(error, resources);
        }
        for queued in std::mem::take(&mut self.backlog) {
            match queued {
                Queued::Operation(op, _) => {
                    op.get()
                        .step
                        .done
                        .inspect(|&done| resources.local.end(self.rank, done, Err(&error)));
                }
                Queued::Flush => self.flush = FlushState::Awaiting(self.marks()),
                Queued::Fence => self.fence_now(),
            }
        }
        resources.failure.get_or_insert_with(|| error.clone());
        self.note_failure(error, resources);
        self.failures.last_loss = self.failures.count;
    }

    pub(super) fn note_failure(&mut self, error: Error, resources: &Resources) {
        // Posts to a rank that is gone fail anyway.
        let is_unreported = resources.core.job.require_present(self.rank).is_ok();
        self.failures = Failures {
            count: self.failures.count + 1,
            last: Some(error),
            is_unreported,
            ..self.failures
        };
    }

    pub(in crate::context) fn check_far_ends(&mut self, resources: &mut Resources) {
        if let Some(error) =
            self.main.far_failure(resources).or_else(|| self.service.far_failure(resources))
        {
            self.sever(error, resources);
        }
    }

    pub(in crate::context) fn awaits_nic_result(&self) -> bool {
        let last_result = self.main.in_flight.last_result;
        self.main.queue.as_ref().is_some_and(|queue| queue.retired() < last_result)
    }

    /// Ends everything under way with `error`. The next operation connects again.
    #[cold]
    pub(in crate::context) fn sever(&mut self, error: Error, resources: &mut Resources) {
        if !self.unanswered.is_empty() {
            // Its queue is about to be stopped.
            self.collect_replies(u64::MAX, resources);
        }
        // A rank that has left may have done so because our last write arrived. Nobody can look at
        // its memory any more, so only an operation that needs a reply, or never started, is lost.
        let has_left = matches!(error, Error::PeerLeft { .. });
        let has_unstarted =
            self.backlog.iter().any(|queued| matches!(queued, Queued::Operation(..)));
        let lacks_reply = self.awaits_nic_result()
            || !self.main.in_flight.loops.is_empty()
            || self.unanswered.awaits_result();
        let is_loss = if has_left { has_unstarted || lacks_reply } else { !self.is_settled() };

        if resources
            .core
            .job
            .require_present(self.rank)
            .and(resources.core.job.require_running())
            .is_ok()
            && error != Context::DROPPED
        {
            resources.source.tally.connection_failures.add(1);
            resources
                .core
                .raise(&resources.source, Detail::PeerFailure { rank: self.rank, dead: false });
        }
        self.close(resources);
        let (Resources { pool, local, .. }, rank) = (&mut *resources, self.rank);
        let outcome = if is_loss { Err(&error) } else { Ok(0) };
        let mut end = |done: Done, outcome: Outcome<'_>| local.end(rank, done, outcome);
        self.main.in_flight.end_all(pool, outcome, &mut end);
        self.service.in_flight.end_all(pool, outcome, &mut end);
        self.unanswered.end_all(outcome, end);
        (self.fenced, self.carried_until, self.asked_about) = Default::default();
        if is_loss {
            self.lose_work(error, resources);
        } else {
            self.backlog.clear();
            self.note_failure(error, resources);
        }
        self.failures.last_close = self.failures.count;
        self.flush = FlushState::Idle;
    }
}
