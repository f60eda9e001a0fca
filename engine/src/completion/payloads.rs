//! The bytes that come with an inbox queue's events.
//!
//! Short ones are copied, which is cheaper than a loan. Long ones stay in their sender's ring.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::{Exposed, Memory, Word};
use crate::process::lock;
use crate::transport::ring::{Delivery, Loan, UNITS};
use crate::{MAX_METADATA, Result};

pub(super) const LONGEST_COPIED: usize = MAX_METADATA;

/// As many as one sender's ring can lend.
const USUAL_LOANS: usize = UNITS as usize / 2;

pub(super) struct Payloads {
    /// For each slot of the queue. Its pages are touched only when they are used.
    copies: Memory,
    /// In the order of their events. None once the queue has been dropped.
    loans: Mutex<Option<VecDeque<Loan>>>,
    /// Zero in a forked child, whose loans are still its parent's.
    unforked: Word,
}

impl Payloads {
    pub(super) fn new(slots: usize, unforked: Word) -> Result<Self> {
        Ok(Self {
            copies: Memory::private(slots * LONGEST_COPIED, false)?,
            loans: Some(VecDeque::with_capacity(slots.min(USUAL_LOANS))).into(),
            unforked,
        })
    }

    #[inline(always)]
    pub(super) fn copy(&self, slot: usize, length: usize) -> Exposed<'_> {
        self.copies.bytes().part(slot * LONGEST_COPIED, length)
    }

    #[inline]
    pub(super) fn keep(&self, slot: usize, delivery: &Delivery<'_>) {
        let payload = delivery.payload();
        if payload.len() <= LONGEST_COPIED {
            self.copy(slot, payload.len()).copy_from(payload.into());
        } else if let Some(loans) = &mut *lock(&self.loans) {
            loans.push_back(delivery.lend());
        }
    }

    pub(super) fn next_loan(&self) -> Option<Loan> {
        self.is_ours().then(|| lock(&self.loans).as_mut()?.pop_front())?
    }

    pub(super) fn give_back(&self, loan: Loan) {
        if !self.is_ours() {
            std::mem::forget(loan);
        }
    }

    fn is_ours(&self) -> bool {
        self.unforked.load(Relaxed) != 0
    }

    pub(super) fn abandon(&self) {
        if self.is_ours() {
            lock(&self.loans).take();
        }
    }
}
