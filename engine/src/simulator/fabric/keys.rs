//! A NIC's memory keys. As on mlx5, a freed key goes unchanged to the next registration of like size.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Rank;
use crate::device::Keys;

#[derive(Default)]
pub(super) struct KeyTable {
    slots: Vec<Slot>,
    /// A stack of slots for each size class.
    free: BTreeMap<usize, Vec<usize>>,
}

/// What a pair of keys names, and has named.
pub(super) struct Slot {
    pub registration: Option<usize>,
    size_class: usize,
    /// The owners and iovas of its earlier registrations.
    earlier: Vec<(Rank, Range<u64>)>,
}

/// A slot's two keys differ, and neither is zero.
pub(super) fn keys(slot: usize) -> Keys {
    let local = (slot as u32 + 1) * 2;
    Keys { local, remote: local + 1 }
}

impl KeyTable {
    pub(super) fn take(&mut self, registration: usize, bytes: usize, may_reuse: bool) -> usize {
        const SMALLEST_CLASS: usize = 16 << 10;
        let size_class = bytes.max(SMALLEST_CLASS).next_power_of_two();
        let freed = self.free.get_mut(&size_class).filter(|_| may_reuse).and_then(Vec::pop);
        let slot = freed.unwrap_or_else(|| {
            self.slots.push(Slot { registration: None, size_class, earlier: Vec::new() });
            self.slots.len() - 1
        });
        self.slots[slot].registration = Some(registration);
        slot
    }

    pub(super) fn give_back(&mut self, slot: usize, rank: Rank, iovas: Range<u64>) {
        self.free.entry(self.slots[slot].size_class).or_default().push(slot);
        self.slots[slot].registration = None;
        self.slots[slot].earlier.push((rank, iovas));
    }

    /// `kind` picks the local or the remote key.
    pub(super) fn find(&self, key: u32, kind: fn(Keys) -> u32) -> Option<&Slot> {
        let slot = (key as usize / 2).checked_sub(1)?;
        self.slots.get(slot).filter(|_| kind(keys(slot)) == key)
    }
}

impl Slot {
    /// Whether a stale handle of `rank` could name any of these bytes.
    pub(super) fn has_named(&self, rank: Rank, iovas: &Range<u64>) -> bool {
        let overlaps =
            |earlier: &Range<u64>| earlier.start < iovas.end && iovas.start < earlier.end;
        self.earlier.iter().rev().any(|(owner, earlier)| *owner == rank && overlaps(earlier))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_freed_last_returns_first_within_its_size_class() {
        let mut table = KeyTable::default();
        let slots = [4096, 8192, 1 << 20].map(|bytes| table.take(0, bytes, true));
        slots.into_iter().for_each(|slot| table.give_back(slot, 0, 0..1));
        assert_eq!(table.take(0, 4096, false), 3);
        assert_eq!([8, 8, 8, 1 << 20].map(|bytes| table.take(0, bytes, true)), [1, 0, 4, 2]);
    }
}
