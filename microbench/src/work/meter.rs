//! What observes the measured part of a trial, besides the clock.

use tagwire::{Context, Result};

/// Measures the operations of the leader's first thread.
pub trait Meter {
    /// Measures `work`, which is all the operations of one trial.
    fn measure<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T;

    /// Ends a burst.
    #[inline(always)]
    fn flush(&mut self, context: &mut Context) -> Result<()> {
        context.flush()
    }
}

pub(crate) struct Unmetered;

impl Meter for Unmetered {
    #[inline(always)]
    fn measure<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        work(self)
    }
}
