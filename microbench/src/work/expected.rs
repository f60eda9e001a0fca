//! The tags and messages that a thread expects: one for each operation of each sender, in order.

use tagwire::{Arrival, Event, Queue, Rank, Result, Wakeup};

use super::payload::Payload;
use super::transfer::Turn;
use crate::memory::{Epoch, Findings, Pattern};
use crate::{Case, Layout};

pub(super) struct Expected {
    rule: Rule,
    first_sender: Rank,
    /// For each sender, its next operation, and a copy of its messages unless they are fresh.
    streams: Vec<(Next, Vec<u8>)>,
}

#[derive(Clone, Copy)]
struct Rule {
    arrival: Arrival,
    depth: usize,
    /// Masks an operation's number down to its version.
    versions: usize,
    /// Under `--verify`, where messages are fresh in each burst.
    epoch: Option<Epoch>,
}

#[derive(Clone, Copy, Default)]
struct Next {
    number: u64,
    index: usize,
}

impl Expected {
    /// The senders' ranks follow each other.
    pub fn new(case: Case, arrival: Arrival, senders: &[Rank], thread: usize) -> Self {
        let (layout, verify) = (Layout::of(case), case.shape.verify);
        let areas = if arrival == Arrival::Message && !verify { layout.versions } else { 0 };
        let stream = |&rank| {
            let mut letters = vec![0; areas * layout.area()];
            for (version, area) in letters.chunks_mut(layout.area()).enumerate() {
                Pattern::sent_by(rank, version).fill(0, area);
            }
            (Next::default(), letters)
        };
        let epoch = verify.then_some(Epoch { thread, ..Epoch::default() });
        Self {
            rule: Rule { arrival, depth: case.depth(), versions: layout.versions - 1, epoch },
            first_sender: senders[0],
            streams: senders.iter().map(stream).collect(),
        }
    }

    /// Comes before each trial's first event.
    pub fn restart(&mut self) {
        self.rule.epoch.iter_mut().for_each(|epoch| epoch.trial += 1);
        self.streams.iter_mut().for_each(|(next, _)| *next = Next::default());
    }

    /// The events that have been taken since then.
    pub fn count(&self) -> u64 {
        self.streams.iter().map(|(next, _)| next.number).sum()
    }

    /// Checks one event, and reads every byte of a message.
    #[inline(always)]
    pub fn take(
        &mut self,
        payload: impl Payload,
        event: &Event,
        bytes: &[u8],
        found: &mut Findings,
    ) {
        let Some((next, letters)) =
            self.streams.get_mut(event.rank.wrapping_sub(self.first_sender))
        else {
            return found.note("an event came from a rank that sends nothing");
        };
        let turn = next.take(self.rule.depth, self.rule.versions);
        check_event(event, self.rule.arrival, turn, payload.layout().size, found);
        if self.rule.arrival == Arrival::Message {
            self.rule.check_message(payload, letters, (event.rank, turn), bytes, found);
        }
    }

    /// Takes `count` events of bursts from a queue. If it is woken, it can go on where it was.
    pub fn drain(
        &mut self,
        queue: &mut Queue,
        count: u64,
        wakeup: &Wakeup,
        payload: impl Payload,
        found: &mut Findings,
    ) -> Result<()> {
        match (self.streams.len(), self.rule.arrival) {
            (1, Arrival::Put) => {
                self.drain_one(queue, count, wakeup, payload, || Arrival::Put, found)
            }
            (1, Arrival::Get) => {
                self.drain_one(queue, count, wakeup, payload, || Arrival::Get, found)
            }
            (1, Arrival::Message) => {
                self.drain_one(queue, count, wakeup, payload, || Arrival::Message, found)
            }
            _ => (0..count).try_for_each(|_| {
                queue.receive(wakeup).map(|event| self.take(payload, &event, event.bytes(), found))
            }),
        }
    }

    /// The same for one sender. As a closure, each `arrival` gets a loop of its own.
    #[inline(never)]
    fn drain_one(
        &mut self,
        queue: &mut Queue,
        count: u64,
        wakeup: &Wakeup,
        payload: impl Payload,
        arrival: impl Fn() -> Arrival,
        found: &mut Findings,
    ) -> Result<()> {
        let (mut next, letters, depth) =
            (self.streams[0].0, &self.streams[0].1[..], self.rule.depth);
        for _ in 0..count {
            let event = match queue.receive(wakeup) {
                Ok(event) => event,
                Err(error) => {
                    self.streams[0].0 = next;
                    return Err(error);
                }
            };
            let turn = next.take(depth, 0);
            check_event(&event, arrival(), turn, payload.layout().size, found);
            if arrival() == Arrival::Message {
                self.rule.check_message(
                    payload,
                    letters,
                    (self.first_sender, turn),
                    event.bytes(),
                    found,
                );
            }
        }
        self.streams[0].0 = next;
        Ok(())
    }
}

impl Next {
    #[inline(always)]
    fn take(&mut self, depth: usize, versions: usize) -> Turn {
        let Self { number, index } = *self;
        *self = Self { number: number + 1, index: if index + 1 == depth { 0 } else { index + 1 } };
        Turn { number, index, version: number as usize & versions }
    }
}

impl Rule {
    /// `letters` are the sender's messages, or none if they are fresh.
    #[inline(always)]
    fn check_message(
        &self,
        payload: impl Payload,
        letters: &[u8],
        (sender, turn): (Rank, Turn),
        bytes: &[u8],
        found: &mut Findings,
    ) {
        if letters.is_empty() || bytes != payload.within(letters, turn) {
            self.compare(&payload.layout(), sender, turn.number, bytes, found);
        }
    }

    #[cold]
    #[inline(never)]
    fn compare(
        &self,
        layout: &Layout,
        sender: Rank,
        number: u64,
        bytes: &[u8],
        found: &mut Findings,
    ) {
        found.expect(bytes.len() == layout.size, number, "a message has the wrong length");
        let (burst, index) = (number / self.depth as u64, number % self.depth as u64);
        let pattern = match self.epoch {
            Some(epoch) => Pattern::fresh(sender, Epoch { burst, ..epoch }),
            None => Pattern::sent_by(sender, number as usize & self.versions),
        };
        let slot = layout.slot(index as usize);
        if let Some(mismatch) = pattern.mismatch(slot, bytes) {
            found.note_in(number, mismatch.within(slot));
        }
    }
}

#[inline(always)]
fn check_event(event: &Event, arrival: Arrival, turn: Turn, size: usize, found: &mut Findings) {
    let is_right = (event.arrival(), event.tag, event.length) == (Some(arrival), turn.tag(), size);
    found.expect(is_right, turn.number, "an event has the wrong kind, tag or length");
}
