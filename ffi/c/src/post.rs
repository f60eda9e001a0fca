//! Posting any operation.

use std::mem::MaybeUninit;
use std::ptr::null;

use tagwire::abi::{Binding, guard, required, tw_error_t};
use tagwire::{Context, Cost, MAX_COPIED, Operation, Poster, Result, TargetCpu};

use crate::arguments::unbatched;
use crate::descriptor::tw_action_t::*;
use crate::descriptor::tw_signal_t::*;
use crate::descriptor::{Taker, translate, translate_fields, tw_op_t};
use crate::short_form::{attempt, is_mapped, valid};

/// The part that the peer's CPU takes in an operation.
#[repr(C)]
pub enum tw_target_cpu_t {
    /// None.
    TW_CPU_UNUSED = 0,
    /// Its notification is delivered once the peer drains its inbox.
    TW_CPU_POLLS = 1,
    /// The peer's CPU does some of it: a thread that is polling, or else its service thread.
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

/// The first attempt of a post, as in a short form.
struct Attempt<'a, const MODE: usize>(&'a mut Context);

/// As a mode: not by the NIC.
const MAPPED: usize = usize::MAX;

impl<const MODE: usize> Taker<Option<()>> for Attempt<'_, MODE> {
    #[inline(always)]
    fn take(self, operation: impl Operation) -> Result<Option<()>> {
        Ok(match MODE {
            MAPPED => Binding::of(self.0).post_mapped(operation).map(drop),
            _ => Binding::of(self.0).post_by_nic::<MODE>(operation),
        })
    }
}

#[cold]
#[inline(never)]
unsafe extern "C" fn post_in_full(
    context: Option<&mut Context>,
    op: *const tw_op_t,
    waits: bool,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| unsafe { translate(op, Posting { context: required(context, "context")?, waits }) })
}

/// Stands for each atomic action.
const ATOMIC: u32 = u32::MAX;

/// For a descriptor with this action and signal, and no metadata or layout. As constants, they spare the
/// translation and the post every test for the others.
#[inline(never)]
unsafe extern "C" fn post_as<const ACTION: u32, const SIGNAL: u32, const MODE: usize>(
    context: &mut Context,
    op: &tw_op_t,
    waits: bool,
) -> tw_error_t {
    attempt(
        context,
        #[inline(always)]
        |context| {
            let known = tw_op_t {
                action: if ACTION == ATOMIC { op.action.max(TW_FETCH as u32) } else { ACTION },
                signal: SIGNAL,
                metadata: null(),
                metadata_length: 0,
                stride: null(),
                pieces: null(),
                piece_count: 0,
                ..*op
            };
            // SAFETY: the header's contract.
            valid(unsafe { translate_fields(&known, Attempt::<MODE>(context)) })?
        },
        // SAFETY: the header's contract.
        #[inline(always)]
        |context| unsafe { post_in_full(Some(context), op, waits) },
    )
}

#[inline(always)]
unsafe fn post(context: Option<&mut Context>, op: *const tw_op_t, waits: bool) -> tw_error_t {
    const PUT: u32 = TW_PUT as u32;
    const GET: u32 = TW_GET as u32;
    const MESSAGE: u32 = TW_MESSAGE as u32;
    const NONE: u32 = TW_SIGNAL_NONE as u32;
    const TAG: u32 = TW_SIGNAL_TAG as u32;
    const SET: u32 = TW_SIGNAL_SET as u32;
    const ADD: u32 = TW_SIGNAL_ADD as u32;

    // SAFETY: the header's contract, and the struct is read only once its size is known to be ours.
    unsafe {
        let Some(context) = context else { return post_in_full(None, op, waits) };
        if op.is_null() || op.cast::<usize>().read() != size_of::<tw_op_t>() {
            return post_in_full(Some(context), op, waits);
        }
        let op = &*op;
        let extras = op.metadata_length | op.stride.addr() | op.pieces.addr() | op.piece_count;
        macro_rules! shaped {
            ($action:ident, $signal:ident) => {{
                let is_mapped = match $action {
                    MESSAGE => Binding::of(context).is_mapped(op.rank),
                    _ => is_mapped(op.remote.as_ref()),
                };
                match Binding::of(context).nic_mode() {
                    _ if is_mapped => post_as::<$action, $signal, MAPPED>(context, op, waits),
                    Binding::DIRECT => {
                        post_as::<$action, $signal, { Binding::DIRECT }>(context, op, waits)
                    }
                    Binding::PORTABLE => {
                        post_as::<$action, $signal, { Binding::PORTABLE }>(context, op, waits)
                    }
                    _ => post_as::<$action, $signal, { Binding::BATCHED }>(context, op, waits),
                }
            }};
        }
        match (op.action, op.signal) {
            _ if extras != 0 || !waits && op.length > MAX_COPIED => {
                post_in_full(Some(context), op, waits)
            }
            // Ahead of the others' table.
            (action, signal) if action | signal == PUT | NONE => shaped!(PUT, NONE),
            (PUT, TAG) => shaped!(PUT, TAG),
            (PUT, SET) => shaped!(PUT, SET),
            (PUT, ADD) => shaped!(PUT, ADD),
            (GET, NONE) => shaped!(GET, NONE),
            (MESSAGE, NONE) => shaped!(MESSAGE, NONE),
            (action, NONE) if action >= TW_FETCH as u32 => shaped!(ATOMIC, NONE),
            _ => post_in_full(Some(context), op, waits),
        }
    }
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
