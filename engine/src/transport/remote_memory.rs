//! A peer's region, as the links reach it.

use std::sync::atomic::Ordering::Relaxed;

use crate::memory::{Exposed, View, Word, fits};
use crate::wire::RemoteAddress;

#[derive(Clone)]
pub(crate) struct RemoteMemory {
    pub start: RemoteAddress,
    length: usize,
    /// Never zero.
    id: u64,
    /// Of that length, or else `mapped_slot` is always zero.
    mapping: View,
    mapped_slot: Word,
    /// On this node: the slot of its owner's table that holds `id` while it lives, and its address there.
    pub slot: Word,
    pub owner_address: u64,
}

/// Bytes that lie in a [`RemoteMemory`].
#[derive(Clone, Copy)]
pub(crate) struct Far<'a> {
    memory: &'a RemoteMemory,
    offset: usize,
    length: usize,
}

impl RemoteMemory {
    /// Of a region that only the NIC and its owner can reach.
    pub(crate) fn new(start: RemoteAddress, length: usize, id: u64) -> Self {
        let (mapping, mapped_slot, slot) = (View::EMPTY, Word::zero(), Word::zero());
        Self { start, length, id: id.max(1), mapping, mapped_slot, slot, owner_address: 0 }
    }

    pub(crate) fn on_this_node(
        self,
        slot: Word,
        owner_address: u64,
        mapping: Option<View>,
    ) -> Self {
        let mapping = mapping.and_then(|mapping| mapping.range(0, self.length));
        let mapped_slot = if mapping.is_some() { slot.clone() } else { Word::zero() };
        Self { mapping: mapping.unwrap_or(View::EMPTY), mapped_slot, slot, owner_address, ..self }
    }

    /// Its owner's name for it.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.length
    }

    #[inline(always)]
    pub(crate) fn range(&self, offset: usize, length: usize) -> Option<Far<'_>> {
        fits(offset, length, self.length).then_some(Far { memory: self, offset, length })
    }
}

impl<'a> Far<'a> {
    #[inline(always)]
    pub(crate) fn memory(self) -> &'a RemoteMemory {
        self.memory
    }

    #[inline(always)]
    pub(crate) fn offset(self) -> usize {
        self.offset
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.length
    }

    #[inline(always)]
    pub(crate) fn address(self) -> RemoteAddress {
        self.memory.start.offset(self.offset)
    }

    /// A range that an earlier check guarantees.
    #[inline(always)]
    pub(crate) fn part(self, offset: usize, length: usize) -> Self {
        assert!(fits(offset, length, self.length), "the range was checked");
        Self { offset: self.offset + offset, length, ..self }
    }

    /// None if the region is not mapped, has been deregistered, or its owner is gone.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub(crate) fn mapped(self) -> Option<Exposed<'a>> {
        let RemoteMemory { mapping, mapped_slot, id, .. } = self.memory;
        if mapped_slot.load(Relaxed) != *id {
            std::hint::cold_path();
            return None;
        }
        // SAFETY: the slot is not zero, so the mapping has the region's length, in which we lie.
        Some(unsafe { Exposed::new(mapping.bytes().start().add(self.offset), self.length) })
    }
}
