//! What to measure.

mod op;
mod shape;
mod size;

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tagwire::MAX_MESSAGE;

pub use op::Op;
pub(crate) use op::{Kind, Notice};
pub(crate) use shape::MAX_DEPTH;
pub use shape::{BURST, Buffers, Completion, Shape};
pub use size::{Size, Sizes};

use crate::memory::BLOCKS;

/// How operations follow each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// One operation at a time
    #[default]
    Latency,
    /// Many at a time, for operations a second and bandwidth; also called bandwidth
    #[value(alias = "bandwidth")]
    Rate,
}

/// What a latency covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trip {
    /// Half of a ping-pong.
    OneWay,
    /// From the post until the initiator knows that it is done.
    RoundTrip,
    /// From the post until its local completion, which does not prove that anything has arrived.
    Local,
}

/// One row of a benchmark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// The operation.
    pub op: Op,
    /// Latency or rate.
    pub mode: Mode,
    /// The bytes that one operation moves.
    pub size: usize,
    /// How the operations are issued.
    pub shape: Shape,
}

impl Case {
    /// With a size that the operation can move: an atomic's is always that of its word.
    pub fn new(op: Op, mode: Mode, size: usize) -> Self {
        let size = match (op, op.kind()) {
            (Op::FetchAdd32, _) => size_of::<u32>(),
            (Op::FirstContact, _) | (_, Kind::Atomic) => size_of::<u64>(),
            (Op::Barrier | Op::EmptyPoll, _) => 0,
            (_, Kind::Message) => size.min(MAX_MESSAGE),
            _ if op.has_blocks() => size.next_multiple_of(BLOCKS),
            _ => size,
        };
        Self { op, mode, size, shape: Shape::default() }
    }

    /// The same case in another shape.
    pub fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// Why the operation, the mode and the shape do not go together, if they do not.
    pub fn objection(self) -> Option<String> {
        let Self { op, mode, shape, .. } = self;
        let (kind, is_latency) = (op.kind(), mode == Mode::Latency);
        let has_bytes = matches!(kind, Kind::Put | Kind::Get | Kind::Message);
        let is_plain = shape.buffers == Some(Buffers::Unregistered);
        let is_flushed = shape.completion == Completion::Flush;
        let is_persistent = shape.completion == Completion::Persistent;
        let has_depth = shape.depth.max(shape.batch) > Some(1);
        let objections = [
            (!op.has(mode), &*format!("has no {mode} mode")),
            (is_latency && has_depth, "has no --depth or --batch in latency mode"),
            (is_latency && shape.both_ways, "has no --both-ways in latency mode"),
            (self.batch() > self.depth(), "needs a --depth of at least its --batch"),
            (shape.both_ways && shape.senders > 1, "cannot go both ways with several --senders"),
            (op.only_blocks() && !is_flushed, "waits for its own end, so it has no --completion"),
            (!has_bytes && shape.offset > 0, "has no buffer for --offset to shift"),
            (!has_bytes && shape.buffers.is_some(), "has no --buffers"),
            (kind == Kind::Chore && shape.verify, "has no data for --verify"),
            (op == Op::Barrier && shape.threads > 1, "is for one thread of each rank"),
            (
                kind == Kind::Message && shape.buffers == Some(Buffers::Registered),
                "always comes from unregistered memory",
            ),
            (
                kind == Kind::Get && is_plain && op.notice().is_some(),
                "always goes to registered memory",
            ),
            (
                kind == Kind::Get && is_plain && !self.blocks(),
                "into unregistered memory waits for its bytes, so it has no rate and no --completion",
            ),
            (
                is_persistent && op.varies(),
                "changes its operand, which a persistent request cannot",
            ),
            (
                is_persistent && shape.verify && self.uses_plain_memory(),
                "from unregistered memory has no fresh bytes for --verify: a persistent request copies them once",
            ),
            (
                shape.relaxed_ordering && op.notice() == Some(Notice::Word),
                "has a signal word, which --relaxed-ordering rules out",
            ),
        ];
        objections.iter().find(|(applies, _)| *applies).map(|(_, reason)| format!("{op} {reason}"))
    }

    /// What the latency covers. None for a rate, and for a call that sends nothing.
    pub fn trip(self) -> Option<Trip> {
        let Shape { senders, verify, relaxed_ordering, .. } = self.shape;
        let is_flushed = self.shape.completion == Completion::Flush || verify;
        let fetches = self.op.kind() == Kind::Get || self.op.fetches();
        let can_be_answered = match self.op {
            // An empty put leaves nothing that a peer could watch for, and in a relaxed region the last
            // byte may land first.
            Op::Put => self.size > 0 && !relaxed_ordering,
            op => op.notice().is_some() && op.kind() != Kind::Get,
        };
        match self.op {
            _ if self.mode == Mode::Rate => None,
            Op::Register | Op::Allocate | Op::EmptyPoll => None,
            _ if can_be_answered && self.blocks() && senders == 1 && !verify => Some(Trip::OneWay),
            _ if is_flushed || fetches => Some(Trip::RoundTrip),
            _ => Some(Trip::Local),
        }
    }

    pub(crate) fn is_ping_pong(self) -> bool {
        self.trip() == Some(Trip::OneWay)
    }

    pub(crate) fn depth(self) -> usize {
        if self.mode == Mode::Latency { 1 } else { self.shape.depth.unwrap_or(BURST) }
    }

    /// The operations that fill a sliding window, and so wait for nothing. They make no sample.
    pub(crate) fn lead_in(self) -> u64 {
        let slides = self.shape.completion != Completion::Flush && !self.shape.verify;
        if slides && self.depth() > 1 { self.depth() as u64 } else { 0 }
    }

    pub(crate) fn batch(self) -> usize {
        self.shape.batch.unwrap_or(if self.op.is_batched() { self.depth() } else { 1 })
    }

    /// Whether an operation that has a blocking call is made by that.
    pub(crate) fn blocks(self) -> bool {
        self.mode == Mode::Latency && self.shape.completion == Completion::Flush
    }

    /// Whether the loop is compiled for a size of one word, as that of a program would be.
    pub(crate) fn is_of_words(self) -> bool {
        let Shape { buffers, offset, verify, .. } = self.shape;
        self.size == size_of::<u64>() && buffers.is_none() && offset == 0 && !verify
    }

    pub(crate) fn uses_plain_memory(self) -> bool {
        self.op.kind() == Kind::Message || self.shape.buffers == Some(Buffers::Unregistered)
    }

    /// In a ping-pong or a barrier the others only keep in step with the leader.
    pub(crate) fn has_several_senders(self) -> bool {
        (self.shape.senders > 1 || self.shape.both_ways) && self.op != Op::Barrier
    }

    pub(crate) fn keeps_target_busy(self) -> bool {
        let drains = matches!(self.op.notice(), Some(Notice::Event(_) | Notice::Slot));
        let Shape { both_ways, verify, .. } = self.shape;
        drains || both_ways || verify || self.is_ping_pong() || self.op == Op::Barrier
    }

    /// Whether a handler takes the events. A rank that is busy sending could not empty a queue.
    pub fn is_handled(self) -> bool {
        let has_events = matches!(self.op.notice(), Some(Notice::Event(_)));
        self.op == Op::MessageHandled || has_events && self.shape.both_ways
    }
}

macro_rules! display_as_on_the_command_line {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
            }
        }
    )*};
}

display_as_on_the_command_line!(Op, Mode, Completion, Buffers);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trip_claims_only_what_its_wait_proves() {
        let counted = Shape { completion: Completion::Counter, ..Shape::default() };
        for (op, shape, trip) in [
            (Op::Put, Shape::default(), Trip::OneWay),
            (Op::Put, Shape { relaxed_ordering: true, ..Shape::default() }, Trip::RoundTrip),
            (Op::Put, counted, Trip::Local),
            (Op::Message, counted, Trip::Local),
            (Op::Add, counted, Trip::Local),
            (Op::Get, counted, Trip::RoundTrip),
            (Op::FetchAdd, counted, Trip::RoundTrip),
            (Op::Put, Shape { verify: true, ..counted }, Trip::RoundTrip),
        ] {
            let case = Case::new(op, Mode::Latency, 8).shaped(shape);
            assert_eq!(case.trip(), Some(trip), "{case:?}");
        }
    }
}
