//! The short forms of atomics.

use std::mem::MaybeUninit;

use tagwire::abi::{Out, give, guard, invalid, required, tw_error_t};
use tagwire::{Atomic, AtomicPlace, Context, Error, Integer, Region, Remote, Result};

use crate::arguments::unbatched;
use crate::descriptor::atomic;
use crate::descriptor::tw_action_t::{self, *};
use crate::post::post;
use crate::shortcut::{at_once, require, rung, try_mapped, twin};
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

/// The usual case of a call that waits for its result, and so may not be made in a batch.
#[inline(always)]
fn fetch_mapped(context: &mut Context, atomic: Atomic<'_>) -> Option<u64> {
    context.open_batch().is_none().then(|| context.fetch_at_once(atomic))?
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
    require!(remote, context);
    try_mapped!(
        remote,
        context.fetch_at_once(Atomic::fetch_add(remote.at(offset), value)).is_some()
    );
    twin!(|context: &mut Context, remote: &Remote, offset: usize, value: u64| {
        post(Some(context), Atomic::fetch_add(remote.at(offset), value))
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
    require!(remote, context);
    if let Some(value) = fetch_mapped(context, Atomic::fetch_add(remote.at(offset), value)) {
        give(old, value);
        return tw_error_t::TW_OK;
    }
    twin!(|context: &mut Context, remote: &Remote, offset: usize, value: u64, old: Out<'_, u64>| {
        unbatched(Some(context))?.fetch_add(remote.at(offset), value).map(|value| give(old, value))
    })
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
    require!(remote, region, context);
    let add = Atomic::fetch_add(remote.at(offset), value).result_to(region, region_offset);
    try_mapped!(remote, context.fetch_at_once(add).is_some());
    at_once(
        context,
        #[inline(always)]
        |context| {
            let is_posted =
                context.ring_fetch_add(remote.at(offset), value, region, region_offset)?;
            Some(rung(context, remote, is_posted))
        },
        |context| {
            twin!(|context: &mut Context,
                   remote: &Remote,
                   offset: usize,
                   value: u64,
                   region: &Region,
                   region_offset: usize| {
                let add = Atomic::fetch_add(remote.at(offset), value);
                post(Some(context), add.result_to(region, region_offset))
            })
        },
    )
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
    require!(remote, context);
    if let Some(value) =
        fetch_mapped(context, Atomic::compare_swap(remote.at(offset), expected, value))
    {
        give(old, value);
        return tw_error_t::TW_OK;
    }
    twin!(|context: &mut Context,
           remote: &Remote,
           offset: usize,
           expected: u64,
           value: u64,
           old: Out<'_, u64>| {
        let word = remote.at(offset);
        unbatched(Some(context))?.compare_swap(word, expected, value).map(|value| give(old, value))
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
    guard(|| {
        let (context, action) = (unbatched(context)?, tw_action_t::of(action)?);
        let word = required(remote, "remote")?.at(offset);
        let bits = match is_wide(r#type)? {
            true => fetch(context, action, word, expected, value)?,
            false => {
                fetch(context, action, word.of::<u32>(), expected as u32, value as u32)?.into()
            }
        };
        give(old, bits);
        Ok(())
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
    require!(remote, region, context);
    guard(
        #[inline(always)]
        || {
            let (action, word) = (tw_action_t::of(action)?, remote.at(offset));
            if matches!(action, TW_PUT | TW_GET | TW_MESSAGE) {
                return Err(not_an_atomic());
            }
            let result = (region, region_offset);
            match is_wide(r#type)? {
                true => post_fetching(context, atomic(action, word, expected, value), result),
                false => post_fetching(
                    context,
                    atomic(action, word.of(), expected as u32, value as u32),
                    result,
                ),
            }
        },
    )
}

#[inline(always)]
fn post_fetching(
    context: &mut Context,
    atomic: Atomic<'_>,
    (region, offset): (&Region, usize),
) -> Result<()> {
    let atomic = atomic.result_to(region, offset);
    if context.fetch_at_once(atomic).is_some() { Ok(()) } else { post(Some(context), atomic) }
}

fn not_an_atomic() -> Error {
    invalid("action", "is not an atomic")
}

fn fetch<'a, W: AtomicPlace<'a, Value: Integer>>(
    context: &mut Context,
    action: tw_action_t,
    word: W,
    expected: W::Value,
    value: W::Value,
) -> Result<W::Value> {
    match action {
        TW_FETCH => context.fetch(word),
        TW_SWAP => context.swap(word, value),
        TW_COMPARE_SWAP => context.compare_swap(word, expected, value),
        TW_ADD => context.fetch_add(word, value),
        TW_AND => context.fetch_and(word, value),
        TW_OR => context.fetch_or(word, value),
        TW_XOR => context.fetch_xor(word, value),
        TW_PUT | TW_GET | TW_MESSAGE => Err(not_an_atomic()),
    }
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
