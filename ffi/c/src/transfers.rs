//! The short forms of put, get and message.
//!
//! Each first tries [`at_once`], and leaves the rest to a twin with the same arguments. The twin is
//! `extern "C"` so that the call is a jump, and the usual case pays for none of its stack frame.

use std::ffi::c_void;
use std::hint::assert_unchecked;

use tagwire::abi::{array, array_mut, guard, guard_or, invalid, required, tw_error_t};
use tagwire::{Context, Get, Message, Put, Region, Remote, Result, Signal, Stride};

use crate::arguments::unbatched;
use crate::descriptor::{tw_signal_t, tw_stride_t};
use crate::post::post;

/// None if nothing has been done. The operation is built inside the guard, which would otherwise
/// take it through memory and know none of its constants.
#[inline(always)]
pub(crate) fn at_once(
    context: &mut Option<&mut Context>,
    post: impl FnOnce(&mut Context) -> Option<bool>,
) -> Option<tw_error_t> {
    let context = context.as_deref_mut()?;
    guard_or(
        Some(tw_error_t::TW_PANICKED),
        #[inline(always)]
        || post(context)?.then_some(tw_error_t::TW_OK),
    )
}

/// A put of one word, whose constant length spares most of the checks and the copy's dispatch.
#[inline(always)]
unsafe fn word_put(
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
) -> Option<Put<'_>> {
    // SAFETY: the caller vouches for `length` bytes.
    let word = (length == 8).then(|| unsafe { bytes.cast::<[u8; 8]>().as_ref() })??;
    Some(Put::new(remote?.at(offset), word))
}

#[inline(always)]
unsafe fn any_put(
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
) -> Result<Put<'_>> {
    // SAFETY: the caller vouches for `length` bytes.
    Ok(Put::new(required(remote, "remote")?.at(offset), unsafe {
        array(bytes.cast::<u8>(), length, "bytes")
    }?))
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
    // SAFETY: the header's contract, and each half gets the state that it is for.
    unsafe {
        // One test at a time, which compiles to fewer instructions than their conjunction.
        if length != 8 {
            return put(context, remote, offset, bytes, length);
        }
        let Some(far) = remote else { return refuse_null(&"remote") };
        let Some(word) = bytes.cast::<[u8; 8]>().as_ref() else { return refuse_null(&"bytes") };
        let Some(context) = context else { return refuse_null(&"context") };
        match context.open_batch() {
            None => put_word::<false>(context, far, offset, word),
            Some(_) => put_word::<true>(context, far, offset, word),
        }
    }
}

#[cold]
#[inline(never)]
#[allow(improper_ctypes_definitions)]
extern "C" fn refuse_null(name: &&'static str) -> tw_error_t {
    guard(|| required(None, name))
}

/// In two halves, so that the direct one does not save the registers that a batch needs.
#[inline(never)]
unsafe extern "C" fn put_word<const BATCH: bool>(
    context: &mut Context,
    remote: &Remote,
    offset: usize,
    word: &[u8; 8],
) -> tw_error_t {
    let mut context = Some(context);
    // SAFETY: the caller has looked at the context, and the word is 8 bytes.
    unsafe {
        let done = at_once(
            &mut context,
            #[inline(always)]
            |context| {
                assert_unchecked(context.open_batch().is_some() == BATCH);
                Some(context.put_at_once(Put::new(remote.at(offset), word)))
            },
        );
        done.unwrap_or_else(|| put(context, Some(remote), offset, word.as_ptr().cast(), 8))
    }
}

#[inline(never)]
unsafe extern "C" fn put(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| post(context, unsafe { any_put(remote, offset, bytes, length) }?))
}

/// As `tw_put`, and reports `tag` to `target` in the peer's inbox once the bytes are there.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_put_tagged(
    mut context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
    target: u16,
    tag: u64,
) -> tw_error_t {
    // SAFETY: the header's contract.
    unsafe {
        let done = at_once(
            &mut context,
            #[inline(always)]
            |context| {
                let put = word_put(remote, offset, bytes, length)?.tagged(target, tag);
                Some(context.open_batch().is_none() && context.put_at_once(put))
            },
        );
        done.unwrap_or_else(|| put_tagged(context, remote, offset, bytes, length, target, tag))
    }
}

#[inline(never)]
unsafe extern "C" fn put_tagged(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
    target: u16,
    tag: u64,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| post(context, unsafe { any_put(remote, offset, bytes, length) }?.tagged(target, tag)))
}

/// As `tw_put`, and then sets (`TW_SIGNAL_SET`) or adds to (`TW_SIGNAL_ADD`) the aligned `uint64_t`
/// at `signal_offset` in the same remote. `tw_post` takes a word in another region, or a slot.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_put_signal(
    mut context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
    signal: u32,
    signal_offset: usize,
    value: u64,
) -> tw_error_t {
    // SAFETY: the header's contract.
    unsafe {
        let done = at_once(
            &mut context,
            #[inline(always)]
            |context| {
                let put = word_put(remote, offset, bytes, length)?
                    .signal(Signal::add(remote?.at(signal_offset), value));
                Some(
                    signal == tw_signal_t::TW_SIGNAL_ADD as u32
                        && context.open_batch().is_none()
                        && context.put_at_once(put),
                )
            },
        );
        done.unwrap_or_else(|| {
            put_signal(context, remote, offset, bytes, length, signal, signal_offset, value)
        })
    }
}

#[inline(never)]
unsafe extern "C" fn put_signal(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
    signal: u32,
    signal_offset: usize,
    value: u64,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let put = unsafe { any_put(remote, offset, bytes, length) }?;
        let word = required(remote, "remote")?.at(signal_offset);
        match tw_signal_t::of(signal)? {
            tw_signal_t::TW_SIGNAL_SET => post(context, put.signal(Signal::set(word, value))),
            tw_signal_t::TW_SIGNAL_ADD => post(context, put.signal(Signal::add(word, value))),
            _ => Err(invalid("signal", "is neither TW_SIGNAL_SET nor TW_SIGNAL_ADD")),
        }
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
    guard(|| {
        let from = required(region, "region")?.slice(region_offset, length);
        post(context, Put::new(required(remote, "remote")?.at(offset), from))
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
    guard(|| {
        // SAFETY: the header's contract.
        let buffer = unsafe { array_mut(buffer.cast(), length, "buffer") }?;
        unbatched(context)?.get(required(remote, "remote")?.at(offset), buffer)
    })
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
    mut context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    region: Option<&Region>,
    region_offset: usize,
    length: usize,
) -> tw_error_t {
    let done = at_once(
        &mut context,
        #[inline(always)]
        |context| {
            let into = region?.slice(region_offset, length);
            Some(
                context.open_batch().is_none()
                    && context.post_at_once(Get::new(remote?.at(offset), into)),
            )
        },
    );
    done.unwrap_or_else(|| get_region(context, remote, offset, region, region_offset, length))
}

#[inline(never)]
extern "C" fn get_region(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    region: Option<&Region>,
    region_offset: usize,
    length: usize,
) -> tw_error_t {
    guard(|| {
        let into = required(region, "region")?.slice(region_offset, length);
        post(context, Get::new(required(remote, "remote")?.at(offset), into))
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
    guard(|| {
        // SAFETY: the header's contract.
        let bytes = unsafe { array(bytes.cast(), length, "bytes") }?;
        post(context, Message::new(rank, target, bytes).tag(tag))
    })
}
