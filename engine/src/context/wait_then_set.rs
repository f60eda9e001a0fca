//! The waiting end of a wait-then-set. The word's owner does the rest.

use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use super::Context;
use crate::clock::turn;
use crate::completion::refuse_in_handler;
use crate::operation::{Bits, Sealed, Verdict, WaitThenSet};
use crate::wait::PATIENCE;
use crate::wire::{RecordKind, WordOp};
use crate::{Atomic, AtomicPlace, Compare, Error, Integer, Opcode, Place, Result, Rights};

/// The alarm itself is taken only after the withdrawal, since the word may be set after all.
const ALARMED: Error = Error::WouldBlock;

impl Context {
    /// Waits until a word of any rank, this one included, compares as asked with `value`, then
    /// atomically sets it to `new`. Returns the value that met the condition.
    ///
    /// It is at most one request and one reply, however long it takes: the owner's CPU watches the
    /// word, and serves waiters in the order of their arrival. A value that is overwritten before it
    /// looks may be missed. Change such a word only with [`Atomic`]s.
    ///
    /// The context's [timeout](Self::set_timeout), its [wakeup](Self::set_wakeup) or a third rank's
    /// death withdraws the request: after that error the word has certainly not been set. Only a failure
    /// of the connection or of the owner leaves that unknown.
    ///
    /// ```
    /// # use tagwire::{Compare, Engine};
    /// # let engine = Engine::start()?;
    /// # let (mut context, region) = (engine.context()?, engine.allocate(8)?);
    /// # let peer = engine.import(region.handle())?;
    /// let lock = peer.at(0);
    /// context.wait_then_set(lock, Compare::Equal, 0, 1)?;
    /// // Work, then flush.
    /// context.set(lock, 0)?;
    /// context.flush()?;
    /// # Ok::<(), tagwire::Error>(())
    /// ```
    pub fn wait_then_set<'a, W: AtomicPlace<'a, Value: Integer>>(
        &mut self,
        word: W,
        compare: Compare,
        value: W::Value,
        new: W::Value,
    ) -> Result<W::Value> {
        let word = word.place();
        let call = |context: &mut Self| loop {
            let number = context.core().next_number() + 1;
            let wait = WaitThenSet::new(number, word.remote.memory.start.key, compare, value, new);
            match context.wait_then_set_bits(word, wait) {
                // Another thread may have taken the alarm.
                Err(ALARMED) => context.core().job.take_alarm()?,
                outcome => return outcome.map(Bits::from_word),
            }
        };
        refuse_in_handler()?;
        word.check_word(self.core().key, W::Value::WIDTH, Rights::ATOMIC)?;
        let what = (Opcode::WaitThenSet, word.remote.rank, W::Value::WIDTH as usize);
        if self.gate.is_watched() { self.watch_call(what, call) } else { call(self) }
    }

    fn wait_then_set_bits(&mut self, word: Place<'_>, wait: WaitThenSet) -> Result<u64> {
        if let Some(seen) = self.set_mapped_word(word, wait) {
            return Ok(seen);
        }
        let (rank, began) = (word.remote.rank, self.core().clock.now());
        let (mut failures, mut verdict) = (None, None);
        let outcome = self.block_on(|context| {
            context.attend()?;
            match failures {
                None => failures = context.request_wait(RecordKind::Park, word, wait)?,
                Some(failures) => {
                    verdict = context.connection(rank).0.verdict(wait.number, failures)?
                }
            }
            if verdict.is_none() {
                context.require_hope(began)?;
            }
            Ok(verdict.is_some())
        });
        let verdict = match (verdict, failures) {
            (Some(verdict), _) => Ok(verdict),
            (None, Some(failures)) => self.withdraw(word, wait, failures),
            (None, None) => Ok(Verdict::Withdrawn.to_words()),
        }
        .map(Verdict::from_words);
        if !matches!(verdict, Ok(Verdict::Withdrawn)) {
            self.keep_wake(&outcome);
        }
        match verdict? {
            Verdict::Set(seen) => Ok(seen),
            Verdict::Withdrawn => outcome.and(Err(Error::TimedOut)),
            Verdict::Stale => Err(word.remote.stale()),
            Verdict::Unknown => Err(Error::ConnectionFailed {
                rank,
                reason: "its NIC failed to set the word".into(),
            }),
        }
    }

    /// With nobody waiting at its owner, there is no turn to wait for.
    fn set_mapped_word(&mut self, word: Place<'_>, wait: WaitThenSet) -> Option<u64> {
        turn::offer();
        if word.remote.parked.load(Acquire) > 0 {
            return None;
        }
        let mut change = |op| self.attempt_mapped(&Atomic::of_bits(word, op, wait.width).op());
        let seen = change(WordOp::Fetch).filter(|&seen| wait.holds_for(seen))?;
        change(WordOp::CompareSwap { expected: seen, new: wait.new }).filter(|&old| old == seen)
    }

    /// Once it is sent, returns the connection's count of failures before that.
    fn request_wait(
        &mut self,
        kind: RecordKind,
        word: Place<'_>,
        wait: WaitThenSet,
    ) -> Result<Option<u64>> {
        let rank = word.remote.rank;
        self.core().job.require_present(rank)?;
        let (connection, resources) = self.connection(rank);
        let failures = connection.failures();
        let far = word
            .remote
            .memory
            .range(word.offset, wait.width as usize)
            .expect("the word was checked");
        let is_sent = connection.request_wait(kind, far, wait.to_request(), resources);
        self.track(rank);
        Ok(is_sent?.then_some(failures))
    }

    /// Whoever would have changed the word may be gone.
    fn require_hope(&self, began: Duration) -> Result<()> {
        let core = self.core();
        if core.job.is_alarmed() {
            return Err(ALARMED);
        }
        if core.clock.now() > began + PATIENCE {
            core.job.require_company()?;
            self.require_nothing_lost()?;
        }
        Ok(())
    }

    /// It has no timeout or wakeup, since only the verdict gives certainty. The owner's end would end it too.
    fn withdraw(&mut self, word: Place<'_>, wait: WaitThenSet, failures: u64) -> Result<[u64; 2]> {
        let limits = (self.timeout.take(), self.wakeup.take());
        let (mut is_sent, mut verdict) = (false, None);
        let outcome = self.block_on(|context| {
            context.attend()?;
            verdict = context.connection(word.remote.rank).0.verdict(wait.number, failures)?;
            if verdict.is_none() && !is_sent {
                is_sent = context.request_wait(RecordKind::Withdraw, word, wait)?.is_some();
            }
            Ok(verdict.is_some())
        });
        (self.timeout, self.wakeup) = limits;
        outcome.map(|()| verdict.unwrap_or(Verdict::Unknown.to_words()))
    }
}
