//! Posting to one queue pair: slot counts, selective signalling, fences and flushes.
//!
//! Requests are numbered from 1 as they are posted. Hardware frees a slot only when a completion
//! for it or a later request is polled, so one request in every half queue asks for a CQE.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Endpoint, Pinned, Reservation, Stopped};
use crate::device::encoders::BOTH;
use crate::device::work::{Completion, Segment};
use crate::device::{Doorbell, Flags, Local, Queue, Verb, Work};
use crate::memory::{Readable, WordRing};
use crate::sync::AtomicU64;
use crate::tool::Count;
use crate::wire::RemoteAddress;

/// Some devices misread longer requests.
pub(super) const LONGEST_CHUNK: usize = 1 << 30;

/// An open queue takes this many bytes inline. A device that takes fewer has no use for a short path.
pub(super) const ALWAYS_INLINE: usize = 28;

#[derive(Clone, Copy)]
pub(super) struct Quirks {
    /// The fabric may place writes in another order than they were posted.
    pub reorders_writes: bool,
    /// Soft-RoCE can miss the wake-up of a fenced request, which then waits for the next doorbell.
    pub stalls_on_fence: bool,
}

pub(crate) struct SendQueue {
    // First, so that it stops before the memory that it uses is freed.
    queue: Queue,
    posted: u64,
    /// Requests up to this number have room, and need no flag. Zero while it is closed.
    open_until: u64,
    is_open: bool,
    retired: u64,
    last_with_cqe: u64,
    last_with_reply: u64,
    last_fenced: u64,
    /// The last request that may not be changed any more, as after its doorbell.
    sealed: u64,
    /// The last request whose completion will prove a flush, one that someone awaits, and the last
    /// that has.
    flushing: u64,
    awaited_flush: u64,
    flushed: u64,
    is_fence_due: bool,
    mergeable: Mergeable,
    quirks: Quirks,
    depth: u64,
    inline_limit: usize,
    max_chunk: usize,
    has_failed: bool,
    /// A word for each slot, then one for results that nobody wants.
    scratch: Pinned,
    results: WordRing,
    discard: Segment,
    anchor: RemoteAddress,
    reservation: Reservation,
    /// Counts those of [`Self::ring`], if someone wants to know.
    pub doorbells: Option<Arc<Count>>,
}

/// An inline write of a batch, to which the next bytes may be added.
#[derive(Default)]
struct Mergeable {
    number: u64,
    end: RemoteAddress,
    length: usize,
}

impl SendQueue {
    pub(super) fn scratch_bytes(depth: usize) -> usize {
        (depth.next_power_of_two() + 1) * 8
    }

    pub(super) fn new(
        queue: Queue,
        reservation: Reservation,
        scratch: Pinned,
        [near, far]: [&Endpoint; 2],
        quirks: Quirks,
    ) -> Self {
        let shape = queue.queue_pair().shape;
        Self {
            queue,
            posted: 0,
            open_until: 0,
            is_open: false,
            retired: 0,
            last_with_cqe: 0,
            last_with_reply: 0,
            last_fenced: 0,
            sealed: 0,
            flushing: 0,
            awaited_flush: 0,
            flushed: 0,
            is_fence_due: false,
            mergeable: Mergeable::default(),
            quirks,
            depth: shape.sends as u64,
            inline_limit: shape.inline,
            max_chunk: near.max_message.min(far.max_message).min(LONGEST_CHUNK),
            has_failed: false,
            discard: scratch.segment(Self::scratch_bytes(shape.sends) - 8, 8),
            results: WordRing::new(&scratch.memory, shape.sends.next_power_of_two()),
            scratch,
            anchor: far.anchor,
            reservation,
            doorbells: None,
        }
    }

    /// Admits this many requests with no look at their connection, if the queue is open and has room.
    /// They need no flag of their own, and must then be posted.
    #[inline(always)]
    pub(super) fn admit_if_open(&mut self, requests: u64) -> bool {
        self.posted + (requests - 1) < self.open_until || {
            std::hint::cold_path();
            // If it is open and has room, a CQE is due.
            let is_admitted = self.is_open
                && !self.is_fence_due
                && self.room() >= requests
                && requests <= self.depth / 2;
            if is_admitted {
                (self.sealed, self.last_with_cqe) = (self.posted, self.posted + 1);
                self.queue.ask_cqe_of_next(self.last_with_cqe as u32);
                self.open_until = self.next_limit();
            }
            is_admitted
        }
    }

    #[inline(always)]
    fn next_limit(&self) -> u64 {
        (self.last_with_cqe + self.depth / 2 - 1).min(self.retired + self.depth)
    }

    /// Its connection closes it while later operations must wait their turn.
    #[inline]
    pub(crate) fn set_open(&mut self, is_open: bool) {
        self.is_open = is_open && !self.has_failed && self.inline_limit >= ALWAYS_INLINE;
        self.update_limit();
    }

    #[inline(always)]
    fn update_limit(&mut self) {
        self.open_until = if self.is_open && !self.is_fence_due { self.next_limit() } else { 0 };
    }

    /// If there is room for this many requests: whether the first must be fenced, and whether the last
    /// must ask for a CQE. They must then be posted.
    #[inline(always)]
    pub(super) fn admit(&mut self, requests: u64) -> Option<Flags> {
        let is_fenced = self.is_fence_due && self.prepare_fence()?;
        if self.room() < requests {
            return None;
        }
        self.is_fence_due = false;
        Some(Flags {
            is_fenced,
            wants_cqe: self.posted + requests - self.last_with_cqe >= self.depth / 2,
        })
    }

    /// Posts a request that has been admitted.
    #[inline(always)]
    pub(super) fn post<const ENCODERS: u8, const MAY_INLINE: bool>(
        &mut self,
        work: Work<'_>,
        flags: Flags,
        doorbell: Doorbell,
    ) -> bool {
        let number = self.posted + 1;
        self.posted = number;
        if work.verb.has_reply() {
            self.last_with_reply = number;
        }
        if flags.is_fenced {
            self.last_fenced = number;
        }
        if flags.wants_cqe {
            self.last_with_cqe = number;
            // An atomic may overtake writes to relaxed memory, so it only extends a flush.
            if matches!(work.verb, Verb::Read)
                || work.verb.has_reply() && self.flushing + 1 == number
            {
                self.flushing = number;
            }
        }
        self.queue.post::<ENCODERS, MAY_INLINE>(work, (number as u32, flags), doorbell)
            || self.fail()
    }

    #[inline(always)]
    fn fail(&mut self) -> bool {
        std::hint::cold_path();
        (self.has_failed, self.is_open, self.open_until) = (true, false, 0);
        false
    }

    /// Adds one request, for which the caller has seen room, to those that [`Self::ring`] will post.
    /// It passes a fence that is due, which is for the next operation.
    #[inline(never)]
    pub(crate) fn stage(&mut self, work: Work<'_>) {
        self.stage_with(work, Flags::default());
    }

    #[inline(always)]
    pub(crate) fn stage_with(&mut self, work: Work<'_>, mut flags: Flags) {
        flags.wants_cqe |= self.posted + 1 - self.last_with_cqe >= self.depth / 2;
        self.post::<BOTH, true>(work, flags, Doorbell::Later);
    }

    /// Stages an 8-byte write that lands behind earlier writes. It takes up to two slots.
    pub(crate) fn stage_word_in_order(&mut self, value: u64, remote: RemoteAddress) {
        let is_fenced = self.quirks.reorders_writes;
        if is_fenced {
            self.flush(self.posted);
        }
        let bytes = value.to_ne_bytes();
        let work = Work { verb: Verb::Write, local: self.word_source(&bytes), remote };
        self.stage_with(work, Flags { is_fenced, wants_cqe: false });
    }

    /// For the next request to write.
    #[inline(always)]
    pub(super) fn word_source<'a>(&self, word: &'a [u8; 8]) -> Local<'a> {
        if self.inline_limit >= word.len() {
            return Local::Inline(word[..].into());
        }
        std::hint::cold_path();
        self.result(self.posted + 1).store(u64::from_ne_bytes(*word), Relaxed);
        Local::Registered(self.next_result(word.len()))
    }

    /// In a batch: adds bytes to the last request if they follow its own and fit inline. If not, the
    /// caller posts them next, and later ones may be added to that.
    #[inline(always)]
    pub(super) fn merge(&mut self, to: RemoteAddress, bytes: Readable<'_>) -> bool {
        let end = to.offset(bytes.len());
        if self.mergeable.end.address == to.address {
            let Mergeable { number, end: RemoteAddress { key, .. }, length } = self.mergeable;
            if key == to.key
                && length + bytes.len() <= self.inline_limit
                && self.is_last_staged(number)
            {
                (self.mergeable.end.address, self.mergeable.length) =
                    (end.address, length + bytes.len());
                self.queue.append(length, bytes);
                return true;
            }
        }
        self.mergeable = Mergeable { number: self.posted + 1, end, length: bytes.len() };
        false
    }

    /// Takes back this request, if it is the last, has had no doorbell, and has no flag.
    #[inline(always)]
    pub(crate) fn retract(&mut self, number: u64) -> bool {
        let may = self.is_last_staged(number)
            && self.last_with_cqe != number
            && self.last_fenced != number;
        if may {
            self.queue.retract();
            self.posted -= 1;
        }
        may
    }

    /// Of one that was posted with [`Doorbell::Later`].
    #[inline(always)]
    fn is_last_staged(&self, number: u64) -> bool {
        number == self.posted && number > self.sealed
    }

    /// Rings the doorbell for what is staged. False if the device has refused a request.
    #[inline(always)]
    pub(crate) fn ring(&mut self) -> bool {
        if self.queue.has_staged() { self.ring_staged() } else { !self.has_failed }
    }

    #[inline(never)]
    fn ring_staged(&mut self) -> bool {
        self.sealed = self.posted;
        self.doorbells.iter().for_each(|doorbells| doorbells.add(1));
        self.queue.ring() || self.fail()
    }

    /// Keeps the next operation behind all earlier requests.
    #[inline]
    pub(crate) fn fence(&mut self) {
        // The bytes of one write have no order.
        self.sealed = self.posted;
        if self.can_be_overtaken() {
            (self.is_fence_due, self.open_until) = (true, 0);
        }
    }

    #[inline]
    fn can_be_overtaken(&self) -> bool {
        self.retired < self.last_with_reply
            || self.quirks.reorders_writes && self.flushed < self.posted
    }

    /// Whether a fence must first post a read. The flag waits only for reads and atomics, and those
    /// must be seen to have completed, since the peer may leave once it has heard from us.
    pub(crate) fn fence_needs_read(&self) -> bool {
        self.is_fence_due
            && (self.last_with_cqe < self.last_with_reply
                || self.quirks.reorders_writes && self.flushing < self.posted)
    }

    /// Whether the next request needs the fence flag. None if there is no room for what comes first.
    #[cold]
    fn prepare_fence(&mut self) -> Option<bool> {
        if self.fence_needs_read() {
            self.flush(self.posted);
        }
        (!self.fence_needs_read()).then(|| self.can_be_overtaken())
    }

    /// Whether requests up to `number` have taken effect. If not, stages a read that will prove it.
    #[inline(always)]
    pub(crate) fn flush(&mut self, number: u64) -> bool {
        if self.flushing < number && self.room() > 0 {
            self.stage_flush();
        }
        // Later reads must not keep putting it off.
        if self.awaited_flush <= self.flushed {
            self.awaited_flush = self.flushing;
        }
        self.flushed >= number
    }

    #[inline(never)]
    fn stage_flush(&mut self) {
        let read = Work { verb: Verb::Read, local: self.discard(8), remote: self.anchor };
        self.post::<BOTH, false>(
            read,
            Flags { wants_cqe: true, is_fenced: false },
            Doorbell::Later,
        );
    }

    /// One successful completion frees every slot up to its own.
    #[inline(always)]
    pub(crate) fn retire(&mut self, completion: &Completion) {
        self.retired +=
            u64::from(self.queue.number_of(completion).wrapping_sub(self.retired as u32));
        if self.retired >= self.flushing {
            self.flushed = self.flushing;
        } else if self.retired >= self.awaited_flush {
            self.flushed = self.flushed.max(self.awaited_flush);
        }
        if self.retired < self.last_fenced && self.quirks.stalls_on_fence {
            self.queue.nudge();
        }
        self.update_limit();
    }

    /// Fails what has not completed, so that a CQE comes at once. False if none may come.
    #[cold]
    pub(crate) fn abort(&mut self) -> bool {
        self.queue.queue_pair().abort() && {
            self.flush(self.posted);
            self.ring()
        }
    }

    /// For the queue's first failure: the requests before it have completed, as far as it tells.
    #[cold]
    pub(crate) fn retire_before(&mut self, failed: &Completion) {
        let ahead = u64::from(self.queue.number_of(failed).wrapping_sub(self.retired as u32));
        if (1..=self.posted - self.retired).contains(&ahead) {
            self.retired += ahead - 1;
        }
    }

    pub(crate) fn post_receives(&mut self, count: usize) -> io::Result<()> {
        self.queue.post_receives(count)
    }

    #[inline(always)]
    pub(crate) fn posted(&self) -> u64 {
        self.posted
    }

    #[inline(always)]
    pub(crate) fn retired(&self) -> u64 {
        self.retired
    }

    #[inline(always)]
    pub(crate) fn flushed(&self) -> u64 {
        self.flushed
    }

    #[inline(always)]
    pub(crate) fn last_with_cqe(&self) -> u64 {
        self.last_with_cqe
    }

    pub(crate) fn awaits_cqe(&self) -> bool {
        self.retired < self.last_with_cqe
    }

    #[inline(always)]
    pub(crate) fn room(&self) -> u64 {
        self.retired + self.depth - self.posted
    }

    pub(super) fn depth(&self) -> usize {
        self.depth as usize
    }

    /// The most requests for one step, such that room for it is sure to come.
    pub(crate) fn longest_run(&self) -> u64 {
        self.depth / 2
    }

    #[inline(always)]
    pub(crate) fn inline_limit(&self) -> usize {
        self.inline_limit
    }

    #[inline(always)]
    pub(crate) fn max_chunk(&self) -> usize {
        self.max_chunk
    }

    /// A word at the peer that is always registered.
    #[inline(always)]
    pub(super) fn anchor(&self) -> RemoteAddress {
        self.anchor
    }

    /// For up to 8 bytes that nobody wants.
    #[inline(always)]
    pub(super) fn discard(&self, length: usize) -> Local<'static> {
        Local::Registered(Segment { length: length as u32, ..self.discard })
    }

    /// Where the next request may leave a result of up to 8 bytes.
    #[inline(always)]
    pub(super) fn next_result(&self, length: usize) -> Segment {
        self.scratch.segment(self.results.place(self.posted + 1) * 8, length)
    }

    /// The result of a request that has just retired.
    #[inline(always)]
    pub(super) fn result(&self, number: u64) -> &AtomicU64 {
        self.results.at(number)
    }

    #[inline(always)]
    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub(crate) fn refusal(&self) -> Option<io::Error> {
        self.queue.refusal()
    }

    #[inline(always)]
    pub(crate) fn is_direct(&self) -> bool {
        self.queue.is_direct()
    }

    /// What its completions carry.
    #[inline]
    pub(crate) fn owner(&self) -> u32 {
        self.queue.owner()
    }

    pub(crate) fn reservation(&self) -> &Reservation {
        &self.reservation
    }

    /// Says that several threads will take turns to post.
    pub(crate) fn share(&self) {
        self.queue.share();
    }

    pub(crate) fn stop(self) -> Stopped {
        Stopped { _queue_pair: self.queue.stop(), _reservation: self.reservation }
    }
}
