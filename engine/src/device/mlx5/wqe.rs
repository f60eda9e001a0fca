//! Encoding a request as a WQE: segments of 16 bytes, big-endian, in a ring of 64-byte blocks.
//!
//! It starts with a control segment and the remote address. An atomic's operands follow, and last the
//! local bytes or a pointer to them. Only what follows the first block can wrap.

use std::ptr::NonNull;

use super::cpu;
use crate::device::work::Segment;
use crate::device::{Local, Masked, Verb, Work};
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

/// A WQE's flags, as they lie in memory in the second half of its control segment.
pub(super) const WANTS_CQE: u64 = (0x08_u64 << 32).to_be();
pub(super) const FENCE: u64 = (0x80_u64 << 32).to_be();
/// The most inline bytes of a WQE of one block.
pub(super) const SHORT: usize = BLOCK - INLINE_START;
/// The same of a WQE that BlueFlame can take.
pub(super) const LONGEST_COPIED: usize = 4 * BLOCK - INLINE_START;

/// The blocks that the longest request takes, on a queue pair with this inline limit.
pub(super) fn most_blocks(inline_limit: usize) -> usize {
    (INLINE_START + inline_limit.max(LEAST_INLINE)).div_ceil(BLOCK)
}

/// `div_ceil` would guard against an overflow, which a WQE is far too short for.
#[inline(always)]
fn blocks_of(bytes: usize) -> u32 {
    (bytes.wrapping_add(BLOCK - 1) / BLOCK) as u32
}

/// Where a WQE lies.
#[derive(Clone, Copy)]
pub(super) struct Wqe {
    pub first: Block,
    pub blocks: u32,
    /// It ends before the ring does.
    pub is_straight: bool,
}

/// A send queue's blocks. Their indices are running counts.
pub(super) struct SendRing {
    start: NonNull<u8>,
    last: NonNull<u8>,
    mask: u32,
    /// The second word of each control segment as it lies in memory, without the WQE's size.
    queue_pair: u32,
}

impl SendRing {
    /// # Safety
    /// That many blocks at `start` stay writable for as long as it is used. The count is a power of two.
    pub(super) unsafe fn new(start: NonNull<u8>, count: u32, queue_pair: u32) -> Self {
        // SAFETY: the caller vouches for the blocks.
        let last = unsafe { start.add((count as usize - 1) * BLOCK) };
        Self { start, last, mask: count - 1, queue_pair: (queue_pair << 8).to_be() }
    }

    #[inline(always)]
    pub(super) fn place(&self, index: u32) -> usize {
        (index & self.mask) as usize
    }

    /// The block that follows this one.
    #[inline(always)]
    pub(super) fn after(&self, block: Block) -> Block {
        // SAFETY: a block of ours that is not the last has another behind it.
        Block(if block.0 == self.last { self.start } else { unsafe { block.0.add(BLOCK) } })
    }

    #[inline(always)]
    pub(super) fn block(&self, index: u32) -> Block {
        // SAFETY: the place lies in the ring.
        Block(cpu::opaque(unsafe { self.start.add(self.place(index) * BLOCK) }))
    }

    #[inline(always)]
    pub(super) fn wqe(&self, first: Block, blocks: u32) -> Wqe {
        // A WQE is far too short for an overflow.
        let last = first.0.addr().get() + (blocks as usize - 1) * BLOCK;
        Wqe { first, blocks, is_straight: blocks == 1 || last <= self.last.addr().get() }
    }

    /// The one that starts with this block, if it had this many inline bytes.
    #[inline(always)]
    pub(super) fn inline_wqe(&self, first: Block, length: usize) -> Wqe {
        self.wqe(first, if length <= SHORT { 1 } else { blocks_of(INLINE_START + length) })
    }

    /// Writes a WQE at `index`, all but any inline bytes, which [`Self::append`] adds. What it
    /// returns is without those.
    #[inline(always)]
    pub(super) fn encode(&self, index: u32, work: Work<'_>, flags: u64) -> Wqe {
        let first = self.block(index);
        let (opcode, immediate) = match work.verb {
            Verb::Write => (opcode::WRITE, 0),
            Verb::Notify(immediate) => (opcode::WRITE_WITH_IMMEDIATE, immediate.0),
            Verb::Read => (opcode::READ, 0),
            Verb::FetchAdd(_) => (opcode::FETCH_ADD, 0),
            Verb::CompareSwap { .. } => (opcode::COMPARE_SWAP, 0),
            Verb::Masked(masked, width) => (masked_opcode(masked, width), 0),
        };
        first.set::<0, _>(opcode.to_be());
        first.set_be16::<1>(index);
        first.set::<4, _>(self.queue_pair);
        first.set::<8, _>(flags | u64::from(immediate).to_be());
        first.set_be64::<16>(work.remote.address);
        first.set::<24, _>(u64::from(work.remote.key.to_be()));
        let operand_segments = first.set_operands(work.verb);
        let end = match work.local {
            Local::Nothing => BODY,
            Local::Inline(_) => return self.wqe(first, 1),
            Local::Registered(segment) => {
                match operand_segments {
                    0 => first.set_pointer::<32, 36, 40>(segment),
                    1 => first.set_pointer::<48, 52, 56>(segment),
                    _ => self.after(first).set_pointer::<0, 4, 8>(segment),
                }
                BODY + (operand_segments + 1) * SEGMENT
            }
        };
        first.set_size(end);
        self.wqe(first, blocks_of(end))
    }

    /// Adds to the `length` inline bytes of the WQE that starts with this block.
    #[inline(always)]
    pub(super) fn append(&self, first: Block, length: usize, bytes: Readable<'_>) -> Wqe {
        let (start, wqe) = (INLINE_START + length, self.inline_wqe(first, length + bytes.len()));
        first.set_inline(length + bytes.len());
        if !wqe.is_straight {
            self.copy_wrapped(first, start, bytes);
            return wqe;
        }
        // SAFETY: the WQE's blocks follow each other in the ring, which is not the source.
        unsafe {
            let to = first.0.add(start);
            if (BLOCK + 1..=4 * BLOCK).contains(&bytes.len()) {
                cpu::copy_bytes(to.as_ptr(), bytes.start(), bytes.len());
                cpu::end_copies();
            } else {
                Exposed::new(to, bytes.len()).copy_from(bytes);
            }
        }
        wqe
    }

    #[cold]
    #[inline(never)]
    fn copy_wrapped(&self, first: Block, start: usize, bytes: Readable<'_>) {
        // SAFETY: these are all the ring's blocks.
        let ring = unsafe { Exposed::new(self.start, (self.mask as usize + 1) * BLOCK) };
        let offset = (first.0.addr().get() - self.start.addr().get() + start) % ring.len();
        let head = bytes.len().min(ring.len() - offset);
        ring.part(offset, head).copy_from(bytes);
        ring.copy_from(bytes.part(head, bytes.len() - head));
    }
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
pub(super) struct Block(NonNull<u8>);

impl Block {
    #[inline(always)]
    pub(super) fn start(self) -> *mut u8 {
        self.0.as_ptr()
    }

    /// Gives the WQE that starts here its inline bytes, which are no more than [`SHORT`].
    #[inline(always)]
    pub(super) fn fill(self, bytes: Readable<'_>) {
        self.set_inline(bytes.len());
        // SAFETY: the block is the ring's.
        unsafe { Exposed::new(self.0, BLOCK) }.part(INLINE_START, bytes.len()).copy_from(bytes);
    }

    /// Says that the WQE which starts here has this many inline bytes.
    #[inline(always)]
    fn set_inline(self, length: usize) {
        self.set_size(INLINE_START + length);
        self.set::<BODY, _>(INLINE.to_be());
        if length <= SHORT {
            self.set::<{ INLINE_START - 1 }, _>(length as u8);
        } else {
            self.set_be16::<{ INLINE_START - 2 }>(length as u32);
        }
    }

    /// Of the WQE that starts here.
    #[inline(always)]
    fn set_size(self, bytes: usize) {
        self.set::<7, _>((bytes.wrapping_add(SEGMENT - 1) / SEGMENT) as u8);
    }

    #[inline(always)]
    fn set<const OFFSET: usize, T>(self, value: T) {
        const { assert!(OFFSET + size_of::<T>() <= BLOCK) };
        // SAFETY: it lies in the block, which the device reads only after its doorbell.
        unsafe { self.0.add(OFFSET).cast::<T>().write_unaligned(value) }
    }

    #[inline(always)]
    fn set_be16<const OFFSET: usize>(self, value: u32) {
        const { assert!(OFFSET + 2 <= BLOCK) };
        // SAFETY: as in `set`.
        unsafe { cpu::store_be16::<OFFSET>(self.start(), value) }
    }

    #[inline(always)]
    fn set_be64<const OFFSET: usize>(self, value: u64) {
        const { assert!(OFFSET + 8 <= BLOCK) };
        // SAFETY: as in `set`.
        unsafe { cpu::store_be64::<OFFSET>(self.start(), value) }
    }

    /// The offsets are those of its three fields.
    #[inline(always)]
    fn set_pointer<const LENGTH: usize, const KEY: usize, const ADDRESS: usize>(self, to: Segment) {
        const { assert!(KEY == LENGTH + 4 && ADDRESS == LENGTH + 8) };
        self.set::<LENGTH, _>(to.length.to_be());
        // SAFETY: it lies between the other two.
        unsafe { cpu::store_be32::<KEY>(self.start(), to.key) };
        self.set_be64::<ADDRESS>(to.address);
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
