//! One context's state towards one peer: what is under way, what is held, and what has failed.

mod backlog;
mod failure;
mod holds;
mod lane;
mod order;
mod pending;
mod retire;
mod steps;
mod watched;

use std::collections::VecDeque;

use backlog::Queued;
use failure::Failures;
use holds::Holds;

use lane::{Lane, PROBE};
use order::FlushState;
pub(super) use pending::{InPlace, Pending};
use steps::Trials;
pub use steps::{Cost, TargetCpu};
use watched::Watched;
pub(super) use watched::Way;

use super::Room;
use super::resources::Resources;
use crate::completion::TargetSet;
use crate::oob::Destination;
use crate::operation::plan::{Marks, Plan};
use crate::service::Ticket;
use crate::transport::verbs::SendQueue;
use crate::{Rank, Result, Target};

pub(super) struct Connection {
    /// Data, atomics and notifications.
    pub main: Lane,
    pub holds: Holds,
    /// The last work request whose result someone wants.
    pub last_result: u64,
    /// The peer's targets, as far as we know them.
    pub targets: TargetSet,
    asked_about: Option<(Target, Ticket)>,
    /// Requests to the peer's service thread, which never wait behind its inbox.
    service: Lane,
    answered: u64,
    /// The last wait-then-set that has been decided.
    last_verdict: (u64, [u64; 2]),
    trials: Trials,
    rank: Rank,
    pub is_near: bool,
    /// The peer's process, while copying to it by system call has not been denied.
    pid: Option<u32>,
    out_of_order: bool,
    backlog: VecDeque<Queued>,
    /// How many entries have had their turn in it.
    dequeued: u64,
    /// The operations whose end tools have yet to hear of.
    watched: VecDeque<Watched>,
    /// What later operations must stay behind.
    fenced: Marks,
    /// The part of that which the queue pair cannot keep its own later requests behind.
    nic_waits_for: u64,
    flush: FlushState,
    failures: Failures,
    is_listed_active: bool,
    pub is_listed_busy: bool,
    was_idle_at_last_flush: bool,
}

impl Connection {
    #[cold]
    pub(super) fn new(rank: Rank, resources: &Resources) -> Box<Self> {
        let core = &resources.core;
        let depth = if core.nic.is_some() { core.settings.send_depth } else { 0 };
        Box::new(Self {
            main: Lane::new(rank, Destination::Inbox(resources.inbox)),
            holds: Holds::new(depth),
            last_result: 0,
            targets: TargetSet::default(),
            asked_about: None,
            service: Lane::new(rank, Destination::Service),
            answered: 0,
            last_verdict: Default::default(),
            trials: Trials::default(),
            rank,
            is_near: core.shares_memory_with(rank),
            pid: core.job.peers[rank].pid.filter(|_| core.current.get().cross_process_copy),
            out_of_order: core.settings.out_of_order,
            backlog: VecDeque::new(),
            dequeued: 0,
            watched: VecDeque::new(),
            fenced: Marks::default(),
            nic_waits_for: 0,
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
            self.report_posts(resources)?;
            if !self.backlog.is_empty() {
                return Ok(false);
            }
        }
        self.advance(plan, resources)
    }

    /// Rings the doorbell for what is staged. False if the connection failed.
    #[inline]
    pub(super) fn ring(&mut self, resources: &mut Resources) -> bool {
        self.main.queue.iter_mut().chain(&mut self.service.queue).for_each(SendQueue::ring);
        self.check_posts(resources)
    }

    #[inline]
    pub(super) fn is_held(&self) -> bool {
        !self.backlog.is_empty() || self.failures.is_unreported() || self.fence_holds()
    }

    #[inline]
    pub(super) fn is_busy(&self) -> bool {
        self.is_flushing() || !self.service.pending.is_empty() || self.is_held()
    }

    pub(super) fn awaits_completion(&self) -> bool {
        !self.holds.is_empty() || !self.main.pending.is_empty()
    }

    /// Opens the express path as far as there is room. True if the context must now list it.
    #[inline]
    pub(super) fn activate(&mut self) -> bool {
        self.main.queue.iter_mut().for_each(SendQueue::open);
        let is_active = self.main.queue.is_some() || !self.is_settled();
        is_active && !std::mem::replace(&mut self.is_listed_active, true)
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

    fn close(&mut self, resources: &mut Resources) {
        self.read_verdict();
        self.trials = Trials::default();
        self.main.close(resources);
        self.service.close(resources);
    }
}
