//! Registered slots through which unregistered buffers reach the device.

use super::{Nic, Pinned};
use crate::device::work::Segment;
use crate::memory::{Exposed, Memory};
use crate::{MAX_COPIED, Result, Rights};

pub(crate) struct Pool {
    pinned: Pinned,
    free: Vec<Slot>,
    count: usize,
}

/// [`MAX_COPIED`] bytes of a pool.
#[derive(Clone, Copy)]
pub(crate) struct Slot(u32);

impl Pool {
    pub(crate) fn new(nic: &Nic, bytes: usize, huge_pages: bool) -> Result<Self> {
        let count = bytes / MAX_COPIED;
        let pinned =
            nic.pin_own(Memory::private(count * MAX_COPIED, huge_pages)?, Rights::empty())?;
        Ok(Self {
            pinned,
            free: (0..count).rev().map(|index| Slot((index * MAX_COPIED) as u32)).collect(),
            count,
        })
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Option<Slot> {
        self.free.pop()
    }

    #[inline]
    pub(crate) fn give_back(&mut self, slot: Slot) {
        self.free.push(slot);
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.free.is_empty()
    }

    /// Slots return only with a completion, so from here on each user must ask for one.
    #[inline]
    pub(crate) fn is_low(&self) -> bool {
        self.free.len() < self.count / 2
    }

    #[inline]
    pub(crate) fn bytes(&self, slot: Slot) -> Exposed<'_> {
        self.pinned.bytes(slot.0 as usize, MAX_COPIED)
    }

    #[inline]
    pub(crate) fn segment(&self, slot: Slot, length: usize) -> Segment {
        self.pinned.segment(slot.0 as usize, length)
    }
}
