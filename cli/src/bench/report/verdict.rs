//! What was wrong with a run, said on stderr, and the exit status that follows.

use std::fmt::Display;
use std::process::ExitCode;

use super::run::{self, Run};

pub const FAILED: u8 = 1;
pub const MISUSED: u8 = 2;
pub const MISSED: u8 = 3;
pub const INTERRUPTED: u8 = 130;

/// The first of these that applies is the status.
const PRECEDENCE: [u8; 4] = [FAILED, INTERRUPTED, MISUSED, MISSED];

#[derive(Default)]
pub struct Verdict(Vec<u8>);

impl Verdict {
    /// Starts from whether the data was right.
    pub fn on(runs: &[Run]) -> Self {
        Self::on_data(run::rows_of(runs).all(|row| row.verified))
    }

    pub fn on_data(verified: bool) -> Self {
        let mut verdict = Self::default();
        if !verified {
            verdict.add(FAILED, "verification failed: what arrived is not what was sent");
        }
        verdict
    }

    pub fn interrupt(&mut self, message: impl Display) {
        self.add(INTERRUPTED, message);
    }

    pub fn miss(&mut self, message: impl Display) {
        self.add(MISSED, message);
    }

    /// A threshold has nothing to apply to.
    pub fn cannot_judge(&mut self, message: impl Display) {
        self.add(MISUSED, message);
    }

    /// The rows that are missing might have missed a threshold.
    pub fn require_whole(&mut self, runs: &[Run]) {
        runs.iter().filter_map(Run::shortfall).for_each(|shortfall| self.miss(shortfall));
    }

    pub fn status(&self) -> ExitCode {
        PRECEDENCE.into_iter().find(|status| self.0.contains(status)).unwrap_or(0).into()
    }

    fn add(&mut self, status: u8, message: impl Display) {
        crate::report(message);
        self.0.push(status);
    }
}
