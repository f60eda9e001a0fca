//! Answering peers' questions, and owning the far ends of their connections.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::engine::Core;
use crate::memory::Memory;
use crate::oob::{Answer, Destination, Question};
use crate::tool::Share;
use crate::transport::verbs::{Endpoint, Role, SendQueue};
use crate::transport::{Door, Inlet, Origin, ring};
use crate::wire::RemoteAddress;
use crate::{Error, Rank, Result, Transport};

struct FarEnd {
    serial: u64,
    destination: Destination,
    /// Ours until the peer asks for a ring; then its inlet has it.
    queue: Option<SendQueue>,
    /// Set by the inlet.
    has_failed: Arc<AtomicBool>,
    _share: Share,
}

/// By the peer and the number of the question that made them.
#[derive(Default)]
pub(super) struct FarEnds(BTreeMap<(Rank, u64), FarEnd>);

type Answered = Result<(Answer, Vec<OwnedFd>)>;

fn door(core: &Core, destination: Destination) -> Result<&Door> {
    match destination {
        Destination::Inbox(inbox) => Ok(&core.inbox(inbox)?.door),
        Destination::Service => Ok(&core.service_door),
    }
}

impl FarEnds {
    pub(super) fn answer(
        &mut self,
        core: &Core,
        from: Rank,
        number: u64,
        question: Question,
    ) -> Answered {
        match question {
            Question::Connect { destination, endpoint } => {
                self.connect(core, (from, number), destination, &endpoint)
            }
            Question::Open { destination, context, wire } => {
                let origin = Origin { rank: from, context };
                let (ring, files) = match wire {
                    Some((queue, mirror)) => {
                        (self.open_mirrored(core, origin, queue, mirror)?, Vec::new())
                    }
                    None => (
                        RemoteAddress::default(),
                        self.open_mapped(core, origin, number, destination)?,
                    ),
                };
                let targets = match destination {
                    Destination::Inbox(inbox) => core.inbox(inbox)?.targets(),
                    Destination::Service => Box::default(),
                };
                Ok((Answer::Opened { ring, targets }, files))
            }
            Question::Targets { inbox } => {
                Ok((Answer::Targets(core.inbox(inbox)?.targets()), Vec::new()))
            }
            Question::Import(region) => Ok(match core.regions.export(region, from)? {
                Some(export) => (
                    Answer::Imported {
                        address: export.address,
                        iova: export.iova,
                        length: export.length,
                    },
                    export.files,
                ),
                None => (Answer::Stale, Vec::new()),
            }),
        }
    }

    fn connect(
        &mut self,
        core: &Core,
        key: (Rank, u64),
        destination: Destination,
        far: &Endpoint,
    ) -> Answered {
        let (nic, door, serial) = (core.nic()?, door(core, destination)?, core.next_number());
        let near = nic.create(Role::Responder, None, |entries| door.reserve(nic, entries))?;
        let endpoint = near.endpoint.clone();
        let queue = nic.connect(near, far);
        let queue = queue.map_err(|reason| Error::ConnectionFailed { rank: key.0, reason })?;
        self.insert(core, key, (serial, destination), Some(queue));
        Ok((Answer::Connected(endpoint), Vec::new()))
    }

    fn open_mirrored(
        &mut self,
        core: &Core,
        origin: Origin,
        queue: u64,
        mirror: RemoteAddress,
    ) -> Result<RemoteAddress> {
        let copy = core.nic()?.pin_ring()?;
        let address = copy.remote_address();
        let no_queue = Error::Misuse("the connection has no queue pair that lacks a ring");
        let end = self.0.get_mut(&(origin.rank, queue)).ok_or(no_queue.clone())?;
        let carries_replies = matches!(end.destination, Destination::Service);
        let inlet = Inlet::mirrored(
            end.serial,
            origin,
            end.queue.take().ok_or(no_queue)?,
            copy,
            mirror,
            carries_replies,
            end.has_failed.clone(),
        )?;
        door(core, end.destination)?.add(inlet);
        Ok(address)
    }

    fn open_mapped(
        &mut self,
        core: &Core,
        origin: Origin,
        number: u64,
        destination: Destination,
    ) -> Result<Vec<OwnedFd>> {
        let (door, serial) = (door(core, destination)?, core.next_number());
        let mut memory = Memory::shared(ring::BYTES, false)?;
        let mut files = Vec::from_iter(memory.take_file());
        files.extend(door.open_doorbell()?.share()?);
        let memory = Arc::new(memory);
        files.push(door.waker.share()?);
        if matches!(destination, Destination::Service) {
            // A rank that cannot name our process does not copy to it.
            if let Some(pid) = core.job.peers[origin.rank].pid {
                core.regions.add_copier(origin.rank, serial, pid, ring::copying_word(&memory));
            }
        }
        door.add(Inlet::mapped(serial, origin, &memory));
        self.insert(core, (origin.rank, number), (serial, destination), None);
        Ok(files)
    }

    fn insert(
        &mut self,
        core: &Core,
        key: (Rank, u64),
        (serial, destination): (u64, Destination),
        queue: Option<SendQueue>,
    ) {
        let transport = if queue.is_some() { Transport::Verbs } else { Transport::Shm };
        let _share =
            core.note_connection(core.hub.service_source(), (key.0, destination), transport);
        self.0
            .insert(key, FarEnd { serial, destination, queue, has_failed: Arc::default(), _share });
    }

    /// The peer has finished with this one.
    pub(super) fn close(&mut self, core: &Core, rank: Rank, number: u64) {
        if let Some(end) = self.0.remove(&(rank, number)) {
            core.regions.remove_copier(rank, end.serial);
            end.close(core);
        }
    }

    /// The peer is out of the job, but its process may still run.
    pub(super) fn close_all(&mut self, core: &Core, rank: Rank) {
        for (_, end) in self.0.extract_if((rank, 0)..=(rank, u64::MAX), |_, _| true) {
            core.regions.remove_copier_once_gone(rank, end.serial);
            end.close(core);
        }
    }

    /// Those whose credits or replies no longer get through.
    pub(super) fn take_broken(&self) -> Vec<(Rank, u64)> {
        self.0
            .iter()
            .filter(|(_, end)| end.has_failed.swap(false, Relaxed))
            .map(|(&key, _)| key)
            .collect()
    }
}

impl FarEnd {
    fn close(self, core: &Core) {
        if let (None, Ok(door)) = (self.queue, door(core, self.destination)) {
            door.close(self.serial);
        }
    }
}
