//! The operations, and what each does to the two ranks.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tagwire::Arrival;

use crate::Mode;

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
    /// Put, and set a word of the peer's
    PutSignalSet,
    /// Put, and add to a counter in the peer's inbox
    PutSignalSlot,
    /// Get, and add to a word of the peer's
    GetSignal,
    /// Get 8 blocks, with a gap behind each
    StridedGet,
    /// Put a list of 8 pieces, with a gap behind each
    VectorPut,
    /// Replace a word of the peer's if it holds a value, which it does
    CompareSwap,
    /// Read a word of the peer's atomically
    Fetch,
    /// Flip bits of a word of the peer's, and fetch its old value
    FetchXor,
    /// A fetch-or and a fetch-and in turn
    FetchOrAnd,
    /// Add to a word of the peer's, and fetch nothing
    Add,
    /// Set a word of the peer's atomically, and fetch nothing
    Set,
    /// A barrier of all ranks; latency only
    Barrier,
    /// Register memory, and deregister it; latency only
    Register,
    /// Allocate a region, and free it; latency only
    Allocate,
    /// Make a context, put a word with it, flush and drop it; latency only
    FirstContact,
    /// Drive progress with nothing to do; latency only
    EmptyPoll,
}

/// What an operation moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Put,
    Get,
    Message,
    Atomic,
    /// Nothing: it is a call that is timed for its own sake.
    Chore,
}

/// How the target hears of an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Notice {
    Event(Arrival),
    Word,
    Slot,
}

impl Op {
    /// Those that are measured when none is named.
    pub fn usual() -> &'static [Self] {
        &Self::value_variants()[..=Self::MessageHandled as usize]
    }

    /// Whether it can be measured in this mode.
    pub fn has(self, mode: Mode) -> bool {
        match self {
            // They block, so there are no bursts of them.
            _ if self.only_blocks() => mode == Mode::Latency,
            _ if self.is_batched() || self == Self::MessageHandled => mode == Mode::Rate,
            _ => true,
        }
    }

    pub(crate) fn kind(self) -> Kind {
        use Op::*;
        match self {
            Put | TaggedPut | PutSignal | PutSignalSet | PutSignalSlot | StridedPut | VectorPut
            | PutBatched | PutAdjacent => Kind::Put,
            Get | TaggedGet | GetSignal | StridedGet => Kind::Get,
            Message | MessageBatched | MessageHandled => Kind::Message,
            FetchAdd | FetchAdd32 | Swap | WaitThenSet | CompareSwap | Fetch | FetchXor
            | FetchOrAnd | Add | Set => Kind::Atomic,
            Barrier | Register | Allocate | FirstContact | EmptyPoll => Kind::Chore,
        }
    }

    pub(crate) fn notice(self) -> Option<Notice> {
        match self {
            Self::TaggedPut => Some(Notice::Event(Arrival::Put)),
            Self::TaggedGet => Some(Notice::Event(Arrival::Get)),
            Self::PutSignal | Self::PutSignalSet | Self::GetSignal => Some(Notice::Word),
            Self::PutSignalSlot => Some(Notice::Slot),
            _ => (self.kind() == Kind::Message).then_some(Notice::Event(Arrival::Message)),
        }
    }

    /// What the target's word holds after `count` operations, and so what the next one fetches.
    #[inline(always)]
    pub(crate) fn word_after(self, count: u64) -> u64 {
        match self {
            Self::Fetch => 0x0123_4567_89ab_cdef,
            Self::FetchAdd32 => u64::from(count as u32),
            Self::FetchOrAnd => count * (count % 2),
            _ => count,
        }
    }

    pub(crate) fn fetches(self) -> bool {
        self.kind() == Kind::Atomic && !matches!(self, Self::Add | Self::Set)
    }

    /// Whether its operand differs from one operation to the next.
    pub(crate) fn varies(self) -> bool {
        use Op::*;
        matches!(self, PutSignalSet | Swap | CompareSwap | FetchXor | FetchOrAnd | Set)
    }

    pub(crate) fn only_blocks(self) -> bool {
        self == Self::WaitThenSet || self.kind() == Kind::Chore
    }

    pub(crate) fn is_batched(self) -> bool {
        matches!(self, Self::PutBatched | Self::PutAdjacent | Self::MessageBatched)
    }

    pub(crate) fn has_blocks(self) -> bool {
        matches!(self, Self::StridedPut | Self::StridedGet | Self::VectorPut)
    }
}
