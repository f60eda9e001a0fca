//! The short forms of atomics.

use std::mem::MaybeUninit;

use tagwire::abi::{Binding, Out, give, guard, guard_or, invalid, required, tw_error_t};
use tagwire::{Atomic, Context, Region, Remote, Result};

use crate::arguments::unbatched;
use crate::descriptor::atomic;
use crate::descriptor::tw_action_t::{self, *};
use crate::short_form::{either, is_mapped, post_short, valid};
use crate::transfers::place;
use crate::wait::tw_type_t::*;
use crate::wait::{comparison, word_type};

/// Whether an atomic on this type works on 64 bits.
#[inline(always)]
pub(crate) fn is_wide(r#type: u32) -> Result<bool> {
    match word_type(r#type)? {
        TW_U64 | TW_I64 => Ok(true),
        TW_U32 | TW_I32 => Ok(false),
        TW_U16 | TW_I16 => Err(invalid("type", "is too narrow for an atomic")),
    }
}

#[inline(always)]
fn any_atomic(
    remote: Option<&Remote>,
    offset: usize,
    [action, r#type]: [u32; 2],
    [expected, value]: [u64; 2],
) -> Result<Atomic<'_>> {
    let (word, action) = (place(remote, offset)?, tw_action_t::of(action)?);
    if matches!(action, TW_PUT | TW_GET | TW_MESSAGE) {
        return Err(invalid("action", "is not an atomic"));
    }
    Ok(match is_wide(r#type)? {
        true => atomic(action, word, expected, value),
        false => atomic(action, word.of(), expected as u32, value as u32),
    })
}

#[inline(always)]
fn with_result<'a>(
    atomic: Result<Atomic<'a>>,
    region: Option<&'a Region>,
    offset: usize,
) -> Result<Atomic<'a>> {
    Ok(atomic?.result_to(required(region, "region")?, offset))
}

/// The whole body of an entry point that waits for the old value of `$atomic`, and so may not be in a batch.
macro_rules! fetch_short {
    ($context:ident, $old:ident, |$remote:ident, $($name:ident: $type:ty),+| $atomic:expr) => {{
        let mut $old = $old;
        either!(
            $context,
            |$remote: Option<&Remote>, $($name: $type,)+ $old: Out<'_, u64>| {
                Binding::of(unbatched(Some($context))?).fetch($atomic?).map(|bits| give($old, bits))
            },
            if is_mapped($remote) => {
                let bits = Binding::of(valid(unbatched(Some($context)))?).post_mapped(valid($atomic)?);
                bits.map(|bits| give($old.as_deref_mut(), bits))
            }
        )
    }};
}

/// Adds to the aligned `uint64_t` at `offset`, atomically. It fetches nothing and does not wait.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_add(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    value: u64,
) -> tw_error_t {
    post_short!(context, |remote, offset: usize, value: u64| {
        place(remote, offset).map(|word| Atomic::fetch_add(word, value))
    })
}

/// As `tw_add`, and waits for the word's old value. `old` is optional. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fetch_add(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    value: u64,
    old: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    fetch_short!(context, old, |remote, offset: usize, value: u64| place(remote, offset)
        .map(|word| Atomic::fetch_add(word, value)))
}

/// As `tw_add`. The old value is in the aligned word at `region_offset` after the next flush.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fetch_add_region(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    value: u64,
    region: Option<&Region>,
    region_offset: usize,
) -> tw_error_t {
    post_short!(context, |remote,
                          offset: usize,
                          value: u64,
                          region: Option<&Region>,
                          region_offset: usize| {
        with_result(
            place(remote, offset).map(|word| Atomic::fetch_add(word, value)),
            region,
            region_offset,
        )
    })
}

/// Writes `value` if the aligned `uint64_t` at `offset` holds `expected`, and waits for its old
/// value. `old` is optional. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_compare_swap(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    expected: u64,
    value: u64,
    old: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    fetch_short!(context, old, |remote, offset: usize, expected: u64, value: u64| {
        place(remote, offset).map(|word| Atomic::compare_swap(word, expected, value))
    })
}

/// Does any atomic `action` (a `tw_action_t`) on a word of any `type` (a `tw_type_t`), and waits for
/// its old value. Only `TW_COMPARE_SWAP` uses `expected`. `old` is optional.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_atomic(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    action: u32,
    r#type: u32,
    expected: u64,
    value: u64,
    old: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    fetch_short!(context, old, |remote,
                                offset: usize,
                                action: u32,
                                r#type: u32,
                                expected: u64,
                                value: u64| {
        any_atomic(remote, offset, [action, r#type], [expected, value])
    })
}

/// As `tw_atomic`, without waiting. The old value is in the aligned word of that type at
/// `region_offset` after the next flush. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_atomic_region(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    action: u32,
    r#type: u32,
    expected: u64,
    value: u64,
    region: Option<&Region>,
    region_offset: usize,
) -> tw_error_t {
    post_short!(context, |remote,
                          offset: usize,
                          action: u32,
                          r#type: u32,
                          expected: u64,
                          value: u64,
                          region: Option<&Region>,
                          region_offset: usize| {
        with_result(
            any_atomic(remote, offset, [action, r#type], [expected, value]),
            region,
            region_offset,
        )
    })
}

/// Waits until a 32- or 64-bit word of any rank compares (a `tw_compare_t`) with `value`, then sets it
/// to `replacement` atomically. `seen` is optional, and gets the value that met the condition. After
/// `TW_TIMED_OUT` the word has not been set. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_wait_then_set(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    r#type: u32,
    compare: u32,
    value: u64,
    replacement: u64,
    seen: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    guard(|| {
        let (context, compare, new) = (unbatched(context)?, comparison(compare)?, replacement);
        let word = required(remote, "remote")?.at(offset);
        let bits = match word_type(r#type)? {
            TW_U64 => context.wait_then_set(word, compare, value, new)?,
            TW_I64 => context.wait_then_set(word.of(), compare, value as i64, new as i64)? as u64,
            TW_U32 => context.wait_then_set(word.of(), compare, value as u32, new as u32)?.into(),
            TW_I32 => {
                (context.wait_then_set(word.of(), compare, value as i32, new as i32)? as u32).into()
            }
            TW_U16 | TW_I16 => return Err(invalid("type", "is too narrow for an atomic")),
        };
        give(seen, bits);
        Ok(())
    })
}
