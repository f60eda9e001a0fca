//! Posting to one queue pair: slot counts, selective signalling, fences and flushes.
//!
//! Requests are numbered from 1 as they are posted. Hardware frees a slot only when a completion
//! for it or a later request is polled, so one request in every half queue asks for a completion.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::chain::Chain;
use super::{Endpoint, Local, Pinned, RemoteAddress, RequestId, Reservation, Verb, Work};
use crate::device::QueuePair;
use crate::device::work::{Completion, Segment, flag};
use crate::memory::Exposed;
use crate::tool::Count;
use crate::transport::Immediate;

/// Some devices misread longer requests.
pub(super) const LONGEST_CHUNK: usize = 1 << 30;

/// What keeps one queue pair's requests in order.
#[derive(Clone, Copy)]
pub(super) struct Order {
    /// Whether the fabric places writes as they were posted.
    pub of_writes: bool,
    /// Soft-RoCE can miss the wake-up of a fenced request, which then waits for the next post.
    pub by_fence_flag: bool,
}

pub(crate) struct SendQueue {
    // First, so that it stops before the memory that it uses is freed.
    queue_pair: QueuePair,
    chain: Chain,
    posted: u64,
    /// Requests up to this number need no signal, fence or room check. Zero while it is closed.
    open_until: u64,
    /// The same for [`Self::send_word`]: always zero unless a word goes inline.
    words_until: u64,
    retired: u64,
    last_signalled: u64,
    last_with_reply: u64,
    /// The last request whose completion will prove a flush, and the last that has.
    flushing: u64,
    flushed: u64,
    fence_next: bool,
    order: Order,
    depth: u64,
    id: u64,
    /// Zero, or the error number of a post that failed.
    failure: i32,
    /// A word for each slot, then one for results that nobody wants.
    scratch: Pinned,
    scratch_mask: usize,
    discard: Segment,
    anchor: RemoteAddress,
    max_chunk: usize,
    reservation: Reservation,
    /// Counts those of [`Self::ring`], if someone wants to know.
    pub doorbells: Option<Arc<Count>>,
}

impl SendQueue {
    pub(super) fn scratch_bytes(depth: usize) -> usize {
        (depth.next_power_of_two() + 1) * 8
    }

    pub(super) fn new(
        queue_pair: QueuePair,
        reservation: Reservation,
        scratch: Pinned,
        owner: u32,
        ends: [&Endpoint; 2],
        order: Order,
    ) -> Self {
        let (id, shape) = (RequestId::base(owner), queue_pair.shape);
        let [near, far] = ends;
        Self {
            queue_pair,
            chain: Chain::new(id, shape.inline),
            posted: 0,
            open_until: 0,
            words_until: 0,
            retired: 0,
            last_signalled: 0,
            last_with_reply: 0,
            flushing: 0,
            flushed: 0,
            fence_next: false,
            order,
            depth: shape.sends as u64,
            id,
            failure: 0,
            discard: scratch.segment(Self::scratch_bytes(shape.sends) - 8, 8),
            scratch_mask: shape.sends.next_power_of_two() - 1,
            scratch,
            anchor: far.anchor,
            max_chunk: near.max_message.min(far.max_message).min(LONGEST_CHUNK),
            reservation,
            doorbells: None,
        }
    }

    /// Calls `post` if [`Self::send`] may be used for this many requests, and tells it whether the last
    /// must ask for a completion. `post` is inlined twice, so that the usual case tests no flag.
    #[inline(always)]
    pub(crate) fn admit(
        &mut self,
        requests: u64,
        post: impl FnOnce(&mut Self, bool) -> Option<()>,
    ) -> Option<()> {
        if self.is_open(requests) {
            return post(self, false);
        }
        std::hint::cold_path();
        if !self.lacks_only_a_signal(requests) {
            return None;
        }
        let outcome = post(self, true);
        self.open();
        outcome
    }

    /// Whether [`Self::send`] may be used for this many requests, if the last asks for a completion.
    #[inline(always)]
    pub(crate) fn admits_signalled(&self, requests: u64) -> bool {
        self.is_open(requests) || {
            std::hint::cold_path();
            self.lacks_only_a_signal(requests)
        }
    }

    #[inline(always)]
    fn is_open(&self, requests: u64) -> bool {
        self.posted + (requests - 1) < self.open_until
    }

    #[inline(always)]
    fn lacks_only_a_signal(&self, requests: u64) -> bool {
        self.open_until != 0 && self.room() >= requests
    }

    #[inline]
    pub(crate) fn open(&mut self) {
        let before_next_signal = self.last_signalled + self.depth / 2 - 1;
        let is_blocked = self.fence_next || self.failure != 0;
        self.open_until =
            if is_blocked { 0 } else { before_next_signal.min(self.retired + self.depth) };
        self.words_until = if self.inline_limit() >= 8 { self.open_until } else { 0 };
    }

    #[inline(always)]
    pub(crate) fn close(&mut self) {
        (self.open_until, self.words_until) = (0, 0);
    }

    /// The short way to post one request or two, once they are admitted. In a batch it only stages.
    /// False if it failed.
    #[inline(always)]
    pub(crate) fn send<const BATCH: bool>(
        &mut self,
        before: Option<Work<'_>>,
        last: Work<'_>,
        signalled: bool,
    ) -> bool {
        if BATCH {
            if let Some(before) = before {
                self.append(before, 0);
            }
            self.append(last, 0);
            if signalled {
                self.signal_last(last.verb);
            }
            return true;
        }
        self.posted += 1 + u64::from(before.is_some());
        if last.verb.has_reply() {
            self.last_with_reply = self.posted;
        }
        let signal = if signalled { Some(self.next_signal(last.verb)) } else { None };
        let errno = self.chain.post(&mut self.queue_pair, before, last, signal);
        self.note(errno)
    }

    #[inline(always)]
    pub(crate) fn admits_word(&self) -> bool {
        self.posted < self.words_until
    }

    /// As [`Self::send`], unsignalled and not in a batch, for a word that has been admitted.
    #[inline(always)]
    pub(crate) fn send_word(
        &mut self,
        word: [u8; 8],
        to: RemoteAddress,
        immediate: Option<Immediate>,
    ) -> bool {
        self.posted += 1;
        let errno = self.chain.post_word(&mut self.queue_pair, word, to, immediate);
        self.note(errno)
    }

    /// For merging into the last staged request, while the queue is open.
    #[inline(always)]
    pub(crate) fn chain(&mut self) -> &mut Chain {
        &mut self.chain
    }

    /// Adds a request, for which there is room, to those that [`Self::ring`] will post.
    #[inline(always)]
    pub(crate) fn stage(&mut self, work: Work<'_>) {
        let flags = if std::mem::take(&mut self.fence_next) { flag::FENCE } else { 0 };
        self.append(work, flags);
        if self.posted - self.last_signalled >= self.depth / 2 {
            self.signal_last(work.verb);
        }
    }

    #[inline(always)]
    fn append(&mut self, work: Work<'_>, flags: u32) {
        if self.chain.is_full() {
            std::hint::cold_path();
            self.post_staged();
            // It is empty already. Saying so here spares `stage` its bounds checks.
            self.chain.discard_staged();
        }
        self.chain.stage(work, flags);
        self.posted += 1;
        if work.verb.has_reply() {
            self.last_with_reply = self.posted;
        }
    }

    /// Stages an 8-byte write.
    pub(crate) fn stage_word(&mut self, value: u64, remote: RemoteAddress) {
        let offset = self.scratch_offset(self.posted + 1);
        self.scratch.memory.bytes().word(offset).inspect(|word| word.store(value, Relaxed));
        let bytes = value.to_ne_bytes();
        let local = match self.inline_limit() {
            8.. => Local::Inline(bytes[..].into()),
            _ => Local::Registered(self.scratch.segment(offset, 8)),
        };
        self.stage(Work { verb: Verb::Write, local, remote });
    }

    /// Asks for a completion for the request that was just staged, whose verb this is.
    #[inline(always)]
    pub(crate) fn signal_last(&mut self, verb: Verb) {
        if self.last_signalled != self.posted {
            let id = self.next_signal(verb);
            self.chain.signal_last_staged(id);
        }
    }

    #[inline(always)]
    fn next_signal(&mut self, verb: Verb) -> u64 {
        self.last_signalled = self.posted;
        let id = self.id | u64::from(self.posted as u32);
        // An atomic may overtake writes to relaxed memory, so it only extends a flush.
        if matches!(verb, Verb::Read) || verb.has_reply() && self.flushing + 1 == self.posted {
            self.flushing = self.posted;
            return id | RequestId::FLUSHES;
        }
        id
    }

    /// Rings the doorbell for what is staged.
    #[inline]
    pub(crate) fn ring(&mut self) {
        if !self.chain.is_empty() {
            self.post_staged();
        }
    }

    #[inline(never)]
    fn post_staged(&mut self) {
        if self.failure != 0 {
            // Posting behind a gap could send a signal without its data.
            return self.chain.discard_staged();
        }
        self.doorbells.iter().for_each(|doorbells| doorbells.add(1));
        let errno = self.chain.post_staged(&mut self.queue_pair);
        self.note(errno);
    }

    #[inline(always)]
    fn note(&mut self, errno: i32) -> bool {
        if errno != 0 {
            std::hint::cold_path();
            self.failure = errno;
            self.close();
        }
        errno == 0
    }

    /// Keeps later requests behind all earlier ones. False if the device cannot: then the caller
    /// must hold them until a flush.
    #[must_use]
    pub(crate) fn fence(&mut self) -> bool {
        if self.order.of_writes && self.retired >= self.last_with_reply {
            return true;
        }
        let can_flag = self.order.of_writes && self.order.by_fence_flag;
        if can_flag {
            self.flag_next();
        }
        can_flag
    }

    fn flag_next(&mut self) {
        self.fence_next = true;
        self.close();
    }

    /// Keeps later writes behind earlier ones, on a fabric that would not. Needs one slot.
    pub(crate) fn order_writes(&mut self) {
        // A device without the flag is software, which places in order whatever the setting says.
        if !self.order.of_writes && self.order.by_fence_flag {
            self.flush(self.posted);
            self.flag_next();
        }
    }

    /// Whether requests up to `number` have taken effect. If not, stages a read that will prove it.
    #[inline]
    pub(crate) fn flush(&mut self, number: u64) -> bool {
        if self.flushing < number && self.room() > 0 {
            self.stage(Work { verb: Verb::Read, local: self.discard(), remote: self.anchor });
            self.signal_last(Verb::Read);
        }
        self.flushed >= number
    }

    /// One successful completion frees every slot up to its own.
    #[inline]
    pub(crate) fn retire(&mut self, completion: &Completion) {
        self.retired += u64::from((completion.id as u32).wrapping_sub(self.retired as u32));
        if completion.id & RequestId::FLUSHES != 0 {
            self.flushed = self.retired;
        }
    }

    pub(crate) fn post_receives(&mut self, count: usize) -> io::Result<()> {
        self.queue_pair.post_receives(self.id | RequestId::RECEIVE, count)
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
    pub(crate) fn room(&self) -> u64 {
        self.retired + self.depth - self.posted
    }

    #[inline(always)]
    pub(crate) fn inline_limit(&self) -> usize {
        self.chain.inline_limit()
    }

    #[inline(always)]
    pub(crate) fn max_chunk(&self) -> usize {
        self.max_chunk
    }

    /// A word at the peer that is always registered.
    pub(crate) fn anchor(&self) -> RemoteAddress {
        self.anchor
    }

    #[inline(always)]
    pub(crate) fn discard(&self) -> Local<'static> {
        Local::Registered(self.discard)
    }

    /// Where the next request may leave an 8-byte result.
    #[inline]
    pub(crate) fn next_result(&self) -> Local<'static> {
        Local::Registered(self.scratch.segment(self.scratch_offset(self.posted + 1), 8))
    }

    /// The result of a request that has just retired.
    #[inline]
    pub(crate) fn result(&self, number: u64) -> Exposed<'_> {
        self.scratch.memory.bytes().part(self.scratch_offset(number), 8)
    }

    #[inline]
    fn scratch_offset(&self, number: u64) -> usize {
        (number as usize & self.scratch_mask) * 8
    }

    #[inline(always)]
    pub(crate) fn has_failed(&self) -> bool {
        self.failure != 0
    }

    pub(crate) fn failure(&self) -> Option<io::Error> {
        (self.failure != 0).then(|| io::Error::from_raw_os_error(self.failure.abs()))
    }

    #[inline]
    pub(crate) fn number(&self) -> u32 {
        self.queue_pair.number
    }

    pub(crate) fn reservation(&self) -> &Reservation {
        &self.reservation
    }

    /// Stops the queue pair. Its completions may still be queued, so their space is returned.
    pub(crate) fn destroy(self) -> Reservation {
        self.reservation
    }
}
