//! Searching words of 16, 32 or 64 bits while peers and devices write them.
//!
//! Writers may use other widths on the same bytes, which Rust's atomics do not allow, and Rust has
//! no atomic vectors. So each load here is opaque, as the copy in [`exposed`](super::exposed) is:
//! assembly, or a call through a pointer that is read as volatile. The compiler can neither repeat,
//! split nor drop it, and all that it compares is the private copy that the load returned.
//!
//! What is left is the machine's behaviour. A word is aligned to its size, so it lies in one cache
//! line, and one instruction loads it whole. A vector load may be carried out in parts, and we
//! assume that x86 CPUs cut it only at a cache line or between lanes of 8 bytes or more, so never
//! inside such a word; the test `waits::no_word_is_seen_torn` checks that. A scan is thus no
//! snapshot of the array, but sees each word as it was at some moment.

mod array;
#[cfg(target_arch = "x86_64")]
mod avx2;

use std::ops::Range;

pub(crate) use array::Array;
pub use array::Comparable;

use crate::Compare;

/// How many words one step looks at: one for each bit of [`Hits::bits`].
const BLOCK: usize = u32::BITS as usize;

/// A search for the words that compare as asked. Its slices are as long as `words`.
#[derive(Clone, Copy)]
pub(crate) struct Scan<'a, T> {
    pub words: Array<'a, T>,
    pub compare: Compare,
    pub values: Values<'a, T>,
    /// A word is left out where this is not zero.
    pub mask: Option<&'a [i32]>,
}

#[derive(Clone, Copy)]
pub(crate) enum Values<'a, T> {
    One(T),
    Each(&'a [T]),
}

/// The outcome of a search up to `end`: bit `n` is set if the word `start + n` matches.
#[derive(Default)]
struct Hits {
    start: usize,
    end: usize,
    bits: u32,
}

impl<T: Comparable> Scan<'_, T> {
    /// The matching indices, in order. What was written before a word that it has passed is visible.
    #[inline]
    pub(crate) fn matches(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let mut hits = Hits { end: range.start, ..Hits::default() };
        std::iter::from_fn(move || {
            while hits.bits == 0 {
                if hits.end >= range.end {
                    return None;
                }
                hits = self.search(hits.end..range.end);
            }
            let index = hits.start + hits.bits.trailing_zeros() as usize;
            hits.bits &= hits.bits - 1;
            (index < range.end).then_some(index)
        })
    }

    /// Gets further in a range that is not empty. Hits may lie past its end.
    #[inline]
    fn search(&self, range: Range<usize>) -> Hits {
        #[cfg(target_arch = "x86_64")]
        if self.words.len() >= BLOCK && is_x86_feature_detected!("avx2") {
            // SAFETY: the CPU has AVX2.
            return unsafe { avx2::search(self, range) };
        }
        self.search_singly(range)
    }

    fn search_singly(&self, Range { start, end }: Range<usize>) -> Hits {
        let end = end.min(start + BLOCK);
        let is_hit = |index: usize| {
            let value = match self.values {
                Values::One(value) => value,
                Values::Each(values) => values[index],
            };
            self.mask.is_none_or(|mask| mask[index] == 0)
                && self.compare.filter(self.words.load(index), value).is_some()
        };
        let bits = (start..end).rfold(0, |bits, index| bits << 1 | u32::from(is_hit(index)));
        Hits { start, end, bits }
    }
}
