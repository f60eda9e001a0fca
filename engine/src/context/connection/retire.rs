//! Ending requests, when the device completes them or their owner answers.

use super::order::Marks;
use super::{Connection, Resources};
use crate::context::check::Checked;
use crate::device::work::{Completion, status};
use crate::transport::Path;
use crate::transport::verbs::SendQueue;
use crate::{Error, Result};

impl Connection {
    /// False if the connection has changed in more than its queue's room.
    #[inline(always)]
    pub(in crate::context) fn complete(
        &mut self,
        completion: &Completion,
        resources: &mut Resources,
    ) -> bool {
        let is_its = |queue: &SendQueue| queue.owner() == completion.owner();
        let lane = if self.main.queue.as_ref().is_some_and(is_its) {
            &mut self.main
        } else {
            &mut self.service
        };
        let Some(queue) = lane.queue.as_mut().filter(|queue| is_its(queue)) else { return true };
        if completion.status != status::SUCCESS {
            let error = match resources.core.job.require_present(self.rank) {
                Err(left @ Error::PeerLeft { .. }) if completion.status == status::FLUSHED => {
                    queue.retire_before(completion);
                    lane.in_flight.release(queue, queue.retired(), &mut resources.pool);
                    left
                }
                _ => lane.error_of(completion, resources),
            };
            self.sever(error, resources);
            return false;
        }
        queue.retire(completion);
        let (Resources { pool, local, .. }, rank) = (&mut *resources, self.rank);
        lane.in_flight.retire(
            queue,
            pool,
            #[inline(always)]
            |done, outcome| local.end(rank, done, outcome),
        );
        lane.in_flight.loops.is_empty() || self.ring(resources)
    }

    /// `retired` is as far as the requests' queue is done with its buffers.
    pub(super) fn collect_replies(&mut self, retired: u64, resources: &mut Resources) -> usize {
        let Some(outlet) = &mut self.service.outlet else { return 0 };
        let (before, rank) = (self.unanswered.len(), self.rank);
        let stale = Error::StaleHandle { rank };
        let is_well = self.unanswered.collect(outlet, retired, &stale, |done, outcome| {
            resources.local.end(rank, done, outcome)
        });
        let count = before - self.unanswered.len();
        if !is_well {
            self.lose_work(stale, resources);
        }
        count
    }

    /// Of a get or an atomic with nothing more. None if it moves no bytes.
    pub(in crate::context) fn path_of_result(&self, op: &Checked<'_>) -> Option<Path> {
        self.data_path(op).or(self.signal_path(op))
    }

    /// What must have ended before the result of the last operation, on this path, has come.
    #[inline]
    pub(in crate::context) fn marks_on(&self, path: Option<Path>) -> Option<Marks> {
        let Marks { nic, service, loops } = self.marks();
        match path? {
            Path::Nic => Some(Marks { nic, loops, service: 0 }),
            Path::Served => Some(Marks { service, ..Marks::default() }),
            Path::Mapped | Path::Copy => None,
        }
    }

    #[inline]
    pub(in crate::context) fn failures(&self) -> u64 {
        self.failures.count
    }

    /// `failures` is their count when the operation began.
    #[inline]
    pub(in crate::context) fn has_delivered(
        &mut self,
        marks: Marks,
        failures: u64,
    ) -> Result<bool> {
        if self.failures.count != failures {
            // Nothing is under way after a failure that lost nothing.
            return self.failures.nothing_lost_since(failures).map(|()| true);
        }
        Ok(self.has_retired(marks))
    }

    #[inline]
    pub(super) fn has_retired(&self, marks: Marks) -> bool {
        self.main.queue.as_ref().map_or(0, SendQueue::retired) >= marks.nic
            && self.unanswered.answered >= marks.service
            && self.main.in_flight.loops.have_ended(marks.loops)
    }

    pub(in crate::context) fn forget_caller(&mut self) {
        self.main.in_flight.forget_caller();
        self.unanswered.forget_caller();
    }
}
