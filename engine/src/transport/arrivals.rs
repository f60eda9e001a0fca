//! All the inlets of one receiver: an inbox, or the service thread.

use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Arc, Mutex, OnceLock};

use super::Inlet;
use super::ring::Delivery;
use super::verbs::{Nic, Poller, QueueSpace, RequestId, Reservation};
use crate::device::Channel;
use crate::process::{Waker, lock};
use crate::{Error, Rank, Result};

/// Where the service thread hands inlets to a receiver without waiting for whoever drains it.
pub(crate) struct Door {
    changes: Mutex<Vec<Change>>,
    changed: AtomicBool,
    space: Mutex<QueueSpace>,
    channel: OnceLock<Arc<Channel>>,
    pub waker: Arc<Waker>,
}

enum Change {
    Add(Inlet),
    Close { serial: u64 },
}

impl Door {
    pub(crate) fn new(waker: Arc<Waker>) -> Self {
        let (changes, changed, space, channel) = Default::default();
        Self { changes, changed, space, channel, waker }
    }

    pub(crate) fn reserve(&self, nic: &Nic, entries: usize) -> Result<Reservation> {
        let mut space = lock(&self.space);
        if self.channel.get().is_none() {
            let channel =
                Channel::new(nic.device()).map_err(Error::system("create a completion channel"))?;
            self.channel.get_or_init(|| Arc::new(channel));
        }
        space.reserve(nic, entries, self.channel.get())
    }

    pub(crate) fn add(&self, inlet: Inlet) {
        self.push(Change::Add(inlet));
    }

    pub(crate) fn close(&self, serial: u64) {
        self.push(Change::Close { serial });
    }

    fn push(&self, change: Change) {
        let mut changes = lock(&self.changes);
        changes.push(change);
        self.changed.store(true, Release);
        self.waker.wake();
    }

    /// Forgets inlets that nobody took.
    pub(crate) fn shut(&self) {
        lock(&self.changes).clear();
    }

    /// What to sleep on after [`Arrivals::arm`].
    pub(crate) fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.channel
            .get()
            .map(|channel| channel.descriptor())
            .into_iter()
            .chain(self.waker.descriptor())
    }

    pub(crate) fn clear_wake_ups(&self) {
        self.waker.clear();
        self.channel.get().inspect(|channel| channel.clear());
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// The sender is done, but completions may still be queued.
    Closing,
    /// Only what is in the ring is left.
    Closed,
}

struct Entry {
    inlet: Inlet,
    /// What its completions carry.
    owner: u32,
    state: State,
    is_watched: bool,
    /// An earlier connection from the same context must be emptied first.
    waits_its_turn: bool,
}

pub(crate) struct Arrivals {
    door: Arc<Door>,
    /// Sorted by owner.
    entries: Vec<Entry>,
    /// Indices of the entries to look at in every drain. Idle verbs inlets cost nothing.
    watched: Vec<usize>,
    unfinished_closes: usize,
    poller: Poller,
}

impl Arrivals {
    pub(crate) fn new(door: Arc<Door>) -> Self {
        Self {
            door,
            entries: Vec::new(),
            watched: Vec::new(),
            unfinished_closes: 0,
            poller: Poller::default(),
        }
    }

    /// Offers what has arrived to `take`, which may decline a record to hold up its sender.
    #[inline]
    pub(crate) fn drain(&mut self, mut take: impl FnMut(Rank, &Delivery<'_>) -> bool) -> usize {
        self.admit();
        if self.poller.is_in_use() {
            self.poll_device();
        }
        let mut count = 0;
        self.watched.retain(|&index| {
            let entry = &mut self.entries[index];
            if !entry.waits_its_turn {
                count += entry.inlet.deliver(&mut take);
            }
            entry.is_watched = entry.inlet.needs_watching();
            entry.is_watched
        });
        if self.unfinished_closes > 0 {
            self.remove_finished();
        }
        count
    }

    fn poll_device(&mut self) {
        let closing_before = self.unfinished_closes;
        let count = self.poller.poll();
        // A completion may be for an inlet that came through the door during the poll.
        self.admit();
        for completion in &self.poller.polled()[..count] {
            let owner = RequestId(completion.id).owner();
            let Ok(index) = self.entries.binary_search_by_key(&owner, |entry| entry.owner) else {
                continue;
            };
            let entry = &mut self.entries[index];
            entry.inlet.complete(completion);
            if !std::mem::replace(&mut entry.is_watched, true) {
                self.watched.push(index);
            }
        }
        if closing_before > 0 && closing_before == self.unfinished_closes && !self.poller.has_more()
        {
            for entry in self.entries.iter_mut().filter(|entry| entry.state == State::Closing) {
                entry.state = State::Closed;
                self.poller.release_later(entry.inlet.disconnect());
            }
            self.reindex();
        }
    }

    #[inline]
    fn admit(&mut self) {
        if self.door.changed.load(Acquire) {
            self.apply_changes();
        }
    }

    #[cold]
    fn apply_changes(&mut self) {
        let changes = {
            let mut changes = lock(&self.door.changes);
            self.door.changed.store(false, Release);
            std::mem::take(&mut *changes)
        };
        for change in changes {
            match change {
                Change::Add(inlet) => {
                    inlet.reservation().inspect(|reservation| self.poller.watch(reservation));
                    let owner = RequestId::owner_for(inlet.serial);
                    let place = self.entries.partition_point(|entry| entry.owner < owner);
                    let entry = Entry {
                        inlet,
                        owner,
                        state: State::Open,
                        is_watched: true,
                        waits_its_turn: false,
                    };
                    self.entries.insert(place, entry);
                }
                Change::Close { serial } => {
                    for entry in
                        self.entries.iter_mut().filter(|entry| entry.inlet.serial == serial)
                    {
                        let is_wired = entry.inlet.reservation().is_some();
                        entry.state = if is_wired { State::Closing } else { State::Closed };
                        self.unfinished_closes += 1;
                    }
                }
            }
        }
        self.reindex();
    }

    #[cold]
    fn remove_finished(&mut self) {
        let before = self.entries.len();
        self.entries.retain(|entry| entry.state != State::Closed || !entry.inlet.is_empty());
        if self.entries.len() < before {
            self.unfinished_closes -= before - self.entries.len();
            self.reindex();
        }
    }

    fn reindex(&mut self) {
        let closing = self.entries.iter().filter(|entry| entry.state != State::Open);
        let closing: Vec<_> =
            closing.map(|entry| (entry.inlet.origin, entry.inlet.serial)).collect();
        self.watched.clear();
        for (index, entry) in self.entries.iter_mut().enumerate() {
            let Inlet { origin, serial, .. } = entry.inlet;
            entry.waits_its_turn =
                closing.iter().any(|older| older.0 == origin && older.1 < serial);
            entry.is_watched = entry.inlet.needs_watching();
            self.watched.extend(entry.is_watched.then_some(index));
        }
    }

    /// Whether something can arrive, or become deliverable, with no wake-up.
    pub(crate) fn needs_polling(&self) -> bool {
        !self.watched.is_empty()
    }

    /// Asks the device, and senders that have our waker, to wake us. Drain once more before sleeping.
    pub(crate) fn arm(&mut self) {
        self.admit();
        self.poller.arm();
        self.watched.iter().for_each(|&index| self.entries[index].inlet.announce_sleep());
        // Pairs with the fence in `Outlet::send`.
        fence(SeqCst);
    }

    /// Whether the last drain may have left completions in the device.
    pub(crate) fn has_more(&self) -> bool {
        self.poller.has_more()
    }
}
