//! Keeping regions registered while the device uses them.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::transport::verbs::Pinned;

/// Regions that the device may still use, each with the last request that does.
pub(in crate::context) struct Holds(VecDeque<(u64, Arc<Pinned>)>);

impl Holds {
    pub(super) fn new(depth: usize) -> Self {
        Self(VecDeque::with_capacity(depth))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Lets go of what only requests up to `number` used.
    #[inline]
    pub(super) fn release(&mut self, number: u64) {
        while self.0.pop_front_if(|(until, _)| *until <= number).is_some() {}
    }

    /// A run of requests on one region shares one reference.
    #[inline(always)]
    pub(in crate::context) fn keep(&mut self, region: &Arc<Pinned>, until: u64) {
        match self.0.back_mut() {
            Some((last, held)) if Arc::ptr_eq(held, region) => *last = until,
            _ => self.add(region, until),
        }
    }

    #[inline(never)]
    fn add(&mut self, region: &Arc<Pinned>, until: u64) {
        self.0.push_back((until, region.clone()));
    }
}
