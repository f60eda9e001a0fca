//! Ending requests, when the device completes them or the service thread answers.

use super::lane::Lane;
use super::{Connection, InPlace};
use crate::context::resources::Resources;
use crate::device::work::{Completion, status};
use crate::operation::plan::{Landing, Marks};
use crate::transport::verbs::{RequestId, SendQueue};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(in crate::context) struct Awaited {
    marks: Marks,
    pub failures: u64,
}

impl Connection {
    /// False if the connection failed.
    #[inline]
    pub(in crate::context) fn complete(
        &mut self,
        completion: &Completion,
        resources: &mut Resources,
    ) -> bool {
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
            self.holds.release(retired);
            while let Some(pending) =
                lane.pending.front_mut().filter(|first| first.number <= retired)
            {
                let number = pending.number;
                resources.finish(pending, || queue.result(number).into());
                if pending.is_trial {
                    self.trials.note(number, queue.result(number));
                }
                lane.pending.remove_oldest();
            }
            if self.is_listed_active {
                queue.open();
            }
        }
        true
    }

    pub(super) fn collect_replies(&mut self, resources: &mut Resources) -> usize {
        let Lane { outlet: Some(outlet), pending, .. } = &mut self.service else { return 0 };
        let (credit, before) = (outlet.ring.credit(), pending.len());
        let (stale, mut is_refused) = (Error::StaleHandle { rank: self.rank }, false);
        while let Some(request) = pending.front_mut().filter(|request| request.number < credit) {
            let reply = outlet.ring.reply(request.number);
            is_refused |= reply.is_none();
            match reply {
                Some(reply) => resources.finish(request, || reply),
                None => resources.fail(request, &stale),
            }
            pending.remove_oldest();
        }
        // Only now: the replies lie in these units.
        outlet.ring.reclaim(credit);
        self.answered = self.answered.max(credit);
        let count = before - pending.len();
        if is_refused {
            self.lose_work(stale, resources);
        }
        count
    }

    /// The results that have been asked for so far.
    #[inline]
    pub(in crate::context) fn awaited(&self) -> Awaited {
        Awaited {
            marks: Marks { nic: self.last_result, ..self.marks() },
            failures: self.failures.count,
        }
    }

    #[inline]
    pub(in crate::context) fn has_delivered(&mut self, awaited: Awaited) -> Result<bool> {
        if self.failures.count != awaited.failures {
            // Nothing is under way after a failure that lost nothing.
            return self.failures.nothing_lost_since(awaited.failures).map(|()| true);
        }
        let retired = self.main.queue.as_ref().map_or(0, SendQueue::retired);
        Ok(retired >= awaited.marks.nic && self.answered >= awaited.marks.service)
    }

    pub(in crate::context) fn forget_caller(&mut self) {
        for pending in self.main.pending.iter_mut().chain(&mut self.service.pending) {
            pending.landing.take_if(|landing| matches!(landing, Landing::Caller(_)));
        }
    }
}
