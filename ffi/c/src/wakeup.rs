//! Ending a blocked wait from another thread.

use std::mem::MaybeUninit;

use tagwire::abi::{guard, tw_error_t};
use tagwire::{Context, Wakeup};

use crate::arguments::{create, free, query, unbatched};

/// A wakeup with no wake pending. Give it to a wait in `tw_wait_t`, or to a context's blocking calls
/// with `tw_context_set_wakeup`. It belongs to no engine. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_wakeup_create(
    wakeup: Option<&mut MaybeUninit<Option<Box<Wakeup>>>>,
) -> tw_error_t {
    create(wakeup, "wakeup", || Ok(Wakeup::new()))
}

/// Ends one wait that has this wakeup with `TW_WOKEN`, cancelling nothing: one that is blocked now, or
/// else the next that would block. Pending wakes count as one. It changes neither errno nor the last
/// failure. Threads: any, and signal handlers.
#[unsafe(no_mangle)]
pub extern "C" fn tw_wake(wakeup: Option<&Wakeup>) -> tw_error_t {
    // No guard: recording a failure could allocate, and nothing here can panic.
    wakeup.map(Wakeup::wake).map_or(tw_error_t::TW_INVALID_ARGUMENT, |()| tw_error_t::TW_OK)
}

/// Takes back the pending wake, and says whether there was one. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_wakeup_take(wakeup: Option<&Wakeup>) -> bool {
    query(wakeup, false, Wakeup::take)
}

/// Frees the handle, which no wait may be using. A context may still have it. Threads: one per wakeup.
#[unsafe(no_mangle)]
pub extern "C" fn tw_wakeup_free(wakeup: Option<Box<Wakeup>>) {
    free(wakeup);
}

/// Makes the context's blocking calls give up with `TW_WOKEN` once `wakeup` is woken, or with null
/// never. That leaves the operation as a timeout does. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_context_set_wakeup(
    context: Option<&mut Context>,
    wakeup: Option<&Wakeup>,
) -> tw_error_t {
    guard(|| unbatched(context).map(|context| context.set_wakeup(wakeup.cloned())))
}
