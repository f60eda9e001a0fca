//! The 64-bit atomics that a NIC without masks lacks, as loops of compare-swaps.
//!
//! A loop has one attempt in flight, and its completion posts the next. So any number overlap.

use std::collections::VecDeque;

use super::SendQueue;
use super::in_flight::word_in;
use crate::device::{Flags, Local, Verb, Work};
use crate::transport::step::Kept;
use crate::transport::{Destination, Done, Outcome, WordStep};
use crate::wire::{RemoteAddress, Width, WordOp};

#[derive(Default)]
pub(crate) struct SwapLoops {
    /// In the order of their attempts.
    running: VecDeque<SwapLoop>,
    started: u64,
    /// All before this many have ended.
    ended: u64,
    guess: Guess,
}

struct SwapLoop {
    /// How many were started before it.
    serial: u64,
    word: RemoteAddress,
    op: WordOp,
    /// The number of its attempt, and what that expects.
    attempt: u64,
    expected: u64,
    into: Option<Kept>,
    done: Option<Done>,
}

/// What the last attempt leaves in its word if it succeeds. Attempts on one word that each expect this
/// of the one before all succeed in one round trip.
#[derive(Default)]
struct Guess {
    word: RemoteAddress,
    value: u64,
    /// The first attempt of that series.
    since: u64,
}

impl SwapLoops {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    #[inline(always)]
    pub(crate) fn started(&self) -> u64 {
        self.started
    }

    /// Whether the first `count` loops have all ended.
    #[inline(always)]
    pub(crate) fn have_ended(&self, count: u64) -> bool {
        self.is_empty()
            || count <= self.ended
            || self.running.iter().all(|running| running.serial >= count)
    }

    pub(super) fn has_destination(&self) -> bool {
        self.running.iter().any(|running| running.into.is_some())
    }

    /// Returns its first attempt, which must be posted next, and ask for a CQE.
    pub(super) fn start(&mut self, queue: &SendQueue, step: WordStep<'_>) -> Work<'static> {
        let (serial, word, into) =
            (self.started, step.far.address(), step.result.map(Destination::keep));
        if self.is_empty() {
            self.ended = serial;
        }
        self.started += 1;
        // All at the first, since few connections ever have one.
        self.running.reserve(queue.depth().saturating_sub(self.running.len()));
        if self.guess.word != word {
            self.guess = Guess { word, value: 0, since: queue.posted() + 1 };
        }
        self.attempt(
            queue,
            SwapLoop { serial, word, op: step.op, attempt: 0, expected: 0, into, done: None },
        )
    }

    /// For the loop that was just started.
    pub(super) fn report_to(&mut self, done: Option<Done>) {
        self.running.back_mut().into_iter().for_each(|last| last.done = done);
    }

    fn attempt(&mut self, queue: &SendQueue, running: SwapLoop) -> Work<'static> {
        let (expected, remote) = (self.guess.value, running.word);
        self.guess.value = running.op.outcome(expected);
        self.running.push_back(SwapLoop { attempt: queue.posted() + 1, expected, ..running });
        let verb = Verb::CompareSwap { expected, new: self.guess.value };
        Work { verb, local: Local::Registered(queue.next_result(8)), remote }
    }

    /// Ends or repeats each attempt that has retired. Its own slot is the room for that.
    #[inline(never)]
    pub(super) fn go_on(&mut self, queue: &mut SendQueue, end: &mut dyn FnMut(Done, Outcome<'_>)) {
        while let Some(running) =
            self.running.pop_front_if(|first| first.attempt <= queue.retired())
        {
            let found = word_in(queue, running.attempt, Width::Wide);
            let is_wrong = found != running.expected;
            // Unless a newer series has taken this into account already.
            if is_wrong && (self.guess.word != running.word || self.guess.since <= running.attempt)
            {
                self.guess = Guess { word: running.word, value: found, since: queue.posted() + 1 };
            }
            // A change that would leave the word as it is needs no more than that look.
            if is_wrong && running.op.outcome(found) != found {
                let attempt = self.attempt(queue, running);
                queue.stage_with(attempt, Flags { wants_cqe: true, is_fenced: false });
            } else {
                running.into.iter().for_each(|into| into.bytes().set_to(found));
                running.done.into_iter().for_each(|done| end(done, Ok(found)));
            }
        }
    }

    pub(super) fn end_all(&mut self, end: impl FnMut(Done)) {
        self.running.drain(..).filter_map(|running| running.done).for_each(end);
        self.guess = Guess::default();
    }

    pub(super) fn forget_caller(&mut self) {
        self.running
            .iter_mut()
            .for_each(|running| _ = running.into.take_if(|into| into.is_callers()));
    }
}
