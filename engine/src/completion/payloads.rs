//! The bytes that come with an inbox queue's events.
//!
//! Short ones are copied, which is cheaper than a loan. Long ones stay in their sender's ring.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::memory::{Exposed, Memory};
use crate::process::lock;
use crate::transport::ring::{Delivery, Loan};
use crate::{MAX_METADATA, Result};

pub(super) const LONGEST_COPIED: usize = MAX_METADATA;

pub(super) struct Payloads {
    /// For each slot of the queue. Its pages are touched only when they are used.
    copies: Memory,
    /// In the order of their events. None once the queue has been dropped.
    loans: Mutex<Option<VecDeque<Loan>>>,
}

impl Payloads {
    pub(super) fn new(slots: usize) -> Result<Self> {
        Ok(Self {
            copies: Memory::private(slots * LONGEST_COPIED, false)?,
            loans: Some(VecDeque::new()).into(),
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
        lock(&self.loans).as_mut()?.pop_front()
    }

    pub(super) fn abandon(&self) {
        lock(&self.loans).take();
    }
}
