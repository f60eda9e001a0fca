//! Virtual time, what is due, and the one source of chance.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use fastrand::Rng;

use super::fabric::{QueuePairId, Stage};
use super::threads::ThreadId;
use super::{Cause, Failure, Fault};
use crate::Rank;

#[derive(Clone, Copy)]
pub(super) enum Event {
    /// It counts only if the thread has not been given another time since.
    Resume(ThreadId, u64),
    Advance(QueuePairId, Stage),
    FinishAtomic {
        node: usize,
    },
    Wake(Rank),
    Strike(Fault),
}

/// What takes time. Each seed has its own scale for each, so that each can lose a race by far.
#[derive(Clone, Copy)]
pub(super) enum Delay {
    Thread,
    Message,
    Transmit,
    Place,
    Acknowledge,
    Atomic,
}

pub(super) struct Agenda {
    pub rng: Rng,
    pub failure: Option<Failure>,
    seed: u64,
    /// In nanoseconds, as are the scales.
    now: u64,
    scales: [u64; 6],
    /// By time, then by the order of scheduling; the last field is the place in `events`.
    due: BinaryHeap<Reverse<(u64, u64, usize)>>,
    scheduled: u64,
    events: Vec<Event>,
    free_places: Vec<usize>,
}

impl Agenda {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let scales = std::array::from_fn(|_| 50 << (2 * rng.u32(0..5)));
        let (failure, now, due, scheduled, events, free_places) = Default::default();
        Self { rng, failure, seed, now, scales, due, scheduled, events, free_places }
    }

    pub(super) fn now(&self) -> Duration {
        Duration::from_nanos(self.now)
    }

    /// Never zero, and now and then far longer than usual.
    pub(super) fn delay(&mut self, kind: Delay) -> Duration {
        let stretch = if self.rng.u8(..32) == 0 { 16 } else { 1 };
        Duration::from_nanos(self.rng.u64(1..=self.scales[kind as usize] * stretch))
    }

    pub(super) fn after(&mut self, delay: Duration, event: Event) {
        let time = self.now.saturating_add(delay.as_nanos().try_into().unwrap_or(u64::MAX));
        let place = self.free_places.pop().unwrap_or(self.events.len());
        self.events.resize(self.events.len().max(place + 1), event);
        self.events[place] = event;
        self.scheduled += 1;
        self.due.push(Reverse((time, self.scheduled, place)));
    }

    /// Moves time to the next event.
    pub(super) fn next(&mut self) -> Option<Event> {
        let Reverse((time, _, place)) = self.due.pop()?;
        self.now = time;
        self.free_places.push(place);
        Some(self.events[place])
    }

    pub(super) fn clear(&mut self) {
        self.free_places.extend(self.due.drain().map(|Reverse((.., place))| place));
    }

    pub(super) fn fail(&mut self, rank: Rank, cause: Cause) {
        let failure = Failure { seed: self.seed, time: self.now(), rank, cause };
        self.failure.get_or_insert(failure);
    }

    pub(super) fn misuse(&mut self, rank: Rank, what: impl Into<String>) {
        self.fail(rank, Cause::Misuse(what.into()));
    }
}
