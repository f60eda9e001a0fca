//! The first thing that a rank found to be wrong.

use std::fmt::Display;

#[derive(Debug, Default)]
pub(crate) struct Findings(pub Option<String>);

impl Findings {
    /// For timed loops, which it costs one branch.
    #[inline(always)]
    pub fn expect(&mut self, is_right: bool, iteration: u64, otherwise: &'static str) {
        if !is_right {
            self.note_in(iteration, otherwise);
        }
    }

    #[cold]
    #[inline(never)]
    pub fn note_in(&mut self, iteration: u64, what: impl Display) {
        self.note(format_args!("iteration {iteration}: {what}"));
    }

    #[cold]
    pub fn note(&mut self, what: impl Display) {
        self.0.get_or_insert_with(|| what.to_string());
    }

    pub fn add(&mut self, later: Self) {
        self.0 = self.0.take().or(later.0);
    }
}
