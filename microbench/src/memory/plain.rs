//! Memory that the engine has not seen, aligned as a region's is.

use std::ops::{Deref, DerefMut};

use super::layout::PAGE;

#[derive(Default)]
pub(crate) struct Plain {
    bytes: Vec<u8>,
    start: usize,
}

impl Plain {
    /// At least `length` bytes, which start `offset` bytes into a page.
    pub fn new(length: usize, offset: usize) -> Self {
        let bytes = vec![0; PAGE + offset + length];
        Self { start: bytes.as_ptr().addr().wrapping_neg() % PAGE + offset, bytes }
    }
}

impl Deref for Plain {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

impl DerefMut for Plain {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }
}
