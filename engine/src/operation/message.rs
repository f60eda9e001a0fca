//! Active messages.

use super::{Action, Description, Labels, Operation, Postable, label_methods};
use crate::transport::{Record, RecordKind};
use crate::{Context, Rank, Target};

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
    pub(crate) rank: Rank,
    target: Target,
    pub(crate) bytes: &'a [u8],
    pub(crate) labels: Labels,
}

impl<'a> Message<'a> {
    /// Sends `bytes` to `target` at `rank`.
    #[inline(always)]
    pub fn new(rank: Rank, target: Target, bytes: &'a [u8]) -> Self {
        Self { rank, target, bytes, labels: Labels::default() }
    }

    label_methods!();

    #[inline(always)]
    pub(crate) fn record(&self) -> Record {
        let (kind, length) = (RecordKind::Message, self.bytes.len());
        Record {
            kind,
            target: self.target,
            payload: length as u32,
            tag: self.labels.tag,
            length: length as u64,
        }
    }
}

impl Operation for Message<'_> {}

impl Postable for Message<'_> {
    #[inline(always)]
    fn express<const BATCH: bool>(&self, context: &mut Context) -> bool {
        context.express_message::<BATCH>(self).is_some()
    }

    #[inline(always)]
    fn describe(&self) -> Description<'_> {
        let action = Action::Message { rank: self.rank, record: self.record(), bytes: self.bytes };
        Description { action, labels: self.labels }
    }

    #[inline(always)]
    fn labels(&mut self) -> &mut Labels {
        &mut self.labels
    }
}
