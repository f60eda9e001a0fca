//! Contexts: connections, batches, order and progress.

use std::mem::{MaybeUninit, transmute};

use crate::short_form::either;
use tagwire::abi::{Binding, Out, give, guard, guard_or, required, tw_error_t};
use tagwire::{Context, Engine, Error, Flush};

use crate::arguments::{create, free, ready, unbatched};
use crate::wait::timeout;

/// A flush that has been started. It is plain data, and needs no freeing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tw_flush_t {
    /// Opaque.
    pub words: [u64; 3],
}

/// What a connection can take without refusing.
#[repr(C)]
pub struct tw_room_t {
    /// Work requests. A post is accepted while two are left. `SIZE_MAX` where the CPU does the work.
    pub requests: usize,
    /// Tags and slot signals. One with a payload takes one for every 64 bytes of that and its 32-byte
    /// header.
    pub notifications: usize,
}

/// Makes a context that sends its notifications to each peer's inbox of the number `inbox`, usually
/// 0, and drains ours. No other rank takes part. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_context_create(
    engine: Option<&Engine>,
    inbox: usize,
    context: Option<&mut MaybeUninit<Option<Box<Context>>>>,
) -> tw_error_t {
    create(context, "context", || required(engine, "engine")?.context_for(inbox))
}

/// Ends any batch, flushes, and frees the context. Only `tw_flush` can report a failure.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_context_free(mut context: Option<Box<Context>>) {
    if context.as_mut().is_some_and(|context| Binding::of(context).is_batching()) {
        tw_batch_end(context.as_deref_mut());
    }
    free(context);
}

/// Makes the context's blocking calls give up with `TW_TIMED_OUT` after this long, or with 0 never. A
/// timeout cancels nothing. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_context_set_timeout(
    context: Option<&mut Context>,
    timeout_ns: u64,
) -> tw_error_t {
    guard(|| unbatched(context).map(|context| context.set_timeout(timeout(timeout_ns))))
}

/// Connects to `rank` now, so that the first operation does not wait for it.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_connect(context: Option<&mut Context>, rank: usize) -> tw_error_t {
    guard(|| unbatched(context)?.connect(rank))
}

/// The room left towards `rank`: zero for what is not connected yet. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_room(
    context: Option<&mut Context>,
    rank: usize,
    room: Option<&mut MaybeUninit<tw_room_t>>,
) -> tw_error_t {
    guard(|| {
        let left = unbatched(context)?.room(rank)?;
        required(room, "room")?
            .write(tw_room_t { requests: left.requests, notifications: left.notifications });
        Ok(())
    })
}

/// Opens a batch: what is posted may now be held, to share doorbells. That raises the rate and delays
/// the first operation. Until `tw_batch_end`, the context takes only posts and starts that do not
/// wait for a result; other calls give `TW_MISUSE`. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_batch_begin(context: Option<&mut Context>) -> tw_error_t {
    guard(|| unbatched(context).map(|context| Binding::of(context).begin_batch()))
}

/// Ends the batch. Everything is then as if posted without one. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_batch_end(context: Option<&mut Context>) -> tw_error_t {
    guard(|| {
        let context = Binding::of(required(context, "context")?);
        context.is_batching().then(|| context.end_batch()).ok_or(Error::Misuse("no batch is open"))
    })
}

/// Orders the context's operations: at each peer, those posted so far take effect before later ones.
/// It does not wait. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fence(context: Option<&mut Context>) -> tw_error_t {
    guard(|| unbatched(context)?.fence())
}

/// Waits until every operation posted so far has taken effect, so that any rank that looks sees it,
/// its buffers and results are the caller's, and its handler has run. Returns the first failure since
/// the last flush. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_flush(context: Option<&mut Context>) -> tw_error_t {
    guard(|| unbatched(context)?.flush())
}

/// Starts a flush without waiting for it. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_flush_start(
    context: Option<&mut Context>,
    flush: Option<&mut MaybeUninit<tw_flush_t>>,
) -> tw_error_t {
    guard(|| {
        // SAFETY: both are three integers.
        required(flush, "flush")?
            .write(unsafe { transmute::<Flush, tw_flush_t>(unbatched(context)?.start_flush()) });
        Ok(())
    })
}

/// Drives progress once. Returns what `tw_flush` would have by now, or else `TW_WOULD_BLOCK`.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_flush_test(
    context: Option<&mut Context>,
    flush: Option<&tw_flush_t>,
) -> tw_error_t {
    guard(|| {
        // SAFETY: both are three integers, and the context checks them.
        let flush = unsafe { transmute::<tw_flush_t, Flush>(*required(flush, "flush")?) };
        ready(unbatched(context)?.test_flush(flush)?.then_some(()))
    })
}

/// Advances the context's operations and, unless a progress thread does so, drains its inbox. `count`
/// is optional, and gets how many things happened. It fails while a death has not been acknowledged,
/// and once the job has been ended, but does its work all the same. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_progress(
    context: Option<&mut Context>,
    count: Option<&mut MaybeUninit<usize>>,
) -> tw_error_t {
    let mut count = count;
    either!(
        context,
        |count: Out<'_, usize>| unbatched(Some(context))?.progress().map(|done| give(count, done)),
        if true => context.finds_nothing().then(|| give(count.as_deref_mut(), 0))
    )
}
