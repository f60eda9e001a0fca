//! Where a search for any ready word starts, so that none is starved.
//!
//! A caller may build its set anew for each call, so the state is the region's. A search goes on
//! after the word that was found last. That alone is not fair: calls on other sets could put the
//! place back each time. So a search starts at a scattered word if the place is outside its set,
//! and one time in 16 anyway, since sets may overlap.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// 2^64 over the golden ratio. Its multiples spread evenly, and so does every n-th of them, so no
/// cycle of calls can fall into step with it.
const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;
const DETOUR_BITS: u32 = 4;

/// Threads may overwrite each other's updates, which only changes where a search starts.
#[derive(Default)]
pub(crate) struct Rotation {
    /// Its offset in the region.
    last_found: AtomicUsize,
    phase: AtomicU64,
}

impl Rotation {
    /// Runs `search` from some index of the `count` words at `offset`.
    #[inline]
    pub(super) fn search<T>(
        &self,
        offset: usize,
        count: usize,
        search: impl FnOnce(usize) -> Option<usize>,
    ) -> Option<usize> {
        let phase = self.phase.load(Relaxed).wrapping_add(GOLDEN_STEP);
        let last = self.last_found.load(Relaxed).wrapping_sub(offset) / size_of::<T>();
        let (is_ours, is_detour) = (last < count, phase.leading_zeros() >= DETOUR_BITS);
        let scattered = ((u128::from(phase << DETOUR_BITS) * count as u128) >> 64) as usize;
        let found = search(if is_ours && !is_detour { last + 1 } else { scattered })?;
        self.phase.store(phase, Relaxed);
        // After a detour the round goes on where it was.
        if !(is_ours && is_detour) {
            self.last_found.store(offset + found * size_of::<T>(), Relaxed);
        }
        Some(found)
    }
}
