//! The body of a short form, compiled once for each kind of link.
//!
//! Loads and stores need no stack frame, and a function has one on all its paths or on none. So the
//! entry point has only those, and jumps to the same code for every other case.

/// The whole body of an entry point that posts `$operation`, a `Result` made from these arguments.
macro_rules! post_short {
    ($context:ident, |$($name:ident: $type:ty),+| $operation:expr, if $is_mapped:expr) => {
        $crate::short_form::either!(
            $context,
            |$($name: $type),+| Binding::of($context).post($operation?, true),
            if $is_mapped => Binding::of($context).post_mapped($operation.ok()?).map(drop)
        )
    };
}
pub(crate) use post_short;

/// Tries `$mapped`, which gives an `Option`, and otherwise runs `$body` out of line.
macro_rules! either {
    ($context:ident, |$($name:ident: $type:ty),+| $body:expr, if $is_mapped:expr => $mapped:expr) => {{
        #[inline(never)]
        extern "C" fn any_link($context: Option<&mut Context>, $($name: $type),+) -> tw_error_t {
            guard(#[inline(always)] || {
                let $context = required($context, "context")?;
                $body
            })
        }

        let mut $context = $context;
        if $is_mapped && let Some($context) = $context.as_deref_mut() {
            let attempt = guard_or(Some(tw_error_t::TW_PANICKED), #[inline(always)] || $mapped.map(|()| tw_error_t::TW_OK));
            if let Some(outcome) = attempt {
                return outcome;
            }
        }
        any_link($context, $($name),+)
    }};
}
pub(crate) use either;

#[inline(always)]
pub(crate) fn is_mapped(remote: Option<&tagwire::Remote>) -> bool {
    remote.is_some_and(tagwire::Remote::is_mapped)
}
