//! The body of a short form, compiled once for each link.
//!
//! A function saves every register that any of its branches needs. So an entry point only chooses the
//! link, and jumps to that link's copy of the first attempt. If that does nothing, a last copy makes the
//! call in full, and names any error.

use tagwire::abi::{guard_or, tw_error_t};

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
    ($context:ident, |$($name:ident: $type:ty),+| $operation:expr, if $is_mapped:expr) => {{
        use $crate::short_form::attempt;

        #[cold]
        #[inline(never)]
        extern "C" fn in_full($context: Option<&mut Context>, $($name: $type),+) -> tw_error_t {
            guard(|| Binding::of(required($context, "context")?).post($operation?, true))
        }

        #[inline(never)]
        extern "C" fn mapped($context: &mut Context, $($name: $type),+) -> tw_error_t {
            attempt(
                $context,
                #[inline(always)] |context| Binding::of(context).post_mapped($operation.ok()?).map(drop),
                #[inline(always)] |context| in_full(Some(context), $($name),+),
            )
        }

        #[inline(never)]
        extern "C" fn by_nic<const IS_BATCHED: bool>($context: &mut Context, $($name: $type),+) -> tw_error_t {
            attempt(
                $context,
                #[inline(always)] |context| Binding::of(context).post_by_nic::<IS_BATCHED>($operation.ok()?),
                #[inline(always)] |context| in_full(Some(context), $($name),+),
            )
        }

        let Some($context) = $context else { return in_full(None, $($name),+) };
        if $is_mapped {
            mapped($context, $($name),+)
        } else if Binding::of($context).is_batching() {
            by_nic::<true>($context, $($name),+)
        } else {
            by_nic::<false>($context, $($name),+)
        }
    }};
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
