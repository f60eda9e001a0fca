//! The seam for loom: the atomics and locks of the code that its models run.
//!
//! In a normal build these are the standard library's. `scripts/loom` swaps them.

#[cfg(tagwire_loom)]
pub(crate) mod model;

#[cfg(tagwire_loom)]
pub(crate) use model::*;
#[cfg(not(tagwire_loom))]
pub(crate) use standard::*;

/// `small` under loom, so that a model gets round a ring in a few steps.
pub(crate) const fn shrunk(usual: u64, small: u64) -> u64 {
    if cfg!(tagwire_loom) { small } else { usual }
}

#[cfg(not(tagwire_loom))]
mod standard {
    pub(crate) use std::sync::Mutex;
    use std::sync::atomic::Ordering::Relaxed;
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};

    pub(crate) use crate::process::lock;

    /// Reads a word that some other word's ordering protects. Under loom, a race on it fails.
    #[inline(always)]
    pub(crate) fn load_data(word: &AtomicU64) -> u64 {
        word.load(Relaxed)
    }
}
