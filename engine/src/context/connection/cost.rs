//! What an operation's steps would cost, without taking them.

use super::Connection;
use super::split::longest_request;
use crate::context::check::Checked;
use crate::transport::verbs::{SendQueue, carried_immediate};
use crate::transport::{Path, Then, Transfer};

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
    /// The peer's CPU does some of it, whatever the peer's program is doing.
    Serves,
}

impl Connection {
    pub(in crate::context) fn cost(&self, op: &Checked<'_>) -> Cost {
        let (data_path, signal_path) = (self.data_path(op), self.signal_path(op));
        let by_nic = op.step.transfer.filter(|_| data_path == Some(Path::Nic));
        let mut cost =
            Cost { requests: by_nic.map_or(0, |it| self.chunks(&it)), ..Cost::default() };
        let crosses_nic = signal_path == Some(Path::Nic) || !self.is_near;
        match op.step.then {
            Then::Nothing => {}
            Then::Word(word) => {
                // A read must prove that the data has arrived, or been read, unless the queue pair keeps the order.
                let is_apart = op.word_path != Path::Nic && !self.carries_data(op);
                let flushes = by_nic.is_some() && (is_apart || self.needs_fence_first(op));
                cost.requests += usize::from(flushes) + usize::from(crosses_nic);
                cost.may_repeat =
                    op.word_path == Path::Nic && word.op.needs_masks() && !self.has_masked_atomics;
            }
            Then::Notify(..) => {
                let is_carried = cost.requests == 1 && carried_immediate(&op.step).is_some();
                cost.requests += usize::from(crosses_nic && !is_carried);
                cost.target_cpu = TargetCpu::Polls;
            }
        }
        if [data_path, signal_path].contains(&Some(Path::Served)) {
            cost.target_cpu = TargetCpu::Serves;
        }
        cost
    }

    fn chunks(&self, transfer: &Transfer<'_>) -> usize {
        let max_chunk = self.main.queue.as_ref().map_or(self.max_chunk, SendQueue::max_chunk);
        let chunks = |length: usize| length.div_ceil(longest_request(transfer, max_chunk));
        match transfer.layout {
            None => chunks(transfer.extent.length),
            Some(layout) => layout.pieces().map(|piece| chunks(piece.length)).sum(),
        }
    }
}
