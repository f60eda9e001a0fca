//! Puts and gets.
//!
//! Each takes all its steps before it returns, so none needs this PE to call the library again.

use std::ffi::{c_int, c_void};
use std::slice::{from_raw_parts, from_raw_parts_mut};

use tagwire::{Context, Get, MAX_COPIED, Place, Put, Remote, Result, Signal, Slice, Stride};

use crate::atomics::word_of;
use crate::context::{Ctx, entry_point};
use crate::failure::Routine;
use crate::memory::Symmetric;

const SIGNAL_SET: c_int = 1;
const SIGNAL_ADD: c_int = 2;

/// Below this a copy is cheaper than looking the source up.
const SHORTEST_LENT: usize = 256;

/// The steps are in elements of `width` bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Strides {
    pub dest: isize,
    pub source: isize,
    pub count: usize,
    pub width: usize,
}

impl Strides {
    /// For the destination and for the source: the step and the extent, in bytes.
    pub fn sides(self, routine: Routine) -> [(usize, usize); 2] {
        [self.dest, self.source].map(|step| {
            let step = usize::try_from(step).ok().filter(|&step| step > 0 || self.count <= 1);
            let step = step.unwrap_or_else(|| routine.fail("a stride must be at least 1"));
            let step = step.saturating_mul(self.width);
            let last = self.count.checked_sub(1).map(|last| last.saturating_mul(step));
            (step, last.map_or(0, |last| last.saturating_add(self.width)))
        })
    }
}

#[inline(always)]
pub fn require_buffer(start: *const c_void, length: usize, routine: Routine) -> *mut u8 {
    match length {
        0 => std::ptr::dangling_mut(),
        _ if start.is_null() => routine.fail("the local buffer is null"),
        _ if length > isize::MAX as usize => routine.fail("the number of elements is too large"),
        _ => start.cast_mut().cast(),
    }
}

/// # Safety
/// The bytes are valid for `'a`.
#[inline(always)]
pub unsafe fn bytes<'a>(start: *const c_void, length: usize, routine: Routine) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { from_raw_parts(require_buffer(start, length, routine), length) }
}

/// # Safety
/// The bytes are valid for `'a`, and no other reference to them is used meanwhile.
#[inline(always)]
pub unsafe fn bytes_mut<'a>(start: *mut c_void, length: usize, routine: Routine) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    unsafe { from_raw_parts_mut(require_buffer(start, length, routine), length) }
}

/// A local buffer as the device can use it in place, where that is worth it.
#[inline(always)]
fn lend<'a>(
    memory: &'a Symmetric,
    local: &[u8],
    shortest: usize,
    far: Place<'_>,
) -> Option<Slice<'a>> {
    let is_worth_it = local.len() >= shortest && !far.remote().is_mapped();
    is_worth_it.then(|| memory.slice(local.as_ptr().addr(), local.len())).flatten()
}

#[inline(never)]
fn complete(context: &mut Context, operation: impl tagwire::Operation) -> Result<()> {
    context.request(operation)?.wait(context)?.result()
}

/// Unless it `BLOCKS`, a symmetric source may be read until the next quiet.
#[inline(always)]
pub fn put<'a, const BLOCKS: bool>(
    (context, memory): (&mut Context, &'a Symmetric),
    (to, from): (Place<'a>, &'a [u8]),
    shape: impl Fn(Put<'a>) -> Put<'a>,
) -> Result<()> {
    match lend(memory, from, if BLOCKS { 4 * MAX_COPIED } else { SHORTEST_LENT }, to) {
        None => context.post(shape(Put::new(to, from))),
        Some(lent) if BLOCKS => complete(context, shape(Put::new(to, lent))),
        Some(lent) => context.post(shape(Put::new(to, lent))),
    }
}

/// Unless it `BLOCKS`, a symmetric buffer may be filled as late as the next quiet.
#[inline(always)]
pub fn get<const BLOCKS: bool>(
    (context, memory): (&mut Context, &Symmetric),
    into: &mut [u8],
    (source, rank): (usize, usize),
    routine: Routine,
) {
    let Some(from) = memory.try_place(source, rank) else {
        return get_constant(memory, into, source, routine);
    };
    routine.check(match lend(memory, into, if BLOCKS { MAX_COPIED } else { 1 }, from) {
        None => context.get(from, into),
        Some(lent) if BLOCKS => complete(context, Get::new(from, lent)),
        Some(lent) => context.post(Get::new(from, lent)),
    });
}

#[cold]
fn get_constant(memory: &Symmetric, into: &mut [u8], source: usize, routine: Routine) {
    if !memory.is_constant(source, into.len()) {
        routine.not_symmetric(source);
    }
    let source = std::ptr::with_exposed_provenance(source);
    // SAFETY: they are part of the executable.
    into.copy_from_slice(unsafe { bytes(source, into.len(), routine) });
}

/// Out of line, so that a store to a mapped region needs no stack frame.
#[inline(never)]
extern "C" fn put_value<const WIDTH: usize>(
    context: &mut Context,
    value: u64,
    remote: &Remote,
    routine: Routine,
    offset: usize,
) {
    #[cold]
    #[inline(never)]
    extern "C" fn general<const WIDTH: usize>(
        context: &mut Context,
        value: u64,
        remote: &Remote,
        routine: Routine,
        offset: usize,
    ) {
        routine.check(context.put(remote.at(offset), &value.to_ne_bytes()[..WIDTH]));
    }

    if !context.put_at_once(Put::new(remote.at(offset), &value.to_ne_bytes()[..WIDTH])) {
        general::<WIDTH>(context, value, remote, routine, offset);
    }
}

macro_rules! single_values {
    ($($width:literal)*) => {$(
        entry_point!(
            concat!("tws_p", $width),
            fn(dest: *mut c_void, value: u64, pe: c_int, routine: Routine, ctx: Ctx),
            ctx.at_once(dest, pe, #[inline(always)] |context, to, _| {
                if !context.store_at_once(to, &value.to_ne_bytes()[..$width]) {
                    put_value::<$width>(context, value, to.remote(), routine, to.offset());
                }
                Some(())
            }),
            ctx.with(routine, |context, route| {
                let to = route.place(dest, pe, routine);
                routine.check(context.put(to, &value.to_ne_bytes()[..$width]));
            })
        );

        entry_point!(
            concat!("tws_g", $width),
            fn(source: *const c_void, pe: c_int, routine: Routine, ctx: Ctx) -> u64,
            ctx.at_once(source, pe, #[inline(always)] |context, from, _| {
                let mut value = [0; $width];
                context.get_at_once(from, &mut value).then(|| word_of(&value))
            }),
            ctx.with(routine, |context, route| {
                let (mut value, from) = ([0; $width], (source.addr(), route.rank(pe, routine)));
                get::<true>((context, route.memory), &mut value, from, routine);
                word_of(&value)
            })
        );
    )*};
}

single_values!(1 2 4 8);

#[inline(always)]
fn signal(word: Place<'_>, op: c_int, value: u64) -> Option<Signal<'_>> {
    match op {
        SIGNAL_SET => Some(Signal::set(word, value)),
        SIGNAL_ADD => Some(Signal::add(word, value)),
        _ => None,
    }
}

/// Whether a local buffer needs no further check.
#[inline(always)]
fn is_plain(start: *const c_void, length: usize) -> Option<()> {
    (!start.is_null() && length as isize > 0).then_some(())
}

macro_rules! contiguous {
    ($($suffix:literal $blocks:literal,)*) => {$(
        entry_point!(
            concat!("tws_put", $suffix),
            fn(dest: *mut c_void, source: *const c_void, length: usize, pe: c_int, routine: Routine, ctx: Ctx),
            ctx.at_once(dest, pe, #[inline(always)] |context, to, _| {
                // SAFETY: the program's promise.
                let from = is_plain(source, length).map(|()| unsafe { from_raw_parts(source.cast(), length) })?;
                context.put_at_once(Put::new(to, from)).then_some(())
            }),
            ctx.with(routine, |context, route| if length > 0 {
                // SAFETY: the program's promise.
                let ends = (route.place(dest, pe, routine), unsafe { bytes(source, length, routine) });
                routine.check(put::<$blocks>((context, route.memory), ends, |put| put));
            })
        );

        entry_point!(
            concat!("tws_get", $suffix),
            fn(dest: *mut c_void, source: *const c_void, length: usize, pe: c_int, routine: Routine, ctx: Ctx),
            ctx.at_once(source, pe, #[inline(always)] |context, from, _| {
                // SAFETY: the program's promise.
                let into = is_plain(dest, length).map(|()| unsafe { from_raw_parts_mut(dest.cast(), length) })?;
                context.get_at_once(from, into).then_some(())
            }),
            ctx.with(routine, |context, route| if length > 0 {
                // SAFETY: the program's promise.
                let into = unsafe { bytes_mut(dest, length, routine) };
                let from = (source.addr(), route.rank(pe, routine));
                get::<$blocks>((context, route.memory), into, from, routine);
            })
        );

        entry_point!(
            concat!("tws_put_signal", $suffix),
            fn(
                dest: *mut c_void, source: *const c_void, length: usize, word: *mut c_void, value: u64,
                op: c_int, pe: c_int, routine: Routine, ctx: Ctx,
            ),
            ctx.at_once(dest, pe, #[inline(always)] |context, to, route| {
                // SAFETY: the program's promise.
                let from = is_plain(source, length).map(|()| unsafe { from_raw_parts(source.cast(), length) })?;
                let (put, word) = (Put::new(to, from), route.usual_place(word, pe)?);
                // Each has code of its own, which is shorter than code for either.
                match op {
                    SIGNAL_SET => context.put_at_once(put.signal(Signal::set(word, value))),
                    SIGNAL_ADD => context.put_at_once(put.signal(Signal::add(word, value))),
                    _ => false,
                }.then_some(())
            }),
            ctx.with(routine, |context, route| {
                let signal = signal(route.place(word, pe, routine), op, value).unwrap_or_else(|| {
                    routine.fail(format_args!("{op} is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD"))
                });
                // With no bytes, the destination may be anything.
                let to = route.place(if length > 0 { dest } else { word }, pe, routine);
                // SAFETY: the program's promise.
                let ends = (to, unsafe { bytes(source, length, routine) });
                routine.check(put::<$blocks>((context, route.memory), ends, |put| put.signal(signal)));
            })
        );
    )*};
}

contiguous!("" true, "_nbi" false,);

#[unsafe(no_mangle)]
unsafe extern "C" fn tws_iput(
    dest: *mut c_void,
    source: *const c_void,
    strides: &Strides,
    pe: c_int,
    routine: Routine,
    ctx: Ctx,
) {
    let [(remote_step, _), (local_step, extent)] = strides.sides(routine);
    let stride = Stride { block: strides.width, count: strides.count, remote_step, local_step };
    // SAFETY: the program's promise.
    let from = unsafe { bytes(source, extent, routine) };
    ctx.with(routine, |context, route| {
        if extent > 0 {
            routine.check(
                context.post(Put::new(route.place(dest, pe, routine), from).strided(stride)),
            );
        }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tws_iget(
    dest: *mut c_void,
    source: *const c_void,
    strides: &Strides,
    pe: c_int,
    routine: Routine,
    ctx: Ctx,
) {
    // SAFETY: the program's promise.
    let into = unsafe { bytes_mut(dest, strides.sides(routine)[0].1, routine) };
    ctx.with(routine, |context, route| {
        let from = (source.addr(), route.rank(pe, routine));
        get_strided((context, route.memory), into, from, *strides, routine);
    });
}

pub fn get_strided(
    (context, memory): (&mut Context, &Symmetric),
    into: &mut [u8],
    (source, rank): (usize, usize),
    strides: Strides,
    routine: Routine,
) {
    let [(local_step, _), (remote_step, _)] = strides.sides(routine);
    let stride = Stride { block: strides.width, count: strides.count, remote_step, local_step };
    match memory.try_place(source, rank) {
        Some(from) => routine.check(context.get_strided(from, into, stride)),
        None => (0..stride.count).for_each(|index| {
            let block = &mut into[index * local_step..][..stride.block];
            get_constant(memory, block, source + index * remote_step, routine);
        }),
    }
}
