//! One receiver, an inbox or the server of requests: what tells it where to look, and its sleep.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use rustc_hash::FxHashMap;

use super::door::{Change, Door};
use super::doorbell::Doorbell;
use super::ring::Delivery;
use super::roster::Roster;
use super::verbs::Poller;
use super::{Inlet, Sender, TakeRuns};
use crate::device::{NextCqes, PolledReceives};
use crate::memory::Word;
use crate::sync::{fence, shrunk};

/// The drains in a round of [`Roster::cool`].
pub(super) const ROUND: u32 = shrunk(64, 2) as u32;

pub(crate) struct Arrivals {
    door: Arc<Door>,
    roster: Roster,
    /// The door's, once there is a mapped ring.
    doorbell: Option<Doorbell>,
    drains: u32,
    poller: Poller,
    /// The indices of verbs inlets, by what their completions carry.
    by_owner: FxHashMap<u32, usize>,
    /// The owners whose senders are done, but whose completions may still be queued.
    closing: Vec<u32>,
}

/// A state in which nothing is due until the door, [`Arrivals::next_cqes`] or [`Arrivals::next_words`] changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct IdleState {
    device_changes: u64,
    has_doorbell: bool,
    /// The serial and the position of the ring that is watched.
    ring: Option<(u64, u64)>,
}

impl Arrivals {
    pub(crate) fn new(door: Arc<Door>) -> Self {
        let (roster, doorbell, drains, poller, by_owner, closing) = Default::default();
        Self { door, roster, doorbell, drains, poller, by_owner, closing }
    }

    /// Offers what has arrived to `take`, which may decline a record to hold up its sender.
    #[inline]
    pub(crate) fn drain(&mut self, take: impl FnMut(Sender, &Delivery<'_>) -> bool) -> usize {
        self.poll(());
        self.deliver(take)
    }

    /// The first half of a drain. Returns how many notifications `taker` read; the rest go to their rings.
    #[inline(always)]
    pub(crate) fn poll(&mut self, taker: impl TakeRuns) -> usize {
        self.admit();
        if !self.poller.is_in_use() || self.poller.is_surely_idle() && self.closing.is_empty() {
            return 0;
        }
        self.poll_device(taker)
    }

    #[inline(never)]
    fn poll_device(&mut self, mut taker: impl TakeRuns) -> usize {
        let Self { poller, by_owner, roster, closing, .. } = self;
        let closing_before = closing.len();
        let mut taken = poller.offer_receives(|owner, receives| {
            let index = by_owner.get(&owner).filter(|&&index| !roster.waits_its_turn(index));
            let inlet = index.and_then(|&index| roster.watch(index));
            inlet.map_or(0, |inlet| inlet.offer_run(receives, &mut taker))
        });
        let count = poller.poll();
        if count > 0 {
            taken += self.complete(count, &mut taker);
        }
        if closing_before > 0 && !self.poller.has_more() {
            self.close_first(closing_before);
        }
        taken
    }

    /// The second half.
    #[inline(always)]
    pub(crate) fn deliver(&mut self, mut take: impl FnMut(Sender, &Delivery<'_>) -> bool) -> usize {
        if let Some(doorbell) = &self.doorbell {
            self.drains = self.drains.wrapping_add(1);
            if self.drains.is_multiple_of(ROUND) {
                self.roster.cool();
            }
            if doorbell.has_rung() {
                self.answer_doorbell();
            }
        }
        self.roster.deliver(&mut take)
    }

    #[cold]
    fn answer_doorbell(&mut self) {
        self.doorbell.iter().flat_map(Doorbell::answer).for_each(|bit| self.roster.answer(bit));
    }

    #[inline(never)]
    fn complete(&mut self, count: usize, taker: &mut impl TakeRuns) -> usize {
        // A completion may be for an inlet that came through the door during the poll.
        self.admit();
        let (mut left, mut taken) = (&self.poller.polled()[..count], 0);
        while let [first, rest @ ..] = left {
            let index = self.by_owner.get(&first.owner()).copied();
            let has_turn = index.is_some_and(|index| !self.roster.waits_its_turn(index));
            let Some(inlet) = index.and_then(|index| self.roster.watch(index)) else {
                left = rest;
                continue;
            };
            while let Some(next) = left.first().filter(|next| next.id == first.id) {
                let receives = PolledReceives::leading(left).filter(|_| has_turn);
                let run = receives.map_or(0, |receives| inlet.offer_run(receives, taker));
                if run == 0 {
                    inlet.complete(next);
                }
                (left, taken) = (&left[run.max(1)..], taken + run);
            }
        }
        taken
    }

    #[cold]
    fn close_first(&mut self, count: usize) {
        for owner in self.closing.drain(..count) {
            let inlet = self.by_owner.remove(&owner).and_then(|index| self.roster.close(index));
            self.poller.release_later(inlet.and_then(|inlet| inlet.disconnect()));
        }
    }

    #[inline]
    fn admit(&mut self) {
        if self.door.has_changes() {
            self.apply_changes();
        }
    }

    #[cold]
    fn apply_changes(&mut self) {
        for change in self.door.take_changes() {
            match change {
                Change::Add(inlet) => match inlet.completions() {
                    Some((owner, reservation)) => {
                        self.poller.watch(reservation);
                        self.by_owner.insert(owner, self.roster.add(inlet));
                    }
                    None => {
                        self.doorbell = self.door.doorbell().map(Doorbell::new);
                        self.roster.add(inlet);
                    }
                },
                Change::Close { serial } => match self.roster.end(serial) {
                    Some((index, inlet)) if inlet.is_mapped() => _ = self.roster.close(index),
                    Some((_, inlet)) => {
                        self.closing.extend(inlet.completions().map(|(owner, _)| owner))
                    }
                    None => {}
                },
            }
        }
    }

    /// None once its sender is done.
    pub(crate) fn find(&mut self, serial: u64) -> Option<&mut Inlet> {
        self.roster.find(serial)
    }

    #[inline(always)]
    pub(crate) fn idle_state(&self) -> Option<IdleState> {
        if !(self.poller.is_surely_idle() && self.closing.is_empty()) {
            return None;
        }
        let ring = self.roster.lone_idle_ring()?.map(|inlet| (inlet.serial, inlet.position()));
        let (device_changes, has_doorbell) = (self.poller.changes(), self.doorbell.is_some());
        Some(IdleState { device_changes, has_doorbell, ring })
    }

    /// Just after [`Self::idle_state`].
    pub(crate) fn next_cqes(&self) -> &NextCqes {
        self.poller.next_cqes()
    }

    /// Just after [`Self::idle_state`]: the doorbell's word, and the watched ring's next stamp with the value that it will get.
    pub(crate) fn next_words(&self) -> (Option<Word>, Option<(Word, u64)>) {
        // Whether or not it is still empty: a record may have come since.
        let ring = self.roster.first_watched();
        (self.doorbell.as_ref().map(Doorbell::summary), ring.map(Inlet::next_stamp))
    }

    /// Whether something can arrive, or become deliverable, with no wake-up.
    pub(crate) fn needs_polling(&self) -> bool {
        self.roster.needs_polling()
    }

    /// Asks the device, and senders that have our waker, to wake us. Drain once more before sleeping.
    pub(crate) fn arm(&mut self) {
        self.admit();
        self.poller.arm();
        // A sender that has called is no longer asked to.
        if self.doorbell.as_ref().is_some_and(Doorbell::has_rung) {
            self.answer_doorbell();
        }
        self.roster.ask_for_calls();
        // Pairs with the fence in `Outlet::request_mapped`.
        fence(SeqCst);
    }

    /// As [`Self::arm`], for an inbox's senders, which wake us only on request. True if one that has no
    /// fence may have missed its request: arm and drain again once its record must have shown.
    pub(crate) fn arm_all(&mut self) -> bool {
        self.admit();
        self.poller.arm();
        self.roster.ask_for_wake_ups()
    }

    /// Whether the last drain left work that no wake-up will announce.
    pub(crate) fn is_held_up(&self) -> bool {
        self.roster.is_held_up() || !self.closing.is_empty()
    }

    /// Whether the last drain may have left completions in the device.
    pub(crate) fn has_more(&self) -> bool {
        self.poller.has_more()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Memory;
    use crate::transport::{Inlet, Origin, Outlet, Record, RecordKind, Sleeper, doorbell, ring};

    fn connect(door: &Door, serial: u64, context: u64) -> Outlet {
        let ring = Arc::new(Memory::private(ring::BYTES, false).unwrap());
        let outlet = Outlet::mapped(
            &ring,
            door.open_doorbell().unwrap(),
            Sleeper::Inbox(door.waker.clone()),
        );
        door.add(Inlet::mapped(serial, Origin { rank: 0, context }, &ring));
        outlet
    }

    fn notify(outlet: &mut Outlet, tag: u64) {
        let record = Record { kind: RecordKind::Tag, target: 0, payload: 0, tag, length: 0 };
        let _ = outlet.notify_mapped(record, &[]);
    }

    fn tags(arrivals: &mut Arrivals) -> Vec<u64> {
        let mut tags = Vec::new();
        arrivals.drain(|_, delivery| {
            tags.push(delivery.record.tag);
            true
        });
        tags
    }

    fn idle(arrivals: &mut Arrivals) {
        (0..8 * ROUND).for_each(|_| _ = arrivals.drain(|_, _| false));
    }

    #[test]
    fn idle_rings_are_let_go_and_still_deliver_in_the_next_drain() {
        let door = Arc::new(Door::new(Arc::default()));
        let mut arrivals = Arrivals::new(door.clone());
        let count = doorbell::BITS as u64 + 2;
        let mut outlets: Vec<_> = (0..count).map(|serial| connect(&door, serial, serial)).collect();
        for sender in [0, 63, 64, count - 3, count - 1, 0] {
            idle(&mut arrivals);
            assert!(arrivals.roster.watched() <= 1 && arrivals.needs_polling());
            notify(&mut outlets[sender as usize], sender);
            assert_eq!(tags(&mut arrivals), [sender]);
        }
    }

    #[test]
    fn a_record_that_comes_right_after_an_idle_drain_shows_in_its_stamp() {
        let door = Arc::new(Door::new(Arc::default()));
        let (mut arrivals, mut outlet) = (Arrivals::new(door.clone()), connect(&door, 0, 0));
        assert!(tags(&mut arrivals).is_empty() && arrivals.idle_state().is_some());
        notify(&mut outlet, 1);
        let (stamp, next) = arrivals.next_words().1.unwrap();
        assert_eq!(stamp.load(SeqCst), next);
    }

    #[test]
    fn a_change_withdraws_the_ticket_and_keeps_a_new_one_from_being_issued() {
        let ticket = Word::new(&Arc::new(Memory::private(8, false).unwrap()), 0).unwrap();
        let door = Arc::new(Door::new(Arc::default()).with_ticket(ticket.clone()));
        let issue = |number| {
            door.issue_ticket(number);
            ticket.load(SeqCst)
        };
        assert_eq!(issue(1), 1);
        let _outlet = connect(&door, 0, 0);
        assert_eq!([ticket.load(SeqCst), issue(1)], [crate::transport::NO_TICKET; 2]);
        assert!(tags(&mut Arrivals::new(door.clone())).is_empty());
        assert_eq!(issue(2), 2);
    }

    #[test]
    fn held_up_records_are_kept_in_sight_and_in_order_across_connections() {
        let door = Arc::new(Door::new(Arc::default()));
        let mut arrivals = Arrivals::new(door.clone());
        let _other = connect(&door, 0, 8);
        notify(&mut connect(&door, 1, 7), 0);
        door.close(1);
        notify(&mut connect(&door, 2, 7), 1);
        // Removing the other ring moves the newer connection in front of the older.
        door.close(0);
        idle(&mut arrivals);
        assert_eq!(tags(&mut arrivals), [0, 1]);
        door.close(2);
        assert!(tags(&mut arrivals).is_empty() && !arrivals.needs_polling());
    }
}
