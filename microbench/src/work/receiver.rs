//! The target's part in operations that come to its inbox.

use std::ops::Range;

use tagwire::{Rank, Result, Target};

use super::expected::Expected;
use super::payload::{Slots, Word};
use super::poll_until;
use super::reader::Reader;
use crate::Case;
use crate::case::Notice;
use crate::memory::Findings;
use crate::team::Lane;

pub(crate) struct Receiver {
    case: Case,
    senders: u64,
    pub(super) sink: Sink,
}

pub(super) enum Sink {
    /// Nothing comes to the inbox.
    None,
    Queue(Expected),
    Handler(Reader),
    /// With the slot's value at the start of the trial.
    Slot(u64),
}

impl Receiver {
    /// A handler adds to each later poll of its inbox, so a rank that nobody sends to gets none.
    pub fn new(case: Case, lane: &Lane, senders: &[Rank], target: Target) -> Result<Self> {
        let sink = match case.op.notice().filter(|_| !senders.is_empty()) {
            None | Some(Notice::Word) => Sink::None,
            Some(Notice::Slot) => Sink::Slot(0),
            Some(Notice::Event(arrival)) => {
                let (inbox, expected) =
                    (&lane.inbox, Expected::new(case, arrival, senders, lane.thread));
                match (case.is_handled(), case.is_of_words()) {
                    (false, _) => Sink::Queue(expected),
                    (true, true) => {
                        Sink::Handler(Reader::install(inbox, target, Word::<false>, expected)?)
                    }
                    (true, false) => {
                        Sink::Handler(Reader::install(inbox, target, Slots::of(case), expected)?)
                    }
                }
            }
        };
        Ok(Self { case, senders: senders.len() as u64, sink })
    }

    pub(super) fn reset(&mut self, lane: &Lane) {
        match &mut self.sink {
            Sink::None => {}
            Sink::Queue(expected) => expected.restart(),
            Sink::Handler(reader) => reader.reset(),
            Sink::Slot(start) => *start = lane.slot.value(),
        }
    }

    /// Waits for these operations of every sender.
    pub(super) fn take(
        &mut self,
        lane: &mut Lane,
        numbers: Range<u64>,
        found: &mut Findings,
    ) -> Result<()> {
        let (before, total) = (numbers.start * self.senders, numbers.end * self.senders);
        let Lane { arrivals, inbox, slot, .. } = lane;
        match &mut self.sink {
            Sink::None => Ok(()),
            Sink::Queue(expected) if self.case.is_of_words() => {
                expected.drain(arrivals, total - before, Word::<false>, found)
            }
            Sink::Queue(expected) => {
                expected.drain(arrivals, total - before, Slots::of(self.case), found)
            }
            Sink::Handler(reader) => poll_until(|| reader.count() >= total, || inbox.progress()),
            Sink::Slot(start) => slot.wait(*start + total, ()).map(|_| ()),
        }
    }

    /// Nothing more has come than was sent.
    pub(super) fn check(
        &self,
        lane: &mut Lane,
        iterations: u64,
        found: &mut Findings,
    ) -> Result<()> {
        lane.context.progress()?;
        let (sent, left) = (iterations * self.senders, std::iter::from_fn(|| lane.arrivals.pop()));
        let arrived = left.count() as u64
            + match &self.sink {
                Sink::None | Sink::Queue(_) => sent,
                Sink::Handler(reader) => {
                    found.add(reader.findings());
                    reader.count()
                }
                Sink::Slot(start) => lane.slot.value() - start,
            };
        if arrived != sent {
            found.note(format_args!("{arrived} notifications came, not {sent}"));
        }
        Ok(())
    }
}
