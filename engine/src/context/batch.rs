//! Two restricted ways to post on a context: inside a batch, and inside a handler.

use super::issue::Origin;
use super::submit::IfFull;
use super::{Binding, Context};
use crate::{Operation, Place, Put, Result, Source};

/// Posts operations that may be held and chained under one doorbell. See [`Context::batch`].
pub struct Batch<'a>(pub(super) &'a mut Context);

impl Context {
    /// Runs `work`, and lets what it posts share doorbells. That raises the rate and delays the
    /// first operation. By the time this returns, everything is as if posted without a batch.
    ///
    /// ```
    /// # let engine = tagwire::Engine::start()?;
    /// # let (mut context, region) = (engine.context()?, engine.allocate(4096)?);
    /// # let peer = engine.import(region.handle())?;
    /// context.batch(|batch| (0..64).try_for_each(|word| batch.put(peer.at(word * 8), &[1; 8])))?;
    /// context.flush()?;
    /// # assert_eq!(region.load(63 * 8)?, 0x0101_0101_0101_0101);
    /// # Ok::<(), tagwire::Error>(())
    /// ```
    #[inline]
    pub fn batch<T>(&mut self, work: impl FnOnce(&mut Batch<'_>) -> T) -> T {
        self.batch = Binding::BATCHED;
        work(&mut Batch(self))
    }

    #[inline]
    pub(super) fn end_batch(&mut self) {
        self.batch = 0;
        if self.attend().is_ok() {
            self.ring_all();
        }
    }
}

impl Batch<'_> {
    /// As [`Context::post`].
    #[inline(always)]
    pub fn post(&mut self, operation: impl Operation) -> Result<()> {
        self.0.post_op(operation.op(), Origin::Batch, IfFull::Wait)
    }

    /// As [`Context::try_post`]. After a refusal, end the batch to drive progress.
    #[inline(always)]
    pub fn try_post(&mut self, operation: impl Operation) -> Result<()> {
        self.0.post_op(operation.op(), Origin::Batch, IfFull::Refuse)
    }

    /// As [`Context::put`].
    #[inline(always)]
    pub fn put<'a>(&mut self, to: Place<'a>, from: impl Into<Source<'a>>) -> Result<()> {
        self.post(Put::new(to, from))
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.0.end_batch();
    }
}

/// Lets a handler post: on its inbox's own context, or on the context that it belongs to.
pub struct Poster<'a>(pub(super) &'a mut Context);

impl<'a> Poster<'a> {
    #[inline]
    pub(crate) fn new(context: &'a mut Context) -> Self {
        Self(context)
    }

    /// Starts an operation of any size. It never blocks and never refuses for lack of room: what
    /// cannot go now is kept, in order, and goes in later progress. If it fails then, an inbox
    /// reports that in the next wait or progress call, and a context in its next flush.
    #[inline(always)]
    pub fn post(&mut self, operation: impl Operation) -> Result<()> {
        self.0.post_op(operation.op(), Origin::Handler, IfFull::Defer)
    }
}
