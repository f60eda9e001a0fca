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

/// About where a loan becomes the cheaper.
pub(super) const LONGEST_COPIED: usize = 512;
/// A long queue copies less for each event, so as to stay within this, but always all metadata.
const USUAL_FOOTPRINT: usize = 512 << 10;

/// As many as one sender's ring can lend.
const USUAL_LOANS: usize = UNITS as usize / 2;

pub(super) struct Payloads {
    /// For each slot of the queue. Its pages are touched only when they are used.
    copies: Memory,
    pub longest_copied: usize,
    /// In the order of their events. None once the queue has been dropped.
    loans: Mutex<Option<VecDeque<Loan>>>,
    /// Zero in a forked child, whose loans are still its parent's.
    unforked: Word,
}

impl Payloads {
    pub(super) fn new(slots: usize, unforked: Word) -> Result<Self> {
        let longest_copied = (USUAL_FOOTPRINT / slots).clamp(MAX_METADATA, LONGEST_COPIED);
        Ok(Self {
            copies: Memory::private(slots * longest_copied, false)?,
            longest_copied,
            loans: Some(VecDeque::with_capacity(slots.min(USUAL_LOANS))).into(),
            unforked,
        })
    }

    #[inline(always)]
    pub(super) fn copy(&self, slot: usize, length: usize) -> Exposed<'_> {
        self.copies.bytes().part(slot * self.longest_copied, length)
    }

    /// Inlined, so that the delivery stays in registers.
    #[inline(always)]
    pub(super) fn keep(&self, slot: usize, delivery: &Delivery<'_>) {
        let payload = delivery.payload();
        if payload.len() <= self.longest_copied {
            self.copy(slot, payload.len()).copy_from(payload.into());
        } else {
            self.keep_loan(delivery.lend());
        }
    }

    fn keep_loan(&self, loan: Loan) {
        if let Some(loans) = &mut *lock(&self.loans) {
            loans.push_back(loan);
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
