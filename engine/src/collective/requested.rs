//! Barriers that run behind requests.
//!
//! They queue in the engine's order of collectives. Whoever next holds the lock advances them: a
//! context's progress, a later blocking collective, or the service thread.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use super::{Collectives, INTERRUPTED, SharedCollectives};
use crate::completion::refuse_in_handler;
use crate::engine::Core;
use crate::process::{lock, try_lock};
use crate::wait::Poll;
use crate::{Error, Result};

/// How far the collectives have come. It is read without their lock, which a later one may hold for
/// as long as it waits.
#[derive(Default)]
pub(super) struct Tally {
    finished: AtomicU64,
    /// After a failure the ranks no longer agree on where they are.
    pub failure: OnceLock<Error>,
}

impl Tally {
    /// Pairs with `count_one`: what peers did before the barrier is visible.
    #[inline]
    pub(super) fn finished(&self) -> u64 {
        self.finished.load(Acquire)
    }

    /// Only under the lock.
    #[inline]
    pub(super) fn count_one(&self) {
        self.finished.store(self.finished() + 1, Release);
    }

    fn outcome(&self, number: u64) -> Option<Result<()>> {
        // First, since nothing finishes after it.
        let failure = self.failure.get();
        if self.finished() >= number { Some(Ok(())) } else { failure.cloned().map(Err) }
    }
}

/// A context's way to an engine's barriers.
#[derive(Clone)]
pub(crate) struct Barriers {
    engine: u64,
    collectives: SharedCollectives,
    tally: Arc<Tally>,
}

impl Barriers {
    pub(crate) fn new(core: &Core, collectives: &SharedCollectives) -> Self {
        let tally = lock(collectives).as_ref().map(|all| all.tally.clone()).unwrap_or_default();
        Self { engine: core.key, collectives: collectives.clone(), tally }
    }

    /// Enters a barrier, and returns its number among the collectives.
    pub(crate) fn start(&self, core: &Core) -> Result<u64> {
        core.require_unforked()?;
        refuse_in_handler()?;
        if core.key != self.engine {
            return Err(Error::Misuse("the context belongs to another engine"));
        }
        let mut collectives = lock(&self.collectives);
        let collectives = collectives.as_mut().ok_or(Core::CLOSED)?;
        if collectives.deferred.is_some()
            || collectives.running.is_some() && collectives.requested == 0
        {
            return Err(INTERRUPTED);
        }
        collectives.requested += 1;
        let number = self.tally.finished() + collectives.requested;
        // So that the first signal goes now. A failure is in the tally.
        let _ = collectives.step_requested(false);
        Ok(number)
    }

    /// Advances the barriers, unless another thread is doing so, and looks at the one of this number.
    pub(crate) fn step(&self, number: u64) -> Poll<Result<()>> {
        let worked = self.tally.outcome(number).is_none()
            && try_lock(&self.collectives).is_some_and(|mut collectives| {
                let step = collectives.as_mut().map(|all| all.step_requested(false));
                matches!(step, Some(Ok(Poll::Advanced)))
            });
        let waiting = if worked { Poll::Advanced } else { Poll::Idle };
        self.tally.outcome(number).map_or(waiting, Poll::Ready)
    }
}

impl Collectives {
    /// Ready once no requested barrier is left.
    #[inline]
    pub(super) fn step_requested(&mut self, drains: bool) -> Result<Poll<()>> {
        while self.requested > 0 {
            match self.step_next_barrier(drains)? {
                Poll::Ready(()) => self.requested -= 1,
                waiting => return Ok(waiting),
            }
        }
        Ok(Poll::Ready(()))
    }
}
