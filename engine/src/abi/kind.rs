//! The C form of a request's kind.

use crate::{Class, Kind, Opcode};

/// A family of operations.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum tw_class_t {
    /// Puts and gets, with or without a tag or a signal.
    TW_CLASS_RMA = 0,
    /// Atomics.
    TW_CLASS_ATOMIC = 1,
    /// Active messages.
    TW_CLASS_MESSAGE = 2,
    /// Flushes.
    TW_CLASS_SYNCHRONISATION = 3,
    /// Barriers and allgathers.
    TW_CLASS_COLLECTIVE = 4,
}

impl From<Class> for tw_class_t {
    #[inline]
    fn from(value: Class) -> Self {
        match value {
            Class::Rma => Self::TW_CLASS_RMA,
            Class::Atomic => Self::TW_CLASS_ATOMIC,
            Class::Message => Self::TW_CLASS_MESSAGE,
            Class::Synchronisation => Self::TW_CLASS_SYNCHRONISATION,
            Class::Collective => Self::TW_CLASS_COLLECTIVE,
        }
    }
}

/// An exact operation. A transfer's layout and an atomic's type do not change it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum tw_opcode_t {
    /// A put that tells the peer nothing.
    TW_OPCODE_PUT = 0,
    /// A put that reports its tag to the peer's inbox.
    TW_OPCODE_TAGGED_PUT = 1,
    /// A put that signals a word or a slot.
    TW_OPCODE_PUT_SIGNAL = 2,
    /// A get that tells the peer nothing.
    TW_OPCODE_GET = 3,
    /// A get that reports its tag to the peer's inbox.
    TW_OPCODE_TAGGED_GET = 4,
    /// A get that signals a word or a slot.
    TW_OPCODE_GET_SIGNAL = 5,
    /// An active message.
    TW_OPCODE_MESSAGE = 6,
    /// An atomic read.
    TW_OPCODE_FETCH = 7,
    /// An atomic write. With a request it always fetches.
    TW_OPCODE_SWAP = 8,
    /// An atomic compare-swap.
    TW_OPCODE_COMPARE_SWAP = 9,
    /// An atomic add.
    TW_OPCODE_FETCH_ADD = 10,
    /// An atomic and.
    TW_OPCODE_FETCH_AND = 11,
    /// An atomic or.
    TW_OPCODE_FETCH_OR = 12,
    /// An atomic exclusive or.
    TW_OPCODE_FETCH_XOR = 13,
    /// A flush.
    TW_OPCODE_FLUSH = 14,
    /// A barrier.
    TW_OPCODE_BARRIER = 15,
    /// An allgather. Only tools see it, since it has no request.
    TW_OPCODE_ALLGATHER = 16,
    /// A wait-then-set. Only tools see it, since it has no request.
    TW_OPCODE_WAIT_THEN_SET = 17,
}

impl From<Opcode> for tw_opcode_t {
    #[inline]
    fn from(value: Opcode) -> Self {
        match value {
            Opcode::Put => Self::TW_OPCODE_PUT,
            Opcode::TaggedPut => Self::TW_OPCODE_TAGGED_PUT,
            Opcode::PutSignal => Self::TW_OPCODE_PUT_SIGNAL,
            Opcode::Get => Self::TW_OPCODE_GET,
            Opcode::TaggedGet => Self::TW_OPCODE_TAGGED_GET,
            Opcode::GetSignal => Self::TW_OPCODE_GET_SIGNAL,
            Opcode::Message => Self::TW_OPCODE_MESSAGE,
            Opcode::Fetch => Self::TW_OPCODE_FETCH,
            Opcode::Swap => Self::TW_OPCODE_SWAP,
            Opcode::CompareSwap => Self::TW_OPCODE_COMPARE_SWAP,
            Opcode::FetchAdd => Self::TW_OPCODE_FETCH_ADD,
            Opcode::FetchAnd => Self::TW_OPCODE_FETCH_AND,
            Opcode::FetchOr => Self::TW_OPCODE_FETCH_OR,
            Opcode::FetchXor => Self::TW_OPCODE_FETCH_XOR,
            Opcode::Flush => Self::TW_OPCODE_FLUSH,
            Opcode::Barrier => Self::TW_OPCODE_BARRIER,
            Opcode::Allgather => Self::TW_OPCODE_ALLGATHER,
            Opcode::WaitThenSet => Self::TW_OPCODE_WAIT_THEN_SET,
        }
    }
}

/// What a request or a status stands for.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tw_kind_t {
    /// The operation's class.
    pub family: tw_class_t,
    /// The exact operation.
    pub opcode: tw_opcode_t,
    /// Whether the request can be started many times.
    pub is_persistent: bool,
    /// The `TW_FIELD_*` bits of what its status defines on success.
    pub fields: u8,
}

impl From<Kind> for tw_kind_t {
    #[inline]
    fn from(kind: Kind) -> Self {
        Self {
            family: kind.class().into(),
            opcode: kind.opcode().into(),
            is_persistent: kind.is_persistent(),
            fields: kind.fields().bits(),
        }
    }
}
