//! The body of a short form, compiled once for each link.
//!
//! A function saves every register that any of its branches needs. So an entry point only chooses the
//! link, and jumps to that link's copy of the first attempt. If that does nothing, a last copy makes the
//! call in full, and names any error.

use tagwire::abi::{guard_or, tw_error_t};

/// For what was made of a call's arguments. Their errors own nothing, and dropping one would take a call.
#[inline(always)]
pub(crate) fn valid<T>(made: tagwire::Result<T>) -> Option<T> {
    made.map_err(std::mem::forget).ok()
}

/// Runs a first attempt, and then `otherwise` if that has done nothing.
#[inline(always)]
pub(crate) fn attempt<C>(
    context: &mut C,
    first: impl FnOnce(&mut C) -> Option<()>,
    otherwise: impl FnOnce(&mut C) -> tw_error_t,
) -> tw_error_t {
    let done = guard_or(
        Some(tw_error_t::TW_PANICKED),
        #[inline(always)]
        || first(context).map(|()| tw_error_t::TW_OK),
    );
    done.unwrap_or_else(
        #[inline(always)]
        || otherwise(context),
    )
}

/// The whole body of an entry point that posts `$operation`, a `Result` made from these arguments.
/// `$is_mapped` may be wrong, at the price of time.
macro_rules! post_short {
    ($context:ident, |$remote:ident, $($name:ident: $type:ty),+| $operation:expr) => {
        post_short!($context, [$remote] |$($name: $type),+| $operation, if $remote.is_mapped())
    };
    ($context:ident, [$($remote:ident)?] |$($name:ident: $type:ty),+| $operation:expr, if $is_mapped:expr) => {{
        use $crate::short_form::{attempt, valid};

        #[cold]
        #[inline(never)]
        extern "C" fn in_full($context: Option<&mut Context>, $($remote: Option<&Remote>,)? $($name: $type),+) -> tw_error_t {
            guard(|| Binding::of(required($context, "context")?).post($operation?, true))
        }

        #[inline(never)]
        extern "C" fn mapped($context: &mut Context, $($remote: &Remote,)? $($name: $type),+) -> tw_error_t {
            $(let $remote = Some($remote);)?
            attempt(
                $context,
                #[inline(always)] |context| Binding::of(context).post_mapped(valid($operation)?).map(drop),
                #[inline(always)] |context| in_full(Some(context), $($remote,)? $($name),+),
            )
        }

        #[inline(never)]
        extern "C" fn by_nic<const MODE: usize>($context: &mut Context, $($remote: &Remote,)? $($name: $type),+) -> tw_error_t {
            $(let $remote = Some($remote);)?
            attempt(
                $context,
                #[inline(always)] |context| Binding::of(context).post_by_nic::<MODE>(valid($operation)?),
                #[inline(always)] |context| in_full(Some(context), $($remote,)? $($name),+),
            )
        }

        let Some($context) = $context else { return in_full(None, $($remote,)? $($name),+) };
        post_short!(@require [$($remote)?] in_full(Some($context), None, $($name),+));
        if $is_mapped {
            return mapped($context, $($remote,)? $($name),+);
        }
        match Binding::of($context).nic_mode() {
            Binding::DIRECT => by_nic::<{ Binding::DIRECT }>($context, $($remote,)? $($name),+),
            Binding::PORTABLE => by_nic::<{ Binding::PORTABLE }>($context, $($remote,)? $($name),+),
            _ => by_nic::<{ Binding::BATCHED }>($context, $($remote,)? $($name),+),
        }
    }};
    (@require [] $otherwise:expr) => {};
    (@require [$remote:ident] $otherwise:expr) => {
        let Some($remote) = $remote else { return $otherwise };
    };
}
pub(crate) use post_short;

/// The whole body of an entry point that tries `$first`, which gives an `Option`, and else runs `$body`.
macro_rules! either {
    ($context:ident, |$($name:ident: $type:ty),+| $body:expr, if $may_try:expr => $first:expr) => {{
        #[inline(never)]
        extern "C" fn in_full($context: Option<&mut Context>, $($name: $type),+) -> tw_error_t {
            guard(#[inline(always)] || {
                let $context = required($context, "context")?;
                $body
            })
        }

        let mut $context = $context;
        if $may_try && let Some($context) = $context.as_deref_mut() {
            let done = guard_or(Some(tw_error_t::TW_PANICKED), #[inline(always)] || $first.map(|()| tw_error_t::TW_OK));
            if let Some(outcome) = done {
                return outcome;
            }
        }
        in_full($context, $($name),+)
    }};
}
pub(crate) use either;

#[inline(always)]
pub(crate) fn is_mapped(remote: Option<&tagwire::Remote>) -> bool {
    remote.is_some_and(tagwire::Remote::is_mapped)
}
