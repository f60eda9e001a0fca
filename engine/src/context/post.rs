//! The calls that start operations.

use super::Context;
use super::check::check_fully;
use super::issue::Origin;
use super::submit::IfFull;
use crate::clock::Backoff;
use crate::completion::refuse_in_handler;
use crate::{Cost, Message, Operation, Place, Put, Rank, Result, Signal, Source, Target};

impl Context {
    /// Starts an operation without waiting, or refuses it whole with [`Error::WouldBlock`](crate::Error::WouldBlock).
    ///
    /// On success its first work request is with the device. Any further steps, as of a transfer
    /// longer than the send queue, advance in this context's progress. It takes borrowed bytes up to
    /// [`MAX_COPIED`](crate::MAX_COPIED), and regions of any size.
    #[inline(always)]
    pub fn try_post(&mut self, operation: impl Operation) -> Result<()> {
        self.post_op(operation.op(), Origin::Call, IfFull::Refuse)
    }

    /// Starts an operation of any size, driving progress until all its steps have been taken. It does
    /// not wait for the completion.
    ///
    /// A swap, and, or or xor that is a [loop](Cost::may_repeat) has then made its first attempt. Any
    /// further ones are made in this context's progress.
    #[inline(always)]
    pub fn post(&mut self, operation: impl Operation) -> Result<()> {
        self.post_op(operation.op(), Origin::Call, IfFull::Wait)
    }

    /// [`Self::post`]s a plain [`Put`].
    #[inline(always)]
    pub fn put<'a>(&mut self, to: Place<'a>, from: impl Into<Source<'a>>) -> Result<()> {
        self.post(Put::new(to, from))
    }

    /// [`Self::post`]s a [`Put`] with a [`Signal`].
    #[inline(always)]
    pub fn put_signal<'a>(
        &mut self,
        to: Place<'a>,
        from: impl Into<Source<'a>>,
        signal: Signal<'a>,
    ) -> Result<()> {
        self.post(Put::new(to, from).signal(signal))
    }

    /// [`Self::post`]s a [`Put`] that reports `tag` to `target` in the peer's inbox.
    #[inline(always)]
    pub fn tagged_put<'a>(
        &mut self,
        to: Place<'a>,
        from: impl Into<Source<'a>>,
        target: Target,
        tag: u64,
    ) -> Result<()> {
        self.post(Put::new(to, from).tagged(target, tag))
    }

    /// [`Self::post`]s a [`Message`].
    #[inline(always)]
    pub fn send(&mut self, rank: Rank, target: Target, bytes: &[u8]) -> Result<()> {
        self.post(Message::new(rank, target, bytes))
    }

    /// What `operation` would take on a connection that is made and idle, outside a batch. It posts
    /// nothing, and fails for bad input as a post would, except that it does not ask about targets.
    pub fn cost(&mut self, operation: impl Operation) -> Result<Cost> {
        let op = operation.op();
        let checked = check_fully(&op, self.core().key)?;
        self.core().job.peer(checked.rank)?;
        Ok(self.connection(checked.rank).0.cost(&checked))
    }

    /// Connects to `rank` now, so that the first operation does not wait for it.
    pub fn connect(&mut self, rank: Rank) -> Result<()> {
        self.block_on(|context| {
            context.attend()?;
            context.core().job.require_present(rank)?;
            let (connection, resources) = context.connection(rank);
            let is_connected = connection.connect(resources);
            context.track(rank);
            is_connected
        })
    }

    /// Drives progress until `is_done`.
    #[inline]
    pub(super) fn block_on(
        &mut self,
        mut is_done: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<()> {
        refuse_in_handler()?;
        let mut backoff = Backoff::new(self.timeout);
        loop {
            // The inbox comes last, so that it never stands between a completion and the caller.
            let own = self.step();
            if is_done(self)? {
                return Ok(());
            }
            let arrived = self.drain_inbox();
            backoff.pause_unless(self.wakeup.as_ref(), &*self.core().clock, own + arrived > 0)?;
        }
    }
}
