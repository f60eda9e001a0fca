//! Skipping drains that would find nothing, without the inbox's lock.
//!
//! After an empty drain on shared memory, only three words can announce work: the door's, the doorbell's,
//! and the next stamp of the one ring that is watched. A context keeps these, with a ticket that names
//! that state of the inbox. Whoever takes the lock and leaves another state withdraws the ticket.

use std::sync::atomic::Ordering::Relaxed;

use super::{Drainer, InboxState};
use crate::engine::Core;
use crate::memory::Word;
use crate::process::try_lock;
use crate::transport::Calm;

/// Then one drain runs anyway, for the handlers' context and the roster's rounds, which a lull makes
/// that much rarer.
const MOST_SKIPPED: u32 = 32;
pub(super) const NO_TICKET: u64 = 0;

pub(crate) struct Lull {
    polls_left: u32,
    ticket: u64,
    doorbell: Word,
    stamp: Word,
    /// What the stamp becomes with the next record. Never zero.
    next: u64,
}

impl Default for Lull {
    fn default() -> Self {
        let (doorbell, stamp) = (Word::zero(), Word::zero());
        Self { polls_left: 0, ticket: NO_TICKET, doorbell, stamp, next: 1 }
    }
}

impl Lull {
    /// Counts a poll. A stale answer is as if it had lost the lock to the thread that is changing the state.
    #[inline(always)]
    pub(crate) fn lasts(&mut self, inbox: &InboxState) -> bool {
        let Some(polls_left) = self.polls_left.checked_sub(1) else { return false };
        self.polls_left = polls_left;
        inbox.ticket.load(Relaxed) == self.ticket
            && self.stamp.load(Relaxed) != self.next
            && self.doorbell.load(Relaxed) == 0
            && !inbox.door.has_changes()
    }
}

/// The last state that had a ticket. It gets the same again, so threads do not end each other's lulls.
#[derive(Default)]
pub(super) struct Tickets {
    state: Option<Calm>,
    last: u64,
}

impl InboxState {
    /// As [`Core::drain_for_caller`], unless the lull lasts.
    #[inline(always)]
    pub(crate) fn drain_unless(&self, core: &Core, lull: &mut Lull) -> usize {
        // Tools count every drain.
        let is_skipped = lull.lasts(self) && !core.hub.is_watched() || !self.has_targets();
        if is_skipped || !core.callers_drain() { 0 } else { self.drain_into_lull(core, lull) }
    }

    /// As [`Self::drain`], and begins a lull if it can.
    #[inline(never)]
    fn drain_into_lull(&self, core: &Core, lull: &mut Lull) -> usize {
        lull.polls_left = 0;
        let Some(mut drainer) = try_lock(&self.drainer) else { return 0 };
        let Some(drainer) = drainer.as_mut() else { return 0 };
        let count = drainer.drain(core);
        let calm = if count == 0 { drainer.calm() } else { None };
        let ticket = calm.map_or(NO_TICKET, |calm| drainer.begin_lull(calm, lull));
        self.ticket.store(ticket, Relaxed);
        count
    }
}

impl Drainer {
    #[inline(always)]
    fn calm(&self) -> Option<Calm> {
        let calm = self.arrivals.calm()?;
        self.context.as_ref().is_none_or(|context| !context.awaits_anything()).then_some(calm)
    }

    fn begin_lull(&mut self, calm: Calm, lull: &mut Lull) -> u64 {
        if self.tickets.state.replace(calm) != Some(calm) {
            self.tickets.last += 1;
        }
        if lull.ticket != self.tickets.last {
            let (doorbell, stamp) = self.arrivals.heralds();
            let (stamp, next) = stamp.unwrap_or((Word::zero(), 1));
            let doorbell = doorbell.unwrap_or_else(Word::zero);
            *lull = Lull { polls_left: 0, ticket: self.tickets.last, doorbell, stamp, next };
        }
        lull.polls_left = MOST_SKIPPED;
        lull.ticket
    }
}
