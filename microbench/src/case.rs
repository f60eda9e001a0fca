//! What to measure.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// An operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Op {
    /// Write to the peer's memory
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
}

/// How operations follow each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// One operation at a time
    Latency,
    /// Bursts of 64 operations, each ended by a flush
    Rate,
}

/// What a latency covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
    /// Whether each burst is an explicit batch.
    pub batched: bool,
}

impl Case {
    /// A fetch-add moves one word, whatever `size` is.
    pub fn new(op: Op, mode: Mode, size: usize) -> Self {
        let size = if op == Op::FetchAdd { size_of::<u64>() } else { size };
        Self { op, mode, size, batched: false }
    }

    /// The same, with each burst in an explicit batch.
    pub fn batched(self) -> Self {
        Self { batched: true, ..self }
    }

    /// What the latency covers. None for a rate.
    pub fn trip(self) -> Option<Trip> {
        match (self.mode, self.op, self.size) {
            (Mode::Rate, ..) => None,
            // An empty put leaves nothing that a peer could watch for.
            (_, Op::Get | Op::FetchAdd, _) | (_, Op::Put, 0) => Some(Trip::RoundTrip),
            _ => Some(Trip::OneWay),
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
