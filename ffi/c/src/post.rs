//! Posting any operation.

use std::mem::MaybeUninit;

use tagwire::abi::{Binding, guard, required, tw_error_t};
use tagwire::{Context, Cost, Operation, Poster, Result, TargetCpu};

use crate::arguments::unbatched;
use crate::descriptor::{Taker, translate, tw_op_t};

/// The part that the peer's CPU takes in an operation.
#[repr(C)]
pub enum tw_target_cpu_t {
    /// None.
    TW_CPU_UNUSED = 0,
    /// Its notification is delivered once the peer drains its inbox.
    TW_CPU_POLLS = 1,
    /// The peer's service thread does some of it.
    TW_CPU_SERVES = 2,
}

/// What an operation takes.
#[repr(C)]
pub struct tw_cost_t {
    /// The work requests that this rank posts. Zero on shared memory.
    pub requests: usize,
    /// What the peer's CPU must do.
    pub target_cpu: tw_target_cpu_t,
    /// Whether it is a loop of compare-swaps, for which `requests` is the least.
    pub may_repeat: bool,
}

/// Posts on a context or in its open batch.
pub(crate) struct Posting<'a> {
    pub context: &'a mut Context,
    /// For room. Otherwise it refuses.
    pub waits: bool,
}

impl Taker<()> for Posting<'_> {
    #[inline(always)]
    fn take(self, operation: impl Operation) -> Result<()> {
        Binding::of(self.context).post(operation, self.waits)
    }
}

#[inline(never)]
unsafe extern "C" fn post(
    context: Option<&mut Context>,
    op: *const tw_op_t,
    waits: bool,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(
        #[inline(always)]
        || unsafe { translate(op, Posting { context: required(context, "context")?, waits }) },
    )
}

impl Taker<()> for &mut Poster<'_> {
    fn take(self, operation: impl Operation) -> Result<()> {
        self.post(operation)
    }
}

impl Taker<Cost> for &mut Context {
    fn take(self, operation: impl Operation) -> Result<Cost> {
        self.cost(operation)
    }
}

/// Starts an operation of any size, driving progress until all its steps have been taken. It does not
/// wait for the completion. Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_post(context: Option<&mut Context>, op: *const tw_op_t) -> tw_error_t {
    // SAFETY: the header's contract.
    unsafe { post(context, op, true) }
}

/// Starts an operation without waiting, or refuses it whole with `TW_WOULD_BLOCK`. It takes `bytes`
/// up to `TW_MAX_COPIED`, and regions of any size. Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_try_post(
    context: Option<&mut Context>,
    op: *const tw_op_t,
) -> tw_error_t {
    // SAFETY: the header's contract.
    unsafe { post(context, op, false) }
}

/// Starts an operation from a handler. It never blocks and never refuses for lack of room: what
/// cannot go now is kept, in order. If it fails later, an inbox reports that in the next wait or
/// progress call, and a context in its next flush. An inbox's handler posts on the inbox's own
/// context, which has no targets, so it cannot ask for a `completion`. Threads: the handler's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_poster_post(
    poster: Option<&mut Poster<'_>>,
    op: *const tw_op_t,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| unsafe { translate(op, required(poster, "poster")?) })
}

/// What an operation would take on an idle connection, outside a batch. It posts nothing.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_cost(
    context: Option<&mut Context>,
    op: *const tw_op_t,
    cost: Option<&mut MaybeUninit<tw_cost_t>>,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let Cost { requests, may_repeat, target_cpu, .. } =
            unsafe { translate(op, unbatched(context)?) }?;
        let target_cpu = match target_cpu {
            TargetCpu::Unused => tw_target_cpu_t::TW_CPU_UNUSED,
            TargetCpu::Polls => tw_target_cpu_t::TW_CPU_POLLS,
            TargetCpu::Serves => tw_target_cpu_t::TW_CPU_SERVES,
        };
        required(cost, "cost")?.write(tw_cost_t { requests, target_cpu, may_repeat });
        Ok(())
    })
}
