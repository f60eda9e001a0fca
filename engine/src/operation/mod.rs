//! Operations as values: built, then posted on a [`Context`].

mod atomic;
mod get;
pub(crate) mod plan;
mod put;

pub use atomic::Atomic;
pub(crate) use atomic::WordOp;
pub use get::Get;
pub(crate) use put::{Bytes, SignalKind};
pub use put::{Put, Signal, Source};

use crate::{Context, Place, Slice, Target};

/// A [`Put`], a [`Get`] or an [`Atomic`].
pub trait Operation: Postable {}

/// Unnameable outside the crate, which seals [`Operation`].
pub trait Postable {
    /// Does the whole operation if it is one of the common, simple cases; otherwise nothing.
    fn express<const BATCH: bool>(&self, context: &mut Context) -> bool;

    fn describe(&self) -> Description<'_>;

    #[inline(always)]
    fn borrowed_length(&self) -> usize {
        0
    }
}

/// Any operation, for the path that handles every case.
pub struct Description<'a> {
    pub(crate) place: Place<'a>,
    pub(crate) action: Action<'a>,
    pub(crate) labels: Labels,
}

pub(crate) enum Action<'a> {
    Put { from: Bytes<'a>, signal: Option<SignalKind<'a>> },
    Get { into: Slice<'a> },
    Atomic { op: WordOp, result: Option<Slice<'a>> },
}

/// What every kind of operation can carry.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Labels {
    pub tag: u64,
    pub completion: Option<(Target, u64)>,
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
            self.labels.completion = Some((target, user_data));
            self
        }
    };
}
use label_methods;
