//! What a binding to another language needs, where a batch is not a closure.

use super::Context;
use super::issue::Origin;
use super::submit::IfFull;
use crate::device::encoders;
use crate::{Atomic, Operation, Place, Rank, Request, Result};

/// A context, or its batch if one is open.
///
/// An entry point cannot be inlined into its caller, and saves every register that any of its branches
/// needs. So a post's first attempt is offered here for each link alone.
pub struct Binding<'a>(&'a mut Context);

impl<'a> Binding<'a> {
    /// Outside a batch, on the direct path.
    pub const DIRECT: usize = 0;
    /// Outside a batch, on the portable path.
    pub const PORTABLE: usize = 1;
    /// In a batch, on either.
    pub const BATCHED: usize = 2;

    /// For the length of one call.
    #[inline(always)]
    pub fn of(context: &'a mut Context) -> Self {
        Self(context)
    }

    /// Opens a batch, as [`Context::batch`] does for the length of its closure.
    #[inline]
    pub fn begin_batch(self) {
        self.0.batch = Self::BATCHED;
    }

    /// Ends any batch that is open, and posts what it holds.
    #[inline]
    pub fn end_batch(self) {
        self.0.end_batch();
    }

    /// Whether a batch is open.
    #[inline(always)]
    pub fn is_batching(&self) -> bool {
        self.0.is_batching()
    }

    #[inline(always)]
    fn origin(&self) -> Origin {
        if self.0.is_batching() { Origin::Batch } else { Origin::Call }
    }

    /// As [`Context::post`], or without `waits` as [`Context::try_post`].
    #[inline(always)]
    pub fn post(self, operation: impl Operation, waits: bool) -> Result<()> {
        let (op, if_full) = (operation.op(), if_full(waits));
        if self.0.may_attempt(&op, if_full) && self.0.attempt_any(&op) {
            return Ok(());
        }
        self.0.submit(&op, if_full, None)
    }

    /// Whether `rank`'s inbox is known to be reached by loads and stores.
    #[inline(always)]
    pub fn is_mapped(&self, rank: Rank) -> bool {
        self.0.is_near(rank) == Some(true)
    }

    /// Which of [`Self::post_by_nic`]'s copies may succeed: [`Self::DIRECT`], [`Self::PORTABLE`] or another.
    #[inline(always)]
    pub fn nic_mode(&self) -> usize {
        self.0.batch | usize::from(self.0.is_portable)
    }

    /// Posts an operation if it is work requests that can go now. Otherwise it does nothing. `MODE`
    /// spares it a look at the batch, outside of which the doorbell is never left out.
    #[inline(always)]
    pub fn post_by_nic<const MODE: usize>(self, operation: impl Operation) -> Option<()> {
        let (context, op) = (self.0, &operation.op());
        let is_issued = if const { MODE == Self::DIRECT } {
            context.attempt_by_nic::<{ encoders::DIRECT }>(op, Origin::Call)
        } else if const { MODE == Self::PORTABLE } {
            context.attempt_by_nic::<{ encoders::PORTABLE }>(op, Origin::Call)
        } else {
            context.is_batching() && context.attempt_by_nic::<{ encoders::BOTH }>(op, Origin::Batch)
        };
        is_issued.then_some(())
    }

    /// Does an operation if it is only loads and stores that can go now, and returns the old value of a
    /// word that it changes. Otherwise it does nothing.
    #[inline(always)]
    pub fn post_mapped(self, operation: impl Operation) -> Option<u64> {
        self.0.attempt_mapped(&operation.op())
    }

    /// The same for [`Context::get`].
    #[inline(always)]
    pub fn get_mapped(self, from: Place<'_>, into: &mut [u8]) -> Option<()> {
        self.0.get_mapped(None, from, into.into())
    }

    /// Does any atomic, as [`Context::fetch_add`] does an add, and returns the word's old bits. Its
    /// result and completion are not used.
    #[inline(always)]
    pub fn fetch(self, atomic: Atomic<'_>) -> Result<u64> {
        self.0.fetch_word(atomic)
    }

    /// As [`Context::request`], or without `waits` as [`Context::try_request`].
    #[inline(always)]
    pub fn request(self, operation: impl Operation, waits: bool) -> Result<Request> {
        let origin = self.origin();
        self.0.request_op(operation.op(), origin, if_full(waits))
    }

    /// As [`Context::start`], or without `waits` as [`Context::try_start`].
    #[inline(always)]
    pub fn start(self, request: &mut Request, waits: bool) -> Result<()> {
        let origin = self.origin();
        self.0.start_from(request, origin, if_full(waits))
    }
}

#[inline(always)]
fn if_full(waits: bool) -> IfFull {
    if waits { IfFull::Wait } else { IfFull::Refuse }
}
