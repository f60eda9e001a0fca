//! The calls that start operations.

use super::Context;
use crate::clock::{Backoff, turn};
use crate::completion::refuse_in_handler;
use crate::memory::{Exposed, View};
use crate::operation::plan::Plan;
use crate::operation::{Description, Layout, Width, WordOp};
use crate::tool::Cause;
use crate::{
    Atomic, Cost, Error, MAX_COPIED, Message, Opcode, Operation, Place, Put, Rank, Request, Result,
    Signal, Source, Stride, Target,
};

/// What a post does when it finds no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    Wait,
    Refuse,
    /// For handlers: it waits its turn in the backlog.
    Queue,
}

impl Context {
    /// Starts an operation without waiting, or refuses it whole with [`Error::WouldBlock`].
    ///
    /// On success its first work request is with the device. Any further steps, as of a transfer
    /// longer than the send queue, advance in this context's progress. It takes borrowed bytes up to
    /// [`MAX_COPIED`], and regions of any size.
    #[inline(always)]
    pub fn try_post(&mut self, operation: impl Operation) -> Result<()> {
        if operation.borrowed_length() <= MAX_COPIED && operation.express::<false>(self) {
            return Ok(());
        }
        std::hint::cold_path();
        self.post_described(&operation.describe(), Manner::Refuse)
    }

    /// Starts an operation of any size, driving progress until all its steps have been taken. It does
    /// not wait for the completion.
    #[inline(always)]
    pub fn post(&mut self, operation: impl Operation) -> Result<()> {
        if operation.express::<false>(self) {
            return Ok(());
        }
        std::hint::cold_path();
        self.post_described(&operation.describe(), Manner::Wait)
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

    /// Fills `into` from a peer's region, and waits for the bytes.
    #[inline(always)]
    pub fn get(&mut self, from: Place<'_>, into: &mut [u8]) -> Result<()> {
        turn::offer();
        let into = Exposed::from(into);
        self.get_mapped(from, into).map_or_else(|| self.fetch_into(from, None, into), Ok)
    }

    /// As [`Self::get`], for these blocks only.
    pub fn get_strided(&mut self, from: Place<'_>, into: &mut [u8], stride: Stride) -> Result<()> {
        let layout = Layout::Strided(stride);
        let (extent, into) = (layout.extent(), Exposed::from(into));
        from.check(self.core().key, extent.remote, crate::Rights::READ)?;
        Error::check_range(0, extent.local, into.len())?;
        let get = |context: &mut Self| context.fetch_far(from, None, (into, Some(layout)));
        if self.gate.is_watched() {
            self.watch_call((Opcode::Get, from.remote.rank, extent.length), get)
        } else {
            get(self)
        }
    }

    /// What `operation` would take on a connection that is made and idle, outside a batch. It posts
    /// nothing, and fails for bad input as a post would, except that it does not ask about targets.
    pub fn cost(&mut self, operation: impl Operation) -> Result<Cost> {
        let description = operation.describe();
        let plan = Plan::new(&description, self.core().key)?;
        self.core().job.peer(plan.rank)?;
        let (connection, resources) = self.connection(plan.rank);
        Ok(connection.cost(&plan, resources))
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

    /// Returns the word's old bits.
    #[inline(always)]
    pub(super) fn fetch_word(&mut self, Atomic { word, op, width, .. }: Atomic<'_>) -> Result<u64> {
        turn::offer();
        if let Some(value) = self.atomic_mapped(word, op, width) {
            return Ok(value);
        }
        let mut value = [0; 8];
        self.fetch_into(word, Some((op, width)), Exposed::from(&mut value[..]))?;
        Ok(u64::from_ne_bytes(value))
    }

    #[inline(never)]
    fn fetch_into(
        &mut self,
        place: Place<'_>,
        op: Option<(WordOp, Width)>,
        buffer: Exposed<'_>,
    ) -> Result<()> {
        if self.gate.is_watched() {
            self.fetch_watched(place, op, buffer)
        } else {
            self.fetch_far(place, op, (buffer, None))
        }
    }

    #[inline(always)]
    pub(super) fn fetch_far(
        &mut self,
        place: Place<'_>,
        op: Option<(WordOp, Width)>,
        (buffer, layout): (Exposed<'_>, Option<Layout<'_>>),
    ) -> Result<()> {
        /// Unless all results have come, sees to it that none is written to the buffer later.
        struct Loan<'a>(&'a mut Context, Rank);

        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                if let Some(Some(connection)) = self.0.connections.get_mut(self.1) {
                    connection.forget_caller();
                }
            }
        }

        refuse_in_handler()?;
        // SAFETY: the view never goes into the backlog. Its only other copies are in pending
        // requests, which have all ended if this succeeds, and which `Loan` clears if it does not.
        #[allow(unsafe_code)]
        let buffer = unsafe { View::unowned(buffer) };
        let rank = place.remote.rank;
        let loan = Loan(self, rank);
        let express = |context: &mut Self| context.fetch_for_caller(place, op, &buffer);
        let awaited = if layout.is_none()
            && express(loan.0).or_else(|| loan.0.ring_unwatched(express)).is_some()
        {
            loan.0.connection(rank).0.awaited()
        } else {
            let mut plan = Plan::into_caller(place, op, (buffer, layout), loan.0.core().key)?;
            if !loan.0.submit(&mut plan)? {
                loan.0.wait_for_room(&mut plan)?;
            }
            let mut awaited = loan.0.connection(rank).0.awaited();
            awaited.failures = plan.progress.failures;
            awaited
        };
        loan.0.block_on(|context| context.connection(rank).0.has_delivered(awaited))?;
        std::mem::forget(loan);
        Ok(())
    }

    #[inline(never)]
    pub(super) fn post_described(
        &mut self,
        description: &Description<'_>,
        manner: Manner,
    ) -> Result<()> {
        if self.gate.is_watched() {
            return self.post_watched(description, manner, &mut Request::default());
        }
        self.post_unwatched(description, manner)
    }

    #[inline(always)]
    pub(super) fn post_unwatched(
        &mut self,
        description: &Description<'_>,
        manner: Manner,
    ) -> Result<()> {
        let mut plan = Plan::empty(description.rank());
        self.plan(&mut plan, description, manner)?;
        self.take(&mut plan, manner)
    }

    /// Makes every check that needs no connection.
    #[inline(always)]
    pub(super) fn plan<'a>(
        &self,
        plan: &mut Plan<'a>,
        description: &Description<'a>,
        manner: Manner,
    ) -> Result<()> {
        plan.fill(description, self.resources.key)?;
        if manner == Manner::Refuse {
            let what = "a borrowed slice that is posted without blocking";
            Error::check_limit(what, plan.borrowed_length(), MAX_COPIED)?;
        }
        Ok(())
    }

    /// The general path.
    #[inline(always)]
    pub(super) fn take(&mut self, plan: &mut Plan<'_>, manner: Manner) -> Result<()> {
        match manner {
            Manner::Wait => refuse_in_handler()?,
            Manner::Refuse => {}
            Manner::Queue if self.is_closing => return Err(Self::DROPPED),
            Manner::Queue => plan.is_unattended = true,
        }
        match (self.has_room_for_event(plan)?, manner) {
            (false, Manner::Refuse) => return Err(self.refuse(plan.rank, Cause::Target)),
            (false, Manner::Wait) => {
                // Runs the handlers. A full queue overflows instead, as only our caller may empty it.
                self.step();
                self.note_stall(plan.rank, Cause::Target, None);
            }
            _ => {}
        }
        if self.submit(plan)? { Ok(()) } else { self.take_stalled(plan, manner) }
    }

    #[cold]
    fn take_stalled(&mut self, plan: &mut Plan<'_>, manner: Manner) -> Result<()> {
        if manner == Manner::Wait {
            let outcome = self.wait_for_room(plan);
            let may_go_on = plan.progress.steps > 0 && plan.borrowed_length() <= MAX_COPIED;
            if !(may_go_on && matches!(outcome, Err(Error::TimedOut | Error::Woken))) {
                return outcome;
            }
            self.keep_wake(&outcome);
        } else {
            let cause = self.obstacle(plan);
            if manner == Manner::Refuse && plan.progress.steps == 0 {
                return Err(self.refuse(plan.rank, cause));
            }
            self.note_stall(plan.rank, cause, None);
        }
        let rank = plan.rank;
        self.connection(rank).0.queue(std::mem::replace(plan, Plan::empty(rank)).into_owned());
        self.track(rank);
        Ok(())
    }

    #[inline]
    fn has_room_for_event(&mut self, plan: &Plan<'_>) -> Result<bool> {
        let Some(ending) = &plan.completion else { return Ok(true) };
        let (rank, target) = (self.core().job.rank, ending.target);
        self.resources
            .local
            .has_room(target)
            .map_or_else(|| Err(Error::UnknownTarget { rank, target }), Ok)
    }

    /// Drives progress until the plan's last step has been taken.
    fn wait_for_room(&mut self, plan: &mut Plan<'_>) -> Result<()> {
        let (cause, since) = (self.obstacle(plan), self.core().ticks());
        let (mut backoff, mut steps) = (Backoff::new(self.timeout), 0);
        let mut wait = || loop {
            let worked = self.drive() > 0 || plan.progress.steps > steps;
            backoff.pause_unless(self.wakeup.as_ref(), &*self.core().clock, worked)?;
            steps = plan.progress.steps;
            if self.submit(plan)? {
                return Ok(());
            }
        };
        let outcome = wait();
        self.note_stall(plan.rank, cause, Some(since));
        outcome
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

    /// Takes as many of the plan's steps as there is room for. True if that was all.
    #[inline]
    fn submit(&mut self, plan: &mut Plan<'_>) -> Result<bool> {
        self.attend()?;
        self.reopen_if_seen();
        let presence = self.core().job.require_present(plan.rank);
        if plan.progress.steps == 0 {
            presence.clone()?;
        }
        let is_batching = self.is_batching;
        let (connection, resources) = self.connection(plan.rank);
        let outcome = presence.and_then(|()| connection.submit(plan, resources));
        if let (Err(error), 1..) = (&outcome, plan.progress.steps) {
            connection.stop_chunks(error, resources);
        }
        if !is_batching {
            connection.ring(resources);
        }
        self.track(plan.rank);
        outcome
    }
}
