//! One context's state towards one peer: what is under way, what is held, and what has failed.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Room;
use super::lane::{Lane, PROBE, Pending};
use super::resources::Resources;
use crate::completion::TargetSet;
use crate::device::work::{Completion, status};
use crate::oob::Destination;
use crate::operation::plan::{Landing, Marks, Plan};
use crate::service::Ticket;
use crate::transport::verbs::{Pinned, RequestId, SendQueue};
use crate::{Error, Rank, Result, Target};

pub(super) struct Connection {
    /// Data, atomics and notifications.
    pub main: Lane,
    pub holds: Holds,
    /// The last work request whose result someone wants.
    pub last_result: u64,
    /// The peer's targets, as far as we know them.
    pub targets: TargetSet,
    pub asked_about: Option<(Target, Ticket)>,
    /// Requests to the peer's service thread, which never wait behind its inbox.
    pub service: Lane,
    answered: u64,
    pub rank: Rank,
    pub is_near: bool,
    /// The peer's process, while copying to it by system call has not been denied.
    pub pid: Option<u32>,
    pub out_of_order: bool,
    backlog: VecDeque<Queued>,
    /// What later operations must stay behind.
    pub fenced: Marks,
    flush: FlushState,
    pub failures: Failures,
    is_listed_active: bool,
    pub is_listed_busy: bool,
    was_idle_at_last_flush: bool,
}

#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation for each operation")]
enum Queued {
    Operation(Plan<'static>),
    Fence,
    Flush,
}

#[derive(Clone, Copy)]
enum FlushState {
    Idle,
    InBacklog,
    Awaiting(Marks),
}

#[derive(Default)]
pub(super) struct Failures {
    pub count: u64,
    /// The count at the last one that ended an operation in error.
    last_loss: u64,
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

    #[cold]
    fn report(&mut self) -> Result<()> {
        self.is_unreported = false;
        self.last.clone().map_or(Ok(()), Err)
    }
}

/// Regions that the device may still use, each with the last request that does.
#[derive(Default)]
pub(super) struct Holds(VecDeque<(u64, Arc<Pinned>)>);

impl Holds {
    /// A run of requests on one region shares one reference.
    #[inline(always)]
    pub(super) fn keep(&mut self, region: &Arc<Pinned>, until: u64) {
        match self.0.back_mut() {
            Some((last, held)) if Arc::ptr_eq(held, region) => *last = until,
            _ => self.add(region, until),
        }
    }

    #[inline(never)]
    fn add(&mut self, region: &Arc<Pinned>, until: u64) {
        self.0.push_back((until, region.clone()));
    }
}

impl Connection {
    #[cold]
    pub(super) fn new(rank: Rank, resources: &Resources) -> Box<Self> {
        let core = &resources.core;
        let depth = if core.nic.is_some() { core.settings.send_depth } else { 0 };
        Box::new(Self {
            main: Lane::new(rank, Destination::Inbox(resources.inbox)),
            holds: Holds(VecDeque::with_capacity(depth)),
            last_result: 0,
            targets: TargetSet::default(),
            asked_about: None,
            service: Lane::new(rank, Destination::Service),
            answered: 0,
            rank,
            is_near: core.shares_memory_with(rank),
            pid: core.job.peers[rank].pid.filter(|_| core.settings.cross_process_copy),
            out_of_order: core.settings.out_of_order,
            backlog: VecDeque::new(),
            fenced: Marks::default(),
            flush: FlushState::Idle,
            failures: Failures::default(),
            is_listed_active: false,
            is_listed_busy: false,
            was_idle_at_last_flush: false,
        })
    }

    /// Takes the next step towards a connection that needs no more set-up.
    pub(super) fn connect(&mut self, resources: &mut Resources) -> Result<bool> {
        self.report_failure()?;
        let has_queue =
            (self.is_near && !resources.core.uses_nic_atomics()) || self.main.connect(resources)?;
        let has_ring = self.main.open(resources, &mut self.targets)?;
        self.ring(resources);
        Ok(has_queue && has_ring)
    }

    pub(super) fn room(&mut self, resources: &Resources) -> Room {
        if !self.backlog.is_empty() {
            return Room::default();
        }
        let requests = match &self.main.queue {
            Some(queue) if queue.retired() >= PROBE => queue.room() as usize,
            None if self.is_near && !resources.core.uses_nic_atomics() => usize::MAX,
            _ => 0,
        };
        let notifications = self.main.outlet.as_mut().map_or(0, |outlet| {
            outlet.ring.reclaim(outlet.ring.credit());
            outlet.ring.room() as usize
        });
        Room { requests, notifications }
    }

    /// For a plan that is not in the backlog. True if all its steps have been taken.
    #[inline]
    pub(super) fn submit(
        &mut self,
        plan: &mut Plan<'_>,
        resources: &mut Resources,
    ) -> Result<bool> {
        if plan.progress.steps == 0 {
            // An express post may just have failed.
            self.check_posts(resources);
            self.report_failure()?;
            if !self.backlog.is_empty() {
                return Ok(false);
            }
        }
        self.advance(plan, resources)
    }

    pub(super) fn queue(&mut self, plan: Plan<'static>) {
        self.backlog.push_back(Queued::Operation(plan));
    }

    /// Rings the doorbell for what is staged. False if the connection failed.
    #[inline]
    pub(super) fn ring(&mut self, resources: &mut Resources) -> bool {
        self.main.queue.iter_mut().chain(&mut self.service.queue).for_each(SendQueue::ring);
        self.check_posts(resources)
    }

    #[inline]
    fn check_posts(&mut self, resources: &mut Resources) -> bool {
        let refusal = |lane: &Lane| {
            Some(lane.failed(format_args!(
                "the device refused a post: {}",
                lane.queue.as_ref()?.failure()?
            )))
        };
        let has_failed = |lane: &Lane| lane.queue.as_ref().is_some_and(SendQueue::has_failed);
        let is_well = !has_failed(&self.main) && !has_failed(&self.service);
        if !is_well && let Some(error) = refusal(&self.main).or_else(|| refusal(&self.service)) {
            self.sever(error, resources);
        }
        is_well
    }

    /// Everything posted so far.
    #[inline]
    pub(super) fn marks(&self) -> Marks {
        Marks {
            nic: self.main.queue.as_ref().map_or(0, SendQueue::posted),
            service: self.service.outlet.as_ref().map_or(0, |outlet| outlet.ring.position()),
        }
    }

    /// Everything that is known to have taken effect.
    #[inline]
    fn settled(&self) -> Marks {
        Marks {
            nic: self.main.queue.as_ref().map_or(0, |queue| queue.flushed().max(PROBE)),
            service: self.answered,
        }
    }

    #[inline]
    fn is_settled(&self) -> bool {
        let (posted, settled) = (self.marks(), self.settled());
        self.backlog.is_empty() && posted.nic <= settled.nic && posted.service <= settled.service
    }

    /// Whether everything up to `marks` has taken effect. If not, sees to it that we will know.
    #[inline]
    pub(super) fn reach(&mut self, marks: Marks) -> bool {
        let on_nic = marks.nic <= PROBE
            || self.main.queue.as_mut().is_none_or(|queue| queue.flush(marks.nic));
        on_nic && self.answered >= marks.service
    }

    pub(super) fn fence(&mut self) {
        if self.backlog.is_empty() {
            self.fence_now()
        } else {
            self.backlog.push_back(Queued::Fence)
        }
    }

    fn fence_now(&mut self) {
        self.fenced = self.marks();
        self.main.queue.iter_mut().for_each(SendQueue::fence);
    }

    /// Whether an express operation could pass what is fenced. Within one queue pair it cannot.
    #[inline]
    fn fence_holds(&self) -> bool {
        let settled = self.settled();
        self.fenced.service > settled.service
            || (self.is_near || self.out_of_order) && self.fenced.nic > settled.nic
    }

    /// Returns false if the connection has been idle for so long that flushes should skip it.
    #[inline]
    pub(super) fn start_flush(&mut self, resources: &mut Resources) -> bool {
        let is_idle = self.is_settled();
        if std::mem::replace(&mut self.was_idle_at_last_flush, is_idle) && is_idle {
            self.is_listed_active = false;
            // Its next post must take the general path, which lists it again.
            self.main.queue.iter_mut().for_each(SendQueue::close);
        } else if !self.backlog.is_empty() {
            self.flush = FlushState::InBacklog;
            self.backlog.push_back(Queued::Flush);
        } else if !is_idle {
            self.flush = FlushState::Awaiting(self.marks());
            self.reach(self.marks());
            self.ring(resources);
        }
        self.is_listed_active
    }

    #[inline]
    pub(super) fn is_flushing(&self) -> bool {
        !matches!(self.flush, FlushState::Idle)
    }

    #[inline]
    pub(super) fn is_held(&self) -> bool {
        !self.backlog.is_empty() || self.failures.is_unreported || self.fence_holds()
    }

    #[inline]
    pub(super) fn is_busy(&self) -> bool {
        self.is_flushing() || !self.service.pending.is_empty() || self.is_held()
    }

    pub(super) fn awaits_completion(&self) -> bool {
        !self.holds.0.is_empty() || !self.main.pending.is_empty()
    }

    /// Opens the express path as far as there is room. True if the context must now list it.
    #[inline]
    pub(super) fn activate(&mut self) -> bool {
        self.main.queue.iter_mut().for_each(SendQueue::open);
        let is_active = self.main.queue.is_some() || !self.is_settled();
        is_active && !std::mem::replace(&mut self.is_listed_active, true)
    }

    /// False if the connection failed.
    #[inline]
    pub(super) fn complete(&mut self, completion: &Completion, resources: &mut Resources) -> bool {
        let is_main = RequestId(completion.id).owner().is_multiple_of(2);
        let lane = if is_main { &mut self.main } else { &mut self.service };
        // A destroyed queue pair may leave completions behind.
        let Some(queue) =
            lane.queue.as_mut().filter(|queue| queue.number() == completion.queue_pair)
        else {
            return true;
        };
        if completion.status != status::SUCCESS {
            let error = match (completion.status, &resources.core.nic) {
                (status::REMOTE_ACCESS_ERROR, _) | (_, None) => {
                    Error::StaleHandle { rank: self.rank }
                }
                (_, Some(nic)) => lane.failed(nic.describe(completion)),
            };
            self.sever(error, resources);
            return false;
        }
        queue.retire(completion);
        if is_main {
            let retired = queue.retired();
            while self.holds.0.pop_front_if(|(until, _)| *until <= retired).is_some() {}
            while let Some(pending) = lane.pending.pop_front_if(|pending| pending.number <= retired)
            {
                let result = queue.result(pending.number);
                resources.end(pending, Ok(result.into()));
            }
            if self.is_listed_active {
                queue.open();
            }
        }
        true
    }

    /// Advances what is held or awaited, and returns how many things moved.
    pub(super) fn step(&mut self, resources: &mut Resources) -> usize {
        let mut count =
            if self.service.pending.is_empty() { 0 } else { self.collect_replies(resources) };
        if !self.backlog.is_empty() {
            count += self.work_off_backlog(resources);
        }
        if self.fence_holds() {
            self.reach(self.fenced);
        }
        if let FlushState::Awaiting(marks) = self.flush
            && self.reach(marks)
        {
            self.flush = FlushState::Idle;
        }
        self.ring(resources);
        count
    }

    fn collect_replies(&mut self, resources: &mut Resources) -> usize {
        let Lane { outlet: Some(outlet), pending, .. } = &mut self.service else { return 0 };
        let (credit, before) = (outlet.ring.credit(), pending.len());
        let (stale, mut is_refused) = (Error::StaleHandle { rank: self.rank }, false);
        while let Some(request) = pending.pop_front_if(|request| request.number < credit) {
            let reply = outlet.ring.reply(request.number);
            is_refused |= reply.is_none();
            resources.end(request, reply.ok_or(&stale));
        }
        // Only now: the replies lie in these units.
        outlet.ring.reclaim(credit);
        self.answered = credit;
        let count = before - pending.len();
        if is_refused {
            self.lose_work(stale, resources);
        }
        count
    }

    fn work_off_backlog(&mut self, resources: &mut Resources) -> usize {
        // Taken out, so that the first plan can be advanced where it lies.
        let mut backlog = std::mem::take(&mut self.backlog);
        let (mut count, mut failure) = (0, None);
        while failure.is_none()
            && let Some(first) = backlog.front_mut()
        {
            match first {
                Queued::Fence => self.fence_now(),
                Queued::Flush => self.flush = FlushState::Awaiting(self.marks()),
                Queued::Operation(plan) => {
                    let steps = plan.progress.steps;
                    match self.advance(plan, resources) {
                        Ok(true) => {}
                        Ok(false) => {
                            count += plan.progress.steps - steps;
                            break;
                        }
                        Err(error) => {
                            plan.completion
                                .inspect(|&ending| resources.local.deliver(ending, Some(&error)));
                            resources.failure.get_or_insert_with(|| error.clone());
                            // Bad input is refused as it would have been at the post, and harms no other.
                            let is_bad_input = matches!(
                                error,
                                Error::UnknownTarget { .. } | Error::NotACounter { .. }
                            );
                            failure = (!is_bad_input).then_some(error);
                        }
                    }
                }
            }
            backlog.pop_front();
            count += 1;
        }
        self.backlog = backlog;
        if let Some(error) = failure {
            self.lose_work(error, resources);
        }
        count
    }

    /// Whether the results that a blocking call has asked for with `plan` have come.
    pub(super) fn has_results(&mut self, plan: &Plan<'_>) -> Result<bool> {
        if plan.progress.steps > 0 && self.failures.last_loss > plan.progress.failures {
            self.failures.report()?;
        }
        Ok(!self
            .main
            .pending
            .iter()
            .chain(&self.service.pending)
            .any(|pending| matches!(pending.landing, Some(Landing::Caller(_)))))
    }

    pub(super) fn forget_caller(&mut self) {
        for pending in self.main.pending.iter_mut().chain(&mut self.service.pending) {
            pending.landing.take_if(|landing| matches!(landing, Landing::Caller(_)));
        }
    }

    #[inline]
    fn report_failure(&mut self) -> Result<()> {
        if self.failures.is_unreported { self.failures.report() } else { Ok(()) }
    }

    pub(super) fn mark_reported(&mut self) {
        self.failures.is_unreported = false;
    }

    /// An operation has failed, so those that wait behind it fail too.
    fn lose_work(&mut self, error: Error, resources: &mut Resources) {
        for queued in std::mem::take(&mut self.backlog) {
            match queued {
                Queued::Operation(Plan { completion: Some(ending), .. }) => {
                    resources.local.deliver(ending, Some(&error))
                }
                Queued::Flush => self.flush = FlushState::Awaiting(self.marks()),
                _ => {}
            }
        }
        resources.failure.get_or_insert_with(|| error.clone());
        self.note_failure(error, resources);
        self.failures.last_loss = self.failures.count;
    }

    fn note_failure(&mut self, error: Error, resources: &Resources) {
        // Posts to a rank that is gone fail anyway.
        let is_unreported = resources.core.job.require_present(self.rank).is_ok();
        self.failures = Failures {
            count: self.failures.count + 1,
            last: Some(error),
            is_unreported,
            ..self.failures
        };
    }

    /// Ends everything under way with `error`. The next operation connects again.
    #[cold]
    pub(super) fn sever(&mut self, error: Error, resources: &mut Resources) {
        if !self.service.pending.is_empty() {
            self.collect_replies(resources);
        }
        // A rank that has left may have done so because our last write arrived. Nobody can look at
        // its memory any more, so only an operation that needs a reply, or never started, is lost.
        let has_left = matches!(error, Error::PeerLeft { .. });
        let awaits_reply = |pending: &Pending| pending.landing.is_some() || pending.has_value;
        let awaits_nic =
            self.main.queue.as_ref().is_some_and(|queue| queue.retired() < self.last_result);
        let has_unstarted =
            self.backlog.iter().any(|queued| matches!(queued, Queued::Operation(_)));
        let lacks_reply = awaits_nic || self.service.pending.iter().any(awaits_reply);
        let is_loss = if has_left { has_unstarted || lacks_reply } else { !self.is_settled() };

        self.close(resources);
        for pending in self.main.pending.drain(..).chain(self.service.pending.drain(..)) {
            resources.end(pending, if is_loss { Err(&error) } else { Ok([][..].into()) });
        }
        self.holds.0.clear();
        (self.last_result, self.answered, self.fenced, self.asked_about) = Default::default();
        if is_loss {
            self.lose_work(error, resources);
        } else {
            self.backlog.clear();
            self.note_failure(error, resources);
        }
        self.flush = FlushState::Idle;
    }

    pub(super) fn close(&mut self, resources: &mut Resources) {
        self.main.close(resources);
        self.service.close(resources);
    }
}
