//! An operation whose first attempt has done nothing: naming its fault, or else taking it through its
//! connection, with whatever waiting that needs.

use super::Context;
use super::check::{Checked, check_fully};
use super::connection::Cursor;
use super::issue::Origin;
use crate::clock::Backoff;
use crate::completion::refuse_in_handler;
use crate::operation::Op;
use crate::tool::Cause;
use crate::transport::Buffer;
use crate::{Error, MAX_COPIED, Request, Result};

/// What a post does when it finds no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfFull {
    Wait,
    Refuse,
    /// For handlers: it waits its turn in the backlog.
    Defer,
}

impl Context {
    /// The whole of every post.
    #[inline(always)]
    pub(super) fn post_op(&mut self, op: Op<'_>, origin: Origin, if_full: IfFull) -> Result<()> {
        if self.may_attempt(&op, if_full) && self.attempt(&op, origin) {
            return Ok(());
        }
        std::hint::cold_path();
        // A copy, so that the operation lies in memory only on this branch.
        self.submit(&{ op }, if_full, None)
    }

    #[inline(always)]
    pub(super) fn may_attempt(&self, op: &Op<'_>, if_full: IfFull) -> bool {
        match if_full {
            IfFull::Wait => true,
            IfFull::Refuse => op.borrowed_length() <= MAX_COPIED,
            IfFull::Defer => !self.is_closing,
        }
    }

    /// `request` is the operation's, for tools.
    #[inline(never)]
    pub(super) fn submit(
        &mut self,
        op: &Op<'_>,
        if_full: IfFull,
        request: Option<&mut Request>,
    ) -> Result<()> {
        if if_full != IfFull::Defer && self.attempt_served(op) {
            return Ok(());
        }
        if if_full == IfFull::Wait && self.reap(op.rank()) && self.attempt_any(op) {
            return Ok(());
        }
        let checked = check_fully(op, self.resources.key)?;
        if if_full == IfFull::Refuse {
            let what = "a borrowed slice that is posted without blocking";
            Error::check_limit(what, op.borrowed_length(), MAX_COPIED)?;
        }
        if self.gate.is_watched() {
            return self.submit_watched(op, &checked, if_full, request);
        }
        self.submit_checked(&checked, if_full)
    }

    #[inline]
    pub(super) fn submit_checked(&mut self, op: &Checked<'_>, if_full: IfFull) -> Result<()> {
        match (self.has_room_for_event(op)?, if_full) {
            (_, IfFull::Defer) if self.is_closing => return Err(Self::DROPPED),
            (false, IfFull::Refuse) => return Err(self.refuse(op.rank, Cause::Target)),
            (false, IfFull::Wait) => {
                refuse_in_handler()?;
                // Runs the handlers. A full queue overflows instead, as only our caller may empty it.
                self.step();
                self.note_stall(op.rank, Cause::Target, None);
            }
            _ => {}
        }
        let mut cursor = Cursor::new(if_full == IfFull::Defer);
        if self.advance(op, &mut cursor)? { Ok(()) } else { self.stall(op, cursor, if_full) }
    }

    #[cold]
    fn stall(&mut self, op: &Checked<'_>, mut cursor: Cursor, if_full: IfFull) -> Result<()> {
        if if_full == IfFull::Wait {
            let outcome = self.wait_for_room(op, &mut cursor);
            let may_go_on = cursor.has_begun() && borrowed_length(op) <= MAX_COPIED;
            if !(may_go_on
                && matches!(outcome, Err(Error::TimedOut | Error::Woken | Error::InHandler)))
            {
                return outcome;
            }
            self.keep_wake(&outcome);
        } else {
            let cause = self.obstacle(op);
            if if_full == IfFull::Refuse && !cursor.has_begun() {
                return Err(self.refuse(op.rank, cause));
            }
            self.note_stall(op.rank, cause, None);
        }
        self.connection(op.rank).0.defer(op, cursor);
        self.track(op.rank);
        Ok(())
    }

    #[inline]
    fn has_room_for_event(&mut self, op: &Checked<'_>) -> Result<bool> {
        let Some(done) = &op.step.done else { return Ok(true) };
        let (rank, target) = (self.core().job.rank, done.target);
        self.resources.local.has_room(target).ok_or(Error::UnknownTarget { rank, target })
    }

    /// Drives progress until the operation's last step has been taken.
    pub(super) fn wait_for_room(&mut self, op: &Checked<'_>, cursor: &mut Cursor) -> Result<()> {
        refuse_in_handler()?;
        let (cause, since) = (self.obstacle(op), self.core().ticks());
        let (mut backoff, mut steps) = (Backoff::new(self.timeout), 0);
        let mut wait = || loop {
            let worked = self.drive() > 0 || cursor.steps > steps;
            backoff.pause_unless(self.wakeup.as_ref(), &*self.core().clock, worked)?;
            steps = cursor.steps;
            if self.advance(op, cursor)? {
                return Ok(());
            }
        };
        let outcome = wait();
        self.note_stall(op.rank, cause, Some(since));
        outcome
    }

    /// Takes as many of the operation's steps as there is room for. True if that was all.
    pub(super) fn advance(&mut self, op: &Checked<'_>, cursor: &mut Cursor) -> Result<bool> {
        self.attend()?;
        self.reopen_if_seen();
        let presence = self.core().job.require_present(op.rank);
        if presence.is_err() && !cursor.has_begun() {
            return presence.map(|()| false);
        }
        let is_batched = self.is_batching() && !cursor.is_unattended;
        let (connection, resources) = self.connection(op.rank);
        let outcome = presence.and_then(|()| connection.submit(op, cursor, is_batched, resources));
        if let (Err(error), true) = (&outcome, cursor.has_begun()) {
            connection.stop_chunks(error, resources);
        }
        if !is_batched {
            connection.ring(resources);
        }
        self.track(op.rank);
        outcome
    }
}

/// The bytes that deferring it would copy.
fn borrowed_length(op: &Checked<'_>) -> usize {
    match op.step.transfer.map(|transfer| transfer.buffer) {
        Some(Buffer::From(source)) if source.region.is_none() => source.bytes.len(),
        _ => 0,
    }
}
