//! Keeping regions registered while the device uses them.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Pinned;

/// A region, and the last request that uses it.
type Hold = (u64, Arc<Pinned>);

#[derive(Default)]
pub(super) struct Holds {
    /// Apart, since a run of requests on one region only moves this one's number.
    newest: Option<Hold>,
    older: VecDeque<Hold>,
}

impl Holds {
    pub(super) fn reserve(&mut self, depth: usize) {
        self.older.reserve(depth);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.newest.is_none()
    }

    #[inline(always)]
    pub(super) fn keep(&mut self, region: &Arc<Pinned>, until: u64) {
        match &mut self.newest {
            Some((last, held)) if Arc::ptr_eq(held, region) => *last = until,
            _ => self.add(region, until),
        }
    }

    #[inline(never)]
    fn add(&mut self, region: &Arc<Pinned>, until: u64) {
        if let Some(older) = self.newest.replace((until, region.clone())) {
            self.older.push_back(older);
        }
    }

    /// Lets go of what only requests up to `number` used.
    #[inline]
    pub(super) fn release(&mut self, number: u64) {
        while self.older.pop_front_if(|(until, _)| *until <= number).is_some() {}
        self.newest.take_if(|(until, _)| *until <= number);
    }
}
