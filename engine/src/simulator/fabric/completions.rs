//! Completion queues. Only polling one frees a queue pair's slots.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Fabric, QueuePairId, status};
use crate::Rank;
use crate::device::work::Completion;
use crate::simulator::agenda::{Agenda, Event};

pub(super) struct CompletionQueue {
    pub rank: Rank,
    pub capacity: usize,
    pub entries: VecDeque<Entry>,
    pub queue_pairs: usize,
    pub is_armed: bool,
    pub has_overrun: bool,
}

pub(super) struct Entry {
    completion: Completion,
    pub queue_pair: QueuePairId,
    /// The send slots that it frees are those up to this count. None for a receive.
    frees: Option<u64>,
}

pub(super) enum Ended {
    Send { status: u32 },
    Receive { immediate: u32, length: usize },
    FlushedReceive,
}

impl Fabric {
    pub(super) fn report(
        &mut self,
        id: QueuePairId,
        request: u64,
        ended: Ended,
        agenda: &mut Agenda,
    ) -> Option<()> {
        let queue_pair = self.queue_pairs.get(id)?;
        let queue = self.completion_queues.get_mut(queue_pair.completion_queue)?;
        // What the rules leave undefined is garbage.
        let mut garbage = || agenda.rng.u32(..);
        let mut completion = Completion {
            id: request,
            status: status::SUCCESS,
            opcode: garbage(),
            vendor_error: garbage(),
            length: garbage(),
            immediate: garbage(),
            queue_pair: queue_pair.number,
            unused: [garbage(); 4],
        };
        let mut frees = None;
        match ended {
            Ended::Send { status } => {
                (completion.status, frees) = (status, Some(queue_pair.send.completed))
            }
            Ended::Receive { immediate, length } => {
                (completion.immediate, completion.length) = (immediate.to_be(), length as u32);
            }
            Ended::FlushedReceive => completion.status = status::FLUSHED,
        }
        if queue.entries.len() == queue.capacity {
            queue.has_overrun = true;
            agenda.misuse(queue.rank, format!("a completion queue of {} overran", queue.capacity));
        }
        queue.entries.push_back(Entry { completion, queue_pair: id, frees });
        if std::mem::take(&mut queue.is_armed) {
            agenda.after(Duration::ZERO, Event::Wake(queue.rank));
        }
        Some(())
    }

    pub(super) fn poll(&mut self, number: usize, into: &mut [Completion]) -> Option<usize> {
        let queue = self.completion_queues.get_mut(number).filter(|queue| !queue.has_overrun)?;
        let count = into.len().min(queue.entries.len());
        for (place, entry) in into.iter_mut().zip(queue.entries.drain(..count)) {
            *place = entry.completion;
            match (self.queue_pairs.get_mut(entry.queue_pair), entry.frees) {
                (Some(queue_pair), Some(count)) => queue_pair.send.freed = count,
                (Some(queue_pair), None) => queue_pair.receive.slots_used -= 1,
                (None, _) => {}
            }
        }
        Some(count)
    }
}
