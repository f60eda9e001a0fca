//! Where a case's bytes lie in each rank's region.
//!
//! A header is followed by the incoming area and then the outgoing areas. An operation copies
//! a slot of one rank's outgoing area to the same slot of the other's incoming area.

use std::ops::Range;

use crate::case::{Kind, MAX_DEPTH};
use crate::{Case, Mode, Op};

/// The blocks of a strided or vector transfer.
pub(crate) const BLOCKS: usize = 8;

/// The word that signals and atomics change.
pub(crate) const COUNTER: usize = 0;
/// Under `--verify`, counts the bursts that the target has been ready for.
pub(crate) const READY: usize = 256;
/// Under `--verify`, counts the bursts that the sender has flushed.
pub(crate) const SENT: usize = 512;
/// The old values that one burst of atomics fetches.
pub(crate) const FETCHED: usize = 2048;

pub(super) const PAGE: usize = 4096;
const HEADER: usize = (FETCHED + 8 * MAX_DEPTH).next_multiple_of(PAGE);
const MOST_SLOTS: usize = 512;
/// Larger transfers get fewer slots, so that an area stays within this or one transfer.
const FOOTPRINT: usize = 1 << 20;
/// Odd, so that it visits all of a power of two of slots.
const SCATTER: usize = 37;

/// The slots of one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) size: usize,
    /// The pieces of a transfer. Each is followed by a gap as long as itself, if there are several.
    blocks: usize,
    stride: usize,
    slots: usize,
    /// The slots from one operation to the next.
    step: usize,
    /// How far the areas are shifted from the start of a page.
    offset: usize,
    /// The number of outgoing areas. A ping-pong alternates two, so that each round shows.
    pub(crate) versions: usize,
}

impl Layout {
    /// The layout that both ranks use for `case`.
    pub fn of(case: Case) -> Self {
        let Case { op, size, shape, .. } = case;
        let burst = match op {
            Op::PutAdjacent => Self::adjacent(size),
            _ if op.has_blocks() => Self { size, blocks: BLOCKS, ..Self::scattered(2 * size) },
            _ if op.kind() == Kind::Chore => Self::scattered(size_of::<u64>()),
            _ => Self::scattered(size),
        };
        let slots = match case.mode {
            Mode::Latency => 1,
            // No transfer may cover another before that has been checked.
            Mode::Rate if shape.verify => case.depth().next_power_of_two(),
            Mode::Rate => burst.slots,
        };
        let versions = 1 + usize::from(case.is_ping_pong());
        Self { slots, versions, offset: shape.offset, ..burst }
    }

    #[inline(always)]
    pub(crate) fn scattered(size: usize) -> Self {
        Self::new(size, size.max(1).next_multiple_of(8), SCATTER)
    }

    #[inline(always)]
    pub(crate) fn adjacent(size: usize) -> Self {
        Self::new(size, size.max(1), 1)
    }

    #[inline(always)]
    fn new(size: usize, stride: usize, step: usize) -> Self {
        let slots = 1 << (FOOTPRINT / stride).clamp(1, MOST_SLOTS).ilog2();
        Self { size, blocks: 1, stride, slots, step, offset: 0, versions: 1 }
    }

    /// Where, within an area, the `index`th operation of a burst has its slot.
    #[inline(always)]
    pub fn slot(self, index: usize) -> usize {
        ((index * self.step) & (self.slots - 1)) * self.stride
    }

    /// The bytes that a transfer to `slot` fills.
    pub(crate) fn filled(self, slot: usize) -> impl Iterator<Item = Range<usize>> {
        let block = self.size / self.blocks;
        (0..self.blocks).map(move |index| slot + 2 * index * block).map(move |at| at..at + block)
    }

    /// From the first byte of a transfer to the end of its last gap.
    #[inline(always)]
    pub(crate) fn extent(self) -> usize {
        if self.blocks > 1 { 2 * self.size } else { self.size }
    }

    /// Where the incoming area starts.
    #[inline(always)]
    pub fn incoming(self) -> usize {
        HEADER + self.offset
    }

    /// Where an outgoing area starts.
    #[inline(always)]
    pub fn outgoing(self, version: usize) -> usize {
        self.incoming() + (1 + version) * self.area()
    }

    /// The size of the region.
    pub fn length(self) -> usize {
        self.outgoing(self.versions)
    }

    #[inline(always)]
    pub(crate) fn area(self) -> usize {
        (self.slots * self.stride).next_multiple_of(PAGE)
    }
}
