//! Best fit on offsets. It is deterministic, so the same calls give every PE the same offsets.

use std::collections::{BTreeMap, BTreeSet};

/// A cache line, so that two allocations never share one.
pub const GRAIN: usize = 64;

#[derive(Default)]
pub struct Allocator {
    /// Lengths by offset.
    used: BTreeMap<usize, usize>,
    gaps: BTreeMap<usize, usize>,
    /// The gaps again, as length and offset.
    by_length: BTreeSet<(usize, usize)>,
    /// Nothing from here on has ever been given out.
    untouched: usize,
}

impl Allocator {
    pub fn new(size: usize) -> Self {
        let mut allocator = Self::default();
        allocator.add_gap(0, size);
        allocator
    }

    pub fn untouched(&self) -> usize {
        self.untouched
    }

    pub fn length_of(&self, offset: usize) -> Option<usize> {
        self.used.get(&offset).copied()
    }

    pub fn allocate(&mut self, size: usize, alignment: usize) -> Option<usize> {
        let size = size.checked_next_multiple_of(GRAIN)?;
        let offset = self.by_length.range((size, 0)..).find_map(|&(length, start)| {
            let offset = start.next_multiple_of(alignment);
            (offset - start <= length - size).then_some(offset)
        })?;
        self.take(offset, size);
        Some(offset)
    }

    pub fn free(&mut self, offset: usize) -> Option<()> {
        let (mut start, mut end) = (offset, offset + self.used.remove(&offset)?);
        end += self.remove_gap(end);
        if let Some((&before, &length)) = self.gaps.range(..start).next_back()
            && before + length == start
        {
            start -= self.remove_gap(before);
        }
        self.add_gap(start, end - start);
        Some(())
    }

    /// Keeps the block where it is if it can. The new place may overlap the old. On failure nothing
    /// has changed.
    pub fn resize(&mut self, offset: usize, size: usize) -> Option<usize> {
        let (size, old) = (size.checked_next_multiple_of(GRAIN)?, self.length_of(offset)?);
        let fits = size <= old + self.gaps.get(&(offset + old)).unwrap_or(&0);
        self.free(offset)?;
        let moved = if fits { None } else { self.allocate(size, GRAIN) };
        if moved.is_none() {
            self.take(offset, if fits { size } else { old });
        }
        moved.or(fits.then_some(offset))
    }

    /// These bytes lie in one gap.
    fn take(&mut self, offset: usize, size: usize) {
        let start = self.gaps.range(..=offset).next_back().map_or(offset, |(&start, _)| start);
        let end = start + self.remove_gap(start);
        self.add_gap(start, offset - start);
        self.add_gap(offset + size, end - offset - size);
        self.used.insert(offset, size);
        self.untouched = self.untouched.max(offset + size);
    }

    fn add_gap(&mut self, offset: usize, length: usize) {
        if length > 0 {
            self.gaps.insert(offset, length);
            self.by_length.insert((length, offset));
        }
    }

    /// Returns its length, or zero if none starts there.
    fn remove_gap(&mut self, offset: usize) -> usize {
        let length = self.gaps.remove(&offset).unwrap_or(0);
        self.by_length.remove(&(length, offset));
        length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_all_space_comes_back() {
        const SIZE: usize = 1 << 16;
        let (mut random, mut allocator) = (fastrand::Rng::with_seed(7), Allocator::new(SIZE));
        let mut blocks = BTreeMap::new();
        for _ in 0..20_000 {
            let (size, alignment) = (random.usize(1..6000), 1 << random.u32(0..12));
            match (random.u8(0..3), random.choice(blocks.keys().copied())) {
                (0, Some(old)) => _ = allocator.free(old).and(blocks.remove(&old)).unwrap(),
                (1, Some(old)) => {
                    if let Some(new) = allocator.resize(old, size) {
                        assert!(blocks.remove(&old).unwrap() < size || new == old);
                        blocks.insert(new, size);
                    }
                }
                _ => blocks.extend(allocator.allocate(size, alignment).map(|new| {
                    assert!(new.is_multiple_of(alignment.max(GRAIN)));
                    (new, size)
                })),
            }
            let starts = blocks.keys().skip(1).chain([&SIZE]);
            assert!(blocks.iter().zip(starts).all(|((start, size), next)| start + size <= *next));
            assert_eq!(blocks.len(), allocator.used.len());
        }
        blocks.keys().for_each(|&offset| allocator.free(offset).unwrap());
        assert_eq!(allocator.allocate(usize::MAX, 1), None);
        assert_eq!(allocator.allocate(SIZE, 1), Some(0));
    }
}
