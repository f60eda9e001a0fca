//! The side of a receiver that other threads reach.

use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, OnceLock};

use super::doorbell::Doorbell;
use super::verbs::{Nic, QueueSpace, Reservation};
use super::{Inlet, doorbell};
use crate::device::Channel;
use crate::memory::{Memory, Word};
use crate::process::Waker;
use crate::sync::{AtomicBool, Mutex, fence, lock};
use crate::{Error, Result};

/// As a forked child reads it too.
pub(crate) const NO_TICKET: u64 = 0;

/// Where the service thread hands inlets to a receiver without waiting for whoever drains it.
pub(crate) struct Door {
    changes: Mutex<Vec<Change>>,
    /// Written under the lock, which also orders the changes themselves.
    changed: AtomicBool,
    /// That of an inbox's idle caches. A change withdraws it, so they need not look at `changed`.
    ticket: Option<Word>,
    space: Mutex<QueueSpace>,
    channel: OnceLock<Arc<Channel>>,
    /// Made for the first mapped ring.
    doorbell: OnceLock<Arc<Memory>>,
    pub waker: Arc<Waker>,
}

pub(super) enum Change {
    Add(Inlet),
    Close { serial: u64 },
}

impl Door {
    pub(crate) fn new(waker: Arc<Waker>) -> Self {
        let (changes, changed, space, channel, doorbell) = Default::default();
        Self { changes, changed, ticket: None, space, channel, doorbell, waker }
    }

    pub(crate) fn with_ticket(self, ticket: Word) -> Self {
        Self { ticket: Some(ticket), ..self }
    }

    /// For the thread that is draining. Does nothing if a change is waiting.
    #[inline]
    pub(crate) fn issue_ticket(&self, ticket: u64) {
        if let Some(valid) = self.ticket.as_ref().filter(|valid| valid.load(Relaxed) != ticket) {
            valid.store(ticket, Relaxed);
            // Pairs with the fence in `push`: we see the change, or its withdrawal follows our store.
            fence(SeqCst);
            if self.has_changes() {
                valid.store(NO_TICKET, Relaxed);
            }
        }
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

    /// Call it before adding a mapped inlet, whose sender needs it.
    pub(crate) fn open_doorbell(&self) -> Result<&Arc<Memory>> {
        if let Some(memory) = self.doorbell() {
            return Ok(memory);
        }
        let created = Memory::shared(doorbell::BYTES, false)?;
        Ok(self.doorbell.get_or_init(|| Arc::new(created)))
    }

    pub(super) fn doorbell(&self) -> Option<&Arc<Memory>> {
        self.doorbell.get()
    }

    /// Whether the senders of mapped rings leave the service thread asleep. Only that thread calls it,
    /// and unmutes before it [arms](super::Arrivals::arm).
    pub(crate) fn set_muted(&self, is_muted: bool) {
        self.doorbell().inspect(|memory| Doorbell::new(memory).set_muted(is_muted));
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
        self.changed.store(true, Relaxed);
        if let Some(valid) = &self.ticket {
            fence(SeqCst);
            valid.store(NO_TICKET, Relaxed);
        }
        self.waker.wake();
    }

    #[inline(always)]
    pub(crate) fn has_changes(&self) -> bool {
        self.changed.load(Relaxed)
    }

    pub(super) fn take_changes(&self) -> Vec<Change> {
        let mut changes = lock(&self.changes);
        self.changed.store(false, Relaxed);
        std::mem::take(&mut *changes)
    }

    /// Forgets inlets that nobody took.
    pub(crate) fn shut(&self) {
        lock(&self.changes).clear();
    }

    /// What to sleep on after [`Arrivals::arm`](super::Arrivals::arm).
    pub(crate) fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.channel_descriptor().into_iter().chain(self.waker.descriptor())
    }

    pub(crate) fn channel_descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.channel.get().and_then(|channel| channel.descriptor())
    }

    pub(crate) fn clear_wake_ups(&self) {
        self.waker.clear();
        self.channel.get().inspect(|channel| channel.clear());
    }
}
