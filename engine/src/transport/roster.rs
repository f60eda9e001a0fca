//! A receiver's inlets, and which of them a drain looks at, so that idle ones cost nothing.
//!
//! A verbs inlet is watched from a completion until it is empty. A mapped ring is watched until it
//! has been idle for a few [rounds](Roster::cool); by then its sender has been asked to ring the
//! doorbell. A notification's sender looks for that request without a fence, so the two could miss
//! each other. Three things cover that:
//!
//! - the ring stays watched for a round after the request, far longer than a store takes to show;
//! - a fence or flush looks for the request again, which makes delivery by the next drain certain;
//! - each round also looks at one unwatched ring, in rotation, so nothing stays unseen for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::SeqCst;

use super::ring::Delivery;
use super::{Inlet, Origin, Sender, doorbell};

use crate::sync::fence;

/// The rounds without a record after which a ring's sender is asked to call.
pub(super) const PATIENCE: u8 = 3;

struct Entry {
    inlet: Inlet,
    is_watched: bool,
    /// Only what is in the ring is left.
    is_closed: bool,
    /// An earlier connection from the same context must be emptied first.
    waits_its_turn: bool,
    /// The position at the last round, and for how many it has stood there.
    last_position: u64,
    idle_rounds: u8,
}

#[derive(Default)]
pub(super) struct Roster {
    /// An inlet keeps its index, which is also its bit in the doorbell.
    entries: Vec<Option<Entry>>,
    vacant: Vec<usize>,
    watched: Vec<usize>,
    by_serial: BTreeMap<u64, usize>,
    /// The inlets whose senders are done, by origin and serial.
    ending: BTreeSet<(Origin, u64)>,
    mapped: usize,
    rotation: usize,
}

fn follows_another(ending: &BTreeSet<(Origin, u64)>, inlet: &Inlet) -> bool {
    ending.range((inlet.origin, 0)..(inlet.origin, inlet.serial)).next().is_some()
}

impl Roster {
    pub(super) fn add(&mut self, inlet: Inlet) -> usize {
        let index = self.vacant.pop().unwrap_or(self.entries.len());
        self.entries.resize_with(self.entries.len().max(index + 1), || None);
        self.by_serial.insert(inlet.serial, index);
        self.mapped += usize::from(inlet.is_mapped());
        self.entries[index] = Some(Entry {
            waits_its_turn: follows_another(&self.ending, &inlet),
            inlet,
            is_watched: false,
            is_closed: false,
            last_position: 0,
            idle_rounds: 0,
        });
        // So that watching never allocates.
        self.watched.reserve(self.entries.len() - self.watched.len());
        self.watch(index);
        index
    }

    #[inline]
    pub(super) fn watch(&mut self, index: usize) -> Option<&mut Inlet> {
        let entry = self.entries.get_mut(index)?.as_mut()?;
        entry.idle_rounds = 0;
        if !std::mem::replace(&mut entry.is_watched, true) {
            self.watched.push(index);
        }
        Some(&mut entry.inlet)
    }

    #[inline(always)]
    pub(super) fn waits_its_turn(&self, index: usize) -> bool {
        matches!(self.entries.get(index), Some(Some(Entry { waits_its_turn: true, .. })))
    }

    /// None once its sender is done.
    pub(super) fn find(&mut self, serial: u64) -> Option<&mut Inlet> {
        Some(&mut self.entries[*self.by_serial.get(&serial)?].as_mut()?.inlet)
    }

    /// Watches the rings that have this bit of the doorbell.
    pub(super) fn answer(&mut self, bit: usize) {
        for index in (bit..self.entries.len()).step_by(doorbell::BITS) {
            self.watch(index);
        }
    }

    /// Notes that an inlet's sender is done, and returns its index for [`Self::close`].
    pub(super) fn end(&mut self, serial: u64) -> Option<(usize, &Inlet)> {
        let index = self.by_serial.remove(&serial)?;
        let inlet = &self.entries[index].as_ref()?.inlet;
        self.ending.insert((inlet.origin, serial));
        Some((index, inlet))
    }

    /// Nothing more can arrive, so the inlet goes once it is empty.
    pub(super) fn close(&mut self, index: usize) -> Option<&mut Inlet> {
        self.entries[index].as_mut()?.is_closed = true;
        self.watch(index)
    }

    #[inline]
    pub(super) fn deliver(
        &mut self,
        take: &mut impl FnMut(Sender, &Delivery<'_>) -> bool,
    ) -> usize {
        let (mut count, mut place, mut first_waiting) = (0, 0, usize::MAX);
        while let Some(&index) = self.watched.get(place)
            && let Some(entry) = &mut self.entries[index]
        {
            if entry.waits_its_turn && follows_another(&self.ending, &entry.inlet) {
                first_waiting = first_waiting.min(place);
            } else {
                entry.waits_its_turn = false;
                count += entry.inlet.deliver(take);
            }
            if entry.is_closed && entry.inlet.is_empty() {
                self.remove(place);
                // Its successor is due in this drain, even if it has been passed over.
                place = place.min(first_waiting);
            } else if entry.inlet.needs_watching() {
                place += 1;
            } else {
                entry.is_watched = false;
                self.watched.swap_remove(place);
            }
        }
        count
    }

    #[cold]
    fn remove(&mut self, place: usize) {
        let index = self.watched.swap_remove(place);
        let Some(Entry { inlet, .. }) = self.entries[index].take() else { return };
        self.ending.remove(&(inlet.origin, inlet.serial));
        self.mapped -= usize::from(inlet.is_mapped());
        self.vacant.push(index);
    }

    /// One round of letting go of idle mapped rings.
    #[cold]
    pub(super) fn cool(&mut self) {
        // A lone ring is as cheap to look at as the doorbell, and quicker.
        if self.watched.len() > 1 {
            self.watched.retain(|&index| {
                let Some(entry) = &mut self.entries[index] else { return false };
                entry.is_watched = !(entry.inlet.is_mapped() && entry.has_cooled(index));
                entry.is_watched
            });
        }
        self.rotation = if self.rotation + 1 < self.entries.len() { self.rotation + 1 } else { 0 };
        if let Some(Some(entry)) = self.entries.get(self.rotation)
            && !(entry.is_watched || entry.inlet.is_empty())
        {
            self.watch(self.rotation);
        }
    }

    /// The senders of unwatched rings have been asked already.
    pub(super) fn ask_for_calls(&self) {
        for &index in &self.watched {
            self.entries[index].iter().for_each(|entry| entry.inlet.ask_for_call(index));
        }
    }

    /// Asks the senders of all mapped rings to wake us, and then watches those that hold a record.
    /// Returns whether any request is new.
    pub(super) fn ask_for_wake_ups(&mut self) -> bool {
        let mut is_new = false;
        for (index, entry) in self.entries.iter().enumerate() {
            is_new |= entry
                .as_ref()
                .is_some_and(|entry| entry.inlet.is_mapped() && entry.inlet.ask_for_wake_up(index));
        }
        // Pairs with the fence in `Outlet::request_mapped`, or before `Outlet::confirm`.
        fence(SeqCst);
        for index in 0..self.entries.len() {
            if self.entries[index].as_ref().is_some_and(|entry| !entry.inlet.is_empty()) {
                self.watch(index);
            }
        }
        is_new
    }

    /// Whether a record or a credit is waiting for something that sends no wake-up.
    pub(super) fn is_held_up(&self) -> bool {
        let mut watched = self.watched.iter().filter_map(|&index| self.entries[index].as_ref());
        watched
            .any(|Entry { inlet, .. }| !inlet.is_mapped() || !inlet.is_empty() || inlet.has_loans())
    }

    /// None unless all that is watched is at most one mapped ring, to which nothing is due.
    #[inline(always)]
    pub(super) fn lone_idle_ring(&self) -> Option<Option<&Inlet>> {
        let &[index] = &self.watched[..] else { return self.watched.is_empty().then_some(None) };
        let Entry { inlet, is_closed, waits_its_turn, .. } = self.entries[index].as_ref()?;
        let is_idle = inlet.is_mapped() && inlet.is_empty() && !inlet.has_loans();
        (is_idle && !is_closed && !waits_its_turn).then_some(Some(inlet))
    }

    pub(super) fn first_watched(&self) -> Option<&Inlet> {
        Some(&self.entries[*self.watched.first()?].as_ref()?.inlet)
    }

    #[cfg(test)]
    pub(super) fn watched(&self) -> usize {
        self.watched.len()
    }

    /// Whether something can arrive, or become deliverable, with no completion.
    pub(super) fn needs_polling(&self) -> bool {
        self.mapped > 0 || !self.watched.is_empty()
    }
}

impl Entry {
    /// Counts a round. True if the ring needs no more watching.
    fn has_cooled(&mut self, index: usize) -> bool {
        let position = self.inlet.position();
        let has_moved = std::mem::replace(&mut self.last_position, position) != position;
        self.idle_rounds = if has_moved { 0 } else { self.idle_rounds.saturating_add(1) };
        if self.idle_rounds == PATIENCE {
            self.inlet.ask_for_call(index);
        }
        self.idle_rounds > PATIENCE && !self.is_closed && !self.inlet.has_loans() && {
            // Pairs with the fence before `Outlet::confirm`: we see the record, or it our request.
            fence(SeqCst);
            self.inlet.is_empty()
        }
    }
}
