//! The portable path: a chain of `ibv_send_wr`s that is handed to the provider.

use std::io;
use std::ptr::{NonNull, null_mut};

use super::work::{AtomicOperands, Segment, SendRequest, flag, opcode};
use super::{Flags, Local, QueuePair, Verb, Work};
use crate::memory::{Exposed, Readable};

/// The most requests under one doorbell.
const LENGTH: usize = 32;
/// Every provider refuses it.
const NO_OPCODE: u32 = u32::MAX >> 1;

/// The request comes first, so that its address is the slot's.
#[repr(C)]
struct Slot {
    request: SendRequest,
    segment: Segment,
    /// Its part of the chain's copies.
    copy: *mut u8,
}

pub(super) struct Chain {
    /// Not a `Box`, which would claim that nothing else points into it.
    slots: NonNull<[Slot; LENGTH]>,
    /// The slots before this one are staged.
    free: *mut Slot,
    end: *mut Slot,
    /// The owner's bits of each `wr_id`.
    id: u64,
    /// The `wr_id` and any further flag of the next request.
    next: (u64, u32),
    /// Zero, or the error number of a post that failed.
    errno: i32,
    inline_limit: usize,
    /// Staged inline bytes, since their source may change before the doorbell. The slots point into it.
    copies: NonNull<[u8]>,
}

// SAFETY: the slots are ours alone, and the pointers in them are followed only during a post.
unsafe impl Send for Chain {}

impl Chain {
    pub(super) fn new(id: u64, inline_limit: usize) -> Self {
        let copies = NonNull::from(Box::<[u8]>::leak(vec![0; LENGTH * inline_limit].into()));
        let slots = std::array::from_fn(|index| Slot {
            request: SendRequest::new(),
            segment: Segment::default(),
            copy: copies.cast::<u8>().as_ptr().wrapping_add(index * inline_limit),
        });
        let slots = NonNull::from(Box::leak(Box::new(slots)));
        let free = slots.cast::<Slot>().as_ptr();
        let end = free.wrapping_add(LENGTH);
        let chain = Self { slots, free, end, id, next: (id, 0), errno: 0, inline_limit, copies };
        for slot in (0..LENGTH).map(|index| free.wrapping_add(index)) {
            // SAFETY: the slot is ours.
            unsafe { (*slot).request.segments = &raw mut (*slot).segment };
        }
        chain
    }

    #[inline(always)]
    fn first(&self) -> *mut Slot {
        self.slots.cast().as_ptr()
    }

    #[inline(always)]
    fn last_staged(&self) -> *mut Slot {
        assert!(self.has_staged(), "its caller has staged a request");
        self.free.wrapping_sub(1)
    }

    #[inline(always)]
    pub(super) fn post<const MAY_INLINE: bool>(
        &mut self,
        queue_pair: &mut QueuePair,
        work: Work<'_>,
        (number, flags): (u32, Flags),
        rings: bool,
    ) -> bool {
        if self.free == self.end {
            std::hint::cold_path();
            // A refusal lasts, so the next doorbell reports it.
            self.ring(queue_pair);
        }
        let slot = self.free;
        let next = if rings { null_mut() } else { slot.wrapping_add(1) };
        let id = if flags.wants_cqe { self.id | u64::from(number) } else { self.next.0 };
        let mut bits = std::mem::take(&mut self.next.1)
            | if flags.is_fenced { flag::FENCE } else { 0 }
            | if flags.wants_cqe { flag::SIGNALLED } else { 0 };
        // SAFETY: the slot is ours. No reference to it is made, so the links stay valid.
        unsafe {
            let request = &raw mut (*slot).request;
            (*request).next = next.cast();
            (*request).id = id;
            (*request).segment_count = i32::from(!matches!(work.local, Local::Nothing));
            match work.local {
                Local::Inline(bytes) if MAY_INLINE => {
                    bits |= flag::INLINE;
                    // The provider copies them during the call.
                    let bytes = if rings { bytes } else { self.copy_inline(slot, 0, bytes) };
                    (*slot).segment.address = bytes.address();
                    (*slot).segment.length = bytes.len() as u32;
                }
                Local::Registered(segment) => (*slot).segment = segment,
                _ => {}
            }
            (*request).flags = bits;
            encode(request, work);
        }
        if rings {
            return self.hand_over(queue_pair);
        }
        self.free = next;
        true
    }

    #[inline(always)]
    pub(super) fn ask_cqe_of_next(&mut self, number: u32) {
        self.next = (self.id | u64::from(number), flag::SIGNALLED);
    }

    #[inline(always)]
    pub(super) fn append(&mut self, length: usize, bytes: Readable<'_>) {
        let slot = self.last_staged();
        self.copy_inline(slot, length, bytes);
        // SAFETY: the slot is ours.
        unsafe { (*slot).segment.length = (length + bytes.len()) as u32 };
    }

    #[inline(always)]
    pub(super) fn retract(&mut self) {
        self.free = self.last_staged();
    }

    /// Copies to `offset` in a slot's inline bytes.
    #[inline(always)]
    fn copy_inline(
        &mut self,
        slot: *mut Slot,
        offset: usize,
        bytes: Readable<'_>,
    ) -> Readable<'static> {
        // SAFETY: each slot has `inline_limit` bytes of its own, which last until the chain is posted.
        let all = unsafe { std::slice::from_raw_parts_mut((*slot).copy, self.inline_limit) };
        let copy = Exposed::from(all).part(offset, bytes.len());
        copy.copy_from(bytes);
        copy.into()
    }

    #[inline]
    pub(super) fn has_staged(&self) -> bool {
        self.free != self.first()
    }

    #[inline]
    pub(super) fn ring(&mut self, queue_pair: &mut QueuePair) -> bool {
        // SAFETY: the slot is ours.
        unsafe { (*self.last_staged()).request.next = null_mut() };
        self.hand_over(queue_pair)
    }

    /// For a chain that has been cut after its last request.
    #[inline(always)]
    fn hand_over(&mut self, queue_pair: &mut QueuePair) -> bool {
        self.free = self.first();
        // Posting behind a gap could send a signal without its data.
        if self.errno == 0 {
            // SAFETY: each linked slot is filled, and its inline bytes are our copy or still borrowed.
            self.errno = unsafe { queue_pair.post_send(self.first().cast()) };
        }
        self.errno == 0
    }

    pub(super) fn refusal(&self) -> Option<io::Error> {
        (self.errno != 0).then(|| io::Error::from_raw_os_error(self.errno.abs()))
    }
}

/// The opcode and the remote side.
///
/// # Safety
/// The request is writable.
#[inline(always)]
unsafe fn encode(request: *mut SendRequest, Work { verb, remote, .. }: Work<'_>) {
    let atomic =
        |compare_or_add, swap| AtomicOperands { compare_or_add, swap, remote_key: remote.key };
    // SAFETY: the caller vouches for the request.
    unsafe {
        (*request).remote_address = remote.address;
        match verb {
            Verb::FetchAdd(value) => (*request).operands.atomic = atomic(value, 0),
            Verb::CompareSwap { expected, new } => {
                (*request).operands.atomic = atomic(expected, new)
            }
            _ => (*request).operands.remote_key = remote.key,
        }
        (*request).opcode = match verb {
            Verb::Write => opcode::WRITE,
            Verb::Notify(immediate) => {
                (*request).immediate = immediate.0.to_be();
                opcode::WRITE_WITH_IMMEDIATE
            }
            Verb::Read => opcode::READ,
            Verb::FetchAdd(_) => opcode::FETCH_ADD,
            Verb::CompareSwap { .. } => opcode::COMPARE_SWAP,
            Verb::Masked(..) => NO_OPCODE,
        };
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: `new` leaked these boxes, and the device keeps no pointer to a request.
        drop(unsafe { (Box::from_raw(self.slots.as_ptr()), Box::from_raw(self.copies.as_ptr())) });
    }
}
