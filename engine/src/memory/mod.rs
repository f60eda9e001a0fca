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
    length <= size && offset <= size - length
}
