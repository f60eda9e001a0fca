//! Receives that follow each other on one queue pair, read where they lie.

use super::work::{Completion, status};
use crate::wire::Immediate;

/// Completions, of which the leading ones may be successful receives of one queue pair.
pub(crate) trait Receives: Copy {
    /// No more than this many can be.
    fn most(&self) -> usize;

    /// The immediate and the length, if that completion is such a receive.
    fn get(&self, index: usize) -> Option<(Immediate, u32)>;

    /// Drops the first `count`, which is no more than [`Self::most`].
    fn skip(&mut self, count: usize);
}

/// Those that a poll has copied out.
#[derive(Clone, Copy)]
pub(crate) struct PolledReceives<'a> {
    id: u64,
    left: &'a [Completion],
}

impl<'a> PolledReceives<'a> {
    #[inline(always)]
    pub(crate) fn leading(left: &'a [Completion]) -> Option<Self> {
        left.first().filter(|first| first.is_receive()).map(|first| Self { id: first.id, left })
    }
}

impl Receives for PolledReceives<'_> {
    #[inline(always)]
    fn most(&self) -> usize {
        self.left.len()
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Option<(Immediate, u32)> {
        let completion = self.left.get(index)?;
        (completion.id == self.id && completion.status == status::SUCCESS)
            .then(|| (completion.immediate(), completion.length))
    }

    #[inline(always)]
    fn skip(&mut self, count: usize) {
        self.left = &self.left[count..];
    }
}
