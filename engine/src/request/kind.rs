//! The kind query: what a request stands for, and which fields of its status mean something.

use crate::operation::{Action, Op};
use crate::wire::WordOp;

/// What a [`Request`](crate::Request) or a [`Status`](crate::Status) stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// It fills a word, since the compiler would copy padding along.
pub struct Kind {
    opcode: Opcode,
    is_persistent: u32,
}

/// A family of operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    /// Puts and gets, with or without a tag or a signal.
    Rma,
    /// Atomics.
    Atomic,
    /// Active messages.
    Message,
    /// Flushes.
    Synchronisation,
    /// Barriers and allgathers.
    Collective,
}

/// An exact operation. A transfer's layout and an atomic's type do not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Opcode {
    /// A put that tells the peer nothing.
    Put,
    /// A put that reports its tag to the peer's inbox.
    TaggedPut,
    /// A put that signals a word or a slot.
    PutSignal,
    /// A get that tells the peer nothing.
    Get,
    /// A get that reports its tag to the peer's inbox.
    TaggedGet,
    /// A get that signals a word or a slot.
    GetSignal,
    /// An active message.
    Message,
    /// An atomic read.
    Fetch,
    /// An atomic write. With a request it always fetches.
    Swap,
    /// An atomic compare-swap.
    CompareSwap,
    /// An atomic add.
    FetchAdd,
    /// An atomic and.
    FetchAnd,
    /// An atomic or.
    FetchOr,
    /// An atomic exclusive or.
    FetchXor,
    /// A flush.
    Flush,
    /// A barrier.
    Barrier,
    /// An allgather. Only tools see it, since it has no request.
    Allgather,
    /// A wait-then-set. Only tools see it, since it has no request.
    WaitThenSet,
}

bitflags::bitflags! {
    /// Fields of a [`Status`](crate::Status).
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Fields: u8 {
        /// The peer.
        const RANK = 1;
        /// The operation's tag.
        const TAG = 2;
        /// The length in bytes.
        const LENGTH = 4;
        /// What an atomic's word held before.
        const VALUE = 8;
    }
}

impl Kind {
    #[inline(always)]
    pub(super) fn new(opcode: Opcode, is_persistent: bool) -> Self {
        Self { opcode, is_persistent: is_persistent.into() }
    }

    /// The operation's family.
    #[inline]
    pub fn class(self) -> Class {
        use Opcode::*;
        match self.opcode {
            Put | TaggedPut | PutSignal | Get | TaggedGet | GetSignal => Class::Rma,
            Fetch | Swap | CompareSwap | FetchAdd | FetchAnd | FetchOr | FetchXor | WaitThenSet => {
                Class::Atomic
            }
            Message => Class::Message,
            Flush => Class::Synchronisation,
            Barrier | Allgather => Class::Collective,
        }
    }

    /// The exact operation.
    #[inline]
    pub fn opcode(self) -> Opcode {
        self.opcode
    }

    /// Whether the request can be started many times.
    #[inline]
    pub fn is_persistent(self) -> bool {
        self.is_persistent != 0
    }

    /// The fields that a status of this kind defines when its operation succeeds.
    #[inline]
    pub fn fields(self) -> Fields {
        match self.class() {
            Class::Synchronisation | Class::Collective => Fields::empty(),
            Class::Atomic => Fields::all(),
            Class::Rma | Class::Message => Fields::all() - Fields::VALUE,
        }
    }
}

impl Opcode {
    pub(crate) const COUNT: usize = Self::WaitThenSet as usize + 1;

    /// In lower case, with underscores.
    pub fn name(self) -> &'static str {
        const NAMES: [&str; Opcode::COUNT] = [
            "put",
            "tagged_put",
            "put_signal",
            "get",
            "tagged_get",
            "get_signal",
            "message",
            "fetch",
            "swap",
            "compare_swap",
            "fetch_add",
            "fetch_and",
            "fetch_or",
            "fetch_xor",
            "flush",
            "barrier",
            "allgather",
            "wait_then_set",
        ];
        NAMES[self as usize]
    }

    #[inline(always)]
    pub(super) fn of(op: &Op<'_>) -> Self {
        let (is_tagged, signals) = (op.options.is_tagged(), op.options.signal.is_some());
        match &op.action {
            Action::Put { .. } if is_tagged => Self::TaggedPut,
            Action::Put { .. } if signals => Self::PutSignal,
            Action::Put { .. } => Self::Put,
            Action::Get { .. } if is_tagged => Self::TaggedGet,
            Action::Get { .. } if signals => Self::GetSignal,
            Action::Get { .. } => Self::Get,
            Action::Message { .. } => Self::Message,
            Action::Atomic { op, .. } => Self::of_atomic(*op),
        }
    }

    #[inline(always)]
    fn of_atomic(op: WordOp) -> Self {
        match op {
            WordOp::Fetch => Self::Fetch,
            WordOp::Swap(_) | WordOp::Set(_) => Self::Swap,
            WordOp::CompareSwap { .. } => Self::CompareSwap,
            WordOp::Add(_) => Self::FetchAdd,
            WordOp::And(_) => Self::FetchAnd,
            WordOp::Or(_) => Self::FetchOr,
            WordOp::Xor(_) => Self::FetchXor,
        }
    }
}
