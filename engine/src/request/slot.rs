//! Where a context tells a request, perhaps on another thread, that its operation has ended.
//!
//! The context writes a slot while it is under way, and the request's holder at all other times. So
//! loads and stores are enough.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::sync::{Arc, Mutex};

use super::{Status, Subject};
use crate::Error;
use crate::process::lock;

const INACTIVE: u8 = 0;
const UNDER_WAY: u8 = 1;
const SUCCEEDED: u8 = 2;
const FAILED: u8 = 3;

#[derive(Default)]
pub(crate) struct Slot {
    state: AtomicU8,
    value: AtomicU64,
    failure: Mutex<Option<Arc<Failure>>>,
}

/// A request's error, and whether a test or a wait has returned it.
pub(crate) struct Failure {
    error: Error,
    is_seen: AtomicBool,
}

impl Failure {
    pub(crate) fn new(error: Error) -> Arc<Self> {
        Arc::new(Self { error, is_seen: AtomicBool::new(false) })
    }

    pub(crate) fn unless_seen(&self) -> Option<Error> {
        (!self.is_seen.load(Relaxed)).then(|| self.error.clone())
    }
}

impl Slot {
    /// Pairs with the stores that end the operation: its status and its results are visible.
    #[inline(always)]
    fn state(&self) -> u8 {
        self.state.load(Acquire)
    }

    #[inline(always)]
    pub(crate) fn is_active(&self) -> bool {
        self.state() != INACTIVE
    }

    #[inline(always)]
    pub(super) fn is_under_way(&self) -> bool {
        self.state() == UNDER_WAY
    }

    #[inline(always)]
    pub(super) fn has_succeeded(&self) -> bool {
        self.state() == SUCCEEDED
    }

    #[inline(always)]
    pub(super) fn has_ended(&self) -> bool {
        self.state() >= SUCCEEDED
    }

    #[inline(always)]
    pub(crate) fn activate(&self) {
        self.state.store(UNDER_WAY, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn deactivate(&self) {
        self.state.store(INACTIVE, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn succeed(&self, value: u64) {
        self.value.store(value, Relaxed);
        self.state.store(SUCCEEDED, Release);
    }

    #[cold]
    pub(crate) fn fail(&self, failure: Arc<Failure>) {
        *lock(&self.failure) = Some(failure);
        self.state.store(FAILED, Release);
    }

    #[inline(always)]
    pub(super) fn value(&self) -> u64 {
        self.value.load(Relaxed)
    }

    /// Leaves the slot inactive if it has ended. `is_seen` is whether a caller will get the status.
    pub(super) fn take_status(&self, subject: Subject, is_seen: bool) -> Option<Status> {
        let failure = match self.state() {
            SUCCEEDED => None,
            FAILED => lock(&self.failure).take(),
            _ => return None,
        };
        let error = failure.map(|failure| {
            failure.is_seen.fetch_or(is_seen, Relaxed);
            Box::new(failure.error.clone())
        });
        self.deactivate();
        Some(Status::new(&subject, if error.is_none() { self.value() } else { 0 }, error))
    }
}
