//! Memory that peers and devices can reach, and the only ways to touch it.
#![allow(unsafe_code)]

mod exposed;
mod mapping;
mod scan;
mod shared_pages;
mod view;

use std::sync::atomic::Ordering::Relaxed;

use crate::sync::{AtomicU64, load_data};
pub(crate) use exposed::{Exposed, Readable};
pub(crate) use mapping::Memory;
pub use mapping::Pages;
pub use scan::Comparable;
pub(crate) use scan::{Array, Scan, Values};
pub use shared_pages::{SharedPages, Snapshot};
pub(crate) use view::{View, Word, WordRing, Words};

/// Whether `length` bytes at `offset` lie inside `size` bytes.
#[inline(always)]
pub(crate) fn fits(offset: usize, length: usize, size: usize) -> bool {
    // Branches, which the compiler would otherwise turn into longer flag arithmetic.
    let Some(end) = offset.checked_add(length) else {
        std::hint::cold_path();
        return false;
    };
    if end > size {
        std::hint::cold_path();
    }
    end <= size
}

// By index, since the compiler does not always inline an array's iterator.

#[inline(always)]
pub(crate) fn store_words<const N: usize>(words: &[AtomicU64; N], values: [u64; N]) {
    for index in 0..N {
        words[index].store(values[index], Relaxed);
    }
}

#[inline(always)]
pub(crate) fn load_words<const N: usize>(words: &[AtomicU64; N]) -> [u64; N] {
    let mut values = [0; N];
    for index in 0..N {
        values[index] = load_data(&words[index]);
    }
    values
}
