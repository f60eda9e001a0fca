//! The sending half of a queue pair: transmitting requests, and completing them in order.

use std::time::Duration;

use super::completions::Ended;
use super::queue_pair::{Local, Path, QueuePair, State};
use super::responder::Origin;
use super::{Fabric, QueuePairId, Stage, status};
use crate::device::work::Segment;
use crate::memory::{Exposed, Readable, View};
use crate::simulator::agenda::Agenda;

impl Fabric {
    pub(super) fn transmit(&mut self, id: QueuePairId, agenda: &mut Agenda) -> Option<()> {
        let near =
            self.queue_pairs.get(id).filter(|near| !(near.has_failed || near.send.is_halted))?;
        let (send, route) = (&near.send, &near.path.as_ref()?.route);
        let request = send.requests.get(send.transmitted)?;
        let has_reply = request.verb.has_reply();
        if request.is_fenced && send.awaiting_reply > 0
            || has_reply && send.awaiting_reply == usize::from(route.reads_issued)
        {
            // A completion takes it up again.
            return None;
        }
        let origin = Origin { queue_pair: id, request: send.completed + send.transmitted as u64 };
        let outage = self.outage(near, agenda);
        if !outage.is_zero() && outage < near.patience() {
            self.queue_pairs.get_mut(id)?.schedule_after(id, Stage::Transmit, outage, agenda);
            return None;
        }
        let Some(far) = self.far_end(near, agenda).filter(|_| outage.is_zero()) else {
            return self.lose(origin, agenda);
        };
        // Only now is the source read.
        let bytes = match &request.local {
            Local::Inline(bytes) => bytes.clone(),
            Local::Registered(_) if has_reply => Vec::new(),
            Local::Registered(segment) => {
                read(self.local_bytes(near, *segment, agenda)?.bytes().into())
            }
        };
        let (verb, remote, length) = (request.verb, request.remote, request.local.len());
        let near = self.queue_pairs.get_mut(id)?;
        near.send.transmitted += 1;
        near.send.awaiting_reply += usize::from(has_reply);
        if near.send.transmitted < near.send.requests.len() {
            near.schedule(id, Stage::Transmit, agenda);
        }
        self.accept(far, origin, verb, (remote, length), bytes, agenda)
    }

    /// For how much longer its packets get lost.
    fn outage(&self, near: &QueuePair, agenda: &Agenda) -> Duration {
        let far = near.path.as_ref().and_then(|path| path.node).filter(|&far| far != near.node);
        let until = |node: usize| self.nodes[node].drops_packets_until;
        far.map_or(Duration::ZERO, |far| {
            until(near.node).max(until(far)).saturating_sub(agenda.now())
        })
    }

    /// The queue pair that answers this one's packets.
    fn far_end(&self, near: &QueuePair, agenda: &mut Agenda) -> Option<QueuePairId> {
        let Path { route, node } = near.path.as_ref()?;
        let id = *self.nodes[(*node)?].queue_pairs.get(&route.remote_queue_pair)?;
        let far = self.queue_pairs.get(id).filter(|far| !far.has_failed)?;
        let back = far.path.as_ref().filter(|back| {
            (back.node, back.route.remote_queue_pair, back.route.first_packet_in)
                == (Some(near.node), near.number, route.first_packet_out)
        })?;
        if back.route.mtu != route.mtu {
            agenda.misuse(near.rank, "the ends of a connection differ in MTU");
        }
        if route.reads_issued > back.route.reads_served {
            agenda.misuse(near.rank, "more reads in flight than the far end serves");
        }
        Some(id)
    }

    fn local_bytes(&self, near: &QueuePair, segment: Segment, agenda: &mut Agenda) -> Option<View> {
        let view = self.local_bytes_of(near.rank, segment);
        if view.is_none() {
            agenda.misuse(near.rank, "a request's local bytes are not, or no longer, registered");
        }
        view
    }

    /// No answer comes, so the request fails once it has been resent often enough.
    pub(super) fn lose(&mut self, origin: Origin, agenda: &mut Agenda) -> Option<()> {
        let at = agenda.now() + self.queue_pairs.get(origin.queue_pair)?.patience();
        self.answer(origin, State::Failed { status: status::RETRIES_EXCEEDED, at }, agenda)
    }

    pub(super) fn answer(
        &mut self,
        origin: Origin,
        state: State,
        agenda: &mut Agenda,
    ) -> Option<()> {
        let near = self.queue_pairs.get_mut(origin.queue_pair).filter(|near| !near.has_failed)?;
        near.send.is_halted |= matches!(state, State::Failed { .. });
        near.request(origin.request)?.state = state;
        near.schedule(origin.queue_pair, Stage::Complete, agenda);
        Some(())
    }

    pub(super) fn complete(&mut self, id: QueuePairId, agenda: &mut Agenda) -> Option<()> {
        let near = self.queue_pairs.get(id)?;
        let request = near.send.requests.front()?;
        let outage = self.outage(near, agenda);
        let (status, wait) = match &request.state {
            State::Failed { status, at } => (*status, at.saturating_sub(agenda.now())),
            _ if near.has_failed => (status::FLUSHED, Duration::ZERO),
            State::Waiting => return None,
            State::Answered { .. } if outage >= near.patience() => {
                // It has taken effect, but the requester will never know.
                return self.lose(Origin { queue_pair: id, request: near.send.completed }, agenda);
            }
            State::Answered { .. } => (status::SUCCESS, outage),
        };
        if !wait.is_zero() {
            self.queue_pairs.get_mut(id)?.schedule_after(id, Stage::Complete, wait, agenda);
            return None;
        }
        if let (Local::Registered(segment), status::SUCCESS) = (&request.local, status) {
            // A reply lands only now, and a source must still be there in case of a resend.
            let local = self.local_bytes(near, *segment, agenda)?;
            let near = self.queue_pairs.get_mut(id)?;
            if let State::Answered { reply, pieces } = &mut near.send.requests.front_mut()?.state
                && let Some(piece) = pieces.pop()
            {
                local.bytes().part(piece.start, piece.len()).copy_from(reply[piece].into());
                if !pieces.is_empty() {
                    near.schedule(id, Stage::Complete, agenda);
                    return None;
                }
            }
        }
        self.retire(id, status, agenda)
    }

    fn retire(&mut self, id: QueuePairId, status: u32, agenda: &mut Agenda) -> Option<()> {
        let near = self.queue_pairs.get_mut(id)?;
        let request = near.send.requests.pop_front()?;
        near.send.completed += 1;
        if status == status::SUCCESS {
            near.send.transmitted -= 1;
            near.send.awaiting_reply -= usize::from(request.verb.has_reply());
        }
        if request.verb.has_reply() && near.send.transmitted < near.send.requests.len() {
            near.schedule(id, Stage::Transmit, agenda);
        }
        if !near.send.requests.is_empty() {
            near.schedule(id, Stage::Complete, agenda);
        }
        if request.is_signalled || status != status::SUCCESS {
            self.report(id, request.id, Ended::Send { status }, agenda);
        }
        if status != status::SUCCESS {
            self.fail_queue_pair(id, agenda);
        }
        Some(())
    }
}

pub(super) fn read(source: Readable<'_>) -> Vec<u8> {
    let mut bytes = vec![0; source.len()];
    Exposed::from(&mut bytes[..]).copy_from(source);
    bytes
}
