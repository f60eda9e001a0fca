//! The first attempt at an operation, which is inlined into its caller: check it, and issue it as one
//! step on an open link.
//!
//! It takes no lock, allocates nothing and makes no error. If it does nothing, [`submit`](super::submit)
//! finds out why, and takes the operation through the same check and the same links.

use super::Context;
use super::check::{Checked, Reach, check};
use super::gate::HELD;
use crate::Rank;
use crate::clock::turn;
use crate::device::encoders::{BOTH, DIRECT, PORTABLE};
use crate::operation::{Action, Op, Options};
use crate::transport::shm::{Notifier, ShmLink};
use crate::transport::verbs::Turn;
use crate::transport::{Issued, Path, Step, Then, issue, issue_any};

/// From where an operation is posted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Call,
    Batch,
    Handler,
}

impl Context {
    /// True if the operation has been accepted.
    #[inline(always)]
    pub(super) fn attempt(&mut self, op: &Op<'_>, origin: Origin) -> bool {
        match self.check_for_nic(op) {
            Some(checked) => self.issue_by_nic::<true, BOTH>(checked.rank, &checked.step, origin),
            None => self.attempt_mapped(op).is_some(),
        }
    }

    #[inline(always)]
    pub(super) fn attempt_by_nic<const ENCODERS: u8>(
        &mut self,
        op: &Op<'_>,
        origin: Origin,
    ) -> bool {
        match self.check_for_nic(op) {
            Some(checked) => {
                self.issue_by_nic::<true, ENCODERS>(checked.rank, &checked.step, origin)
            }
            None => false,
        }
    }

    /// As [`Self::attempt`], in one copy for operations of every shape.
    #[inline(never)]
    pub(super) fn attempt_any(&mut self, op: &Op<'_>) -> bool {
        let origin = if self.is_batching() { Origin::Batch } else { Origin::Call };
        match self.check_for_nic(op) {
            Some(checked) => self.issue_by_nic::<false, BOTH>(checked.rank, &checked.step, origin),
            None => self.attempt_mapped(op).is_some(),
        }
    }

    /// For an atomic that its word's owner does. Not inlined: its caller has a round trip to spare.
    #[inline(never)]
    pub(super) fn attempt_served(&mut self, op: &Op<'_>) -> bool {
        let Action::Atomic { word, op: change, width, result } = op.action else { return false };
        // The same, in a shape that the compiler knows.
        let (Options { tag, completion, .. }, gate) = (op.options, self.gate.load());
        let action = Action::Atomic { word, op: change, width, result };
        let op = &Op { action, options: Options { tag, completion, ..Options::default() } };
        let allows = |reach: Reach<'_>| matches!(reach, Reach::Region(remote, access) if remote.path(access) == Path::Served && remote.allows(gate, access));
        let Ok(Checked { rank, step, .. }) = check(op, gate, allows) else { return false };
        let has_room = self.has_room_for(&step);
        let Some(Some(connection)) = self.connections.get_mut(rank) else { return false };
        let is_issued = has_room && connection.request_if_clear(&step);
        if is_issued && !(connection.ring(&mut self.resources) && connection.is_listed()) {
            self.track(rank);
        }
        is_issued
    }

    #[inline(always)]
    fn check_for_nic<'a>(&self, op: &Op<'a>) -> Option<Checked<'a>> {
        turn::offer();
        let gate = self.gate.load();
        let allows = |reach: Reach<'_>| match reach {
            Reach::Region(remote, access) => remote.nic_pass(access) == gate,
            Reach::Inbox(rank) => gate == self.resources.key && self.is_near(rank) == Some(false),
        };
        check(op, gate, allows).ok()
    }

    /// Returns the old value of a word that it changes.
    #[inline(always)]
    pub(super) fn attempt_mapped(&mut self, op: &Op<'_>) -> Option<u64> {
        turn::offer();
        let pass = match Reach::of(op) {
            Reach::Region(remote, access) => remote.cpu_pass(access),
            Reach::Inbox(_) => self.resources.key,
        };
        let gate = self.gate_for_cpu(pass, || op.rank());
        let allows = |reach: Reach<'_>| match reach {
            Reach::Region(remote, access) => remote.cpu_pass(access) == gate,
            Reach::Inbox(rank) => pass == gate && self.is_near(rank) == Some(true),
        };
        let checked = check(op, gate, allows).ok()?;
        self.issue_mapped::<true>(checked.rank, &checked.step)
    }

    /// Loads and stores do not look at their connection, unless the gate says that some are held.
    #[inline(always)]
    pub(super) fn gate_for_cpu(&self, pass: u64, rank: impl FnOnce() -> Rank) -> u64 {
        let gate = self.gate.load_for_cpu();
        if gate == pass {
            return gate;
        }
        std::hint::cold_path();
        let is_held = matches!(self.connections.get(rank()), Some(Some(peer)) if peer.holds_cpu);
        if is_held { gate } else { gate & !HELD }
    }

    #[inline(always)]
    pub(super) fn is_near(&self, rank: Rank) -> Option<bool> {
        Some(self.connections.get(rank)?.as_ref()?.is_near)
    }

    /// `IS_SHAPED` says that the compiler knows which parts the step has.
    #[inline(always)]
    pub(super) fn issue_by_nic<const IS_SHAPED: bool, const ENCODERS: u8>(
        &mut self,
        rank: Rank,
        step: &Step<'_>,
        origin: Origin,
    ) -> bool {
        if !self.has_room_for(step) {
            return false;
        }
        let Some(Some(connection)) = self.connections.get_mut(rank) else { return false };
        if matches!(step.then, Then::Notify(record, _) if !connection.targets.accepts(record)) {
            return false;
        }
        let turn = Turn {
            is_granted: false,
            is_staged: origin == Origin::Batch,
            is_batched: origin == Origin::Batch,
            is_unattended: origin == Origin::Handler,
            // The pass has said so, if it matters.
            has_masked_atomics: true,
        };
        let pool = &mut self.resources.pool;
        let main = &mut connection.main;
        // Alike, but each is compiled for its own encoder.
        let issued = if !IS_SHAPED {
            main.link::<BOTH>(pool, turn).map(
                #[inline(always)]
                |link| issue_any(link, step),
            )
        } else if const { ENCODERS != PORTABLE }
            && let Some(link) = main.link::<DIRECT>(pool, turn)
        {
            Some(issue(link, step))
        } else if const { ENCODERS != DIRECT } {
            // Otherwise both would share a test for the queue, ahead of that for its encoder.
            std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
            main.link::<PORTABLE>(pool, turn).map(
                #[inline(always)]
                |link| issue(link, step),
            )
        } else {
            None
        };
        match issued.unwrap_or(Issued::NoRoom) {
            Issued::NoRoom => return false,
            Issued::Refused => self.ring_and_track(rank),
            Issued::InFlight | Issued::Done(_) => {}
        }
        true
    }

    #[inline(always)]
    pub(super) fn issue_mapped<const IS_SHAPED: bool>(
        &mut self,
        rank: Rank,
        step: &Step<'_>,
    ) -> Option<u64> {
        self.has_room_for(step).then_some(())?;
        let notifier = match step.then {
            Then::Notify(record, _) => {
                let connection = self.connections.get_mut(rank)?.as_deref_mut()?;
                let outlet = connection
                    .main
                    .outlet
                    .as_mut()
                    .filter(|_| connection.targets.accepts(record))?;
                Some(Notifier { outlet, rank, unconfirmed: &mut self.resources.unconfirmed })
            }
            _ => None,
        };
        let link = ShmLink::new(notifier);
        let issued = if IS_SHAPED { issue(link, step) } else { issue_any(link, step) };
        let Issued::Done(value) = issued else { return None };
        turn::note_work();
        if let Some(done) = step.done {
            self.resources.local.end(rank, done, Ok(step.value(value)));
        }
        Some(value)
    }

    /// Whether its completion, if it has one, names a target with room.
    #[inline(always)]
    fn has_room_for(&mut self, step: &Step<'_>) -> bool {
        step.done.is_none_or(|done| self.resources.local.has_room(done.target) == Some(true))
    }
}
