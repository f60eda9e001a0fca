//! Where a case's bytes lie in each rank's region.
//!
//! A header page is followed by the incoming area and then the outgoing areas. An operation copies
//! a slot of one rank's outgoing area to the same slot of the other's incoming area.

use crate::{Case, Mode};

/// The operations between two flushes in rate mode.
pub const BURST: usize = 64;

/// The word that signals and atomics add to.
pub(crate) const COUNTER: usize = 0;
/// The old values that one burst of atomics fetches.
pub(crate) const FETCHED: usize = 2048;

const PAGE: usize = 4096;
const MOST_SLOTS: usize = 512;
/// Larger transfers get fewer slots, so that an area stays within this or one transfer.
const FOOTPRINT: usize = 1 << 20;
/// Odd, so that it visits all of a power of two of slots.
const SCATTER: usize = 37;

/// The slots of one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) size: usize,
    pub(crate) stride: usize,
    pub(crate) slots: usize,
    /// The number of outgoing areas. A ping-pong alternates two, so that each round shows.
    pub(crate) versions: usize,
}

impl Layout {
    /// The layout that both ranks use for `case`.
    pub fn of(case: Case) -> Self {
        let scattered = Self::scattered(case.size);
        match case.mode {
            Mode::Rate => scattered,
            Mode::Latency => {
                Self { slots: 1, versions: 1 + usize::from(case.is_ping_pong()), ..scattered }
            }
        }
    }

    #[inline(always)]
    pub(crate) fn scattered(size: usize) -> Self {
        let stride = size.max(1).next_multiple_of(8);
        let slots = 1 << (FOOTPRINT / stride).clamp(1, MOST_SLOTS).ilog2();
        Self { size, stride, slots, versions: 1 }
    }

    /// Where, within an area, the `index`th operation of a burst has its slot.
    #[inline(always)]
    pub fn slot(self, index: usize) -> usize {
        ((index * SCATTER) & (self.slots - 1)) * self.stride
    }

    /// Where the incoming area starts.
    #[inline(always)]
    pub fn incoming(self) -> usize {
        PAGE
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
