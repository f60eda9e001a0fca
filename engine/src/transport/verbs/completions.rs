//! Completion queues that grow with the connections and can never overrun.
//!
//! Each queue pair reserves an entry for every request that it can hold, signalled or not, since a
//! failure reports them all. Not every device can resize a queue, so growth adds another.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::Nic;
use crate::Result;
use crate::device::work::{Completion, status};
use crate::device::{Channel, CompletionQueue, CqeRun, NextCqes, QueuePair};

struct Space {
    queue: Arc<CompletionQueue>,
    free: AtomicUsize,
}

/// Entries of one completion queue, given back on drop.
pub(crate) struct Reservation {
    space: Arc<Space>,
    entries: usize,
}

impl Reservation {
    pub(super) fn queue(&self) -> &Arc<CompletionQueue> {
        &self.space.queue
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.space.free.fetch_add(self.entries, Release);
    }
}

/// What a queue pair that has been stopped must keep until its last completions have been polled.
pub(crate) struct Stopped {
    pub(super) _queue_pair: Option<QueuePair>,
    pub(super) _reservation: Reservation,
}

#[derive(Default)]
pub(crate) struct QueueSpace {
    spaces: Vec<Arc<Space>>,
    total: usize,
}

impl QueueSpace {
    pub(crate) fn reserve(
        &mut self,
        nic: &Nic,
        entries: usize,
        channel: Option<&Arc<Channel>>,
    ) -> Result<Reservation> {
        let space = match self.spaces.iter().find(|space| space.free.load(Acquire) >= entries) {
            Some(space) => space.clone(),
            None => {
                // Devices round up to a power of two, and keep one entry spare.
                let size = (self.total.max(entries) + 1).next_power_of_two() - 1;
                let size = size.min(nic.info.device.max_completions).max(entries);
                let is_direct = nic.info.direct_path.is_ok();
                let queue =
                    CompletionQueue::new(nic.device(), size, channel.cloned(), is_direct).map_err(
                        Nic::pinning_error(&**nic.device(), "create a completion queue", size * 64),
                    )?;
                let space =
                    Arc::new(Space { queue: Arc::new(queue), free: AtomicUsize::new(size) });
                self.spaces.push(space.clone());
                self.total += size;
                space
            }
        };
        space.free.fetch_sub(entries, Release);
        Ok(Reservation { space, entries })
    }
}

const BATCH: usize = 32;

/// Polls a set of completion queues.
#[derive(Default)]
pub(crate) struct Poller {
    queues: Vec<Arc<CompletionQueue>>,
    stopped: Vec<Stopped>,
    /// How many of those had no completion left after the last poll.
    drained: usize,
    polled: Box<[Completion; BATCH]>,
    has_more: bool,
    /// Its queues are on the direct path, as all of a device's are or none.
    is_direct: bool,
    /// Known only from a poll that had nothing to do until the next change.
    next: NextCqes,
    changes: u64,
}

impl Poller {
    pub(crate) fn watch(&mut self, reservation: &Reservation) {
        if !self.queues.iter().any(|queue| Arc::ptr_eq(queue, reservation.queue())) {
            self.queues.push(reservation.queue().clone());
            self.next.add(reservation.queue());
            self.is_direct = reservation.queue().is_direct();
            self.note_change();
        }
    }

    pub(crate) fn release_later(&mut self, stopped: Option<Stopped>) {
        if let Some(stopped) = stopped {
            self.stopped.push(stopped);
            self.note_change();
        }
    }

    #[inline(always)]
    fn note_change(&mut self) {
        self.next.forget();
        self.changes += 1;
    }

    /// See [`CompletionQueue::offer_receives`].
    #[inline(always)]
    pub(crate) fn offer_receives(
        &mut self,
        mut read: impl FnMut(u32, CqeRun<'_>) -> usize,
    ) -> usize {
        if !self.is_direct {
            return 0;
        }
        let count = self.queues.iter().map(|queue| queue.offer_receives(&mut read)).sum();
        if count > 0 {
            self.note_change();
        }
        count
    }

    #[inline(always)]
    pub(crate) fn is_in_use(&self) -> bool {
        !self.queues.is_empty()
    }

    /// Returns how many of [`Self::polled`] are new.
    #[inline(always)]
    pub(crate) fn poll(&mut self) -> usize {
        let mut count = 0;
        for queue in &self.queues {
            count += queue.poll(&mut self.polled[count..]);
            if count == BATCH {
                break;
            }
        }
        self.has_more = count == BATCH;
        if self.has_more {
            // A busy queue must not starve those behind it.
            self.queues.rotate_left(1);
        }
        if !self.stopped.is_empty() {
            self.release_drained();
        }
        if count > 0 || !self.stopped.is_empty() {
            self.note_change()
        } else if self.is_direct {
            self.next.refresh()
        }
        // It is no more than that. Saying so spares the callers' loops their bounds checks.
        count.min(BATCH)
    }

    /// A poll late, so that no queue pair's number returns while the caller reads its completions.
    #[cold]
    fn release_drained(&mut self) {
        self.stopped.drain(..self.drained);
        self.drained = if self.has_more { 0 } else { self.stopped.len() };
    }

    /// Whether a poll would do nothing, if that is quick to tell. Not for a forked child.
    #[inline(always)]
    pub(crate) fn is_surely_idle(&self) -> bool {
        self.next.are_unwritten()
    }

    /// A copy that is made while it is surely idle holds until [`Self::changes`] moves.
    pub(crate) fn next_cqes(&self) -> &NextCqes {
        &self.next
    }

    #[inline(always)]
    pub(crate) fn changes(&self) -> u64 {
        self.changes
    }

    #[inline(always)]
    pub(crate) fn polled(&self) -> &[Completion; BATCH] {
        &self.polled
    }

    /// Of the first `count` polled send completions, the first from `index` on that the next one does
    /// not retire too.
    #[inline(always)]
    pub(crate) fn last_of_run(&self, mut index: usize, count: usize) -> usize {
        // A success never follows its own queue pair's error.
        while let [this, next, ..] = &self.polled[index..count]
            && next.owner() == this.owner()
            && next.status == status::SUCCESS
        {
            index += 1;
        }
        index
    }

    /// Whether the last poll may have left completions behind.
    #[inline(always)]
    pub(crate) fn has_more(&self) -> bool {
        self.has_more
    }

    pub(crate) fn arm(&self) {
        self.queues.iter().for_each(|queue| queue.arm());
    }
}
