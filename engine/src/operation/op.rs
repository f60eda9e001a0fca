//! Any operation, as its builder has left it.

use crate::transport::{Destination, Layout};
use crate::wire::{RecordKind, Width, WordOp};
use crate::{Place, Rank, Slice, Target};

#[derive(Clone, Copy)]
pub struct Op<'a> {
    pub(crate) action: Action<'a>,
    pub(crate) options: Options<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Action<'a> {
    Put { to: Place<'a>, from: Bytes<'a> },
    Get { from: Place<'a>, into: ResultPlace<'a> },
    Atomic { word: Place<'a>, op: WordOp, width: Width, result: Option<ResultPlace<'a>> },
    Message { rank: Rank, target: Target, bytes: &'a [u8] },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Bytes<'a> {
    Borrowed(&'a [u8]),
    Region(Slice<'a>),
}

#[derive(Clone, Copy)]
pub(crate) enum ResultPlace<'a> {
    Region(Slice<'a>),
    /// The buffer of a call that waits.
    Caller(Destination<'a>),
}

/// What the builders' methods set. Only a put or a get has the last three.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options<'a> {
    pub tag: u64,
    /// The target, and the user's data for it.
    pub completion: Option<(Target, u64)>,
    pub signal: Option<SignalKind<'a>>,
    pub metadata: &'a [u8],
    pub layout: Option<Layout<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum SignalKind<'a> {
    Word(Place<'a>, WordOp),
    /// A tagged one has the operation's tag in place of a value.
    Notice {
        kind: RecordKind,
        target: Target,
        value: u64,
    },
}

impl Options<'_> {
    #[inline(always)]
    pub(crate) fn is_tagged(&self) -> bool {
        matches!(self.signal, Some(SignalKind::Notice { kind, .. }) if kind.is_tagged())
    }
}

impl ResultPlace<'_> {
    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Region(slice) => slice.length,
            Self::Caller(buffer) => buffer.bytes().len(),
        }
    }
}

impl Op<'_> {
    #[inline(always)]
    pub(crate) fn rank(&self) -> Rank {
        match self.action {
            Action::Put { to: place, .. }
            | Action::Get { from: place, .. }
            | Action::Atomic { word: place, .. } => place.remote.rank,
            Action::Message { rank, .. } => rank,
        }
    }

    /// The size of its local buffer, or of its word.
    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        match self.action {
            Action::Put { from: Bytes::Borrowed(bytes), .. } | Action::Message { bytes, .. } => {
                bytes.len()
            }
            Action::Put { from: Bytes::Region(slice), .. } => slice.length,
            Action::Get { into, .. } => into.len(),
            Action::Atomic { width, .. } => width as usize,
        }
    }

    /// The bytes that it moves.
    #[inline(always)]
    pub(crate) fn length(&self) -> usize {
        self.options.layout.map_or(self.size(), |layout| layout.extent().length)
    }

    /// The bytes of a put that must be copied if it has to wait.
    #[inline(always)]
    pub(crate) fn borrowed_length(&self) -> usize {
        if let Action::Put { from: Bytes::Borrowed(bytes), .. } = self.action {
            bytes.len()
        } else {
            0
        }
    }
}
