//! Taking work requests, and catching those that hardware would punish.

use super::completions::Ended;
use super::queue_pair::{Local, QueuePair, Request};
use super::{Fabric, QueuePairId, Stage};
use crate::device::Verb;
use crate::simulator::agenda::Agenda;
use crate::simulator::{Atomics, Profile};

impl Fabric {
    /// Returns how many requests it took, and zero or an error number.
    pub(super) fn post_sends(
        &mut self,
        id: QueuePairId,
        mut requests: Vec<Request>,
        agenda: &mut Agenda,
    ) -> (usize, i32) {
        let Some(queue_pair) = self.queue_pairs.get_mut(id) else { return (0, libc::EINVAL) };
        let user = &mut self.users[queue_pair.rank];
        let mut errno = 0;
        if std::mem::take(&mut user.refuses_post) {
            requests.truncate(agenda.rng.usize(..requests.len()));
            errno = libc::ENOMEM;
        }
        user.usage.doorbells += 1;
        let count = requests.len();
        for (index, request) in requests.into_iter().enumerate() {
            if let Some(mistake) = mistake(&request, queue_pair, &self.nodes[user.node].profile) {
                agenda.misuse(queue_pair.rank, mistake);
                return (index, libc::EINVAL);
            }
            *match request.verb {
                Verb::Write | Verb::Notify(_) => &mut user.usage.writes,
                Verb::Read => &mut user.usage.reads,
                Verb::FetchAdd(_) | Verb::CompareSwap { .. } | Verb::Masked(..) => {
                    &mut user.usage.atomics
                }
            } += 1;
            let is_inline = matches!(&request.local, Local::Inline(bytes) if !bytes.is_empty());
            user.usage.inline_writes += u64::from(is_inline);
            queue_pair.send.requests.push_back(request);
            let stage = if queue_pair.has_failed { Stage::Complete } else { Stage::Transmit };
            queue_pair.schedule(id, stage, agenda);
        }
        (count, errno)
    }

    pub(super) fn post_receive(
        &mut self,
        id: QueuePairId,
        request: u64,
        agenda: &mut Agenda,
    ) -> i32 {
        let Some(queue_pair) = self.queue_pairs.get_mut(id) else { return libc::EINVAL };
        let receive = &mut queue_pair.receive;
        if receive.slots_used == queue_pair.shape.receives {
            agenda.misuse(queue_pair.rank, "a post to a full receive queue");
            return libc::ENOMEM;
        }
        receive.slots_used += 1;
        match receive.posted.back_mut() {
            _ if queue_pair.has_failed => {
                _ = self.report(id, request, Ended::FlushedReceive, agenda)
            }
            Some((last, count)) if *last == request => *count += 1,
            _ => receive.posted.push_back((request, 1)),
        }
        0
    }
}

fn mistake(request: &Request, queue_pair: &QueuePair, profile: &Profile) -> Option<&'static str> {
    let (send, length) = (&queue_pair.send, request.local.len());
    let slots_used = (send.completed - send.freed) as usize + send.requests.len();
    let is_inline = matches!(request.local, Local::Inline(_)) && length > 0;
    let is_atomic = matches!(request.verb, Verb::FetchAdd(_) | Verb::CompareSwap { .. });
    let mistakes = [
        (queue_pair.path.is_none(), "a post to a queue pair that is not connected"),
        (slots_used == queue_pair.shape.sends, "a post to a full send queue"),
        (length > profile.max_message, "a request longer than the port's longest message"),
        (is_inline && length > queue_pair.shape.inline, "more inline bytes than were granted"),
        (is_inline && request.verb.has_reply(), "an inline read or atomic"),
        (matches!(request.local, Local::Registered(_)) && length == 0, "an empty segment"),
        (is_atomic && profile.atomics == Atomics::None, "an atomic on a device that has none"),
        (is_atomic && length != 8, "an atomic without an 8-byte result"),
        (is_atomic && !request.remote.address.is_multiple_of(8), "a misaligned atomic"),
    ];
    mistakes.into_iter().find_map(|(is_made, mistake)| is_made.then_some(mistake))
}
