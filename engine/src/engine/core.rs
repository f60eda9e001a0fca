//! What every part of one engine shares.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::clock::Clock;
use crate::context::Gates;
use crate::inbox::InboxState;
use crate::job::Job;
use crate::memory::{Memory, Word};
use crate::oob::Destination;
use crate::process::Waker;
use crate::region::{Imports, RegionTable};
use crate::service::{Mailbox, SharedServer};
use crate::settings::Current;
use crate::tool::{Detail, EventSource, Hub, Share};
use crate::transport::verbs::Nic;
use crate::transport::{Door, Sleepers};
use crate::wire::Width;
use crate::{Error, Progress, Rank, Result, Settings, Transport};

pub(crate) struct Core {
    /// Tells this engine from every other. Never zero, and its low bits are free for a gate's flags.
    pub key: u64,
    /// The same on all ranks.
    pub job_key: u32,
    pub job: Job,
    /// As at start-up. Look up those that tools can write in `current`.
    pub settings: Settings,
    pub current: Current,
    pub hub: Hub,
    pub clock: Arc<dyn Clock>,
    pub gates: Gates,
    pub regions: RegionTable,
    pub imports: Imports,
    pub inboxes: Box<[InboxState]>,
    pub service_door: Arc<Door>,
    pub server: SharedServer,
    pub sleepers: Sleepers,
    pub mailbox: Mailbox,
    /// Whether the far end of each of our queue pairs has failed, by the question that made it.
    pub far_queues: Mutex<BTreeMap<u64, bool>>,

    pub nic: Option<Nic>,
    /// Set once, at start-up, when every rank has reported on its device.
    pub(super) abilities: OnceLock<Abilities>,
    /// Zero in a forked child.
    pub unforked: Word,
    numbers: AtomicU64,
}

/// What a rank's device can do, and so what the job does if all can.
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Abilities {
    pub atomics: bool,
    pub masked_atomics: bool,
    pub narrow_atomics: bool,
    pub whole_word_writes: bool,
}

impl Core {
    pub(crate) const CLOSED: Error = Error::Misuse("the engine has been dropped");

    pub(super) fn new(
        job: Job,
        salt: u64,
        settings: Settings,
        clock: Arc<dyn Clock>,
        nic: Option<Nic>,
    ) -> Result<Self> {
        // A cache line for `unforked`, and one for each inbox's ticket.
        let wiped = Arc::new(Memory::wiped_on_fork(64 * (1 + settings.inboxes))?);
        let wiped_word = |line| Word::new(&wiped, 64 * line).expect("it has that many lines");
        let unforked = wiped_word(0);
        unforked.store(1, Relaxed);
        let (service_waker, progress_waker) = <(Arc<Waker>, Arc<Waker>)>::default();
        // A listener sleeps on one inbox, and the progress thread on all.
        let inbox_waker = || match settings.progress {
            Progress::Caller => Arc::default(),
            _ => progress_waker.clone(),
        };
        Ok(Self {
            key: salt.wrapping_add((job.rank as u64) << 8) & !0xff | 0x80,
            job_key: (salt >> 32) as u32,
            job,
            clock,
            gates: Gates::default(),
            regions: RegionTable::new(settings.transport != Transport::Verbs)?,
            imports: Imports::default(),
            inboxes: (0..settings.inboxes)
                .map(|number| InboxState::new(number, inbox_waker(), wiped_word(1 + number)))
                .collect(),
            service_door: Arc::new(Door::new(service_waker.clone())),
            server: SharedServer::default(),
            sleepers: Sleepers::default(),
            mailbox: Mailbox::new(service_waker),
            far_queues: Mutex::default(),

            current: Current::new(settings.clone()),
            hub: Hub::new(
                settings.inboxes,
                nic.as_ref().map(|nic| nic.pinned_bytes.clone()).unwrap_or_default(),
            ),
            settings,
            nic,
            abilities: OnceLock::new(),
            unforked,
            numbers: AtomicU64::new(0),
        })
    }

    #[inline(always)]
    pub(crate) fn require_unforked(&self) -> Result<()> {
        if self.unforked.load(Relaxed) != 0 { Ok(()) } else { Err(Error::Forked) }
    }

    /// A number that this engine has not given out before.
    pub(crate) fn next_number(&self) -> u64 {
        self.numbers.fetch_add(1, Relaxed)
    }

    pub(crate) fn nic(&self) -> Result<&Nic> {
        self.nic.as_ref().ok_or_else(|| Error::Device("this job uses none".into()))
    }

    #[inline]
    fn abilities(&self) -> Abilities {
        self.abilities.get().copied().unwrap_or_default()
    }

    pub(crate) fn uses_nic_atomics(&self) -> bool {
        self.abilities().atomics
    }

    pub(crate) fn nic_does_atomics(&self, width: Width) -> bool {
        if width == Width::Wide {
            self.abilities().atomics
        } else {
            self.abilities().narrow_atomics
        }
    }

    pub(crate) fn uses_masked_atomics(&self) -> bool {
        self.abilities().masked_atomics
    }

    pub(crate) fn why_no_masked_atomics(&self) -> Option<&str> {
        match self.nic.as_ref().map(|nic| &nic.info.masked_atomics) {
            None => Some("the job needs no device"),
            Some(Err(why)) => Some(why),
            Some(Ok(())) => (!self.uses_masked_atomics()).then_some("another rank has none"),
        }
    }

    pub(crate) fn writes_whole_words(&self) -> bool {
        self.abilities().whole_word_writes
    }

    pub(crate) fn shares_memory_with(&self, rank: Rank) -> bool {
        self.settings.transport != Transport::Verbs && self.job.peers[rank].is_near
    }

    pub(crate) fn inbox(&self, inbox: usize) -> Result<&InboxState> {
        self.inboxes.get(inbox).ok_or(Error::UnknownInbox { inbox, count: self.inboxes.len() })
    }

    /// Drains an inbox as part of another call, unless that is the progress thread's job.
    #[inline]
    pub(crate) fn drain_for_caller(&self, inbox: usize) -> usize {
        if self.callers_drain() { self.inboxes[inbox].drain(self) } else { 0 }
    }

    #[inline(always)]
    pub(crate) fn callers_drain(&self) -> bool {
        self.settings.progress == Progress::Caller && self.require_unforked().is_ok()
    }

    pub(crate) fn peer_timeout(&self) -> Duration {
        self.current.get().peer_timeout
    }

    /// Tells tools of a new queue pair or ring. It counts as in use until the share is dropped.
    pub(crate) fn note_connection(
        &self,
        source: &EventSource,
        (rank, destination): (Rank, Destination),
        transport: Transport,
    ) -> Share {
        let share = self.hub.gauges.connections.share(1);
        source.tally.connections_made.add(1);
        let service = matches!(destination, Destination::Service);
        let accepted = std::ptr::eq(source, self.hub.service_source());
        self.raise(source, Detail::Connect { rank, transport, service, accepted });
        share
    }

    /// Fails every later operation and wait.
    pub(crate) fn end(&self, why: Error) {
        self.job.end(why);
        self.alert();
    }

    /// Tells contexts and listeners that there is news of the job.
    pub(crate) fn alert(&self) {
        self.gates.alert();
        self.inboxes.iter().for_each(InboxState::wake_listener);
    }
}
