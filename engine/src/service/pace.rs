//! How fast each thread polls, measured over rounds so that few polls read the clock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

use crate::clock::AtomicTime;

const POLLS_IN_ROUND: u32 = 32;
/// Further threads share one. They may then lose counts, which only makes a round longer.
const PACES: usize = 8;

/// Not thread-local, since each engine needs its own.
#[derive(Default)]
pub(super) struct Paces([Pace; PACES]);

#[derive(Default)]
#[repr(align(128))]
pub(super) struct Pace {
    polls: AtomicU32,
    /// Only the last poll of this round looks for requests.
    skips: AtomicBool,
    round_began: AtomicTime,
}

impl Paces {
    #[inline(always)]
    pub(super) fn of_this_thread(&self) -> &Pace {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static NUMBER: usize = THREADS.fetch_add(1, Relaxed);
        }
        &self.0[NUMBER.with(|number| number % PACES)]
    }
}

impl Pace {
    /// True if that poll ends a round.
    #[inline(always)]
    pub(super) fn count_poll(&self) -> bool {
        let polls = self.polls.load(Relaxed).wrapping_add(1);
        self.polls.store(polls, Relaxed);
        polls.is_multiple_of(POLLS_IN_ROUND)
    }

    /// Returns how long the last one took.
    pub(super) fn begin_round(&self, now: Duration) -> Duration {
        let began = self.round_began.get();
        self.round_began.set(now);
        began.map_or(Duration::MAX, |began| now.saturating_sub(began))
    }

    #[inline(always)]
    pub(super) fn skips(&self) -> bool {
        self.skips.load(Relaxed)
    }

    pub(super) fn set_skips(&self, skips: bool) {
        self.skips.store(skips, Relaxed);
    }
}
