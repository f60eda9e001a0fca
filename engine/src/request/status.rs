//! What a test or a wait tells of a request that it has retired.

use super::{Fields, Kind, Opcode};
use crate::operation::Op;
use crate::{Error, Rank, Result, Scalar};

/// How a request ended. It stays valid after the request is gone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the operation may have failed: look at `result`"]
pub struct Status {
    subject: Subject,
    value: u64,
    error: Option<Box<Error>>,
}

/// The part of a status that is known from the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Subject {
    pub kind: Kind,
    pub rank: Rank,
    pub tag: u64,
    pub length: usize,
}

impl Subject {
    /// A flush or a barrier.
    pub(crate) fn bare(opcode: Opcode, is_persistent: bool) -> Self {
        Self { kind: Kind::new(opcode, is_persistent), rank: 0, tag: 0, length: 0 }
    }

    #[inline(always)]
    pub(crate) fn of(op: &Op<'_>, is_persistent: bool) -> Self {
        let kind = Kind::new(Opcode::of(op), is_persistent);
        Self { kind, rank: op.rank(), tag: op.options.tag, length: op.length() }
    }
}

impl Status {
    #[inline(always)]
    pub(super) fn new(subject: &Subject, value: u64, error: Option<Box<Error>>) -> Self {
        // Field by field, so that those which the caller does not read are never loaded.
        let &Subject { kind, rank, tag, length } = subject;
        Self { subject: Subject { kind, rank, tag, length }, value, error }
    }

    /// Out of the memory that a call returned it in, or the inlined path would have to use that too.
    #[inline(always)]
    pub(super) fn unpacked(self) -> Self {
        Self::new(&self.subject, self.value, self.error)
    }

    /// Whether the operation succeeded, and if not, why.
    #[inline]
    pub fn result(&self) -> Result<()> {
        self.error.as_deref().cloned().map_or(Ok(()), Err)
    }

    /// What the request stood for.
    #[inline]
    pub fn kind(&self) -> Kind {
        self.subject.kind
    }

    /// The fields that are defined: those of its kind, less the value after a failure. The methods
    /// of the others return None.
    #[inline]
    pub fn fields(&self) -> Fields {
        self.kind().fields() - if self.error.is_some() { Fields::VALUE } else { Fields::empty() }
    }

    /// The peer.
    #[inline]
    pub fn rank(&self) -> Option<Rank> {
        self.fields().contains(Fields::RANK).then_some(self.subject.rank)
    }

    /// The operation's tag.
    #[inline]
    pub fn tag(&self) -> Option<u64> {
        self.fields().contains(Fields::TAG).then_some(self.subject.tag)
    }

    /// The bytes that the operation was to move.
    #[inline]
    pub fn length(&self) -> Option<usize> {
        self.fields().contains(Fields::LENGTH).then_some(self.subject.length)
    }

    /// The bits that an atomic's word held before.
    #[inline]
    pub fn value(&self) -> Option<u64> {
        self.fields().contains(Fields::VALUE).then_some(self.value)
    }

    /// [`Self::value`] as the type of the atomic's word.
    #[inline]
    pub fn value_as<T: Scalar>(&self) -> Option<T> {
        self.value().map(T::from_word)
    }
}
