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
    /// The number of a compare-swap and what it found, until its plan has looked. At most three plans
    /// loop at a time: a caller's, a handler's, and one that timed out. Older entries were abandoned.
    results: [(u64, u64); 8],
    /// What the last loop left in its word, which saves a round trip if that is used again.
    guess: (RemoteAddress, u64),
}

impl Trials {
    pub(in crate::context) fn note(&mut self, number: u64, found: Exposed<'_>) {
        let oldest = self.results.iter_mut().min().expect("there are results");
        *oldest = (number, found.word(0).map_or(0, |word| word.load(Relaxed)));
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
        if let Some((number, tried)) = progress.trial {
            let (_, found) = std::mem::take(results.iter_mut().find(|result| result.0 == number)?);
            (*guess, progress.trial) = ((remote, found), None);
            // A change that would leave the word as it is needs no more than that look.
            if found == tried || step.op.outcome(found) == found {
                guess.1 = step.op.outcome(found);
                step.give_result(found);
                return Some(found);
            }
        }
        let expected = if guess.0 == remote { guess.1 } else { 0 };
        let queue = self.main.queue.as_mut().filter(|queue| queue.room() > 0)?;
        let verb = Verb::CompareSwap { expected, new: step.op.outcome(expected) };
        self.last_result = queue.posted() + 1;
        self.main.pending.push_back(Pending { is_trial: true, ..Pending::new(self.last_result) });
        queue.stage(Work { verb, local: queue.next_result(), remote });
        queue.signal_last(verb);
        progress.trial = Some((self.last_result, expected));
        progress.steps += 1;
        None
    }
}
