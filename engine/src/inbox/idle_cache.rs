//! Skipping drains that would find nothing, without the inbox's lock.
//!
//! After an empty drain, only a few places can announce work: the next entry of each completion queue,
//! the doorbell's word, and the next stamp of the one ring that is watched. A poller keeps these, with a
//! ticket that names that state of the inbox. Whoever takes the lock and leaves another state withdraws
//! the ticket, as do a change at the door and a fork.

use std::sync::atomic::Ordering::Relaxed;

use super::{Drainer, InboxState};
use crate::device::NextCqes;
use crate::engine::Core;
use crate::memory::Word;
use crate::process::try_lock;
use crate::transport::{IdleState, NO_TICKET};

/// Then one drain runs anyway, for the handlers' context and the roster's rounds, which the cache
/// makes that much rarer.
const MOST_SKIPPED: u32 = 32;

pub(crate) struct IdleCache {
    ticket: u64,
    valid_ticket: Word,
    cqes: NextCqes,
    /// None for an inbox with neither mapped rings nor handlers.
    rings: Option<Rings>,
}

struct Rings {
    polls_left: u32,
    doorbell: Word,
    stamp: Word,
    /// What the stamp becomes with the next record. Never zero.
    next: u64,
}

impl Default for IdleCache {
    fn default() -> Self {
        Self {
            ticket: u64::MAX,
            valid_ticket: Word::zero(),
            cqes: NextCqes::default(),
            rings: None,
        }
    }
}

impl IdleCache {
    /// Counts a poll. A stale answer is as if it had lost the lock to the thread that is changing the state.
    #[inline(always)]
    pub(crate) fn holds(&mut self) -> bool {
        // The ticket goes first: a forked child has no completion queues.
        self.valid_ticket.load(Relaxed) == self.ticket
            && self.cqes.are_unwritten()
            && self.rings.as_mut().is_none_or(Rings::are_idle)
    }
}

impl Rings {
    #[inline(always)]
    fn are_idle(&mut self) -> bool {
        let Some(polls_left) = self.polls_left.checked_sub(1) else { return false };
        self.polls_left = polls_left;
        self.stamp.load(Relaxed) != self.next && self.doorbell.load(Relaxed) == 0
    }
}

/// The last state that had a ticket, and whether it had handlers. It gets the same again, so threads do
/// not spoil each other's caches.
#[derive(Default)]
pub(super) struct Tickets {
    state: Option<(IdleState, bool)>,
    last: u64,
}

impl InboxState {
    /// As [`Core::drain_for_caller`], unless the cache holds.
    #[inline(always)]
    pub(crate) fn drain_unless(&self, core: &Core, cache: &mut IdleCache) -> usize {
        // Tools count every drain.
        let is_skipped = !self.has_targets() || cache.holds() && !core.hub.is_watched();
        if is_skipped || !core.callers_drain() { 0 } else { self.drain_into(core, cache) }
    }

    /// As [`Self::drain`], and fills the cache if it can.
    #[inline(never)]
    pub(super) fn drain_into(&self, core: &Core, cache: &mut IdleCache) -> usize {
        let Some(mut drainer) = try_lock(&self.drainer) else { return 0 };
        let Some(drainer) = drainer.as_mut() else { return 0 };
        let count = drainer.drain(core);
        match if count == 0 { drainer.idle_state() } else { None } {
            Some(state) => self.door.issue_ticket(drainer.fill(cache, state, &self.ticket)),
            None => self.ticket.store(NO_TICKET, Relaxed),
        }
        count
    }
}

impl Drainer {
    #[inline(always)]
    fn idle_state(&self) -> Option<IdleState> {
        let state = self.arrivals.idle_state()?;
        self.context.as_ref().is_none_or(|context| !context.awaits_anything()).then_some(state)
    }

    /// Returns the state's ticket.
    #[inline(always)]
    fn fill(&mut self, cache: &mut IdleCache, state: IdleState, valid_ticket: &Word) -> u64 {
        let has_handlers = self.context.is_some();
        if self.tickets.state.replace((state, has_handlers)) != Some((state, has_handlers)) {
            self.tickets.last += 1;
        }
        if std::mem::replace(&mut cache.ticket, self.tickets.last) != self.tickets.last {
            if !std::ptr::eq(&*cache.valid_ticket, &**valid_ticket) {
                cache.valid_ticket = valid_ticket.clone();
            }
            cache.cqes.copy_from(self.arrivals.next_cqes());
            let (doorbell, stamp) = self.arrivals.next_words();
            cache.rings = (doorbell.is_some() || has_handlers).then(|| {
                let (stamp, next) = stamp.unwrap_or((Word::zero(), 1));
                Rings { polls_left: 0, doorbell: doorbell.unwrap_or_else(Word::zero), stamp, next }
            });
        }
        cache.rings.iter_mut().for_each(|rings| rings.polls_left = MOST_SKIPPED);
        cache.ticket
    }
}
