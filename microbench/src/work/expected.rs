//! The tags and messages that a thread expects: one for each operation of each sender, in order.

use tagwire::{Arrival, Event, Rank};

use super::payload::Payload;
use super::transfer::Turn;
use crate::memory::{Epoch, Findings, Pattern};
use crate::{Case, Layout};

pub(super) struct Expected {
    arrival: Arrival,
    depth: usize,
    /// Masks an operation's number down to its version.
    versions: usize,
    /// Under `--verify`, where messages are fresh in each burst.
    epoch: Option<Epoch>,
    first_sender: Rank,
    streams: Vec<Stream>,
}

struct Stream {
    number: u64,
    index: usize,
    /// A copy of the sender's messages, unless they are fresh.
    letters: Vec<u8>,
}

impl Expected {
    /// The senders' ranks follow each other.
    pub fn new(case: Case, arrival: Arrival, senders: &[Rank], thread: usize) -> Self {
        let layout = Layout::of(case);
        let has_letters = arrival == Arrival::Message && !case.shape.verify;
        let stream = |&rank| {
            let mut letters =
                vec![0; if has_letters { layout.versions * layout.area() } else { 0 }];
            for (version, area) in letters.chunks_mut(layout.area()).enumerate() {
                Pattern::sent_by(rank, version).fill(0, area);
            }
            Stream { number: 0, index: 0, letters }
        };
        Self {
            arrival,
            depth: case.depth(),
            versions: layout.versions - 1,
            epoch: case.shape.verify.then_some(Epoch { thread, ..Epoch::default() }),
            first_sender: senders[0],
            streams: senders.iter().map(stream).collect(),
        }
    }

    /// Comes before each trial's first event.
    pub fn restart(&mut self) {
        self.epoch.iter_mut().for_each(|epoch| epoch.trial += 1);
        self.streams.iter_mut().for_each(|stream| (stream.number, stream.index) = (0, 0));
    }

    /// Checks the next event, and reads every byte of a message.
    #[inline(always)]
    pub fn take(
        &mut self,
        payload: impl Payload,
        event: &Event,
        bytes: &[u8],
        found: &mut Findings,
    ) {
        let Some(stream) = self.streams.get_mut(event.rank.wrapping_sub(self.first_sender)) else {
            return found.note("an event came from a rank that sends nothing");
        };
        let Stream { number, index, .. } = *stream;
        let turn = Turn { number, index, version: number as usize & self.versions };
        (stream.number, stream.index) =
            (number + 1, if index + 1 < self.depth { index + 1 } else { 0 });

        let is_right = (event.arrival(), event.tag, event.length)
            == (Some(self.arrival), turn.tag(), payload.layout().size);
        found.expect(is_right, number, "an event has the wrong kind, tag or length");
        if self.arrival == Arrival::Message
            && (stream.letters.is_empty() || bytes != payload.within(&stream.letters, turn))
        {
            self.compare(event, turn, payload.layout().slot(index), bytes, found);
        }
    }

    #[cold]
    fn compare(&self, event: &Event, turn: Turn, slot: usize, bytes: &[u8], found: &mut Findings) {
        let burst = turn.number / self.depth as u64;
        let pattern = match self.epoch {
            Some(epoch) => Pattern::fresh(event.rank, Epoch { burst, ..epoch }),
            None => Pattern::sent_by(event.rank, turn.version),
        };
        found.expect(bytes.len() == event.length, turn.number, "a message has lost bytes");
        if let Some(mismatch) = pattern.mismatch(slot, bytes) {
            found.note_in(turn.number, mismatch.within(slot));
        }
    }
}
