//! Fence and flush on one connection, as marks in what it has under way.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use super::Connection;
use super::backlog::Queued;
use super::lane::PROBE;
use crate::context::resources::Resources;
use crate::transport::verbs::SendQueue;
use crate::transport::{Outlet, Path};

/// Running counts: of work requests, of units in the ring of served requests, and of swap loops.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::context) struct Marks {
    pub nic: u64,
    pub service: u64,
    pub loops: u64,
}

#[derive(Clone, Copy)]
pub(super) enum FlushState {
    Idle,
    InBacklog,
    Awaiting(Marks),
}

impl Connection {
    /// Everything posted so far.
    #[inline(always)]
    pub(super) fn marks(&self) -> Marks {
        Marks {
            nic: self.main.queue.as_ref().map_or(0, SendQueue::posted),
            service: self.service.outlet.as_ref().map_or(0, |outlet| outlet.ring.position()),
            loops: self.main.in_flight.loops.started(),
        }
    }

    /// The work requests that are known to have taken effect.
    #[inline]
    pub(super) fn flushed(&self) -> u64 {
        self.main.queue.as_ref().map_or(u64::MAX, |queue| queue.flushed().max(PROBE))
    }

    /// Whether what the queue pair does not order has taken effect, up to `marks`.
    #[inline]
    fn has_ended(&self, marks: Marks) -> bool {
        self.unanswered.answered >= marks.service
            && self.main.in_flight.loops.have_ended(marks.loops)
    }

    #[inline(always)]
    pub(super) fn is_settled(&self) -> bool {
        let posted = self.marks();
        self.backlog.is_empty() && posted.nic <= self.flushed() && self.has_ended(posted)
    }

    /// Whether everything up to `marks` has taken effect. If not, sees to it that we will know.
    #[inline(always)]
    pub(super) fn reach(&mut self, marks: Marks) -> bool {
        let on_nic = marks.nic <= PROBE
            || self.main.queue.as_mut().is_none_or(|queue| queue.flush(marks.nic));
        on_nic && self.has_ended(marks)
    }

    /// Work requests keep their order among themselves, also where some took the other queue pair.
    #[inline]
    fn ahead_of_nic(&self) -> Marks {
        Marks { service: self.fenced.service.max(self.carried_until), ..self.fenced }
    }

    /// A path keeps its own order; what is fenced on the others must have taken effect.
    #[inline]
    pub(super) fn fence_allows(&mut self, path: Path) -> bool {
        match path {
            Path::Nic => self.has_ended(self.ahead_of_nic()),
            Path::Served => self.reach(Marks { service: 0, ..self.fenced }),
            Path::Mapped | Path::Copy => self.reach(self.fenced),
        }
    }

    /// See [`Outlet::confirm`].
    #[inline]
    pub(in crate::context) fn confirm(&mut self) {
        self.main.outlet.iter_mut().for_each(Outlet::confirm);
    }

    /// For a fence or flush that has waited in the backlog: the context's own came too early.
    pub(super) fn fence_cpu(&mut self) {
        fence(SeqCst);
        self.confirm();
    }

    pub(in crate::context) fn fence(&mut self) {
        if self.backlog.is_empty() {
            self.fence_now()
        } else {
            self.backlog.push_back(Queued::Fence)
        }
    }

    pub(super) fn fence_now(&mut self) {
        self.fenced = self.marks();
        self.main.queue.iter_mut().for_each(SendQueue::fence);
    }

    /// Whether the first attempt of a post could pass what is fenced.
    #[inline]
    pub(super) fn fence_holds(&self) -> bool {
        !self.has_ended(self.ahead_of_nic()) || self.is_near && self.fenced.nic > self.flushed()
    }

    /// Returns false if the connection has been idle for so long that flushes should skip it.
    #[inline]
    pub(in crate::context) fn start_flush(&mut self) -> bool {
        let is_idle = self.is_settled();
        if std::mem::replace(&mut self.was_idle_at_last_flush, is_idle) && is_idle {
            self.is_listed_active = false;
            // Its next post must come through the connection, which lists it again.
            self.update_access();
        } else if !self.backlog.is_empty() {
            self.flush = FlushState::InBacklog;
            self.backlog.push_back(Queued::Flush);
        } else if !is_idle {
            self.flush = FlushState::Awaiting(self.marks());
        }
        self.is_listed_active
    }

    #[inline(always)]
    pub(in crate::context) fn is_flushing(&self) -> bool {
        !matches!(self.flush, FlushState::Idle)
    }

    /// Posts the read that a flush needs, or sees that it has ended. False if the connection failed.
    #[inline(always)]
    pub(in crate::context) fn advance_flush(&mut self, resources: &mut Resources) -> bool {
        let FlushState::Awaiting(marks) = self.flush else { return true };
        if self.reach(marks) {
            self.flush = FlushState::Idle;
            return true;
        }
        self.main.queue.as_mut().is_none_or(SendQueue::ring) || self.check_posts(resources)
    }
}
