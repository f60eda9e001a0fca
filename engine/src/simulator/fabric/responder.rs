//! The receiving half of a queue pair: what has arrived takes effect in any order that is allowed.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::completions::Ended;
use super::objects::{Span, Unreachable};
use super::queue_pair::State;

use super::{Fabric, QueuePairId, Stage, status};
use crate::Rights;
use crate::device::Verb;
use crate::memory::{Exposed, View};
use crate::simulator::Atomics;
use crate::simulator::agenda::{Agenda, Delay, Event};
use crate::wire::RemoteAddress;

/// How far behind the oldest a request can be and still go first.
const WINDOW: usize = 16;

/// The request that something answers.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub queue_pair: QueuePairId,
    pub request: u64,
}

pub(super) struct Incoming {
    origin: Origin,
    verb: Verb,
    pub span: Span,
    bytes: Vec<u8>,
    /// What is left to place or to read, last first.
    pieces: Vec<Range<usize>>,
    /// The receive that its immediate has claimed.
    receive: Option<u64>,
}

/// An atomic that has loaded its word and has yet to store it.
pub(super) struct HalfDoneAtomic {
    origin: Origin,
    word: View,
    old: u64,
    new: u64,
}

impl Incoming {
    fn may_pass(&self, earlier: &Self, out_of_order: bool) -> bool {
        let is_placing = !earlier.pieces.is_empty() && !earlier.verb.has_reply();
        let is_relaxed = |request: &Self| request.span.access.relaxed;
        match self.verb {
            Verb::Write | Verb::Notify(_) if !self.pieces.is_empty() => {
                !is_placing || out_of_order || is_relaxed(self) || is_relaxed(earlier)
            }
            // A receive's completion proves all earlier data, and keeps its place among its kind.
            Verb::Write | Verb::Notify(_) => earlier.verb.has_reply(),
            Verb::Read => false,
            Verb::FetchAdd(_) | Verb::CompareSwap { .. } | Verb::Masked(..) => {
                !out_of_order && (!is_placing || is_relaxed(earlier))
            }
        }
    }
}

/// Cuts a transfer into pieces, in any order. An aligned word stays whole on hardware.
fn pieces(address: u64, length: usize, is_software: bool, rng: &mut Rng) -> Vec<Range<usize>> {
    let is_word = length == 8 && address.is_multiple_of(8);
    let mut cuts = vec![0, length];
    if length > 1 && (is_software || !is_word) {
        cuts.extend([
            rng.usize(..length),
            rng.usize(..length),
            length - rng.usize(..length.min(9)),
        ]);
    }
    cuts.sort_unstable_by(|a, b| b.cmp(a));
    cuts.dedup();
    let mut pieces: Vec<_> = cuts.windows(2).map(|pair| pair[1]..pair[0]).collect();
    if !is_word {
        rng.shuffle(&mut pieces);
    }
    pieces
}

impl Fabric {
    pub(super) fn accept(
        &mut self,
        id: QueuePairId,
        origin: Origin,
        verb: Verb,
        (remote, length): (RemoteAddress, usize),
        bytes: Vec<u8>,
        agenda: &mut Agenda,
    ) -> Option<()> {
        let sender = self.queue_pairs.get(origin.queue_pair)?.rank;
        let far = self.queue_pairs.get(id)?;
        let (profile, allows_atomics) = (*self.profile(far.rank), far.path.as_ref()?.route.atomics);
        let right = match verb {
            Verb::Write | Verb::Notify(_) => Rights::WRITE,
            Verb::Read => Rights::READ,
            Verb::FetchAdd(_) | Verb::CompareSwap { .. } | Verb::Masked(..) => Rights::ATOMIC,
        };
        let is_allowed = |span: &Span| {
            span.access.rights.contains(right)
                && (allows_atomics || right != Rights::ATOMIC)
                && length <= profile.max_message
        };
        let span = match self.remote_span(far.rank, remote, length) {
            Ok(span) if is_allowed(&span) => span,
            refused => {
                if !matches!(refused, Err(Unreachable::Stale)) {
                    agenda.misuse(
                        sender,
                        "a request that is out of range, too long or lacks the right",
                    );
                }
                // This ends both queue pairs.
                self.settle(id, agenda);
                let failed =
                    State::Failed { status: status::REMOTE_ACCESS_ERROR, at: agenda.now() };
                self.answer(origin, failed, agenda);
                return self.fail_queue_pair(id, agenda);
            }
        };
        let far = self.queue_pairs.get_mut(id)?;
        let receive = matches!(verb, Verb::Notify(_)).then(|| far.receive.claim());
        if receive == Some(None) {
            agenda.misuse(sender, "an immediate found no receive posted");
        }
        let bytes = if matches!(verb, Verb::Read) { vec![0; length] } else { bytes };
        let pieces = pieces(remote.address, bytes.len(), profile.is_software, &mut agenda.rng);
        let receive = receive.flatten();
        far.receive.incoming.push_back(Incoming { origin, verb, span, bytes, pieces, receive });
        far.schedule(id, Stage::Place, agenda);
        if verb.has_reply() { Some(()) } else { self.reply(origin, Vec::new(), agenda) }
    }

    pub(super) fn place(&mut self, id: QueuePairId, agenda: &mut Agenda) -> Option<()> {
        let incoming = &self.queue_pairs.get(id)?.receive.incoming;
        let may_go = |&index: &usize| {
            let may_pass = |earlier| incoming[index].may_pass(earlier, self.places_out_of_order);
            incoming.range(..index).all(may_pass)
        };
        let ready: Vec<_> = (0..incoming.len().min(WINDOW)).filter(may_go).collect();
        let index = agenda.rng.choice(ready)?;
        self.take_step(id, index, agenda);
        let far = self.queue_pairs.get_mut(id).filter(|far| !far.receive.incoming.is_empty())?;
        far.schedule(id, Stage::Place, agenda);
        Some(())
    }

    /// Has all that it has accepted take effect now.
    pub(super) fn settle(&mut self, id: QueuePairId, agenda: &mut Agenda) {
        while self.take_step(id, 0, agenda).is_some() {}
    }

    /// Writes that it has acknowledged still land. Reads and atomics get no answer.
    pub(super) fn stop_responding(&mut self, id: QueuePairId, agenda: &mut Agenda) -> Option<()> {
        let incoming = &mut self.queue_pairs.get_mut(id)?.receive.incoming;
        let unanswered = incoming.iter().find(|request| request.verb.has_reply());
        let unanswered = unanswered.map(|request| request.origin);
        incoming.retain(|request| !request.verb.has_reply());
        self.settle(id, agenda);
        self.lose(unanswered?, agenda)
    }

    /// None if there is no such request.
    fn take_step(&mut self, id: QueuePairId, index: usize, agenda: &mut Agenda) -> Option<()> {
        let far = self.queue_pairs.get(id)?;
        let node = far.node;
        if far.receive.incoming.get(index)?.verb.has_reply() {
            self.finish_atomic(node, agenda);
        }
        let far = self.queue_pairs.get_mut(id)?;
        let request = far.receive.incoming.get_mut(index)?;
        if let Some(piece) = request.pieces.pop() {
            let memory = request.span.view.bytes().part(piece.start, piece.len());
            let packet = Exposed::from(&mut request.bytes[piece]);
            if request.verb.has_reply() {
                packet.copy_from(memory.into())
            } else {
                memory.copy_from(packet.into())
            }
            if !request.pieces.is_empty() || request.receive.is_some() {
                return Some(());
            }
        }
        let Incoming { origin, verb, span, bytes, receive, .. } =
            far.receive.incoming.remove(index)?;
        match (verb, receive) {
            (Verb::Notify(immediate), Some(receive)) => {
                let ended = Ended::Receive { immediate: immediate.0, length: bytes.len() };
                self.report(id, receive, ended, agenda)
            }
            (Verb::Write | Verb::Notify(_), _) => None,
            (Verb::Read, _) => self.reply(origin, bytes, agenda),
            (Verb::Masked(..), _) => unreachable!("`ibv_post_send` has no opcode for it"),
            (Verb::FetchAdd(value), _) => {
                self.begin_atomic(node, origin, span.view, |old| old.wrapping_add(value), agenda)
            }
            (Verb::CompareSwap { expected, new }, _) => {
                let swap = |old| if old == expected { new } else { old };
                self.begin_atomic(node, origin, span.view, swap, agenda)
            }
        };
        Some(())
    }

    fn begin_atomic(
        &mut self,
        node: usize,
        origin: Origin,
        word: View,
        change: impl Fn(u64) -> u64,
        agenda: &mut Agenda,
    ) -> Option<()> {
        let old = word.bytes().word(0)?.load(Relaxed);
        self.nodes[node].atomic = Some(HalfDoneAtomic { origin, word, old, new: change(old) });
        if self.nodes[node].profile.atomics == Atomics::Global {
            self.finish_atomic(node, agenda);
        } else {
            let delay = agenda.delay(Delay::Atomic);
            agenda.after(delay, Event::FinishAtomic { node });
        }
        Some(())
    }

    pub(in crate::simulator) fn finish_atomic(&mut self, node: usize, agenda: &mut Agenda) {
        let node = &mut self.nodes[node];
        let Some(HalfDoneAtomic { origin, word, old, new }) = node.atomic.take() else { return };
        word.bytes().copy_from(new.to_ne_bytes()[..].into());
        let reply = if node.profile.atomics == Atomics::Swapped { old.swap_bytes() } else { old };
        self.reply(origin, reply.to_ne_bytes().into(), agenda);
    }

    fn reply(&mut self, origin: Origin, reply: Vec<u8>, agenda: &mut Agenda) -> Option<()> {
        let pieces = pieces(0, reply.len(), false, &mut agenda.rng);
        self.answer(origin, State::Answered { reply, pieces }, agenda)
    }
}
