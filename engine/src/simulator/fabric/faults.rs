//! Breaking queue pairs, links and devices.

use std::time::Duration;

use super::completions::Ended;
use super::queue_pair::{Local, State};
use super::{Fabric, QueuePairId, Stage, status};
use crate::Rank;
use crate::device::Verb;
use crate::simulator::agenda::Agenda;

impl Fabric {
    /// The error state: every request in it ends as flushed, signalled or not.
    pub(super) fn fail_queue_pair(&mut self, id: QueuePairId, agenda: &mut Agenda) -> Option<()> {
        let queue_pair =
            self.queue_pairs.get_mut(id).filter(|queue_pair| !queue_pair.has_failed)?;
        queue_pair.has_failed = true;
        queue_pair.send.requests.iter_mut().for_each(|request| request.state = State::Waiting);
        queue_pair.schedule(id, Stage::Complete, agenda);
        self.stop_responding(id, agenda);
        while let Some(receive) = self.queue_pairs.get_mut(id)?.receive.claim() {
            self.report(id, receive, Ended::FlushedReceive, agenda);
        }
        Some(())
    }

    pub(in crate::simulator) fn break_one_queue_pair(&mut self, rank: Rank, agenda: &mut Agenda) {
        let Some(&id) = agenda.rng.choice(&self.users[rank].queue_pairs) else { return };
        self.transmit_part(id, agenda);
        self.fail_queue_pair(id, agenda);
        if let Some(first) =
            self.queue_pairs.get_mut(id).and_then(|it| it.send.requests.front_mut())
        {
            first.state = State::Failed { status: status::QUEUE_PAIR_ERROR, at: agenda.now() };
        }
    }

    /// If a write is next, only its start goes out, with no immediate.
    fn transmit_part(&mut self, id: QueuePairId, agenda: &mut Agenda) -> Option<()> {
        let send = &mut self.queue_pairs.get_mut(id)?.send;
        let request = send
            .requests
            .get_mut(send.transmitted)
            .filter(|it| !it.verb.has_reply() && it.local.len() > 8)?;
        let length = agenda.rng.usize(1..request.local.len());
        match &mut request.local {
            Local::Inline(bytes) => bytes.truncate(length),
            Local::Registered(segment) => segment.length = length as u32,
        }
        request.verb = Verb::Write;
        self.transmit(id, agenda)
    }

    pub(in crate::simulator) fn break_queue_pairs(&mut self, rank: Rank, agenda: &mut Agenda) {
        for id in self.users[rank].queue_pairs.clone() {
            self.fail_queue_pair(id, agenda);
        }
    }

    pub(in crate::simulator) fn drop_packets(&mut self, rank: Rank, until: Duration) {
        let node = &mut self.nodes[self.users[rank].node];
        node.drops_packets_until = node.drops_packets_until.max(until);
    }

    pub(in crate::simulator) fn break_device(&mut self, rank: Rank, agenda: &mut Agenda) {
        let node = &mut self.nodes[self.users[rank].node];
        node.is_broken = true;
        for id in node.queue_pairs.clone().into_values() {
            self.fail_queue_pair(id, agenda);
        }
    }
}
