//! The bytes that are sent. They tell where they belong and who sent them.

use std::ops::Range;

use tagwire::{Rank, Region, Result};

const CHUNK: usize = 64 << 10;

/// The contents of an area. Two patterns differ in every byte.
#[derive(Clone, Copy)]
pub(crate) struct Pattern(u64);

impl Pattern {
    /// What an incoming area holds until something arrives.
    pub const BLANK: Self = Self::numbered(0xff);

    #[inline(always)]
    pub fn sent_by(rank: Rank, version: usize) -> Self {
        Self::numbered((2 * version + rank) as u8)
    }

    #[inline(always)]
    const fn numbered(number: u8) -> Self {
        Self(0x9e37_79b9_7f4a_7c15 ^ u64::from_ne_bytes([number; 8]))
    }

    /// The word at an aligned offset.
    #[inline(always)]
    pub fn word(self, offset: usize) -> [u8; 8] {
        (self.0 ^ offset as u64).to_le_bytes()
    }

    pub fn byte(self, offset: usize) -> u8 {
        self.word(offset & !7)[offset % 8]
    }

    /// Fills `range` of the area that starts at `area`.
    pub fn write(self, region: &Region, area: usize, range: Range<usize>) -> Result<()> {
        chunks(range).try_for_each(|chunk| region.write(area + chunk.start, &self.bytes(chunk)))
    }

    /// Whether `range` of the area that starts at `area` holds this pattern.
    pub fn is_in(self, region: &Region, area: usize, range: Range<usize>) -> Result<bool> {
        for chunk in chunks(range) {
            let mut found = vec![0; chunk.len()];
            region.read(area + chunk.start, &mut found)?;
            if found != self.bytes(chunk) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn bytes(self, range: Range<usize>) -> Vec<u8> {
        let words = range.start / 8..range.end.div_ceil(8);
        let mut bytes = words.map(|word| self.word(word * 8)).collect::<Vec<_>>().into_flattened();
        bytes.drain(..range.start % 8);
        bytes.truncate(range.len());
        bytes
    }
}

fn chunks(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(CHUNK).map(move |start| start..end.min(start + CHUNK))
}
