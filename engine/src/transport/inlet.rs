//! The receiving end of a ring.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::ring::{self, Delivery};
use super::run::{self, TakeRuns};
use super::verbs::{Pinned, Reservation, SendQueue, Stopped};
use crate::device::work::{Completion, status};
use crate::device::{Receives, Verb, Work};
use crate::memory::{Memory, Word};
use crate::wire::RemoteAddress;
use crate::{Error, Rank, Result};

/// Notifications' credit returns in steps of this many units, one work request for each.
const CREDIT_STEP: u64 = ring::UNITS / 4;

/// The context at the other end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub rank: Rank,
    pub context: u64,
}

/// Who sent a record, and the serial of the inlet that it came by.
#[derive(Clone, Copy)]
pub(crate) struct Sender {
    pub rank: Rank,
    pub context: u64,
    pub serial: u64,
}

pub(crate) struct Inlet {
    /// Grows with each inlet of the engine.
    pub(super) serial: u64,
    pub(super) origin: Origin,
    ring: ring::Reader,
    wire: Option<Box<Wire>>,
}

/// What a ring needs across verbs.
struct Wire {
    queue: SendQueue,
    copy: Pinned,
    mirror: RemoteAddress,
    carries_replies: bool,
    /// For the service thread, which tells the sender.
    has_failed: Arc<AtomicBool>,
    credited: u64,
    receives_used: usize,
}

impl Inlet {
    pub(crate) fn mapped(serial: u64, origin: Origin, memory: &Arc<Memory>) -> Self {
        Self { serial, origin, ring: ring::Reader::new(memory, u64::MAX), wire: None }
    }

    /// `queue` must have a receive slot for every unit.
    pub(crate) fn mirrored(
        serial: u64,
        origin: Origin,
        mut queue: SendQueue,
        copy: Pinned,
        mirror: RemoteAddress,
        carries_replies: bool,
        has_failed: Arc<AtomicBool>,
    ) -> Result<Self> {
        queue.post_receives(ring::UNITS as usize).map_err(Error::system("post receives"))?;
        let ring = ring::Reader::new(&copy.memory, 0);
        let wire = Wire {
            queue,
            copy,
            mirror,
            carries_replies,
            has_failed,
            credited: 0,
            receives_used: 0,
        };
        Ok(Self { serial, origin, ring, wire: Some(Box::new(wire)) })
    }

    /// On verbs: what its completions carry, and where they arrive.
    pub(super) fn completions(&self) -> Option<(u32, &Reservation)> {
        self.wire.as_ref().map(|wire| (wire.queue.owner(), wire.queue.reservation()))
    }

    /// Stops the queue pair. What has arrived can still be delivered.
    pub(super) fn disconnect(&mut self) -> Option<Stopped> {
        self.wire.take().map(|wire| wire.queue.stop())
    }

    /// Lets `taker` read the leading ones of this inlet's receives, and returns how many it did.
    #[inline(always)]
    pub(super) fn offer_run(
        &mut self,
        receives: impl Receives,
        taker: &mut impl TakeRuns,
    ) -> usize {
        let Some(wire) = &mut self.wire else { return 0 };
        let count = run::offer(receives, (self.origin.rank, &mut self.ring), taker).unwrap_or(0);
        wire.receives_used += count;
        count
    }

    #[inline]
    pub(super) fn complete(&mut self, completion: &Completion) {
        let Some(wire) = &mut self.wire else { return };
        if completion.status != status::SUCCESS {
            return wire.has_failed.store(true, Relaxed);
        }
        if !completion.is_receive() {
            return wire.queue.retire(completion);
        }
        wire.receives_used += 1;
        self.ring.arrive(completion.immediate(), completion.length);
    }

    /// Offers records to `take` until it declines one, and returns how many it took.
    #[inline]
    pub(super) fn deliver(
        &mut self,
        take: &mut impl FnMut(Sender, &Delivery<'_>) -> bool,
    ) -> usize {
        let Origin { rank, context } = self.origin;
        let (mut count, sender) = (0, Sender { rank, context, serial: self.serial });
        // Bounded, so that credit flows and other senders get their turn.
        while count < CREDIT_STEP as usize
            && let Some(delivery) = self.ring.next()
            && take(sender, &delivery)
        {
            let record = delivery.record;
            if delivery.is_lent() {
                self.ring.hold_back(self.ring.position);
            }
            self.ring.consume(record);
            count += 1;
        }
        match &mut self.wire {
            Some(wire) => {
                let released = self.ring.released();
                if wire.owes_credit(released) {
                    wire.return_credit(released);
                }
            }
            None if count > 0 || self.ring.has_loans() => self.ring.publish_credit(),
            None => {}
        }
        count
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ring.next().is_none()
    }

    /// Whether it needs looking at even if no completion comes. A mapped ring gets none.
    #[inline]
    pub(super) fn needs_watching(&self) -> bool {
        let position = self.ring.position;
        position < self.ring.arrived
            || self.has_loans()
            || self.wire.as_ref().is_some_and(|wire| wire.owes_credit(position))
    }

    #[inline(always)]
    pub(super) fn has_loans(&self) -> bool {
        self.ring.has_loans()
    }

    /// Tells the sender the verdict on its wait-then-set. False if it must be tried again.
    pub(crate) fn decide(&mut self, number: u64, verdict: [u64; 2]) -> bool {
        // The verdict, a read that orders it, and its number.
        const MOST_REQUESTS: u64 = 3;
        if self.wire.as_ref().is_some_and(|wire| wire.queue.room() < MOST_REQUESTS) {
            return false;
        }
        self.ring.decide(number, verdict);
        if let Some(wire) = &mut self.wire {
            wire.mirror_bytes(ring::VERDICT, size_of_val(&verdict));
            wire.mirror_word(ring::DECIDED, number);
        }
        true
    }

    pub(super) fn is_mapped(&self) -> bool {
        self.ring.arrived == u64::MAX
    }

    pub(super) fn position(&self) -> u64 {
        self.ring.position
    }

    pub(super) fn next_stamp(&self) -> (Word, u64) {
        self.ring.next_stamp()
    }

    /// Has the sender ring this bit of the doorbell after its next record.
    pub(super) fn ask_for_call(&self, bit: usize) {
        self.ring.ask_for_call(bit);
    }

    /// Has it wake us as well. False if that request stood already.
    pub(super) fn ask_for_wake_up(&self, bit: usize) -> bool {
        self.ring.ask_for_wake_up(bit)
    }
}

impl Wire {
    #[inline]
    fn owes_credit(&self, position: u64) -> bool {
        position - self.credited >= if self.carries_replies { 1 } else { CREDIT_STEP }
    }

    fn return_credit(&mut self, position: u64) {
        // Two spans of replies, a read that orders them, and the credit.
        const MOST_REQUESTS: u64 = 4;
        // Replies that have piled up may be more than the port takes in one write.
        let longest = (self.queue.max_chunk() / ring::UNIT).max(1) as u64;
        let most = if self.carries_replies { longest } else { ring::UNITS };
        while self.credited < position && self.queue.room() >= MOST_REQUESTS {
            self.credit_up_to(position.min(self.credited + most));
        }
    }

    fn credit_up_to(&mut self, position: u64) {
        // Receives go first: a credit must never run ahead of them.
        if self.queue.post_receives(std::mem::take(&mut self.receives_used)).is_err() {
            self.credited = position;
            return self.has_failed.store(true, Relaxed);
        }
        if self.carries_replies {
            for (offset, length) in ring::spans(self.credited, position) {
                self.mirror_bytes(offset, length);
            }
        }
        self.mirror_word(ring::CREDIT, position);
        self.credited = position;
    }

    fn mirror_bytes(&mut self, offset: usize, length: usize) {
        let local = self.copy.source(offset, length, self.queue.inline_limit());
        self.queue.stage(Work { verb: Verb::Write, local, remote: self.mirror.offset(offset) });
    }

    /// It lands behind the bytes that it announces, and behind its own last value.
    fn mirror_word(&mut self, offset: usize, value: u64) {
        self.queue.stage_word_in_order(value, self.mirror.offset(offset));
        if !self.queue.ring() {
            self.has_failed.store(true, Relaxed);
        }
    }
}
