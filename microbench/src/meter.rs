//! What observes the measured part of a trial.

use std::time::{Duration, Instant};

use tagwire::{Context, Result};

/// Measures the leader's operations, by time or otherwise.
pub trait Meter {
    /// Measures `work`, which is all the operations of one trial.
    fn measure<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T;

    /// Ends a burst.
    #[inline(always)]
    fn flush(&mut self, context: &mut Context) -> Result<()> {
        context.flush()
    }
}

/// Holds the time that the last trial took.
#[derive(Default)]
pub(crate) struct Stopwatch(pub Duration);

impl Meter for Stopwatch {
    #[inline(always)]
    fn measure<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let start = Instant::now();
        let outcome = work(self);
        self.0 = start.elapsed();
        outcome
    }
}
