//! What a plan's steps would cost, without taking them.

use super::{Connection, Resources};
use crate::MAX_COPIED;
use crate::operation::plan::{Near, Plan, Transfer};
use crate::region::Path;

/// What an operation takes, from [`Context::cost`](crate::Context::cost).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// The work requests that this rank posts. Zero on shared memory.
    pub requests: usize,
    /// Whether it is a loop of compare-swaps, for which `requests` is the least.
    pub may_repeat: bool,
    /// What the peer's CPU must do.
    pub target_cpu: TargetCpu,
}

/// The part that the peer's CPU takes in an operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TargetCpu {
    /// None.
    #[default]
    Unused,
    /// Its notification is delivered once the peer drains its inbox.
    Polls,
    /// The peer's service thread does some of it, whatever the peer's program is doing.
    Serves,
}

impl Connection {
    pub(in crate::context) fn cost(&self, plan: &Plan<'_>, resources: &Resources) -> Cost {
        let data =
            plan.transfer.as_ref().map(|transfer| (transfer, self.data_path(&transfer.far.remote)));
        let by_nic = data.filter(|(_, path)| *path == Path::Nic).map(|(transfer, _)| transfer);
        let mut cost =
            Cost { requests: by_nic.map_or(0, |it| self.chunks(it, resources)), ..Cost::default() };
        if let Some(step) = &plan.word {
            let path = step.path();
            // A get's last read is a flush already.
            let flushes = by_nic.is_some_and(|it| !it.is_get()) && self.must_follow_flush(step);
            cost.requests += usize::from(flushes) + usize::from(path == Path::Nic || !self.is_near);
            cost.may_repeat = path == Path::Nic && step.op.verb().is_none();
            cost.target_cpu =
                if path == Path::Service { TargetCpu::Serves } else { TargetCpu::Unused };
        } else if let Some(record) = plan.notice {
            let rides_along = cost.requests == 1
                && by_nic.is_some_and(|it| !it.is_get())
                && record.to_immediate().is_some();
            cost.requests += usize::from(!(self.is_near || rides_along));
            cost.target_cpu = TargetCpu::Polls;
        }
        if data.is_some_and(|(_, path)| path == Path::Service) {
            cost.target_cpu = TargetCpu::Serves;
        }
        cost
    }

    fn chunks(&self, transfer: &Transfer<'_>, resources: &Resources) -> usize {
        let own_limit = resources.core.nic.as_ref().map_or(usize::MAX, |nic| nic.max_chunk());
        let mut longest = self.main.queue.as_ref().map_or(own_limit, |queue| queue.max_chunk());
        if matches!(transfer.near, Near::FromBytes(_)) {
            longest = longest.min(MAX_COPIED);
        }
        let pieces = [transfer.piece].into_iter().chain(transfer.later.clone());
        pieces.map(|piece| piece.length.div_ceil(longest)).sum()
    }
}
