//! Creating, connecting and destroying a NIC's objects.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use rustix::io::Errno;

use super::completions::CompletionQueue;
use super::keys::{Slot, keys};
use super::queue_pair::{Path, QueuePair};
use super::usage::{PAGE, completion_queue_bytes, queue_pair_bytes, registration_bytes};
use super::{Fabric, Node, QueuePairId, Registration};
use crate::device::work::Segment;
use crate::device::{Access, Keys, Route, Shape};
use crate::memory::{Memory, View};
use crate::simulator::Atomics;
use crate::simulator::agenda::Agenda;
use crate::simulator::profile::PARTITION;
use crate::wire::RemoteAddress;
use crate::{Link, Rank, Rights};

/// Bytes of a registration.
pub(super) struct Span {
    pub registration: usize,
    pub view: View,
    pub access: Access,
}

pub(super) enum Unreachable {
    /// The bytes were registered once. Their owner may end that at any time.
    Stale,
    OutOfRange,
}

impl Registration {
    fn bytes(&self) -> usize {
        registration_bytes(self.memory.bytes().address(), self.memory.extent())
    }

    fn iovas(&self) -> Range<u64> {
        self.iova..self.iova + self.memory.extent() as u64
    }
}

impl Fabric {
    fn admit(&mut self, rank: Rank, pinned: usize) -> io::Result<()> {
        let (limit, user) = (self.profile(rank).locked_memory, &mut self.users[rank]);
        if std::mem::take(&mut user.refuses_set_up) || self.nodes[user.node].is_broken {
            return Err(Errno::IO.into());
        }
        let needed = user.usage.registered_bytes + user.usage.queue_bytes + pinned;
        if limit.is_some_and(|limit| needed > limit) { Err(Errno::NOMEM.into()) } else { Ok(()) }
    }

    pub(super) fn register(
        &mut self,
        rank: Rank,
        memory: &Arc<Memory>,
        iova: u64,
        access: Access,
        agenda: &mut Agenda,
    ) -> io::Result<(usize, Keys)> {
        let lacks_atomics = self.profile(rank).atomics == Atomics::None;
        if memory.extent() == 0 || lacks_atomics && access.rights.contains(Rights::ATOMIC) {
            return Err(Errno::INVAL.into());
        }
        let address = memory.bytes().address();
        if !(iova ^ address).is_multiple_of(PAGE as u64) {
            return Err(Errno::INVAL.into());
        }
        let bytes = registration_bytes(address, memory.extent());
        self.admit(rank, bytes)?;
        self.users[rank].usage.registered_bytes += bytes;
        let Node { keys: table, profile, .. } = &mut self.nodes[self.users[rank].node];
        let key_slot = table.take(self.registrations.next_number(), bytes, !profile.is_rdmavt);
        let registration = Registration { rank, memory: memory.clone(), iova, access, key_slot };
        let slot = table.find(keys(key_slot).remote, |keys| keys.remote);
        if slot.is_some_and(|slot| slot.has_named(rank, &registration.iovas())) {
            agenda.misuse(rank, "a registration with the key and the iova of an earlier one");
        }
        Ok((self.registrations.add(registration), keys(key_slot)))
    }

    /// What has been accepted for it takes effect first.
    pub(super) fn deregister(&mut self, number: usize, agenda: &mut Agenda) -> Option<()> {
        let rank = self.registrations.get(number)?.rank;
        for id in self.users[rank].queue_pairs.clone() {
            let incoming = &self.queue_pairs.get(id)?.receive.incoming;
            if incoming.iter().any(|incoming| incoming.span.registration == number) {
                self.settle(id, agenda);
            }
        }
        self.finish_atomic(self.users[rank].node, agenda);
        let (gone, user) = (self.registrations.remove(number)?, &mut self.users[rank]);
        user.usage.registered_bytes -= gone.bytes();
        self.nodes[user.node].keys.give_back(gone.key_slot, rank, gone.iovas());
        Some(())
    }

    pub(super) fn local_bytes_of(&self, rank: Rank, segment: Segment) -> Option<View> {
        let slot = self.nodes[self.users[rank].node].keys.find(segment.key, |keys| keys.local)?;
        let Registration { memory, iova, .. } = self.registration_in(slot, rank)?;
        let start = if self.profile(rank).is_rdmavt { memory.bytes().address() } else { *iova };
        let offset = segment.address.wrapping_sub(start) as usize;
        View::of(memory).range(offset, segment.length as usize)
    }

    pub(super) fn remote_span(
        &self,
        rank: Rank,
        start: RemoteAddress,
        length: usize,
    ) -> Result<Span, Unreachable> {
        let slot = self.nodes[self.users[rank].node].keys.find(start.key, |keys| keys.remote);
        let slot = slot.ok_or(Unreachable::OutOfRange)?;
        let span = || {
            let Registration { memory, iova, access, .. } = self.registration_in(slot, rank)?;
            let view =
                View::of(memory).range(start.address.wrapping_sub(*iova) as usize, length)?;
            Some(Span { registration: slot.registration?, view, access: *access })
        };
        span().ok_or_else(|| {
            // An empty request may lie at a region's very end.
            let around = start.address.saturating_sub(1)..start.address.saturating_add(1);
            if slot.has_named(rank, &around) { Unreachable::Stale } else { Unreachable::OutOfRange }
        })
    }

    fn registration_in(&self, slot: &Slot, rank: Rank) -> Option<&Registration> {
        self.registrations.get(slot.registration?).filter(|found| found.rank == rank)
    }

    pub(super) fn create_completion_queue(
        &mut self,
        rank: Rank,
        capacity: usize,
    ) -> io::Result<usize> {
        if !(1..=self.profile(rank).max_completions).contains(&capacity) {
            return Err(Errno::INVAL.into());
        }
        self.admit(rank, completion_queue_bytes(capacity))?;
        self.users[rank].usage.queue_bytes += completion_queue_bytes(capacity);
        let (entries, queue_pairs, is_armed, has_overrun) = Default::default();
        let queue = CompletionQueue { rank, capacity, entries, queue_pairs, is_armed, has_overrun };
        Ok(self.completion_queues.add(queue))
    }

    pub(super) fn destroy_completion_queue(
        &mut self,
        number: usize,
        agenda: &mut Agenda,
    ) -> Option<()> {
        let queue = self.completion_queues.remove(number)?;
        if queue.queue_pairs > 0 {
            agenda.misuse(queue.rank, "a completion queue was destroyed before its queue pairs");
        }
        self.users[queue.rank].usage.queue_bytes -= completion_queue_bytes(queue.capacity);
        Some(())
    }

    /// Returns its id and its number.
    pub(super) fn create_queue_pair(
        &mut self,
        rank: Rank,
        completion_queue: usize,
        shape: Shape,
        agenda: &mut Agenda,
    ) -> io::Result<(QueuePairId, u32)> {
        if shape.inline > self.profile(rank).inline_limit {
            return Err(Errno::INVAL.into());
        }
        self.admit(rank, queue_pair_bytes(shape))?;
        self.completion_queues.get_mut(completion_queue).ok_or(Errno::INVAL)?.queue_pairs += 1;
        let user = &mut self.users[rank];
        let node = &mut self.nodes[user.node];
        let number = node.free_numbers.pop().unwrap_or_else(|| {
            node.numbers_used += 1;
            node.numbers_used
        });
        let (path, has_failed, send, receive, is_scheduled) = Default::default();
        let slowness = if agenda.rng.u8(..4) == 0 { 8 } else { 1 };
        let id = self.queue_pairs.add(QueuePair {
            rank,
            node: user.node,
            number,
            shape,
            completion_queue,
            path,
            has_failed,
            send,
            receive,
            slowness,
            is_scheduled,
        });
        node.queue_pairs.insert(number, id);
        user.queue_pairs.insert(id);
        user.usage.queue_pairs += 1;
        user.usage.queue_bytes += queue_pair_bytes(shape);
        Ok((id, number))
    }

    pub(super) fn connect(
        &mut self,
        id: QueuePairId,
        route: &Route,
        agenda: &mut Agenda,
    ) -> io::Result<()> {
        let QueuePair { rank, node, .. } = *self.queue_pairs.get(id).ok_or(Errno::INVAL)?;
        self.admit(rank, 0)?;
        let profile = self.profile(rank);
        let mistakes = [
            (route.port != 1, "a port that does not exist"),
            (route.mtu > profile.mtu, "an MTU above the port's"),
            (
                route.reads_issued.max(route.reads_served) > profile.max_reads,
                "too many reads in flight",
            ),
            (route.reads_issued == 0, "no reads in flight"),
            (
                (route.first_packet_in | route.first_packet_out) >> 24 != 0,
                "a packet number past 24 bits",
            ),
            (route.retries > 6, "endless retries"),
            (route.atomics && profile.atomics == Atomics::None, "atomics that the device lacks"),
            (route.global.is_none() && profile.link == Link::Roce, "no global route on RoCE"),
        ];
        if let Some((_, mistake)) = mistakes.iter().find(|(is_made, _)| *is_made) {
            agenda.misuse(rank, format!("a connection with {mistake}"));
        }
        let path = Path { route: route.clone(), node: self.destination(node, route) };
        self.queue_pairs.get_mut(id).ok_or(Errno::INVAL)?.path = Some(path);
        Ok(())
    }

    fn destination(&self, from: usize, route: &Route) -> Option<usize> {
        let routed = |node: usize| self.nodes.get(node)?.profile.gids(node).pop();
        let profile = &self.nodes[from].profile;
        match profile.link {
            Link::InfiniBand => {
                let keys = &profile.describe(from).ports[0].partition_keys;
                let is_member = keys.get(usize::from(route.partition_index)) == Some(&PARTITION);
                usize::from(route.remote_lid)
                    .checked_sub(1)
                    .filter(|&to| is_member && to < self.nodes.len())
            }
            Link::Roce => {
                let (index, gid) = route.global?;
                let to = usize::from(gid.segments()[7]);
                (routed(from)?.index == index && routed(to)?.address == gid).then_some(to)
            }
        }
    }

    pub(super) fn destroy_queue_pair(
        &mut self,
        id: QueuePairId,
        agenda: &mut Agenda,
    ) -> Option<()> {
        self.stop_responding(id, agenda);
        let queue_pair = self.queue_pairs.remove(id)?;
        let (node, user) = (&mut self.nodes[queue_pair.node], &mut self.users[queue_pair.rank]);
        node.queue_pairs.remove(&queue_pair.number);
        user.queue_pairs.remove(&id);
        user.usage.queue_pairs -= 1;
        user.usage.queue_bytes -= queue_pair_bytes(queue_pair.shape);
        let queue = self.completion_queues.get_mut(queue_pair.completion_queue)?;
        queue.queue_pairs -= 1;
        if !node.profile.keeps_completions_of_destroyed {
            queue.entries.retain(|entry| entry.queue_pair != id);
            node.free_numbers.push(queue_pair.number);
        }
        Some(())
    }
}
