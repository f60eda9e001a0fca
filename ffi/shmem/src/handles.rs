//! Tables of contexts and teams. A handle is a slot and a generation, so a freed one is recognised.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::runtime::locked;

/// `SHMEM_CTX_INVALID` and `SHMEM_TEAM_INVALID`.
pub const INVALID: usize = 0;

/// In a key: the value may not be found by [`Table::get_unmarked`].
const MARK: usize = 1 << (usize::BITS - 1);

/// An empty table is all zeros, so the handle whose key that is must be one that no program has.
const fn scramble(handle: usize) -> usize {
    handle ^ !0x5a5a_5a5a
}

pub struct Table<T, const N: usize> {
    slots: [Slot<T>; N],
    /// Whether each slot is taken, and how often it has been. Slot 0 is never used.
    uses: Mutex<[(bool, usize); N]>,
}

#[repr(C, align(128))]
struct Slot<T> {
    value: UnsafeCell<MaybeUninit<T>>,
    /// The value's handle and mark, scrambled.
    key: AtomicUsize,
}

// SAFETY: a value is written only while its slot is claimed and has no key.
unsafe impl<T: Send + Sync, const N: usize> Sync for Table<T, N> {}

impl<T, const N: usize> Table<T, N> {
    pub const fn new() -> Self {
        let slots = [const {
            Slot { key: AtomicUsize::new(0), value: UnsafeCell::new(MaybeUninit::uninit()) }
        }; N];
        Self { slots, uses: Mutex::new([(false, 0); N]) }
    }

    /// # Safety
    /// The value must not be removed while the reference is in use.
    #[inline(always)]
    pub unsafe fn get_unmarked(&self, handle: usize) -> Option<&T> {
        let slot = &self.slots[handle % N];
        // SAFETY: the key is stored after the value.
        (slot.key.load(Acquire) == scramble(handle))
            .then(|| unsafe { (*slot.value.get()).assume_init_ref() })
    }

    /// # Safety
    /// As for [`Self::get_unmarked`].
    #[inline(always)]
    pub unsafe fn get(&self, handle: usize) -> Option<&T> {
        // SAFETY: the caller's promise.
        unsafe { self.get_unmarked(handle).or_else(|| self.get_unmarked(handle | MARK)) }
    }

    pub fn free_slots(&self) -> [bool; N] {
        let uses = locked(&self.uses);
        std::array::from_fn(|index| index > 0 && !uses[index].0)
    }

    /// Takes the first of these slots that is free.
    pub fn claim(&self, slots: impl IntoIterator<Item = usize>) -> Option<Claim<'_, T, N>> {
        let mut uses = locked(&self.uses);
        let index = slots.into_iter().find(|&index| index > 0 && !uses[index].0)?;
        uses[index].0 = true;
        Some(Claim { table: self, index })
    }

    /// # Safety
    /// No reference to the value may be in use.
    pub unsafe fn remove(&self, handle: usize) -> Option<T> {
        let (index, slot) = (handle % N, &self.slots[handle % N]);
        slot.key
            .fetch_update(Acquire, Relaxed, |key| (scramble(key) & !MARK == handle).then_some(0))
            .ok()?;
        // SAFETY: it had a key, and only one thread can have taken that away.
        let value = unsafe { (*slot.value.get()).assume_init_read() };
        drop(Claim { table: self, index });
        Some(value)
    }

    /// The handles that are in use.
    pub fn handles(&self) -> Vec<usize> {
        let uses = locked(&self.uses);
        let taken = self.slots.iter().zip(*uses).filter(|(_, (is_taken, _))| *is_taken);
        taken
            .map(|(slot, _)| slot.key.load(Relaxed))
            .filter(|&key| key != 0)
            .map(|key| scramble(key) & !MARK)
            .collect()
    }

    /// For an empty table: the next handles are the predefined ones again.
    pub fn start_over(&self) {
        locked(&self.uses).fill((false, 0));
    }
}

/// A slot that is given back unless it is filled.
pub struct Claim<'a, T, const N: usize> {
    table: &'a Table<T, N>,
    pub index: usize,
}

impl<T, const N: usize> Claim<'_, T, N> {
    /// Returns the handle. A slot's first is its index.
    pub fn fill(self, value: T) -> usize {
        self.fill_marked(value, false)
    }

    pub fn fill_marked(self, value: T, is_marked: bool) -> usize {
        let (slot, mut uses) = (&self.table.slots[self.index], locked(&self.table.uses));
        let handle = uses[self.index].1 * N + self.index;
        uses[self.index].1 += 1;
        // SAFETY: the claim is the only way to the slot, which has no key.
        unsafe { (*slot.value.get()).write(value) };
        slot.key.store(scramble(handle | if is_marked { MARK } else { 0 }), Release);
        std::mem::forget(self);
        handle
    }
}

impl<T, const N: usize> Drop for Claim<'_, T, N> {
    fn drop(&mut self) {
        locked(&self.table.uses)[self.index].0 = false;
    }
}
