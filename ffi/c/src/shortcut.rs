//! How a short form tries its usual cases first, and leaves the rest to a twin.
//!
//! The twin is `extern "C"` so that the call is a jump, and the usual case pays for none of its stack frame.

use tagwire::abi::{guard, guard_or, required, tw_error_t};
use tagwire::{Context, Remote};

/// Runs `post`, and then `twin` if that has done nothing. The operation must be built inside `post`,
/// or the guard would take it through memory and know none of its constants.
#[inline(always)]
pub(crate) fn at_once(
    context: &mut Context,
    post: impl FnOnce(&mut Context) -> Option<tw_error_t>,
    twin: impl FnOnce(&mut Context) -> tw_error_t,
) -> tw_error_t {
    let done = guard_or(
        Some(tw_error_t::TW_PANICKED),
        #[inline(always)]
        || post(context),
    );
    done.unwrap_or_else(|| twin(context))
}

/// The result of a fetch that has been handed to the device.
#[inline(always)]
pub(crate) fn rung(context: &mut Context, remote: &Remote, is_posted: bool) -> tw_error_t {
    if is_posted { tw_error_t::TW_OK } else { report_refusal(context, remote) }
}

#[cold]
#[inline(never)]
extern "C" fn report_refusal(context: &mut Context, remote: &Remote) -> tw_error_t {
    guard(|| context.report_refusal(remote.rank()))
}

/// Unwraps each argument, or returns the error for the first that is null. One test at a time
/// compiles to fewer instructions than their conjunction.
macro_rules! require {
    ($($name:ident),+) => {$(
        let Some($name) = $name else { return $crate::shortcut::refuse_null(&stringify!($name)) };
    )+};
}
pub(crate) use require;

#[cold]
#[inline(never)]
#[allow(improper_ctypes_definitions)]
pub(crate) extern "C" fn refuse_null(name: &&'static str) -> tw_error_t {
    guard(|| required(None, name))
}

/// Returns from the entry point if the remote is mapped and `$attempt` has done the operation. That
/// only loads and stores, so it needs no guard.
macro_rules! try_mapped {
    ($remote:expr, $attempt:expr) => {
        if $remote.is_mapped() && $attempt {
            return tw_error_t::TW_OK;
        }
    };
}
pub(crate) use try_mapped;

/// Calls a twin that has these arguments and this guarded body.
macro_rules! twin {
    (|$($name:ident: $type:ty),+| $body:expr) => {{
        #[inline(never)]
        extern "C" fn twin($($name: $type),+) -> tw_error_t {
            guard(#[inline(always)] || $body)
        }
        twin($($name),+)
    }};
}
pub(crate) use twin;
