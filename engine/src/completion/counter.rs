//! A completion target that only counts. In an inbox it is also a signal slot.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use super::{Feed, Sink};
use crate::clock::turn;
use crate::sync::AtomicU64;
use crate::{Compare, Error, Result, Wait};

/// Counts notifications or ended operations, and takes slot signals. It starts at zero and wraps.
pub struct Counter {
    cell: Arc<Cell>,
    feed: Feed,
}

#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Cell {
    value: AtomicU64,
    failure: OnceLock<Error>,
}

impl Cell {
    #[inline(always)]
    fn get(&self) -> u64 {
        self.value.load(Acquire)
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: u64) {
        // Pairs with `get`: the data that this announces is visible to its reader.
        self.value.store(value, Release);
    }

    /// There is one writer at a time, so this needs no read-modify-write.
    #[inline(always)]
    pub(crate) fn add(&self, value: u64) {
        self.set(self.value.load(Relaxed).wrapping_add(value));
    }

    pub(crate) fn fail(&self, error: &Error) {
        self.failure.get_or_init(|| error.clone());
    }
}

impl Counter {
    pub(crate) fn new(feed: Feed) -> (Self, Sink) {
        let cell = Arc::<Cell>::default();
        (Self { cell: cell.clone(), feed }, Sink::Counter(cell))
    }

    /// The count so far, failed operations included. It drives no progress.
    #[inline]
    pub fn value(&self) -> u64 {
        turn::offer();
        self.cell.get()
    }

    /// Waits until the count is at least `count`, and returns it.
    #[inline]
    pub fn wait<'a>(&self, count: u64, wait: impl Into<Wait<'a>>) -> Result<u64> {
        self.wait_until(Compare::AtLeast, count, wait)
    }

    /// Waits until the count compares as asked with `value`, and returns it.
    ///
    /// A wait on an inbox's counter drains that inbox. One on a context's counter must be given the
    /// context; it fails for good once any operation that the counter counts has failed.
    #[inline]
    pub fn wait_until<'a>(
        &self,
        compare: Compare,
        value: u64,
        wait: impl Into<Wait<'a>>,
    ) -> Result<u64> {
        let count = self.feed.wait(wait.into(), || compare.filter(self.value(), value))?;
        self.cell.failure.get().cloned().map_or(Ok(count), Err)
    }
}

#[cfg(tagwire_loom)]
mod models {
    use super::*;
    use crate::sync::{check, load_data};

    #[test]
    fn a_count_publishes_its_data() {
        check(|| {
            let (cell, data) = <(Arc<Cell>, Arc<[AtomicU64; 2]>)>::default();
            let (counted, announced) = (cell.clone(), data.clone());
            let reader = loom::thread::spawn(move || {
                announced[..counted.get() as usize].iter().all(|word| load_data(word) == 1)
            });
            for word in data.iter() {
                word.store(1, Relaxed);
                cell.add(1);
            }
            assert!(reader.join().unwrap());
            assert_eq!(cell.get(), 2);
        });
    }
}
