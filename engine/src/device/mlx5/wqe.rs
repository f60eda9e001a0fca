//! Encoding a request as a WQE: segments of 16 bytes, big-endian, in a ring of 64-byte blocks.
//!
//! It starts with a control segment and the remote address. An atomic's operands follow, and last the
//! local bytes or a pointer to them. Only what follows the first block can wrap.

use std::ptr::NonNull;

use crate::device::work::Segment;
use crate::device::{Flags, Local, Masked, Verb, Work};
use crate::memory::{Exposed, Readable};
use crate::wire::Width;

pub(super) const BLOCK: usize = 64;
const SEGMENT: usize = 16;
/// Where the operands or the local bytes begin.
const BODY: usize = 2 * SEGMENT;
/// Inline bytes follow their count, which has this bit.
const INLINE: u32 = 1 << 31;
const INLINE_START: usize = BODY + 4;
/// The longest atomic has a second block. So has a write of this many inline bytes.
pub(in crate::device) const LEAST_INLINE: usize = 2 * BLOCK - INLINE_START;

mod opcode {
    pub const WRITE: u32 = 0x08;
    pub const WRITE_WITH_IMMEDIATE: u32 = 0x09;
    pub const READ: u32 = 0x10;
    pub const COMPARE_SWAP: u32 = 0x11;
    pub const FETCH_ADD: u32 = 0x12;
    pub const MASKED_COMPARE_SWAP: u32 = 0x14;
    pub const MASKED_FETCH_ADD: u32 = 0x15;
    /// The modifiers of the masked atomics, in their place.
    pub const OF_4_BYTES: u32 = 0x08 << 24;
    pub const OF_8_BYTES: u32 = 0x09 << 24;
}

const WANTS_CQE: u64 = 0x08;
const FENCE: u64 = 0x80;

/// The blocks that the longest request takes, on a queue pair with this inline limit.
pub(super) fn most_blocks(inline_limit: usize) -> usize {
    (INLINE_START + inline_limit.max(LEAST_INLINE)).div_ceil(BLOCK)
}

/// A send queue's blocks. Their indices are running counts.
#[derive(Clone, Copy)]
pub(super) struct SendRing {
    start: NonNull<u8>,
    mask: u32,
    /// The second word of each control segment as it lies in memory, without the WQE's size.
    queue_pair: u32,
}

impl SendRing {
    /// # Safety
    /// That many blocks at `start` stay writable for as long as it is used. The count is a power of two.
    pub(super) unsafe fn new(start: NonNull<u8>, count: u32, queue_pair: u32) -> Self {
        Self { start, mask: count - 1, queue_pair: (queue_pair << 8).to_be() }
    }

    #[inline(always)]
    pub(super) fn place(self, index: u32) -> usize {
        (index & self.mask) as usize
    }

    #[inline(always)]
    pub(super) fn block(self, index: u32) -> NonNull<u8> {
        // SAFETY: the place lies in the ring.
        unsafe { self.start.add(self.place(index) * BLOCK) }
    }

    /// Writes a WQE at `index`, and returns how many blocks it takes.
    #[inline(always)]
    pub(super) fn encode(self, index: u32, work: Work<'_>, flags: Flags) -> u32 {
        let first = Block(self.block(index));
        let (opcode, immediate) = match work.verb {
            Verb::Write => (opcode::WRITE, 0),
            Verb::Notify(immediate) => (opcode::WRITE_WITH_IMMEDIATE, immediate.0),
            Verb::Read => (opcode::READ, 0),
            Verb::FetchAdd(_) => (opcode::FETCH_ADD, 0),
            Verb::CompareSwap { .. } => (opcode::COMPARE_SWAP, 0),
            Verb::Masked(masked, width) => (masked_opcode(masked, width), 0),
        };
        let flags = u64::from(flags.wants_cqe) * WANTS_CQE | u64::from(flags.is_fenced) * FENCE;
        first.set::<0, _>((u32::from(index as u16) << 8 | opcode).to_be());
        first.set::<8, _>((flags << 32 | u64::from(immediate)).to_be());
        first.set::<16, _>(work.remote.address.to_be());
        first.set::<24, _>(u64::from(work.remote.key.to_be()));
        let operand_segments = first.set_operands(work.verb);
        let end = match work.local {
            Local::Nothing => BODY,
            Local::Inline(bytes) => return self.append(index, 0, bytes),
            Local::Registered(segment) => {
                match operand_segments {
                    0 => first.set_pointer::<BODY>(segment),
                    1 => first.set_pointer::<{ BODY + SEGMENT }>(segment),
                    _ => Block(self.block(index.wrapping_add(1))).set_pointer::<0>(segment),
                }
                BODY + (operand_segments + 1) * SEGMENT
            }
        };
        self.set_size(first, end)
    }

    /// Adds to the `length` inline bytes of the WQE at `index`, and returns how many blocks it now takes.
    #[inline(always)]
    pub(super) fn append(self, index: u32, length: usize, bytes: Readable<'_>) -> u32 {
        let (first, start) = (Block(self.block(index)), INLINE_START + length);
        let end = start + bytes.len();
        first.set::<BODY, _>((INLINE | (length + bytes.len()) as u32).to_be());
        let blocks = self.set_size(first, end);
        if end <= BLOCK {
            // SAFETY: the block is the ring's.
            unsafe { Exposed::new(first.0, BLOCK) }.part(start, bytes.len()).copy_from(bytes);
        } else {
            self.copy_around(self.place(index) * BLOCK + start, bytes);
        }
        blocks
    }

    /// Copies to `offset` in the ring, going on at its start.
    #[inline(always)]
    fn copy_around(self, offset: usize, bytes: Readable<'_>) {
        let size = (self.mask as usize + 1) * BLOCK;
        // SAFETY: these are all the ring's blocks.
        let all = unsafe { Exposed::new(self.start, size) };
        match all.range(offset, bytes.len()) {
            Some(straight) => straight.copy_from(bytes),
            None => copy_wrapped(all, offset % size, bytes),
        }
    }

    #[inline(always)]
    fn set_size(self, first: Block, bytes: usize) -> u32 {
        first.set::<4, _>(self.queue_pair | (bytes.div_ceil(SEGMENT) as u32) << 24);
        bytes.div_ceil(BLOCK) as u32
    }
}

#[cold]
#[inline(never)]
fn copy_wrapped(ring: Exposed<'_>, offset: usize, bytes: Readable<'_>) {
    let head = bytes.len().min(ring.len() - offset);
    ring.part(offset, head).copy_from(bytes);
    ring.copy_from(bytes.part(head, bytes.len() - head));
}

#[inline(always)]
fn masked_opcode(masked: Masked, width: Width) -> u32 {
    let size = if width == Width::Wide { opcode::OF_8_BYTES } else { opcode::OF_4_BYTES };
    match masked {
        Masked::FetchAdd { .. } => size | opcode::MASKED_FETCH_ADD,
        Masked::CompareSwap { .. } => size | opcode::MASKED_COMPARE_SWAP,
    }
}

/// One block of a ring that is in use.
#[derive(Clone, Copy)]
struct Block(NonNull<u8>);

impl Block {
    #[inline(always)]
    fn set<const OFFSET: usize, T>(self, value: T) {
        const { assert!(OFFSET + size_of::<T>() <= BLOCK) };
        // SAFETY: it lies in the block, which the device reads only after its doorbell.
        unsafe { self.0.add(OFFSET).cast::<T>().write_unaligned(value) }
    }

    #[inline(always)]
    fn set_pointer<const OFFSET: usize>(self, Segment { address, length, key }: Segment) {
        #[repr(C)]
        struct Pointer(u32, u32, u64);
        self.set::<OFFSET, _>(Pointer(length.to_be(), key.to_be(), address.to_be()));
    }

    /// Returns how many segments they take.
    #[inline(always)]
    fn set_operands(self, verb: Verb) -> usize {
        let pair = |first: u64, second: u64| first << 32 | second & u64::from(u32::MAX);
        let operands = match verb {
            Verb::Write | Verb::Notify(_) | Verb::Read => return 0,
            Verb::FetchAdd(value) => [value, 0],
            Verb::CompareSwap { expected, new } => [new, expected],
            Verb::Masked(Masked::FetchAdd { value, boundaries }, width) => match width {
                Width::Narrow => [pair(value, boundaries), 0],
                Width::Wide => [value, boundaries],
            },
            Verb::Masked(Masked::CompareSwap { expected, compared, new, replaced }, width) => {
                if width == Width::Wide {
                    self.set::<BODY, _>([
                        new.to_be(),
                        expected.to_be(),
                        replaced.to_be(),
                        compared.to_be(),
                    ]);
                    return 2;
                }
                [pair(new, expected), pair(replaced, compared)]
            }
        };
        self.set::<BODY, _>([operands[0].to_be(), operands[1].to_be()]);
        1
    }
}
