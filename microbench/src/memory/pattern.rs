//! The bytes that are sent. They tell where they belong and who sent them.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use tagwire::{Rank, Region, Result};

const CHUNK: usize = 4 << 10;

/// The contents of an area. Those that follow each other in one place differ in every byte.
#[derive(Clone, Copy)]
pub(crate) struct Pattern(u64);

/// One burst of one thread, among all of a case.
#[derive(Clone, Copy, Default, Hash)]
pub(crate) struct Epoch {
    pub thread: usize,
    pub trial: u64,
    pub burst: u64,
}

/// The first byte that is not a pattern's.
pub(crate) struct Mismatch {
    /// From the start of the area.
    pub offset: usize,
    found: u8,
    expected: u8,
}

impl Pattern {
    /// What an incoming area holds until something arrives. No other has bit 1 of any byte set.
    pub const BLANK: Self = Self::marked(every_byte(0xff));

    #[inline(always)]
    pub fn sent_by(rank: Rank, version: usize) -> Self {
        Self::marked(every_byte((rank << 2 | version) as u8))
    }

    /// What `rank` sends in one burst, and in no other.
    pub fn fresh(rank: Rank, epoch: Epoch) -> Self {
        let random = BuildHasherDefault::<DefaultHasher>::new().hash_one((rank, epoch));
        Self::marked(random & every_byte(!3) | every_byte(epoch.burst as u8 & 1))
    }

    #[inline(always)]
    const fn marked(mark: u64) -> Self {
        Self(0x9e37_79b9_7f4a_7c15 ^ mark)
    }

    /// The word at an aligned offset.
    #[inline(always)]
    pub fn word(self, offset: usize) -> [u8; 8] {
        (self.0 ^ offset as u64).to_le_bytes()
    }

    pub fn byte(self, offset: usize) -> u8 {
        self.word(offset & !7)[offset % 8]
    }

    /// Fills `bytes`, which lie `offset` bytes into an area.
    pub fn fill(self, offset: usize, bytes: &mut [u8]) {
        let (head, rest) = bytes.split_at_mut((offset.wrapping_neg() % 8).min(bytes.len()));
        let aligned = offset + head.len();
        let (words, tail) = rest.as_chunks_mut();
        for (index, word) in words.iter_mut().enumerate() {
            *word = self.word(aligned + 8 * index);
        }
        let ends = (offset..).zip(head).chain((aligned + 8 * words.len()..).zip(tail));
        ends.for_each(|(offset, byte)| *byte = self.byte(offset));
    }

    /// Compares `bytes`, which lie `offset` bytes into an area.
    pub fn mismatch(self, offset: usize, bytes: &[u8]) -> Option<Mismatch> {
        let mut buffer = [0; CHUNK];
        bytes.chunks(CHUNK).zip((offset..).step_by(CHUNK)).find_map(|(found, offset)| {
            let expected = &mut buffer[..found.len()];
            self.fill(offset, expected);
            if found == expected {
                return None;
            }
            let at =
                found.iter().zip(&*expected).position(|(found, expected)| found != expected)?;
            Some(Mismatch { offset: offset + at, found: found[at], expected: expected[at] })
        })
    }

    /// Fills `range` of the area that starts at `area`.
    pub fn write(self, region: &Region, area: usize, range: Range<usize>) -> Result<()> {
        let mut buffer = [0; CHUNK];
        chunks(range).try_for_each(|(start, length)| {
            self.fill(start, &mut buffer[..length]);
            region.write(area + start, &buffer[..length])
        })
    }

    /// Compares `range` of the area that starts at `area`.
    pub fn mismatch_in(
        self,
        region: &Region,
        area: usize,
        range: Range<usize>,
    ) -> Result<Option<Mismatch>> {
        let mut buffer = [0; CHUNK];
        for (start, length) in chunks(range) {
            region.read(area + start, &mut buffer[..length])?;
            if let Some(mismatch) = self.mismatch(start, &buffer[..length]) {
                return Ok(Some(mismatch));
            }
        }
        Ok(None)
    }
}

impl Mismatch {
    /// With its offset counted from `slot`.
    pub fn within(self, slot: usize) -> Self {
        Self { offset: self.offset - slot, ..self }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { offset, found, expected } = self;
        write!(f, "offset {offset} holds {found:#04x}, not {expected:#04x}")
    }
}

#[inline(always)]
const fn every_byte(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

fn chunks(range: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    let end = range.end;
    range.step_by(CHUNK).map(move |start| (start, CHUNK.min(end - start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fresh_byte_differs_from_the_last_and_from_blank() {
        let fresh = |burst| Pattern::fresh(1, Epoch { burst, ..Epoch::default() });
        for (burst, offset) in (0..600).flat_map(|burst| (0..16).map(move |at| (burst, at))) {
            assert_ne!(fresh(burst).byte(offset), fresh(burst + 1).byte(offset));
            assert_ne!(fresh(burst).byte(offset), Pattern::BLANK.byte(offset));
        }
    }

    #[test]
    fn a_fill_is_the_same_from_any_offset() {
        let pattern = Pattern::sent_by(3, 1);
        for (offset, length) in (0..9).flat_map(|at| (0..20).map(move |length| (at, length))) {
            let mut bytes = vec![0; length];
            pattern.fill(offset, &mut bytes);
            assert!((offset..).zip(bytes).all(|(offset, byte)| byte == pattern.byte(offset)));
        }
    }
}
