//! One context's state towards one peer: what is under way, what is held, and what has failed.

mod backlog;
mod cost;
mod cursor;
mod failure;
mod lane;
mod order;
mod retire;
mod split;
mod wait_then_set;
mod watched;

use std::collections::VecDeque;

use backlog::Queued;
pub use cost::{Cost, TargetCpu};
pub(super) use cursor::Cursor;
use failure::Failures;
use lane::{Lane, PROBE};
use order::{FlushState, Marks};
use watched::Watched;
pub(super) use watched::Way;

use super::Room;
use super::check::Checked;
use super::resources::Resources;
use crate::completion::TargetSet;
use crate::oob::Destination;
use crate::service::Ticket;
use crate::transport::served::Unanswered;
use crate::transport::verbs::{Nic, SendQueue};
use crate::transport::{Issued, Path, Step};
use crate::{Rank, Result, Target};

pub(super) struct Connection {
    /// Data, atomics and notifications.
    pub main: Lane,
    /// The peer's targets, as far as we know them.
    pub targets: TargetSet,
    asked_about: Option<(Target, Ticket)>,
    /// Requests that the peer's CPU serves, which never wait behind its inbox.
    service: Lane,
    unanswered: Unanswered,
    /// The last wait-then-set that has been decided.
    last_verdict: (u64, [u64; 2]),
    rank: Rank,
    pub is_near: bool,
    /// The peer's process, while copying to it by system call has not been denied.
    pid: Option<u32>,
    out_of_order: bool,
    has_masked_atomics: bool,
    /// The longest work request of our own device.
    max_chunk: usize,
    /// Loads and stores to the peer's mapped regions must wait their turn.
    pub holds_cpu: bool,
    backlog: VecDeque<Queued>,
    /// How many entries have had their turn in it.
    dequeued: u64,
    /// The operations whose end tools have yet to hear of.
    watched: VecDeque<Watched>,
    /// What later operations must stay behind.
    fenced: Marks,
    /// The last served request that has data ahead of it in its queue pair.
    carried_until: u64,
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
        Box::new(Self {
            main: Lane::new(rank, Destination::Inbox(resources.inbox)),
            targets: TargetSet::default(),
            asked_about: None,
            service: Lane::new(rank, Destination::Service),
            unanswered: Unanswered::default(),
            last_verdict: Default::default(),
            rank,
            is_near: core.shares_memory_with(rank),
            pid: core.job.peers[rank].pid.filter(|_| core.current.get().cross_process_copy),
            out_of_order: core.settings.out_of_order,
            has_masked_atomics: core.uses_masked_atomics(),
            max_chunk: core.nic.as_ref().map_or(usize::MAX, Nic::max_chunk),
            holds_cpu: false,
            backlog: VecDeque::new(),
            dequeued: 0,
            watched: VecDeque::new(),
            fenced: Marks::default(),
            carried_until: 0,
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
            Some(queue) if queue.retired() >= PROBE => {
                queue.room().saturating_sub(queue.fence_needs_read().into()) as usize
            }
            None if self.is_near && !resources.core.uses_nic_atomics() => usize::MAX,
            _ => 0,
        };
        let notifications = self.main.outlet.as_mut().map_or(0, |outlet| {
            outlet.ring.reclaim(outlet.ring.credit());
            outlet.ring.room() as usize
        });
        Room { requests, notifications }
    }

    /// For an operation that is not in the backlog. True if all its steps have been taken.
    #[inline]
    pub(super) fn submit(
        &mut self,
        op: &Checked<'_>,
        cursor: &mut Cursor,
        is_batched: bool,
        resources: &mut Resources,
    ) -> Result<bool> {
        if !cursor.has_begun() {
            self.report_posts(resources)?;
            if !self.backlog.is_empty() {
                return Ok(false);
            }
        }
        self.advance(op, cursor, is_batched, resources)
    }

    /// Issues a served request unless something comes before it, or its lane has yet to be opened.
    #[inline(always)]
    pub(super) fn request_if_clear(&mut self, step: &Step<'_>) -> bool {
        let is_clear = self.backlog.is_empty()
            && !self.failures.is_unreported()
            && self.fence_allows(Path::Served);
        is_clear && self.service.request(step, &mut self.unanswered) != Issued::NoRoom
    }

    /// Whether the context has it on both its lists.
    #[inline(always)]
    pub(super) fn is_listed(&self) -> bool {
        self.is_listed_active && self.is_listed_busy
    }

    #[inline]
    fn open_service(&mut self, resources: &mut Resources) -> Result<bool> {
        if self.service.outlet.is_none() && self.service.open(resources, &mut self.targets)? {
            self.unanswered.make_room();
        }
        Ok(self.service.outlet.is_some())
    }

    /// Rings the doorbell for what is staged. False if the connection failed.
    #[inline(always)]
    pub(super) fn ring(&mut self, resources: &mut Resources) -> bool {
        let ring = |lane: &mut Lane| lane.queue.as_mut().is_none_or(SendQueue::ring);
        ring(&mut self.main) & ring(&mut self.service) || self.check_posts(resources)
    }

    pub(super) fn share(&self) {
        self.main.queue.iter().chain(&self.service.queue).for_each(SendQueue::share);
    }

    #[inline]
    fn is_held(&self) -> bool {
        !self.backlog.is_empty() || self.failures.is_unreported() || self.fence_holds()
    }

    #[inline]
    pub(super) fn is_busy(&self) -> bool {
        !self.unanswered.is_empty() || self.is_held()
    }

    pub(super) fn awaits_completion(&self) -> bool {
        self.main.in_flight.uses_buffers()
            || self.main.queue.as_ref().is_some_and(SendQueue::awaits_cqe)
    }

    /// True if the context must now list it for flushes.
    #[inline]
    pub(super) fn activate(&mut self) -> bool {
        let is_new = !self.is_listed_active && (self.main.queue.is_some() || !self.is_settled());
        self.is_listed_active |= is_new;
        is_new
    }

    /// Lets the first attempts of posts through, unless they would pass what is held or escape a flush.
    #[inline]
    pub(super) fn update_access(&mut self) {
        let is_held = self.is_held();
        self.holds_cpu = is_held && self.is_near;
        self.main
            .queue
            .iter_mut()
            .for_each(|queue| queue.set_open(self.is_listed_active && !is_held));
    }

    /// Advances what is held or awaited, and returns how many things moved.
    pub(super) fn step(&mut self, resources: &mut Resources) -> usize {
        let retired = self.service.queue.as_ref().map_or(0, SendQueue::retired);
        let mut count =
            if self.unanswered.is_empty() { 0 } else { self.collect_replies(retired, resources) };
        if !self.backlog.is_empty() {
            count += self.work_off_backlog(resources);
        }
        if self.fence_holds() {
            self.reach(self.fenced);
        }
        self.ring(resources);
        count
    }

    fn close(&mut self, resources: &mut Resources) {
        self.read_verdict();
        self.main.close(resources);
        self.service.close(resources);
    }
}
