//! What to measure.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tagwire::MAX_MESSAGE;

use crate::layout::BLOCKS;

/// An operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Op {
    /// Write to the peer's memory
    #[default]
    Put,
    /// Read from the peer's memory
    Get,
    /// Put, and report a tag to a queue in the peer's inbox
    #[value(alias = "tagged_put")]
    TaggedPut,
    /// Put, and add to a word of the peer's
    #[value(alias = "put_signal")]
    PutSignal,
    /// Add to a word of the peer's, and fetch its old value
    #[value(alias = "fetch_add")]
    FetchAdd,
    /// The same on 32 bits
    #[value(name = "fetch-add-32", alias = "fetch_add_32")]
    #[serde(rename = "fetch-add-32")]
    FetchAdd32,
    /// Replace a word of the peer's, and fetch its old value
    Swap,
    /// Wait for a word of the peer's to hold a value, and set it; latency only
    #[value(alias = "wait_then_set")]
    WaitThenSet,
    /// Send up to 8 KiB to a queue in the peer's inbox, where they are read
    Message,
    /// Get, and report a tag to a queue in the peer's inbox
    #[value(alias = "tagged_get")]
    TaggedGet,
    /// Put 8 blocks, with a gap behind each
    #[value(alias = "strided_put")]
    StridedPut,
    /// Scattered puts, each burst in a batch; rate only
    #[value(alias = "put_batched")]
    PutBatched,
    /// Puts that lie next to each other, each burst in a batch; rate only
    #[value(alias = "put_adjacent")]
    PutAdjacent,
    /// Messages, each burst in a batch; rate only
    #[value(alias = "message_batched")]
    MessageBatched,
    /// Messages to a handler, which reads them where they arrive; rate only
    #[value(alias = "message_handled")]
    MessageHandled,
}

impl Op {
    /// Whether it can be measured in this mode.
    pub fn has(self, mode: Mode) -> bool {
        match self {
            // It blocks, so there are no bursts of it.
            Self::WaitThenSet => mode == Mode::Latency,
            Self::PutBatched | Self::PutAdjacent | Self::MessageBatched | Self::MessageHandled => {
                mode == Mode::Rate
            }
            _ => true,
        }
    }

    pub(crate) fn is_message(self) -> bool {
        matches!(self, Self::Message | Self::MessageBatched | Self::MessageHandled)
    }
}

/// How operations follow each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// One operation at a time
    #[default]
    Latency,
    /// Bursts of 64 operations, each ended by a flush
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
}

impl Case {
    /// With a size that the operation can move: an atomic's is always that of its word.
    pub fn new(op: Op, mode: Mode, size: usize) -> Self {
        let size = match op {
            Op::FetchAdd | Op::Swap | Op::WaitThenSet => size_of::<u64>(),
            Op::FetchAdd32 => size_of::<u32>(),
            _ if op.is_message() => size.min(MAX_MESSAGE),
            Op::StridedPut => size.next_multiple_of(BLOCKS),
            _ => size,
        };
        Self { op, mode, size }
    }

    /// What the latency covers. None for a rate.
    pub fn trip(self) -> Option<Trip> {
        match (self.mode, self.op, self.size) {
            (Mode::Rate, ..) => None,
            // An empty put leaves nothing that a peer could watch for.
            (_, Op::Put, 1..) | (_, Op::TaggedPut | Op::PutSignal | Op::Message, _) => {
                Some(Trip::OneWay)
            }
            _ => Some(Trip::RoundTrip),
        }
    }

    pub(crate) fn is_ping_pong(self) -> bool {
        self.trip() == Some(Trip::OneWay)
    }
}

fn write_name(value: &impl ValueEnum, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.pad(value.to_possible_value().ok_or(fmt::Error)?.get_name())
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, f)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, f)
    }
}

impl fmt::Display for crate::Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, f)
    }
}

impl fmt::Display for crate::Buffers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, f)
    }
}
