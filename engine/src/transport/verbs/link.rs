//! The link to a region that the NIC reaches: each step as work requests.

use std::sync::Arc;

use super::in_flight::Through;
use super::send_queue::ALWAYS_INLINE;
use super::{InFlight, Pinned, Pool, SendQueue};
use crate::MAX_COPIED;
use crate::device::encoders::{BOTH, DIRECT};
use crate::device::work::Segment;
use crate::device::{Doorbell, Flags, Local, Masked, Verb, Work};
use crate::memory::Readable;
use crate::transport::{
    Buffer, Destination, Done, Far, Issued, Layout, Link, Outlet, Source, Step, Then, Transfer,
    WordStep,
};
use crate::wire::{Immediate, Record, RecordKind, RemoteAddress, Width, WordOp};

/// What a step's caller knows of it.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    /// The connection has found that nothing holds the step back. Otherwise the queue must be open.
    pub is_granted: bool,
    /// Leaves the doorbell to the caller.
    pub is_staged: bool,
    /// The step may share a request with the one before.
    pub is_batched: bool,
    /// Asks for a CQE even without a completion target, since no flush will follow.
    pub is_unattended: bool,
    pub has_masked_atomics: bool,
}

/// Its queue has one of the `ENCODERS`.
pub(crate) struct VerbsLink<'c, const ENCODERS: u8> {
    queue: &'c mut SendQueue,
    outlet: &'c mut Option<Outlet>,
    in_flight: &'c mut InFlight,
    pool: &'c mut Option<Pool>,
    turn: Turn,
    /// The step's requests that have yet to be posted.
    left: u64,
    /// The fence is for the next of them, and the CQE for the last.
    flags: Flags,
    /// For the step's only write to carry.
    immediate: Option<Immediate>,
    /// The step is several pieces, which share one doorbell.
    has_pieces: bool,
    /// A word or a notification follows its bytes.
    has_signal: bool,
    may_merge: bool,
    value: Value,
    is_well: bool,
}

/// Where a completion gets an atomic's old value.
#[derive(Clone, Copy)]
enum Value {
    Nowhere,
    Scratch(Width),
    SwapLoop,
}

impl<'c, const ENCODERS: u8> VerbsLink<'c, ENCODERS> {
    /// None if the queue has another encoder.
    #[inline(always)]
    pub(crate) fn new(
        (queue, outlet, in_flight): (&'c mut SendQueue, &'c mut Option<Outlet>, &'c mut InFlight),
        pool: &'c mut Option<Pool>,
        turn: Turn,
    ) -> Option<Self> {
        let (left, flags, immediate, has_pieces, has_signal, may_merge) = Default::default();
        let (value, is_well) = (Value::Nowhere, true);
        Self::suits(queue).then_some(Self {
            queue,
            outlet,
            in_flight,
            pool,
            turn,
            left,
            flags,
            immediate,
            has_pieces,
            has_signal,
            may_merge,
            value,
            is_well,
        })
    }

    #[inline(always)]
    fn suits(queue: &SendQueue) -> bool {
        ENCODERS == BOTH || queue.is_direct() == (ENCODERS == DIRECT)
    }

    /// Whether each piece is one request. Only a lone piece goes through memory of our own.
    #[inline(always)]
    fn fits(&self, transfer @ Transfer { buffer, layout, extent, .. }: Transfer<'_>) -> bool {
        let is_up_to = |limit| extent.longest_piece.wrapping_sub(1) < limit;
        let is_inline =
            !self.turn.is_granted && is_up_to(ALWAYS_INLINE) || is_up_to(self.queue.inline_limit());
        if !transfer.is_read() && is_inline {
            return true;
        }
        let has_slot =
            || is_up_to(MAX_COPIED) && self.pool.as_ref().is_some_and(|pool| !pool.is_empty());
        is_up_to(self.queue.max_chunk())
            && (buffer.region().is_some()
                || layout.is_none() && (!needs_pool(self.queue, &transfer) || has_slot()))
    }

    #[inline(always)]
    fn next_number(&self) -> u64 {
        self.queue.posted() + 1
    }

    #[inline(always)]
    fn post<const MAY_INLINE: bool>(&mut self, work: Work<'_>, wants_cqe: bool) {
        let (flags, doorbell) = self.next_request(wants_cqe);
        self.is_well = Self::known(self.queue).post::<ENCODERS, MAY_INLINE>(work, flags, doorbell);
    }

    #[inline(always)]
    fn next_request(&mut self, wants_cqe: bool) -> (Flags, Doorbell) {
        self.left -= 1;
        let is_last = self.left == 0;
        let flags = Flags {
            wants_cqe: wants_cqe || is_last && self.flags.wants_cqe,
            is_fenced: std::mem::take(&mut self.flags.is_fenced),
        };
        let doorbell = match self.turn.is_staged || self.has_pieces {
            true => Doorbell::Later,
            false if is_last => Doorbell::Now,
            false => Doorbell::WithNext,
        };
        (flags, doorbell)
    }

    /// For the link's own queue. It spares each request the test that [`Self::new`] has made.
    #[inline(always)]
    #[allow(unsafe_code)]
    fn known(queue: &mut SendQueue) -> &mut SendQueue {
        // SAFETY: a queue keeps its encoder.
        unsafe { std::hint::assert_unchecked(Self::suits(queue)) };
        queue
    }

    #[inline(always)]
    fn write_piece(&mut self, remote: RemoteAddress, Source { bytes, region }: Source<'_>) {
        let verb = self.immediate.map_or(Verb::Write, Verb::Notify);
        // Alike, but the encoder then knows that the first are few.
        if !self.turn.is_granted && bytes.len() <= ALWAYS_INLINE {
            return self.write_inline(verb, remote, bytes);
        }
        if bytes.len() <= self.queue.inline_limit() {
            return self.write_inline(verb, remote, bytes);
        }
        let Some(region) = region else {
            let (flags, doorbell) = self.next_request(false);
            let (queue, pool, in_flight) =
                (&mut *self.queue, &mut *self.pool, &mut *self.in_flight);
            let write = (self.immediate, remote, bytes);
            return self.is_well =
                write_from_pool(queue, pool, in_flight, write, (flags, doorbell));
        };
        let local = Local::Registered(self.hold(region, bytes));
        self.post::<false>(Work { verb, local, remote }, false);
    }

    #[inline(always)]
    fn write_inline(&mut self, verb: Verb, remote: RemoteAddress, bytes: Readable<'_>) {
        if !(self.may_merge && self.queue.merge(remote, bytes)) {
            self.post::<true>(Work { verb, local: Local::Inline(bytes), remote }, false);
        }
    }

    #[inline(always)]
    fn read_piece(&mut self, remote: RemoteAddress, into: Destination<'_>, is_signal_next: bool) {
        let (number, length) = (self.next_number(), into.bytes().len());
        let segment = match into.region() {
            Some(region) => self.hold(region, into.bytes().into()),
            None if length <= size_of::<u64>() => {
                self.in_flight.add_copy(number, Through::Scratch, Some(into));
                self.queue.next_result(length)
            }
            None => {
                take_slot(self.pool, self.in_flight, number, (into.bytes().into(), Some(into))).0
            }
        };
        self.in_flight.last_result = number;
        // The owner may leave once it has the signal, and we must know by then that the bytes have come.
        let wants_cqe = into.region().is_none() || is_signal_next;
        self.post::<false>(
            Work { verb: Verb::Read, local: Local::Registered(segment), remote },
            wants_cqe,
        );
        // A signal could pass the read.
        self.flags.is_fenced = is_signal_next;
    }

    /// Keeps a region registered for the next request.
    #[inline(always)]
    fn hold(&mut self, region: &Arc<Pinned>, bytes: Readable<'_>) -> Segment {
        let segment = region.segment_of(bytes);
        self.in_flight.holds.keep(region, self.queue.posted() + 1);
        segment
    }

    /// Where an atomic that is one request leaves the old value.
    #[inline(always)]
    fn place_result(
        &mut self,
        WordStep { width, result, reports_value, .. }: WordStep<'_>,
    ) -> Local<'static> {
        if result.is_none() && !reports_value {
            return self.queue.discard(width as usize);
        }
        let number = self.next_number();
        self.in_flight.last_result = number;
        if let Some(result) = result {
            // Only a 64-bit result comes as the host reads it.
            if let (Some(region), Width::Wide, false) = (result.region(), width, reports_value) {
                return Local::Registered(self.hold(region, result.bytes().into()));
            }
            let through =
                if width == Width::Wide { Through::Scratch } else { Through::NarrowScratch };
            self.in_flight.add_copy(number, through, Some(result));
        }
        if reports_value {
            self.value = Value::Scratch(width);
        }
        Local::Registered(self.queue.next_result(width as usize))
    }
}

/// The immediate that says all of a step's notification, if its one write can carry that. An
/// immediate reports the length of its own write.
#[inline(always)]
pub(crate) fn carried_immediate(step: &Step<'_>) -> Option<Immediate> {
    match (step.transfer, step.then) {
        (
            Some(Transfer { buffer: Buffer::From(_), layout: None, extent, .. }),
            Then::Notify(record, _),
        ) if record.length == extent.length as u64 => record.to_immediate(),
        _ => None,
    }
}

/// Whether a transfer passes through the pool.
#[inline(always)]
pub(crate) fn needs_pool(queue: &SendQueue, transfer: &Transfer<'_>) -> bool {
    let without = if transfer.is_read() { size_of::<u64>() } else { queue.inline_limit() };
    transfer.buffer.region().is_none() && transfer.extent.longest_piece > without
}

/// Apart, so that no value of its caller must outlast a call.
#[inline(never)]
fn write_from_pool(
    queue: &mut SendQueue,
    pool: &mut Option<Pool>,
    in_flight: &mut InFlight,
    (immediate, remote, bytes): (Option<Immediate>, RemoteAddress, Readable<'_>),
    (mut flags, doorbell): (Flags, Doorbell),
) -> bool {
    let verb = immediate.map_or(Verb::Write, Verb::Notify);
    let (segment, is_low) = take_slot(pool, in_flight, queue.posted() + 1, (bytes, None));
    flags.wants_cqe |= is_low;
    queue.post::<BOTH, false>(
        Work { verb, local: Local::Registered(segment), remote },
        flags,
        doorbell,
    )
}

/// Passes a buffer through the pool, which has a slot. Returns whether the request must ask for a CQE.
#[inline(never)]
fn take_slot(
    pool: &mut Option<Pool>,
    in_flight: &mut InFlight,
    number: u64,
    (bytes, into): (Readable<'_>, Option<Destination<'_>>),
) -> (Segment, bool) {
    let (pool, slot) = pool
        .as_mut()
        .and_then(|pool| pool.take().map(|slot| (pool, slot)))
        .expect("`reserve` saw a slot");
    if into.is_none() {
        pool.bytes(slot).copy_from(bytes);
    }
    let segment = pool.segment(slot, bytes.len());
    in_flight.add_copy(number, Through::Pool(slot), into);
    (segment, pool.is_low())
}

/// The one request that makes this change, on a device with masked atomics.
#[inline(always)]
pub(super) fn verb(op: WordOp, width: Width) -> Verb {
    let add = |value, boundaries| Verb::Masked(Masked::FetchAdd { value, boundaries }, width);
    let replace = |new, replaced, (expected, compared)| {
        Verb::Masked(Masked::CompareSwap { expected, compared, new, replaced }, width)
    };
    let (all, always) = (u64::MAX, (0, 0));
    match (op, width) {
        (WordOp::Set(_), _) => Verb::Write,
        (WordOp::Add(value), Width::Wide) => Verb::FetchAdd(value),
        (WordOp::Fetch, Width::Wide) => Verb::FetchAdd(0),
        (WordOp::CompareSwap { expected, new }, Width::Wide) => Verb::CompareSwap { expected, new },
        (WordOp::Add(value), Width::Narrow) => add(value, 0),
        (WordOp::Fetch, Width::Narrow) => add(0, 0),
        (WordOp::CompareSwap { expected, new }, Width::Narrow) => {
            replace(new, all, (expected, all))
        }
        // An add without carries.
        (WordOp::Xor(value), _) => add(value, all),
        (WordOp::Swap(value), _) => replace(value, all, always),
        (WordOp::And(value), _) => replace(value, !value, always),
        (WordOp::Or(value), _) => replace(value, value, always),
    }
}

impl<'a, const ENCODERS: u8> Link<'a> for VerbsLink<'_, ENCODERS> {
    #[inline(always)]
    fn reserve(&mut self, step: &Step<'a>) -> bool {
        self.immediate = carried_immediate(step);
        let mut requests = 0;
        if let Some(transfer) = step.transfer {
            if !self.fits(transfer) {
                return false;
            }
            (requests, self.has_pieces) =
                (transfer.extent.pieces as u64, transfer.layout.is_some());
        }
        match step.then {
            Then::Nothing => {}
            Then::Word(_) => requests += 1,
            Then::Notify(_, payload) => {
                // A second encoder in each tagged put's code would cost the usual one its registers.
                let is_put = step
                    .transfer
                    .is_some_and(|transfer| !transfer.is_read() && transfer.layout.is_none());
                if is_put && self.immediate.is_none() && !self.turn.is_granted {
                    return false;
                }
                if !self.outlet.as_mut().is_some_and(|outlet| outlet.has_credit(payload.len())) {
                    return false;
                }
                requests += u64::from(self.immediate.is_none());
            }
        }
        if self.turn.is_granted {
            let Some(flags) = self.queue.admit(requests) else { return false };
            self.flags = flags;
        } else if !self.queue.admit_if_open(requests) {
            return false;
        }
        self.left = requests;
        self.flags.wants_cqe |= step.done.is_some() || self.turn.is_unattended;
        self.has_signal = !matches!(step.then, Then::Nothing);
        let is_plain = !self.has_signal && !self.has_pieces && self.flags == Flags::default();
        self.may_merge = self.turn.is_batched && is_plain;
        if let (Some(_), Some(outlet)) = (self.immediate, &mut self.outlet) {
            outlet.ring.skip();
        }
        true
    }

    #[inline(always)]
    fn write(&mut self, to: Far<'a>, from: Source<'a>, layout: Option<Layout<'a>>) {
        let Some(layout) = layout else { return self.write_piece(to.address(), from) };
        for piece in layout.pieces() {
            self.write_piece(
                to.address().offset(piece.remote),
                from.part(piece.local, piece.length),
            );
        }
    }

    #[inline(always)]
    fn read(&mut self, from: Far<'a>, into: Destination<'a>, layout: Option<Layout<'a>>) {
        for piece in layout.unwrap_or(Layout::of_one_piece(into.bytes().len())).pieces() {
            let (remote, into) =
                (from.address().offset(piece.remote), into.part(piece.local, piece.length));
            self.read_piece(remote, into, self.has_signal && self.left == 2);
        }
    }

    #[inline(always)]
    fn word(&mut self, step @ WordStep { far, op, width, result, .. }: WordStep<'a>) {
        if let WordOp::Set(value) = op {
            let bytes = value.to_ne_bytes();
            let local = if self.turn.is_granted {
                self.queue.word_source(&bytes)
            } else {
                Local::Inline(bytes[..].into())
            };
            return self
                .post::<true>(Work { verb: Verb::Write, local, remote: far.address() }, false);
        }
        let (work, wants_cqe) = if op.needs_masks() && !self.turn.has_masked_atomics {
            self.value = Value::SwapLoop;
            (self.in_flight.loops.start(self.queue, step), true)
        } else {
            let (verb, local) = (verb(op, width), self.place_result(step));
            (
                Work { verb, local, remote: far.address() },
                result.is_some_and(|it| it.region().is_none()),
            )
        };
        self.post::<false>(work, wants_cqe);
    }

    #[inline(always)]
    fn notify(&mut self, record: Record, payload: &'a [u8]) {
        let (None, Some(outlet)) = (self.immediate, &mut self.outlet) else { return };
        // A slot has no use for a length, so an empty write can carry it.
        let immediate =
            record.to_immediate().filter(|_| record.length == 0 || record.kind != RecordKind::Tag);
        let doorbell =
            if self.turn.is_staged || self.has_pieces { Doorbell::Later } else { Doorbell::Now };
        let (flags, is_well) = (self.flags, &mut self.is_well);
        if let Some(immediate) = immediate {
            outlet.ring.skip();
            let (verb, remote) = (Verb::Notify(immediate), self.queue.anchor());
            let work = Work { verb, local: Local::Nothing, remote };
            return *is_well =
                Self::known(self.queue).post::<ENCODERS, false>(work, flags, doorbell);
        }
        let may_pack = self.turn.is_batched && !flags.is_fenced;
        let always_inline = if self.turn.is_granted { 0 } else { ALWAYS_INLINE };
        outlet.carry(
            (record, payload.into()),
            self.queue,
            (may_pack, always_inline),
            #[inline(always)]
            |queue, work| {
                *is_well = Self::known(queue).post::<ENCODERS, true>(work, flags, doorbell)
            },
        );
    }

    /// The step ends with its last request, since all earlier ones complete before that.
    #[inline(always)]
    fn commit(mut self, done: Option<Done>) -> Issued {
        match (self.value, done) {
            (_, None) => {}
            (Value::SwapLoop, _) => self.in_flight.loops.report_to(done),
            (Value::Scratch(width), Some(done)) => {
                self.in_flight.add_completion(self.queue.posted(), done, Some(width))
            }
            (Value::Nowhere, Some(done)) => {
                self.in_flight.add_completion(self.queue.posted(), done, None)
            }
        }
        if self.has_pieces && !self.turn.is_staged {
            self.is_well = self.queue.ring();
        }
        // Only a provider can refuse.
        if self.is_well || ENCODERS == DIRECT { Issued::InFlight } else { Issued::Refused }
    }
}
