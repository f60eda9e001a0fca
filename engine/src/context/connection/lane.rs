//! One queue pair and one ring towards a peer, each made on first use by asking its service thread.

use std::sync::Arc;

use crate::completion::TargetSet;
use crate::context::resources::Resources;
use crate::device::work::{Completion, status};
use crate::memory::Memory;
use crate::oob::{Answer, Destination, Message, Question};

use crate::process::lock;
use crate::service::Ticket;
use crate::tool::Share;
use crate::transport::served::{ServedLink, Unanswered};
use crate::transport::verbs::{
    InFlight, Pinned, Pool, Role, SendQueue, Turn, Unconnected, VerbsLink,
};
use crate::transport::{Issued, Outlet, Sleeper, Step, doorbell, issue, ring};
use crate::{Error, Rank, Result, Transport};

/// A new queue pair's first request is a read that proves the route before anything relies on it.
pub(super) const PROBE: u64 = 1;

pub(in crate::context) struct Lane {
    pub queue: Option<SendQueue>,
    pub outlet: Option<Outlet>,
    pub in_flight: InFlight,
    rank: Rank,
    destination: Destination,
    connecting: Option<Box<(Ticket, Unconnected)>>,
    opening: Option<Box<(Ticket, Option<Pinned>)>>,
    /// The numbers of the questions for which the peer made something.
    far_queue: Option<u64>,
    far_ring: Option<u64>,
    /// They count the queue pair and a mapped ring among the engine's connections.
    queue_share: Option<Share>,
    ring_share: Option<Share>,
    /// Both ends, for error messages.
    route: String,
}

impl Lane {
    pub(super) fn new(rank: Rank, destination: Destination) -> Self {
        let (queue, outlet, in_flight, connecting, opening, far_queue, far_ring, route) =
            Default::default();
        Self {
            queue,
            outlet,
            in_flight,
            rank,
            destination,
            connecting,
            opening,
            far_queue,
            far_ring,
            queue_share: None,
            ring_share: None,
            route,
        }
    }

    /// None unless it has a queue with one of these encoders.
    #[inline(always)]
    pub(in crate::context) fn link<'c, const ENCODERS: u8>(
        &'c mut self,
        pool: &'c mut Option<Pool>,
        turn: Turn,
    ) -> Option<VerbsLink<'c, ENCODERS>> {
        VerbsLink::new((self.queue.as_mut()?, &mut self.outlet, &mut self.in_flight), pool, turn)
    }

    /// On the lane of served requests.
    #[inline(always)]
    pub(super) fn request(&mut self, step: &Step<'_>, unanswered: &mut Unanswered) -> Issued {
        let Some(outlet) = &mut self.outlet else { return Issued::NoRoom };
        issue(ServedLink { outlet, queue: self.queue.as_mut(), unanswered }, step)
    }

    /// Whether that lane has room for a write and then a word's request.
    pub(super) fn has_room_for_data(&self, unanswered: &Unanswered) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.room() >= 2)
            && self.outlet.as_ref().is_some_and(|outlet| unanswered.has_room(outlet, 0))
    }

    /// Takes the next step towards a working queue pair. True once there is one.
    #[inline]
    pub(super) fn connect(&mut self, resources: &mut Resources) -> Result<bool> {
        match &self.queue {
            Some(queue) => Ok(queue.retired() >= PROBE),
            None => self.dial(resources).inspect_err(|_| self.hang_up(resources)).map(|()| false),
        }
    }

    #[cold]
    fn dial(&mut self, resources: &mut Resources) -> Result<()> {
        let Some(connecting) = self.connecting.take() else {
            let is_service = matches!(self.destination, Destination::Service);
            let near = resources.create_queue_pair(if is_service {
                Role::Requester
            } else {
                Role::Initiator
            })?;
            let question = Question::Connect {
                destination: self.destination,
                endpoint: near.endpoint.clone(),
            };
            let ticket = resources.core.mailbox.ask(self.rank, question);
            self.far_queue = Some(ticket.number);
            lock(&resources.core.far_queues).insert(ticket.number, false);
            self.connecting = Some(Box::new((ticket, near)));
            return Ok(());
        };
        let Some(reply) = connecting.0.take() else {
            self.connecting = Some(connecting);
            return Ok(());
        };
        let (near, (Answer::Connected(far), _)) = (connecting.1, reply?) else {
            return Err(self.unexpected());
        };
        self.route = format!(", from {} to {far}", near.endpoint);
        let connected = resources.core.nic()?.connect(near, &far);
        let mut queue =
            connected.map_err(|reason| Error::ConnectionFailed { rank: self.rank, reason })?;
        self.in_flight.make_room(queue.room() as usize);
        resources.owners.insert(queue.owner(), self.rank);
        if resources.is_shared {
            queue.share();
        }
        queue.doorbells = Some(resources.source.tally.doorbells.clone());
        queue.flush(PROBE);
        queue.ring();
        self.queue = Some(queue);
        self.queue_share = Some(self.announce(Transport::Verbs, resources));
        Ok(())
    }

    fn announce(&self, transport: Transport, resources: &Resources) -> Share {
        resources.core.note_connection(&resources.source, (self.rank, self.destination), transport)
    }

    /// Takes the next step towards a ring. True once there is one. `targets` gets the reader's.
    #[inline]
    pub(super) fn open(
        &mut self,
        resources: &mut Resources,
        targets: &mut TargetSet,
    ) -> Result<bool> {
        if self.outlet.is_none() {
            self.ask_for_ring(resources, targets)?;
        }
        Ok(self.outlet.is_some())
    }

    #[cold]
    fn ask_for_ring(&mut self, resources: &mut Resources, targets: &mut TargetSet) -> Result<()> {
        let Some(opening) = self.opening.take() else {
            let is_mapped = resources.core.shares_memory_with(self.rank);
            if is_mapped || self.connect(resources)? {
                let mirror = if is_mapped { None } else { Some(resources.core.nic()?.pin_ring()?) };
                let wire = self.far_queue.zip(mirror.as_ref().map(Pinned::remote_address));
                let question = Question::Open {
                    destination: self.destination,
                    context: resources.number,
                    wire,
                };
                let ticket = resources.core.mailbox.ask(self.rank, question);
                self.far_ring = is_mapped.then_some(ticket.number);
                self.opening = Some(Box::new((ticket, mirror)));
            }
            return Ok(());
        };
        let Some(reply) = opening.0.take() else {
            self.opening = Some(opening);
            return Ok(());
        };
        let outlet = reply.and_then(|reply| {
            let (Answer::Opened { ring, targets: theirs }, files) = reply else {
                return Err(self.unexpected());
            };
            targets.merge(&theirs);
            opening.1.map_or_else(
                || self.map_ring(files, resources),
                |mirror| Ok(Outlet::mirrored(mirror, ring)),
            )
        });
        self.outlet = Some(outlet.inspect_err(|_| self.abandon_ring(resources))?);
        self.ring_share = self.far_ring.map(|_| self.announce(Transport::Shm, resources));
        Ok(())
    }

    fn map_ring(&self, files: Vec<std::os::fd::OwnedFd>, resources: &Resources) -> Result<Outlet> {
        let missing = Error::System { action: "receive a peer's ring", errno: libc::EMFILE };
        let mut files = files.into_iter();
        let mut attach = |length| {
            let memory = files.next().map(Memory::attach).transpose()?;
            memory
                .filter(|memory| memory.bytes().len() >= length)
                .map(Arc::new)
                .ok_or(missing.clone())
        };
        let (ring, doorbell) = (attach(ring::BYTES)?, attach(doorbell::BYTES)?);
        let waker = files.next().ok_or(missing)?;
        let sleeper = match self.destination {
            Destination::Service => Sleeper::Service(waker.into()),
            Destination::Inbox(inbox) => resources.core.sleepers.inbox(self.rank, inbox, waker),
        };
        Ok(Outlet::mapped(&ring, &doorbell, sleeper))
    }

    fn abandon_ring(&mut self, resources: &Resources) {
        self.far_ring
            .take()
            .inspect(|&number| resources.core.mailbox.tell(self.rank, Message::Close { number }));
    }

    fn unexpected(&self) -> Error {
        self.failed("its answer does not fit the question")
    }

    pub(super) fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::ConnectionFailed { rank: self.rank, reason: format!("{cause}{}", self.route) }
    }

    #[cold]
    pub(super) fn error_of(&self, failed: &Completion, resources: &Resources) -> Error {
        match (failed.status, &resources.core.nic) {
            (status::REMOTE_ACCESS_ERROR, _) | (_, None) => Error::StaleHandle { rank: self.rank },
            (_, Some(nic)) => self.failed(nic.describe(failed)),
        }
    }

    /// The error, if the peer has said that its end is broken.
    pub(super) fn far_failure(&self, resources: &Resources) -> Option<Error> {
        let is_broken = lock(&resources.core.far_queues).get(&self.far_queue?) == Some(&true);
        is_broken.then(|| self.failed("the peer's queue pair failed"))
    }

    fn hang_up(&mut self, resources: &mut Resources) {
        (self.connecting, self.queue_share) = (None, None);
        self.far_queue.inspect(|number| _ = lock(&resources.core.far_queues).remove(number));
        self.queue.iter().for_each(|queue| _ = resources.owners.remove(&queue.owner()));
        resources.poller.release_later(self.queue.take().map(SendQueue::stop));
        self.far_queue
            .take()
            .inspect(|&number| resources.core.mailbox.tell(self.rank, Message::Close { number }));
    }

    /// Stops the device first, so that what is pending may be released afterwards.
    pub(super) fn close(&mut self, resources: &mut Resources) {
        self.hang_up(resources);
        self.abandon_ring(resources);
        (self.outlet, self.opening, self.ring_share) = (None, None, None);
    }
}
