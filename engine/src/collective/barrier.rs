//! A dissemination barrier.

use super::round::{Count, Rounds};
use crate::Result;
use crate::wait::Poll;

pub(super) struct Barrier {
    number: u64,
    round: usize,
    has_told: bool,
}

impl Barrier {
    pub(super) fn new(number: u64) -> Self {
        Self { number, round: 0, has_told: false }
    }

    #[inline]
    pub(super) fn step(&mut self, rounds: &mut Rounds) -> Result<Poll<()>> {
        while self.round < rounds.rounds.len() {
            self.has_told =
                self.has_told || rounds.tell(self.round, Count::Barriers, self.number, &[])?;
            if !(self.has_told && rounds.has_reached(self.round, Count::Barriers, self.number)?) {
                return Ok(Poll::Idle);
            }
            (self.round, self.has_told) = (self.round + 1, false);
        }
        Ok(rounds.is_quiet().then_some(()).into())
    }
}
