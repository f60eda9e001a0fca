//! A scan's blocks, 32 bytes at a time. Every choice is made outside the loop.

use std::arch::asm;
use std::arch::x86_64::*;
use std::ops::Range;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use super::{BLOCK, Comparable, Hits, Scan, Values};
use crate::Compare;

type Vector = __m256i;

/// Searches up to the first block with a hit. There must be a whole block of words.
#[target_feature(enable = "avx2")]
pub(super) fn search<T: Comparable>(scan: &Scan<'_, T>, range: Range<usize>) -> Hits {
    let not = |lanes| _mm256_xor_si256(lanes, _mm256_set1_epi8(-1));
    let hits = match scan.compare {
        Compare::Equal => search_by(scan, range, |word, value| equal::<T>(word, value)),
        Compare::NotEqual => search_by(scan, range, |word, value| not(equal::<T>(word, value))),
        Compare::Less => search_by(scan, range, |word, value| greater::<T>(value, word)),
        Compare::AtMost => search_by(scan, range, |word, value| not(greater::<T>(word, value))),
        Compare::Greater => search_by(scan, range, |word, value| greater::<T>(word, value)),
        Compare::AtLeast => search_by(scan, range, |word, value| not(greater::<T>(value, word))),
    };
    // Pairs with the release, or the device's ordering, of the words' writers.
    fence(Acquire);
    hits
}

#[inline]
#[target_feature(enable = "avx2")]
fn search_by<T: Comparable>(
    scan: &Scan<'_, T>,
    range: Range<usize>,
    compare: impl Fn(Vector, Vector) -> Vector,
) -> Hits {
    match scan.values {
        Values::One(value) => {
            let value = splat::<T>(value.low_bits());
            search_blocks(scan, range, |words, _| compare(words, value))
        }
        Values::Each(values) => {
            assert_eq!(values.len(), scan.words.len());
            search_blocks(scan, range, |words, index| {
                // SAFETY: there is a value for each word of the vector.
                compare(words, unsafe { _mm256_loadu_si256(values.as_ptr().add(index).cast()) })
            })
        }
    }
}

/// `test` is given each vector of words and the index of its first.
#[inline]
#[target_feature(enable = "avx2")]
fn search_blocks<T: Comparable>(
    scan: &Scan<'_, T>,
    range: Range<usize>,
    test: impl Fn(Vector, usize) -> Vector,
) -> Hits {
    let (words, lanes) = (scan.words.as_ptr(), size_of::<Vector>() / size_of::<T>());
    let last_block = scan.words.len().checked_sub(BLOCK).expect("there is a whole block");
    // Blocks keep the array's alignment. The last overlaps the one before, so that there is no tail.
    let block_of = |index: usize| (index - index % BLOCK).min(last_block);
    let (mut block, last) = (block_of(range.start), block_of(range.end - 1));
    let bits = loop {
        // SAFETY: no block starts after `last_block`, so this one lies in the array.
        let mut results = unsafe { load_block(words.add(block)) };
        let results = &mut results[..BLOCK / lanes];
        let mut any = _mm256_setzero_si256();
        for (number, result) in results.iter_mut().enumerate() {
            *result = test(*result, block + number * lanes);
            any = _mm256_or_si256(any, *result);
        }
        if _mm256_movemask_epi8(any) != 0 {
            std::hint::cold_path();
            let met = results.iter().rfold(0, |bits, &it| bits << lanes | lane_bits::<T>(it));
            let bits = met & scan.mask.map_or(u32::MAX, |mask| zero_bits(&mask[block..][..BLOCK]));
            if bits != 0 {
                break bits;
            }
        }
        if block == last {
            break 0;
        }
        block = last.min(block + BLOCK);
    };
    // Words before the range, or that the block before has covered, are no hits.
    let start = range.start.max(block.next_multiple_of(BLOCK));
    Hits { start, end: block + BLOCK, bits: bits >> (start - block) }
}

/// The vectors of a block, then zeros.
///
/// # Safety
/// The block is readable.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn load_block<T>(from: *const T) -> [Vector; 8] {
    let (from, zero) = (from.cast(), _mm256_setzero_si256());
    // SAFETY: a block has as many vectors as a word has bytes.
    unsafe {
        let [a, b] = load_pair::<0>(from);
        let [c, d] = if size_of::<T>() > 2 { load_pair::<64>(from) } else { [zero; 2] };
        let [e, f] = if size_of::<T>() > 4 { load_pair::<128>(from) } else { [zero; 2] };
        let [g, h] = if size_of::<T>() > 4 { load_pair::<192>(from) } else { [zero; 2] };
        [a, b, c, d, e, f, g, h]
    }
}

/// The offset is a constant, since the compiler cannot fold an addition into assembly.
///
/// # Safety
/// The 64 bytes at that offset are readable.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn load_pair<const OFFSET: usize>(from: *const u8) -> [Vector; 2] {
    let (first, second);
    // SAFETY: the caller vouches for the bytes, and `vmovdqu` needs no alignment.
    unsafe {
        asm!(
            "vmovdqu {first}, ymmword ptr [{from} + {offset}]",
            "vmovdqu {second}, ymmword ptr [{from} + {offset} + 32]",
            first = out(ymm_reg) first,
            second = out(ymm_reg) second,
            offset = const OFFSET,
            from = in(reg) from,
            options(nostack, readonly, preserves_flags),
        );
    }
    [first, second]
}

/// A bit for each element that is zero.
#[inline]
#[target_feature(enable = "avx2")]
fn zero_bits(mask: &[i32]) -> u32 {
    mask.as_chunks::<8>().0.iter().rfold(0, |bits, chunk| {
        // SAFETY: the chunk is as long as a vector.
        let chunk = unsafe { _mm256_loadu_si256(chunk.as_ptr().cast()) };
        bits << 8 | lane_bits::<i32>(equal::<i32>(chunk, _mm256_setzero_si256()))
    })
}

#[inline]
#[target_feature(enable = "avx2")]
fn splat<T>(bits: u64) -> Vector {
    match size_of::<T>() {
        2 => _mm256_set1_epi16(bits as i16),
        4 => _mm256_set1_epi32(bits as i32),
        _ => _mm256_set1_epi64x(bits as i64),
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn equal<T>(left: Vector, right: Vector) -> Vector {
    match size_of::<T>() {
        2 => _mm256_cmpeq_epi16(left, right),
        4 => _mm256_cmpeq_epi32(left, right),
        _ => _mm256_cmpeq_epi64(left, right),
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn greater<T: Comparable>(left: Vector, right: Vector) -> Vector {
    // The instructions are signed. Flipping the top bits gives unsigned words the same order.
    let flip = splat::<T>(u64::from(!T::IS_SIGNED) << (8 * size_of::<T>() - 1));
    let (left, right) = (_mm256_xor_si256(left, flip), _mm256_xor_si256(right, flip));
    match size_of::<T>() {
        2 => _mm256_cmpgt_epi16(left, right),
        4 => _mm256_cmpgt_epi32(left, right),
        _ => _mm256_cmpgt_epi64(left, right),
    }
}

/// A bit for each lane of a comparison's result.
#[inline]
#[target_feature(enable = "avx2")]
fn lane_bits<T>(result: Vector) -> u32 {
    let bits = match size_of::<T>() {
        2 => _mm_movemask_epi8(_mm_packs_epi16(
            _mm256_castsi256_si128(result),
            _mm256_extracti128_si256::<1>(result),
        )),
        4 => _mm256_movemask_ps(_mm256_castsi256_ps(result)),
        _ => _mm256_movemask_pd(_mm256_castsi256_pd(result)),
    };
    bits as u32
}
