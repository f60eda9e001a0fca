//! Memory that peers and devices can reach, and the only ways to touch it.
#![allow(unsafe_code)]

mod exposed;
mod mapping;
mod view;

pub(crate) use exposed::{Exposed, Readable};
pub(crate) use mapping::Memory;
pub use mapping::Pages;
pub(crate) use view::{View, Word};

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
