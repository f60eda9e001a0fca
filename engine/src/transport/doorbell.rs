//! How the writers of mapped rings call a reader that has stopped looking at them.
//!
//! It is a shared page of bits, one for each ring, under a word that says which of them to look at.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::memory::{Memory, Word, Words};
use crate::sync::fence;

const GROUPS: usize = 64;
/// Further rings share bits.
pub(super) const BITS: usize = GROUPS * 64;
pub(crate) const BYTES: usize = (2 + GROUPS) * 8;

/// The summary, the groups, and whether it is muted.
pub(super) struct Doorbell(Words<{ 2 + GROUPS }>);

impl Doorbell {
    pub(super) fn new(memory: &Arc<Memory>) -> Self {
        Self(Words::of(memory))
    }

    pub(super) fn ring(&self, number: usize) {
        let ([summary, groups @ .., _], group) = (&*self.0, number % BITS / 64);
        // Both pair with the swaps in `answer`. Neither is skipped if its bit is set already: the
        // writer that set it may have died half-way.
        groups[group].fetch_or(1 << (number % 64), Release);
        summary.fetch_or(1 << group, Release);
    }

    #[inline(always)]
    pub(super) fn has_rung(&self) -> bool {
        self.0[0].load(Relaxed) != 0
    }

    /// While it is muted, a call to the service wakes no thread.
    pub(super) fn set_muted(&self, is_muted: bool) {
        let [.., muted] = &*self.0;
        // Callers read this line, so it is written only to change it.
        if muted.load(Relaxed) != u64::from(is_muted) {
            muted.store(is_muted.into(), Relaxed);
            // Pairs with the fence in `is_muted`: we see the call, or its maker that it must wake us.
            fence(SeqCst);
        }
    }

    /// For a writer that has just rung.
    pub(super) fn is_muted(&self) -> bool {
        let [.., muted] = &*self.0;
        fence(SeqCst);
        muted.load(Relaxed) != 0
    }

    /// Zero unless it has rung.
    pub(super) fn summary(&self) -> Word {
        self.0.word(0)
    }

    /// Clears the bits that have been rung, and returns their numbers.
    pub(super) fn answer(&self) -> impl Iterator<Item = usize> {
        let [summary, groups @ .., _] = &*self.0;
        ones(summary.swap(0, Acquire))
            .flat_map(|group| ones(groups[group].swap(0, Acquire)).map(move |bit| group * 64 + bit))
    }
}

fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = bits.trailing_zeros() as usize;
        bits &= bits.checked_sub(1)?;
        Some(lowest)
    })
}
