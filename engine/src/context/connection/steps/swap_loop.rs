//! The 64-bit atomics that a NIC lacks, as loops of compare-swaps.
//!
//! The plan stays unfinished until its loop ends, so fences and flushes need know nothing of it.

use std::sync::atomic::Ordering::Relaxed;

use super::{Connection, Pending};
use crate::memory::Exposed;
use crate::operation::plan::{Progress, WordStep};
use crate::transport::verbs::{RemoteAddress, Verb, Work};

#[derive(Default)]
pub(in crate::context) struct Trials {
    /// The number of a compare-swap, and what it found. Two plans can be looping at a time: the one
    /// that a caller waits for, and the first of the backlog.
    results: [(u64, u64); 2],
    /// What the last loop left in its word, which saves a round trip if that is used again.
    guess: (RemoteAddress, u64),
}

impl Trials {
    pub(in crate::context) fn note(&mut self, is_queued: bool, number: u64, found: Exposed<'_>) {
        self.results[usize::from(is_queued)] =
            (number, found.word(0).map_or(0, |word| word.load(Relaxed)));
    }
}

impl Connection {
    /// Returns the word's old value once the change has been made.
    pub(super) fn swap_in_loop(
        &mut self,
        step: &WordStep<'_>,
        progress: &mut Progress,
    ) -> Option<u64> {
        let (remote, Trials { results, guess }) = (step.far.address(), &mut self.trials);
        let mut expected = if guess.0 == remote { guess.1 } else { 0 };
        if let Some((number, tried)) = progress.trial {
            expected = results.iter().find(|result| result.0 == number)?.1;
            // A change that would leave the word as it is needs no more than that look.
            if expected == tried || step.op.outcome(expected) == expected {
                *guess = (remote, step.op.outcome(expected));
                step.give_result(expected);
                return Some(expected);
            }
        }
        let queue = self.main.queue.as_mut().filter(|queue| queue.room() > 0)?;
        let verb = Verb::CompareSwap { expected, new: step.op.outcome(expected) };
        self.last_result = queue.posted() + 1;
        self.main.pending.push_back(Pending {
            trial: Some(progress.is_queued),
            ..Pending::new(self.last_result)
        });
        queue.stage(Work { verb, local: queue.next_result(), remote });
        queue.signal_last(verb);
        progress.trial = Some((self.last_result, expected));
        progress.steps += 1;
        None
    }
}
