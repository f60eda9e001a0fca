//! Work requests that are linked once, patched for each operation, and handed to the device.
#![allow(unsafe_code)]

use std::ptr::{NonNull, null_mut};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::device::QueuePair;
use crate::device::work::{AtomicOperands, Segment, SendRequest, flag, opcode};
use crate::memory::{Exposed, Readable};
use crate::transport::Immediate;

/// Registered bytes at a peer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct RemoteAddress {
    pub address: u64,
    pub key: u32,
}

impl RemoteAddress {
    /// For a 64-bit word.
    #[inline(always)]
    pub(crate) fn is_aligned(&self) -> bool {
        self.address.is_multiple_of(8)
    }

    #[inline(always)]
    pub(crate) fn offset(self, offset: usize) -> Self {
        Self { address: self.address.wrapping_add(offset as u64), ..self }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Verb {
    Write,
    /// A write with an immediate.
    Notify(Immediate),
    Read,
    FetchAdd(u64),
    CompareSwap {
        expected: u64,
        new: u64,
    },
}

impl Verb {
    /// Whether a later write can overtake it.
    #[inline(always)]
    pub(crate) fn has_reply(self) -> bool {
        !matches!(self, Self::Write | Self::Notify(_))
    }
}

/// The local bytes of a work request.
#[derive(Clone, Copy)]
pub(crate) enum Local<'a> {
    /// Copied into the request. Not empty, and within the inline limit.
    Inline(Readable<'a>),
    /// Not empty. The device checks the key, so a wrong segment harms only the connection.
    Registered(Segment),
    /// Some devices misread an empty segment, so none is sent.
    Nothing,
}

#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub verb: Verb,
    pub local: Local<'a>,
    pub remote: RemoteAddress,
}

/// From the top: 30 bits of owner, two flags, and the low 32 bits of the count of requests posted.
/// The opcode is undefined after an error, so everything needed is in here.
#[derive(Clone, Copy)]
pub(crate) struct RequestId(pub u64);

impl RequestId {
    pub(super) const RECEIVE: u64 = 1 << 33;
    /// Its completion shows that all earlier requests have taken effect.
    pub(super) const FLUSHES: u64 = 1 << 32;
    const OWNER_SHIFT: u32 = 34;

    pub(super) fn base(owner: u32) -> u64 {
        u64::from(owner) << Self::OWNER_SHIFT
    }

    pub(crate) fn owner_for(serial: u64) -> u32 {
        Self(serial << Self::OWNER_SHIFT).owner()
    }

    #[inline(always)]
    pub(crate) fn owner(self) -> u32 {
        (self.0 >> Self::OWNER_SHIFT) as u32
    }

    /// Of two sends: whether this later one has the same owner, and proves a flush if that one does.
    #[inline(always)]
    pub(super) fn covers(self, earlier: Self) -> bool {
        ((self.0 >> 32) as u32).wrapping_sub((earlier.0 >> 32) as u32) <= 1
    }

    #[inline(always)]
    pub(crate) fn is_receive(self) -> bool {
        self.0 & Self::RECEIVE != 0
    }
}

/// The request comes first, so that its address is the slot's.
#[repr(C)]
struct Slot {
    request: SendRequest,
    segment: Segment,
    /// Its part of the chain's copies.
    copy: *mut u8,
}

/// The most requests under one doorbell.
const LENGTH: usize = 32;
/// So that the receiver can start on a long batch.
const LONGEST_EXTENDED: u32 = 16 << 10;
/// The next two slots are a chain of their own, for one or two requests that are posted at once.
const FIRST_DIRECT: usize = LENGTH;
const LAST_DIRECT: usize = LENGTH + 1;
/// These always write their own word, inline and unsignalled, so less of them is patched.
const WORD: usize = LENGTH + 2;
/// It has an immediate too.
const NOTICE: usize = LENGTH + 3;
type Slots = [Slot; NOTICE + 1];

pub(crate) struct Chain {
    /// Not a `Box`, which would claim that nothing else points into it.
    slots: NonNull<Slots>,
    /// The slots at [`WORD`] and [`NOTICE`].
    words: [*mut Slot; 2],
    staged: usize,
    /// Where bytes must go to join the last staged request. Zero if none may.
    open_end: u64,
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
            request: SendRequest::new(id),
            segment: Segment::default(),
            copy: copies.cast::<u8>().as_ptr().wrapping_add(index * inline_limit),
        });
        let slots = NonNull::from(Box::<Slots>::leak(Box::new(slots)));
        let mut chain =
            Self { slots, words: [null_mut(); 2], staged: 0, open_end: 0, inline_limit, copies };
        for index in 0..=NOTICE {
            let slot = chain.slot(index);
            let is_last = index + 1 == LENGTH || index >= LAST_DIRECT;
            // SAFETY: the slot is ours.
            unsafe {
                (*slot).request.segments = &raw mut (*slot).segment;
                (*slot).request.next = if is_last { null_mut() } else { chain.request(index + 1) };
            }
        }
        chain.words =
            [(WORD, Verb::Write), (NOTICE, Verb::Notify(Immediate(0)))].map(|(index, verb)| {
                let slot = chain.slot(index);
                // SAFETY: the slot is live.
                let address = unsafe { &raw mut (*slot).request.word }.expose_provenance() as u64;
                let local = Local::Registered(Segment { address, length: 8, key: 0 });
                chain.fill(
                    index,
                    Work { verb, local, remote: RemoteAddress::default() },
                    flag::INLINE,
                );
                slot
            });
        chain
    }

    #[inline(always)]
    fn slot(&self, index: usize) -> *mut Slot {
        // SAFETY: the array is live, and indexing checks the bound.
        unsafe { &raw mut (*self.slots.as_ptr())[index] }
    }

    #[inline(always)]
    fn request(&self, index: usize) -> *mut SendRequest {
        // SAFETY: the slot is live.
        unsafe { &raw mut (*self.slot(index)).request }
    }

    #[inline(always)]
    pub(super) fn inline_limit(&self) -> usize {
        self.inline_limit
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.staged >= LENGTH
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.staged == 0
    }

    /// Posts one or two requests that have local bytes. `signal` is the id for a completion of the last.
    #[inline(always)]
    pub(super) fn post(
        &mut self,
        queue_pair: &mut QueuePair,
        before: Option<Work<'_>>,
        last: Work<'_>,
        signal: Option<u64>,
    ) -> i32 {
        if let Some(before) = before {
            self.fill(FIRST_DIRECT, before, 0);
        }
        self.fill(LAST_DIRECT, last, 0);
        if let Some(id) = signal {
            self.signal(LAST_DIRECT, id);
        }
        // SAFETY: the slots were linked in `new`, and the arguments still borrow their inline bytes.
        unsafe { queue_pair.post_send(self.request(FIRST_DIRECT + usize::from(before.is_none()))) }
    }

    #[inline(always)]
    pub(super) fn post_word(
        &mut self,
        queue_pair: &mut QueuePair,
        word: [u8; 8],
        remote: RemoteAddress,
        immediate: Option<Immediate>,
    ) -> i32 {
        let slot = self.words[usize::from(immediate.is_some())];
        // SAFETY: the slot is ours, and `new` filled in the rest.
        unsafe {
            (*slot).request.word = word;
            (*slot).request.remote_address = remote.address;
            (*slot).request.operands.remote_key = remote.key;
            if let Some(immediate) = immediate {
                (*slot).request.immediate = immediate.0.to_be();
            }
            queue_pair.post_send(&raw mut (*slot).request)
        }
    }

    /// Adds a request to a chain that is not full.
    #[inline(always)]
    pub(super) fn stage(&mut self, mut work: Work<'_>, flags: u32) {
        let index = self.staged;
        let request = self.request(index);
        // SAFETY: the request is ours.
        unsafe { (*request).segment_count = i32::from(!matches!(work.local, Local::Nothing)) };
        if let Local::Inline(bytes) = work.local {
            work.local = Local::Inline(self.copy_inline(self.staged, 0, bytes));
        }
        self.fill(index, work, flags);
        self.staged += 1;
        self.open_end = 0;
    }

    /// Lets bytes for `end` join the request that was just staged or joined.
    #[inline(always)]
    pub(crate) fn leave_open(&mut self, end: RemoteAddress) {
        self.open_end = end.address;
    }

    /// The staged write that ends at `remote`, if it was left open.
    #[inline(always)]
    fn open_slot(&self, remote: RemoteAddress) -> Option<*mut Slot> {
        if self.open_end != remote.address {
            return None;
        }
        let slot = self.slot(self.staged.saturating_sub(1));
        // SAFETY: the slot is ours, and all its bytes have been written.
        let key = unsafe { (*slot).request.operands.remote_key };
        (key == remote.key && !self.is_empty()).then_some(slot)
    }

    /// Adds bytes to an open inline write, if they are next to it and fit.
    #[inline(always)]
    pub(crate) fn join(&mut self, remote: RemoteAddress, bytes: Readable<'_>) -> bool {
        let Some(slot) = self.open_slot(remote) else { return false };
        // SAFETY: the slot is ours.
        let before = unsafe { (*slot).segment.length } as usize;
        if before + bytes.len() > self.inline_limit {
            return false;
        }
        self.copy_inline(self.staged - 1, before, bytes);
        // SAFETY: as above.
        unsafe { (*slot).segment.length += bytes.len() as u32 };
        true
    }

    /// Stretches an open write over `segment`, which is as far from its source as `remote` from its destination.
    #[inline(always)]
    pub(crate) fn extend(&mut self, remote: RemoteAddress, segment: Segment) -> bool {
        let Some(slot) = self.open_slot(remote) else { return false };
        // SAFETY: the slot is ours, and the device checks the segment against its key.
        unsafe {
            let before = remote.address - (*slot).request.remote_address;
            let length = before as u32 + segment.length;
            if length > LONGEST_EXTENDED {
                return false;
            }
            (*slot).segment = Segment { address: segment.address - before, length, ..segment };
            (*slot).request.flags &= !flag::INLINE;
        }
        true
    }

    /// Copies to `offset` in the inline bytes of the staged request at `place`.
    #[inline(always)]
    fn copy_inline(
        &mut self,
        place: usize,
        offset: usize,
        bytes: Readable<'_>,
    ) -> Readable<'static> {
        assert!(place < LENGTH && offset + bytes.len() <= self.inline_limit);
        // SAFETY: each place has `inline_limit` bytes of its own, which last until the chain is posted.
        let copy = unsafe {
            std::slice::from_raw_parts_mut((*self.slot(place)).copy.add(offset), bytes.len())
        };
        let copy = Exposed::from(copy);
        copy.copy_from(bytes);
        copy.into()
    }

    #[inline(always)]
    pub(super) fn signal_last_staged(&mut self, id: u64) {
        self.signal(self.staged - 1, id);
    }

    pub(super) fn discard_staged(&mut self) {
        self.staged = 0;
    }

    /// Posts what is staged, which is not nothing. Returns zero or an error number.
    pub(super) fn post_staged(&mut self, queue_pair: &mut QueuePair) -> i32 {
        let last = self.request(self.staged - 1);
        self.staged = 0;
        // SAFETY: the chain is cut after its last filled slot, and its inline bytes are our copies.
        unsafe {
            let next = (&raw mut (*last).next).replace(null_mut());
            let errno = queue_pair.post_send(self.request(0));
            (*last).next = next;
            errno
        }
    }

    #[inline(always)]
    fn signal(&mut self, index: usize, id: u64) {
        let request = self.request(index);
        // SAFETY: the request is ours.
        unsafe {
            (*request).id = id;
            (*request).flags |= flag::SIGNALLED;
        }
    }

    #[inline(always)]
    fn fill(&mut self, index: usize, work: Work<'_>, mut flags: u32) {
        let slot = self.slot(index);
        let remote_key = work.remote.key;
        // SAFETY: the slot is ours. No reference to it is made, so the links stay valid.
        unsafe {
            match work.local {
                Local::Inline(bytes) => {
                    flags |= flag::INLINE;
                    (*slot).segment.address = bytes.address();
                    (*slot).segment.length = bytes.len() as u32;
                }
                Local::Registered(segment) => (*slot).segment = segment,
                Local::Nothing => {}
            }
            let request = &raw mut (*slot).request;
            (*request).flags = flags;
            (*request).remote_address = work.remote.address;
            (*request).opcode = match work.verb {
                Verb::Write => opcode::WRITE,
                Verb::Notify(_) => opcode::WRITE_WITH_IMMEDIATE,
                Verb::Read => opcode::READ,
                Verb::FetchAdd(_) => opcode::FETCH_ADD,
                Verb::CompareSwap { .. } => opcode::COMPARE_SWAP,
            };
            match work.verb {
                Verb::Write | Verb::Read => (*request).operands.remote_key = remote_key,
                Verb::Notify(immediate) => {
                    (*request).immediate = immediate.0.to_be();
                    (*request).operands.remote_key = remote_key;
                }
                Verb::FetchAdd(value) => {
                    (*request).operands.atomic =
                        AtomicOperands { compare_or_add: value, swap: 0, remote_key };
                }
                Verb::CompareSwap { expected, new } => {
                    (*request).operands.atomic =
                        AtomicOperands { compare_or_add: expected, swap: new, remote_key };
                }
            }
        }
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: `new` leaked these boxes, and the device keeps no pointer to a request.
        drop(unsafe { (Box::from_raw(self.slots.as_ptr()), Box::from_raw(self.copies.as_ptr())) });
    }
}
