//! The requests of a lane whose end needs something done, oldest first.

use std::collections::VecDeque;

use crate::operation::plan::{Ending, Landing};
use crate::transport::verbs::Slot;

pub(in crate::context) struct Pending {
    /// Its number in the send queue, or on the service lane its position in the ring.
    pub number: u64,
    pub slot: Option<Slot>,
    pub landing: Option<Landing<'static>>,
    pub completion: Option<Ending>,
    /// Whether it is an atomic, whose event carries the reply.
    pub has_value: bool,
    /// Whether it is a compare-swap of a loop.
    pub is_trial: bool,
}

impl Pending {
    #[inline]
    pub(in crate::context) fn new(number: u64) -> Self {
        Self {
            number,
            slot: None,
            landing: None,
            completion: None,
            has_value: false,
            is_trial: false,
        }
    }
}

/// As `push_back` and `pop_front`, which would each copy the whole entry through the stack.
pub(in crate::context) trait InPlace {
    fn add(&mut self, make: impl FnOnce() -> Pending);

    fn remove_oldest(&mut self);
}

impl InPlace for VecDeque<Pending> {
    #[inline(always)]
    fn add(&mut self, make: impl FnOnce() -> Pending) {
        #[cold]
        #[inline(never)]
        fn grow(all: &mut VecDeque<Pending>, pending: Pending) {
            all.push_back(pending);
        }

        if self.len() == self.capacity() { grow(self, make()) } else { self.push_back(make()) }
    }

    #[inline(always)]
    fn remove_oldest(&mut self) {
        // Only its landing has anything to drop.
        if let Some(Pending { landing: landing @ Some(_), .. }) = self.front_mut() {
            *landing = None;
        }
        std::mem::forget(self.pop_front());
    }
}
