//! The short forms of put, get and message.

use std::ffi::c_void;
use std::hint::assert_unchecked;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use tagwire::abi::{array, array_mut, guard, invalid, required, tw_error_t};
use tagwire::{Context, Get, Message, Put, Region, Remote, Result, Signal, Stride};

use crate::arguments::unbatched;
use crate::descriptor::{tw_signal_t, tw_stride_t};
use crate::post::post;
use crate::shortcut::{at_once, require, rung, try_mapped, twin};

/// Eight bytes have paths of their own: a constant length spares most checks and the copy's dispatch.
type Word = [u8; 8];

const SET: u32 = tw_signal_t::TW_SIGNAL_SET as u32;
const ADD: u32 = tw_signal_t::TW_SIGNAL_ADD as u32;

/// Whether a buffer needs no further check.
#[inline(always)]
fn is_plain(start: *const c_void, length: usize) -> bool {
    !start.is_null() && length as isize > 0
}

#[inline(always)]
unsafe fn plain<'a>(bytes: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for `length` bytes.
    is_plain(bytes, length).then(|| unsafe { from_raw_parts(bytes.cast(), length) })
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
        if length != 8 {
            return put_bytes(context, remote, offset, bytes, length);
        }
        let bytes = bytes.cast::<Word>().as_ref();
        require!(remote, bytes, context);
        try_mapped!(remote, context.store_at_once(remote.at(offset), bytes));
        match context.open_batch() {
            None => put_word::<false>(context, remote, offset, bytes),
            Some(_) => put_word::<true>(context, remote, offset, bytes),
        }
    }
}

/// In two halves, so that the direct one does not save the registers that a batch needs.
#[inline(never)]
unsafe extern "C" fn put_word<const BATCH: bool>(
    context: &mut Context,
    remote: &Remote,
    offset: usize,
    word: &Word,
) -> tw_error_t {
    at_once(
        context,
        #[inline(always)]
        |context| {
            // SAFETY: the caller has looked at the context.
            unsafe { assert_unchecked(context.open_batch().is_some() == BATCH) };
            context.put_at_once(Put::new(remote.at(offset), word)).then_some(tw_error_t::TW_OK)
        },
        // SAFETY: the word is 8 bytes.
        |context| unsafe { put(Some(context), Some(remote), offset, word.as_ptr().cast(), 8) },
    )
}

#[inline(never)]
unsafe extern "C" fn put_bytes(
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
) -> tw_error_t {
    // SAFETY: the header's contract.
    unsafe {
        if let (Some(context), Some(remote), Some(bytes)) = (&context, remote, plain(bytes, length))
        {
            try_mapped!(remote, context.store_at_once(remote.at(offset), bytes));
        }
        put(context, remote, offset, bytes, length)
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
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
    target: u16,
    tag: u64,
) -> tw_error_t {
    if length != 8 {
        // SAFETY: the header's contract.
        return unsafe { put_tagged(context, remote, offset, bytes, length, target, tag) };
    }
    // SAFETY: the header's contract.
    let bytes = unsafe { bytes.cast::<Word>().as_ref() };
    require!(remote, bytes, context);
    at_once(
        context,
        #[inline(always)]
        |context| {
            context.ring_tagged(remote.at(offset), bytes, target, tag).map(|()| tw_error_t::TW_OK)
        },
        |context| put_word_tagged(context, remote, offset, bytes, tag, target),
    )
}

#[inline(never)]
extern "C" fn put_word_tagged(
    context: &mut Context,
    remote: &Remote,
    offset: usize,
    word: &Word,
    tag: u64,
    target: u16,
) -> tw_error_t {
    at_once(
        context,
        #[inline(always)]
        |context| {
            let put = Put::new(remote.at(offset), word).tagged(target, tag);
            (context.open_batch().is_none() && context.put_at_once(put))
                .then_some(tw_error_t::TW_OK)
        },
        // SAFETY: the word is 8 bytes.
        |context| unsafe {
            put_tagged(Some(context), Some(remote), offset, word.as_ptr().cast(), 8, target, tag)
        },
    )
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
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
    signal: u32,
    signal_offset: usize,
    value: u64,
) -> tw_error_t {
    // SAFETY: the header's contract.
    let twin = |context: Option<&mut Context>| unsafe {
        store_signal(context, remote, offset, bytes, length, signal, signal_offset, value)
    };
    let Some(context) = context else { return twin(None) };
    at_once(
        context,
        #[inline(always)]
        |context| {
            // SAFETY: the header's contract.
            let word = (length == 8).then(|| unsafe { bytes.cast::<Word>().as_ref() })??;
            let add = Signal::add(remote?.at(signal_offset), value);
            let is_done = signal == ADD
                && context.open_batch().is_none()
                && context.put_at_once(Put::new(remote?.at(offset), word).signal(add));
            is_done.then_some(tw_error_t::TW_OK)
        },
        |context| twin(Some(context)),
    )
}

#[inline(never)]
unsafe extern "C" fn store_signal(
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
        if let (Some(context), Some(remote), Some(from)) =
            (&mut context, remote, plain(bytes, length))
        {
            let (to, word) = (remote.at(offset), remote.at(signal_offset));
            try_mapped!(
                remote,
                match signal {
                    SET => context.store_signal_at_once(to, from, Signal::set(word, value)),
                    ADD => context.store_signal_at_once(to, from, Signal::add(word, value)),
                    _ => false,
                }
            );
        }
        put_signal(context, remote, offset, bytes, length, signal, signal_offset, value)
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
    require!(region, remote, context);
    try_mapped!(
        remote,
        context.store_region_at_once(remote.at(offset), region.slice(region_offset, length))
    );
    twin!(|context: &mut Context,
           remote: &Remote,
           offset: usize,
           region: &Region,
           region_offset: usize,
           length: usize| {
        post(Some(context), Put::new(remote.at(offset), region.slice(region_offset, length)))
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
    require!(remote, context);
    if is_plain(buffer, length) && context.open_batch().is_none() {
        // SAFETY: the header's contract.
        let into = unsafe { from_raw_parts_mut(buffer.cast(), length) };
        try_mapped!(remote, context.get_at_once(remote.at(offset), into));
    }
    twin!(|context: &mut Context,
           remote: &Remote,
           offset: usize,
           buffer: *mut c_void,
           length: usize| {
        // SAFETY: the header's contract.
        let buffer = unsafe { array_mut(buffer.cast(), length, "buffer") }?;
        unbatched(Some(context))?.get(remote.at(offset), buffer)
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
    context: Option<&mut Context>,
    remote: Option<&Remote>,
    offset: usize,
    region: Option<&Region>,
    region_offset: usize,
    length: usize,
) -> tw_error_t {
    require!(region, remote, context);
    let (from, into) = (remote.at(offset), region.slice(region_offset, length));
    try_mapped!(remote, context.get_region_at_once(from, into));
    at_once(
        context,
        #[inline(always)]
        |context| context.ring_get(from, into).map(|is_posted| rung(context, remote, is_posted)),
        |context| {
            twin!(|context: &mut Context,
                   remote: &Remote,
                   offset: usize,
                   region: &Region,
                   region_offset: usize,
                   length: usize| {
                post(
                    Some(context),
                    Get::new(remote.at(offset), region.slice(region_offset, length)),
                )
            })
        },
    )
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
    // SAFETY: the header's contract, and each half gets the state that it is for.
    unsafe {
        if length != 8 {
            return send(context, rank, target, tag, bytes, length);
        }
        let bytes = bytes.cast::<Word>().as_ref();
        require!(bytes, context);
        match context.open_batch() {
            None => send_word::<false>(context, rank, target, tag, bytes),
            Some(_) => send_word::<true>(context, rank, target, tag, bytes),
        }
    }
}

#[inline(never)]
unsafe extern "C" fn send_word<const BATCH: bool>(
    context: &mut Context,
    rank: usize,
    target: u16,
    tag: u64,
    word: &Word,
) -> tw_error_t {
    at_once(
        context,
        #[inline(always)]
        |context| {
            // SAFETY: the caller has looked at the context.
            unsafe { assert_unchecked(context.open_batch().is_some() == BATCH) };
            let message = Message::new(rank, target, word).tag(tag);
            context.post_at_once(message).then_some(tw_error_t::TW_OK)
        },
        // SAFETY: the word is 8 bytes.
        |context| unsafe { send(Some(context), rank, target, tag, word.as_ptr().cast(), 8) },
    )
}

#[inline(never)]
unsafe extern "C" fn send(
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
