//! Operations as values: built, then posted on a [`Context`].

mod again;
mod atomic;
mod condition;
mod get;
mod layout;
mod message;
mod number;
pub(crate) mod plan;
mod put;
mod signal;
mod word_op;

pub use atomic::Atomic;
pub(crate) use condition::{Verdict, WaitThenSet};
pub use get::Get;
pub(crate) use layout::{Layout, Pieces};
pub use layout::{Piece, Stride};
pub use message::Message;
pub use number::{AtomicPlace, Integer, Scalar, Typed};
pub(crate) use number::{Bits, Width};
pub(crate) use put::Bytes;
pub use put::{Put, Source};
pub use signal::Signal;
pub(crate) use signal::{Extras, SignalKind};
pub(crate) use word_op::WordOp;

use crate::transport::Record;
use crate::{Context, Place, Rank, Slice, Target};

/// A [`Put`], a [`Get`], an [`Atomic`] or a [`Message`].
pub trait Operation: Postable {}

/// Unnameable outside the crate, which seals [`Operation`].
pub trait Postable {
    /// Does the whole operation if it is one of the common, simple cases; otherwise nothing.
    fn express<const BATCH: bool>(&self, context: &mut Context) -> bool;

    fn describe(&self) -> Description<'_>;

    fn labels(&mut self) -> &mut Labels;

    #[inline(always)]
    fn borrowed_length(&self) -> usize {
        0
    }
}

/// Any operation, for the path that handles every case.
pub struct Description<'a> {
    pub(crate) action: Action<'a>,
    pub(crate) labels: Labels,
}

impl Description<'_> {
    #[inline(always)]
    pub(crate) fn rank(&self) -> Rank {
        match self.action {
            Action::Put { to: place, .. }
            | Action::Get { from: place, .. }
            | Action::Atomic { word: place, .. } => place.remote.rank,
            Action::Message { rank, .. } => rank,
        }
    }

    /// The target that it notifies in the peer's inbox.
    #[inline(always)]
    pub(crate) fn target(&self) -> Option<Target> {
        match &self.action {
            Action::Put { extras, .. } | Action::Get { extras, .. } => match extras.signal {
                Some(SignalKind::Notice(record)) => Some(record.target),
                _ => None,
            },
            Action::Message { record, .. } => Some(record.target),
            Action::Atomic { .. } => None,
        }
    }

    #[inline(always)]
    pub(crate) fn borrowed_length(&self) -> usize {
        if let Action::Put { from: Bytes::Borrowed(bytes), .. } = self.action {
            bytes.len()
        } else {
            0
        }
    }

    /// As [`Postable::express`].
    pub(crate) fn express<const BATCH: bool>(&self, context: &mut Context) -> bool {
        let labels = self.labels;
        match self.action {
            Action::Put { to, from, extras } => {
                Put { to, from, extras, labels }.express::<BATCH>(context)
            }
            Action::Get { from, into, extras } => {
                Get { from, into, extras, labels }.express::<BATCH>(context)
            }
            Action::Atomic { word, op, width, result } => {
                Atomic { word, op, width, result, labels }.express::<BATCH>(context)
            }
            Action::Message { rank, record, bytes } => {
                let mut message = Message::new(rank, record.target, bytes);
                message.labels = labels;
                message.express::<BATCH>(context)
            }
        }
    }
}

pub(crate) enum Action<'a> {
    Put { to: Place<'a>, from: Bytes<'a>, extras: Extras<'a> },
    Get { from: Place<'a>, into: Slice<'a>, extras: Extras<'a> },
    Atomic { word: Place<'a>, op: WordOp, width: Width, result: Option<Slice<'a>> },
    Message { rank: Rank, record: Record, bytes: &'a [u8] },
}

/// What every kind of operation can carry.
#[derive(Clone, Copy, Debug, Default)]
pub struct Labels {
    pub(crate) tag: u64,
    pub(crate) completion: Option<(Target, u64)>,
}

/// The builder methods that every kind of operation has.
macro_rules! label_methods {
    () => {
        /// Sets the tag that the operation's events carry. Tags are never matched.
        #[inline(always)]
        pub fn tag(mut self, tag: u64) -> Self {
            self.labels.tag = tag;
            self
        }

        /// Reports the end of the operation to a target of the posting context, with `user_data`.
        /// Its local buffer is the caller's again then. Without this, a flush covers it.
        #[inline(always)]
        pub fn on_completion(mut self, target: crate::Target, user_data: u64) -> Self {
            // The requests' number is as unknown to users as any other past the limit.
            let target =
                if target == crate::request::REQUEST { crate::Target::MAX } else { target };
            self.labels.completion = Some((target, user_data));
            self
        }
    };
}
use label_methods;

/// The builder methods of puts and gets. `$kind` is that of their tagged notification.
macro_rules! transfer_methods {
    ($kind:ident) => {
        /// Signals once, after the last byte has been moved, even if there are no bytes. A transfer
        /// has one signal: this replaces an earlier one.
        #[inline(always)]
        pub fn signal(mut self, signal: crate::Signal<'a>) -> Self {
            self.extras.signal = Some(signal.0);
            self
        }

        /// Sets the tag, and as the transfer's signal reports it, with this rank and the length, to a
        /// target in the peer's inbox.
        #[inline(always)]
        pub fn tagged(self, target: crate::Target, tag: u64) -> Self {
            let kind = crate::transport::RecordKind::$kind;
            self.tag(tag).signal(crate::Signal::notice(kind, target, tag))
        }

        /// Sends up to [`MAX_METADATA`](crate::MAX_METADATA) bytes along with the notification of
        /// [`Self::tagged`]. They are copied during the post.
        #[inline(always)]
        pub fn metadata(mut self, metadata: &'a [u8]) -> Self {
            self.extras.metadata = metadata;
            self
        }

        /// Moves only these blocks, with one completion and one signal for all. Where blocks overlap
        /// at the destination, their order is not defined.
        #[inline(always)]
        pub fn strided(mut self, stride: crate::Stride) -> Self {
            self.extras.layout = Some(super::Layout::Strided(stride));
            self
        }

        /// As [`Self::strided`], for any pieces.
        #[inline(always)]
        pub fn vector(mut self, pieces: &'a [crate::Piece]) -> Self {
            self.extras.layout = Some(super::Layout::Vector(pieces));
            self
        }
    };
}
use transfer_methods;
