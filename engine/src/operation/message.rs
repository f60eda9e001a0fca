//! Active messages.

use super::{Action, Op, Operation, Options, Sealed, label_methods};
use crate::{Rank, Target};

/// Sends up to [`MAX_MESSAGE`](crate::MAX_MESSAGE) bytes to a target in a peer's inbox, which reads
/// them where they arrive. It needs no region, and its bytes are copied during the post.
///
/// ```
/// # use tagwire::{Engine, Message};
/// # let engine = Engine::start()?;
/// # let (mut context, peer) = (engine.context()?, engine.rank());
/// let mut letters = engine.inbox(0)?.queue(3, 16)?;
/// context.post(Message::new(peer, 3, b"hello").tag(42))?;
///
/// // At the peer:
/// let letter = letters.receive(&mut context)?;
/// assert_eq!((letter.tag, letter.bytes()), (42, &b"hello"[..]));
/// # Ok::<(), tagwire::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "an operation does nothing until it is posted"]
pub struct Message<'a> {
    rank: Rank,
    target: Target,
    bytes: &'a [u8],
    options: Options<'a>,
}

impl<'a> Message<'a> {
    /// Sends `bytes` to `target` at `rank`.
    #[inline(always)]
    pub fn new(rank: Rank, target: Target, bytes: &'a [u8]) -> Self {
        Self { rank, target, bytes, options: Options::default() }
    }

    label_methods!();
}

impl Operation for Message<'_> {}

impl Sealed for Message<'_> {
    #[inline(always)]
    fn op(&self) -> Op<'_> {
        Op {
            action: Action::Message { rank: self.rank, target: self.target, bytes: self.bytes },
            options: self.options,
        }
    }
}
