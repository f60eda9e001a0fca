//! A time that threads share without a lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A reading of the clock, or none. It orders no other access.
#[derive(Default)]
pub(crate) struct AtomicTime(AtomicU64);

impl AtomicTime {
    #[inline(always)]
    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<Duration> {
        self.0.load(Relaxed).checked_sub(1).map(Duration::from_nanos)
    }

    pub(crate) fn set(&self, time: Duration) {
        self.0.store(time.as_nanos() as u64 + 1, Relaxed);
    }

    pub(crate) fn clear(&self) {
        self.0.store(0, Relaxed);
    }
}
