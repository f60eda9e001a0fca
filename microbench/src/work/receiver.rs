//! The target's part in operations that come to its inbox.

use tagwire::{Error, Rank, Result, Target};

use super::expected::Expected;
use super::payload::{Slots, Word};
use super::poll_until;
use super::reader::Reader;
use crate::Case;
use crate::case::Notice;
use crate::memory::Findings;
use crate::team::{Lane, Patience};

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

    /// Waits for this many operations of every sender, counted from the start of the trial.
    pub(super) fn take(
        &mut self,
        lane: &mut Lane,
        operations: u64,
        patience: &mut Patience,
        found: &mut Findings,
    ) -> Result<()> {
        let total = operations * self.senders;
        while let Err(error) = self.wait(lane, total, found) {
            patience.endure(error, self.taken(lane), total, "notifications")?;
        }
        Ok(())
    }

    fn wait(&mut self, lane: &mut Lane, total: u64, found: &mut Findings) -> Result<()> {
        let left = total.saturating_sub(self.taken(lane));
        let Lane { arrivals, inbox, slot, wakeup, .. } = lane;
        match &mut self.sink {
            Sink::None => Ok(()),
            Sink::Queue(expected) if self.case.is_of_words() => {
                expected.drain(arrivals, left, wakeup, Word::<false>, found)
            }
            Sink::Queue(expected) => {
                expected.drain(arrivals, left, wakeup, Slots::of(self.case), found)
            }
            Sink::Handler(reader) => poll_until(
                || reader.count() >= total,
                || match inbox.progress()? {
                    0 if wakeup.take() => Err(Error::Woken),
                    count => Ok(count),
                },
            ),
            Sink::Slot(start) => slot.wait(*start + total, &*wakeup).map(|_| ()),
        }
    }

    /// The notifications of this trial so far.
    fn taken(&self, lane: &Lane) -> u64 {
        match &self.sink {
            Sink::None => 0,
            Sink::Queue(expected) => expected.count(),
            Sink::Handler(reader) => reader.count(),
            Sink::Slot(start) => lane.slot.value() - start,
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
        if let Sink::Handler(reader) = &self.sink {
            found.add(reader.findings());
        }
        let sent = if matches!(self.sink, Sink::None) { 0 } else { iterations * self.senders };
        let arrived = self.taken(lane) + std::iter::from_fn(|| lane.arrivals.pop()).count() as u64;
        if arrived != sent {
            found.note(format_args!("{arrived} notifications came, not {sent}"));
        }
        Ok(())
    }
}
