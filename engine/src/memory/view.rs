//! Parts of a [`Memory`] that keep it alive, with the pointer at hand for the data path.

use std::ptr::NonNull;
use std::sync::Arc;

use super::{Exposed, Memory};
use crate::sync::AtomicU64;

#[derive(Clone)]
pub(crate) struct View {
    start: NonNull<u8>,
    length: usize,
    owner: Option<Arc<Memory>>,
}

// SAFETY: a view gives out only `Exposed`, which is made for concurrent access.
unsafe impl Send for View {}
// SAFETY: as above.
unsafe impl Sync for View {}

impl View {
    pub(crate) const EMPTY: Self = Self { start: NonNull::dangling(), length: 0, owner: None };

    pub(crate) fn of(memory: &Arc<Memory>) -> Self {
        let bytes = memory.bytes();
        Self { start: bytes.start(), length: bytes.len(), owner: Some(memory.clone()) }
    }

    pub(crate) fn range(&self, offset: usize, length: usize) -> Option<Self> {
        let start = self.bytes().range(offset, length)?.start();
        Some(Self { start, length, owner: self.owner.clone() })
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> Exposed<'_> {
        // SAFETY: the owner keeps the bytes mapped.
        unsafe { Exposed::new(self.start, self.length) }
    }
}

/// The first `N` words of a memory. Their number is a constant, so indexing needs no check.
#[derive(Clone)]
pub(crate) struct Words<const N: usize>(View);

impl<const N: usize> Words<N> {
    /// For memory whose length the engine's own layout or an earlier check guarantees.
    pub(crate) fn of(memory: &Arc<Memory>) -> Self {
        assert!(memory.bytes().words::<N>(0).is_some(), "the length was checked");
        Self(View::of(memory))
    }

    /// See [`Memory::detach`].
    pub(crate) fn detach(&self) {
        self.0.owner.iter().for_each(|memory| memory.detach());
    }

    pub(crate) fn word(&self, index: usize) -> Word {
        Word { word: NonNull::from(&self[index]), _owner: self.0.owner.clone() }
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> Exposed<'_> {
        // SAFETY: `of` has checked the range, and the view keeps it mapped.
        unsafe { Exposed::new(self.0.start, N * 8) }
    }
}

impl<const N: usize> std::ops::Deref for Words<N> {
    type Target = [AtomicU64; N];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        // SAFETY: `of` has checked range and alignment, and the view keeps the words mapped.
        unsafe { self.0.start.cast().as_ref() }
    }
}

/// The first words of a memory, a power of two of them, which a running count goes round.
pub(crate) struct WordRing {
    view: View,
    mask: usize,
}

impl WordRing {
    pub(crate) fn new(memory: &Arc<Memory>, count: usize) -> Self {
        assert!(count.is_power_of_two() && memory.bytes().word((count - 1) * 8).is_some());
        Self { view: View::of(memory), mask: count - 1 }
    }

    #[inline(always)]
    pub(crate) fn place(&self, count: u64) -> usize {
        count as usize & self.mask
    }

    #[inline(always)]
    pub(crate) fn at(&self, count: u64) -> &AtomicU64 {
        // SAFETY: `new` has checked range and alignment, and the view keeps the words mapped.
        unsafe { self.view.start.cast().add(self.place(count)).as_ref() }
    }
}

/// One aligned word.
#[derive(Clone)]
pub(crate) struct Word {
    word: NonNull<AtomicU64>,
    _owner: Option<Arc<Memory>>,
}

// SAFETY: it gives out only `&AtomicU64`.
unsafe impl Send for Word {}
// SAFETY: as above.
unsafe impl Sync for Word {}

impl Word {
    pub(crate) fn new(memory: &Arc<Memory>, offset: usize) -> Option<Self> {
        Some(Self { word: memory.bytes().word(offset)?.into(), _owner: Some(memory.clone()) })
    }

    /// A word that belongs to no memory, and that nobody may write.
    pub(crate) fn zero() -> Self {
        static ZERO: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Self { word: NonNull::from(&ZERO).cast(), _owner: None }
    }
}

impl std::ops::Deref for Word {
    type Target = AtomicU64;

    #[inline(always)]
    fn deref(&self) -> &AtomicU64 {
        // SAFETY: the word is static, or its owner keeps it mapped.
        unsafe { self.word.as_ref() }
    }
}
