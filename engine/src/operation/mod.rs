//! Operations as plain data: built, then posted on a context.

mod atomic;
mod condition;
mod get;
mod message;
mod number;
mod op;
mod put;
mod signal;

pub use atomic::Atomic;
pub(crate) use condition::{Verdict, WaitThenSet};
pub use get::Get;
pub use message::Message;
pub(crate) use number::Bits;
pub use number::{AtomicPlace, Integer, Scalar, Typed};
pub(crate) use op::{Action, Bytes, Op, Options, ResultPlace, SignalKind};
pub use put::{Put, Source};
pub use signal::Signal;

/// A [`Put`], a [`Get`], an [`Atomic`] or a [`Message`].
pub trait Operation: Sealed {}

/// Unnameable outside the crate. What it gives is of no use there either.
pub trait Sealed {
    fn op(&self) -> Op<'_>;
}

/// The builder methods that every kind of operation has.
macro_rules! label_methods {
    () => {
        /// Sets the tag that the operation's events carry. Tags are never matched.
        #[inline(always)]
        pub fn tag(mut self, tag: u64) -> Self {
            self.options.tag = tag;
            self
        }

        /// Reports the end of the operation to a target of the posting context, with `user_data`.
        /// Its local buffer is the caller's again then. Without this, a flush covers it.
        #[inline(always)]
        pub fn on_completion(mut self, target: crate::Target, user_data: u64) -> Self {
            // The requests' number is as unknown to users as any other past the limit.
            let target =
                if target == crate::request::REQUEST { crate::Target::MAX } else { target };
            self.options.completion = Some((target, user_data));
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
            self.options.signal = Some(signal.0);
            self
        }

        /// Sets the tag, and as the transfer's signal reports it, with this rank and the length, to a
        /// target in the peer's inbox.
        #[inline(always)]
        pub fn tagged(self, target: crate::Target, tag: u64) -> Self {
            let kind = crate::wire::RecordKind::$kind;
            self.tag(tag).signal(crate::Signal::notice(kind, target, tag))
        }

        /// Sends up to [`MAX_METADATA`](crate::MAX_METADATA) bytes along with the notification of
        /// [`Self::tagged`]. They are copied during the post.
        #[inline(always)]
        pub fn metadata(mut self, metadata: &'a [u8]) -> Self {
            self.options.metadata = metadata;
            self
        }

        /// Moves only these blocks, with one completion and one signal for all. Where blocks overlap
        /// at the destination, their order is not defined.
        #[inline(always)]
        pub fn strided(mut self, stride: crate::Stride) -> Self {
            self.options.layout = Some(crate::transport::Layout::Strided(stride));
            self
        }

        /// As [`Self::strided`], for any pieces.
        #[inline(always)]
        pub fn vector(mut self, pieces: &'a [crate::Piece]) -> Self {
            self.options.layout = Some(crate::transport::Layout::Vector(pieces));
            self
        }
    };
}
use transfer_methods;
