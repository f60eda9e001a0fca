//! Fence and flush on one connection, as marks in its two asynchronous paths.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use super::Connection;
use super::backlog::Queued;
use super::lane::PROBE;
use crate::context::resources::Resources;
use crate::operation::plan::Marks;
use crate::transport::Outlet;
use crate::transport::verbs::SendQueue;

#[derive(Clone, Copy)]
pub(super) enum FlushState {
    Idle,
    InBacklog,
    Awaiting(Marks),
}

impl Connection {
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
    pub(super) fn is_settled(&self) -> bool {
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
        if self.main.queue.as_mut().is_some_and(|queue| !queue.fence()) {
            self.nic_waits_for = self.fenced.nic;
        }
    }

    /// Whether an express operation could pass what is fenced.
    #[inline]
    pub(super) fn fence_holds(&self) -> bool {
        let settled = self.settled();
        self.fenced.service > settled.service
            || self.nic_waits_for > settled.nic
            || self.is_near && self.fenced.nic > settled.nic
    }

    /// Returns false if the connection has been idle for so long that flushes should skip it.
    #[inline]
    pub(in crate::context) fn start_flush(&mut self, resources: &mut Resources) -> bool {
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
    pub(in crate::context) fn is_flushing(&self) -> bool {
        !matches!(self.flush, FlushState::Idle)
    }
}
