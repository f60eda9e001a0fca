//! The short forms of put, get and message.

use std::ffi::c_void;

use tagwire::abi::{Binding, array, array_mut, guard, guard_or, invalid, required, tw_error_t};
use tagwire::{Context, Get, Message, Place, Put, Region, Remote, Result, Signal, Slice, Stride};

use crate::arguments::unbatched;
use crate::descriptor::{tw_signal_t, tw_stride_t};
use crate::short_form::{either, is_mapped, post_short, valid};

#[inline(always)]
pub(crate) fn place(remote: Option<&Remote>, offset: usize) -> Result<Place<'_>> {
    Ok(required(remote, "remote")?.at(offset))
}

#[inline(always)]
fn slice(region: Option<&Region>, offset: usize, length: usize) -> Result<Slice<'_>> {
    Ok(required(region, "region")?.slice(offset, length))
}

#[inline(always)]
fn with_signal<'a>(put: Put<'a>, signal: u32, word: Place<'a>, value: u64) -> Result<Put<'a>> {
    match tw_signal_t::of(signal)? {
        tw_signal_t::TW_SIGNAL_SET => Ok(put.signal(Signal::set(word, value))),
        tw_signal_t::TW_SIGNAL_ADD => Ok(put.signal(Signal::add(word, value))),
        _ => Err(invalid("signal", "is neither TW_SIGNAL_SET nor TW_SIGNAL_ADD")),
    }
}

#[inline(always)]
unsafe fn any_put(
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
) -> Result<Put<'_>> {
    // SAFETY: the caller vouches for `length` bytes.
    Ok(Put::new(place(remote, offset)?, unsafe { array(bytes.cast::<u8>(), length, "bytes") }?))
}

/// Writes `length` bytes at `offset` in `remote`. They are copied during the call. Like every post
/// but the try forms, it drives progress while there is no room, and does not wait for the end.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_put(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
) -> tw_error_t {
    post_short!(context, |remote, offset: usize, bytes: *const c_void, length: usize| {
        // SAFETY: the header's contract.
        unsafe { any_put(remote, offset, bytes, length) }
    })
}

/// As `tw_put`, and reports `tag` to `target` in the peer's inbox once the bytes are there.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_put_tagged(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
    target: u16,
    tag: u64,
) -> tw_error_t {
    post_short!(context, |remote,
                          offset: usize,
                          bytes: *const c_void,
                          length: usize,
                          target: u16,
                          tag: u64| {
        // SAFETY: the header's contract.
        unsafe { any_put(remote, offset, bytes, length) }.map(|put| put.tagged(target, tag))
    })
}

/// As `tw_put`, and then sets (`TW_SIGNAL_SET`) or adds to (`TW_SIGNAL_ADD`) the aligned `uint64_t`
/// at `signal_offset` in the same remote. `tw_post` takes a word in another region, or a slot.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_put_signal(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
    signal: u32,
    signal_offset: usize,
    value: u64,
) -> tw_error_t {
    post_short!(context, |remote,
                          offset: usize,
                          bytes: *const c_void,
                          length: usize,
                          signal: u32,
                          signal_offset: usize,
                          value: u64| {
        // SAFETY: the header's contract.
        let put = unsafe { any_put(remote, offset, bytes, length) };
        put.and_then(|put| with_signal(put, signal, place(remote, signal_offset)?, value))
    })
}

/// Writes bytes of a region without a copy. They must not change until the next flush.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_put_region(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    region: Option<&Region>,
    region_offset: usize,
    length: usize,
) -> tw_error_t {
    post_short!(context, |remote,
                          offset: usize,
                          region: Option<&Region>,
                          region_offset: usize,
                          length: usize| {
        place(remote, offset).and_then(|to| Ok(Put::new(to, slice(region, region_offset, length)?)))
    })
}

/// Reads `length` bytes at `offset` in `remote` into any buffer, and waits for them.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_get(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    buffer: *mut c_void,
    length: usize,
) -> tw_error_t {
    either!(
        context,
        |remote: Option<&Remote>, offset: usize, buffer: *mut c_void, length: usize| {
            // SAFETY: the header's contract.
            let (from, into) = (place(remote, offset)?, unsafe { array_mut(buffer.cast(), length, "buffer") }?);
            unbatched(Some(context))?.get(from, into)
        },
        if is_mapped(remote) => {
            // SAFETY: the header's contract.
            let into = valid(unsafe { array_mut(buffer.cast(), length, "buffer") })?;
            let from = remote?.at(offset);
            Binding::of(valid(unbatched(Some(context)))?).get_mapped(from, into)
        }
    )
}

/// As `tw_get`, for these blocks only. `length` is the size of the whole buffer.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_get_strided(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    buffer: *mut c_void,
    length: usize,
    stride: Option<&tw_stride_t>,
) -> tw_error_t {
    guard(|| {
        let &tw_stride_t { block, count, remote_step, local_step } = required(stride, "stride")?;
        let stride = Stride { block, count, remote_step, local_step };
        // SAFETY: the header's contract.
        let buffer = unsafe { array_mut(buffer.cast(), length, "buffer") }?;
        unbatched(context)?.get_strided(required(remote, "remote")?.at(offset), buffer, stride)
    })
}

/// Reads into a region without waiting. The bytes are there after the next flush.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_get_region(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    region: Option<&Region>,
    region_offset: usize,
    length: usize,
) -> tw_error_t {
    post_short!(context, |remote,
                          offset: usize,
                          region: Option<&Region>,
                          region_offset: usize,
                          length: usize| {
        place(remote, offset)
            .and_then(|from| Ok(Get::new(from, slice(region, region_offset, length)?)))
    })
}

/// Sends up to `TW_MAX_MESSAGE` bytes, with a tag, to `target` in the inbox of `rank`. They are
/// copied during the call. Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_send(
    context: Option<&mut Context>,
    rank: usize,
    target: u16,
    tag: u64,
    bytes: *const c_void,
    length: usize,
) -> tw_error_t {
    post_short!(
        context,
        [] |rank: usize, target: u16, tag: u64, bytes: *const c_void, length: usize| {
            // SAFETY: the header's contract.
            let bytes = unsafe { array(bytes.cast(), length, "bytes") };
            bytes.map(|bytes| Message::new(rank, target, bytes).tag(tag))
        },
        if Binding::of(context).is_mapped(rank)
    )
}
