//! Puts and gets.
//!
//! Each takes all its steps before it returns, so none needs this PE to call the library again.

use std::ffi::{c_int, c_void};
use std::slice::{from_raw_parts, from_raw_parts_mut};

use tagwire::{Context, Get, MAX_COPIED, Place, Put, Result, Signal, Slice, Stride};

use crate::atomics::word_of;
use crate::context::Ctx;
use crate::entry_point::{IN_FULL, MAPPED, Mode, Via, entry_point};
use crate::failure::Routine;
use crate::memory::{Route, Symmetric};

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
fn lend<const MODE: Mode>(
    via: &Via<'_, MODE>,
    local: &[u8],
    shortest: usize,
    far: Place<'_>,
) -> Option<Slice<'static>> {
    let is_worth_it = MODE != MAPPED && local.len() >= shortest && !far.remote().is_mapped();
    is_worth_it.then(|| via.entry.route.memory.slice(local.as_ptr().addr(), local.len())).flatten()
}

#[inline(never)]
fn complete(context: &mut Context, operation: impl tagwire::Operation) -> Result<()> {
    context.request(operation)?.wait(context)?.result()
}

/// Unless it `BLOCKS`, a symmetric source may be read until the next quiet.
#[inline(always)]
pub fn put<'a, const BLOCKS: bool, const MODE: Mode>(
    via: Via<'_, MODE>,
    (to, from): (Place<'a>, &'a [u8]),
    shape: impl Fn(Put<'a>) -> Put<'a>,
) -> Option<()> {
    match lend(&via, from, if BLOCKS { 4 * MAX_COPIED } else { SHORTEST_LENT }, to) {
        None => via.post(shape(Put::new(to, from))),
        Some(_) if BLOCKS && MODE != IN_FULL => None,
        Some(lent) if BLOCKS => {
            via.routine.check(complete(via.context, shape(Put::new(to, lent))).map(Some))
        }
        Some(lent) => via.post(shape(Put::new(to, lent))),
    }
}

/// Unless it `BLOCKS`, a symmetric buffer may be filled as late as the next quiet.
#[inline(always)]
fn get<const BLOCKS: bool, const MODE: Mode>(
    via: Via<'_, MODE>,
    from: Place<'_>,
    into: &mut [u8],
) -> Option<()> {
    match lend(&via, into, if BLOCKS { MAX_COPIED } else { 1 }, from) {
        None => via.get(from, into),
        Some(_) if BLOCKS && MODE != IN_FULL => None,
        Some(lent) if BLOCKS => {
            via.routine.check(complete(via.context, Get::new(from, lent)).map(Some))
        }
        Some(lent) => via.post(Get::new(from, lent)),
    }
}

/// As [`get`], from any address that a program may name.
pub fn get_from<const BLOCKS: bool>(
    ctx: Ctx,
    into: &mut [u8],
    (source, rank): (usize, usize),
    routine: Routine,
) {
    ctx.with_entry(routine, |entry| match entry.route.memory.try_place(source, rank) {
        // SAFETY: it is our turn.
        Some(from) => _ = get::<BLOCKS, IN_FULL>(unsafe { Via::new(entry, routine) }, from, into),
        None => get_constant(entry.route.memory, into, source, routine),
    });
}

/// For a get from an address that has no place at the PE.
fn get_placeless(
    route: &Route,
    into: &mut [u8],
    (source, pe): (*const c_void, c_int),
    routine: Routine,
) {
    route.rank(pe, routine);
    get_constant(route.memory, into, source.addr(), routine);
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

macro_rules! single_values {
    ($($width:literal)*) => {$(
        entry_point!(
            concat!("tws_p", $width),
            fn(dest: *mut c_void, value: u64, pe: c_int, routine: Routine, ctx: Ctx) -> (),
            at(dest, pe, routine, ctx),
            |via, to, value: u64| via.post(Put::new(to, &value.to_ne_bytes()[..$width])),
            |route| route.refuse(dest, pe, routine),
        );

        entry_point!(
            concat!("tws_g", $width),
            fn(source: *const c_void, pe: c_int, routine: Routine, ctx: Ctx) -> u64,
            at(source, pe, routine, ctx),
            |via, from| {
                let mut value = [0; $width];
                via.get(from, &mut value).map(|()| word_of(&value))
            },
            |route| {
                let mut value = [0; $width];
                get_placeless(route, &mut value, (source, pe), routine);
                word_of(&value)
            },
        );
    )*};
}

single_values!(1 2 4 8);

/// The start of a local buffer.
#[inline(always)]
fn buffer<const MODE: Mode>(
    via: &Via<'_, MODE>,
    start: *const c_void,
    length: usize,
) -> Option<*mut u8> {
    if start.is_null() || (length as isize) < 0 {
        std::hint::cold_path();
        return via.require(None, |routine| require_buffer(start, length, routine));
    }
    Some(start.cast_mut().cast())
}

macro_rules! contiguous {
    ($($suffix:literal $blocks:literal,)*) => {$(
        entry_point!(
            concat!("tws_put", $suffix),
            fn(dest: *mut c_void, source: *const c_void, length: usize, pe: c_int, routine: Routine, ctx: Ctx) -> (),
            at(dest, pe, routine, ctx),
            |via, to, source: *const c_void, length: usize| {
                // SAFETY: the program's promise.
                let from = unsafe { from_raw_parts(buffer(&via, source, length)?, length) };
                put::<$blocks, MODE>(via, (to, from), |put| put)
            },
            |route| if length > 0 { route.refuse(dest, pe, routine) },
        );

        entry_point!(
            concat!("tws_get", $suffix),
            fn(dest: *mut c_void, source: *const c_void, length: usize, pe: c_int, routine: Routine, ctx: Ctx) -> (),
            at(source, pe, routine, ctx),
            |via, from, dest: *mut c_void, length: usize| {
                // SAFETY: the program's promise.
                let into = unsafe { from_raw_parts_mut(buffer(&via, dest, length)?, length) };
                get::<$blocks, MODE>(via, from, into)
            },
            |route| if length > 0 {
                // SAFETY: the program's promise.
                get_placeless(route, unsafe { bytes_mut(dest, length, routine) }, (source, pe), routine);
            },
        );

        entry_point!(
            concat!("tws_put_signal", $suffix),
            fn(
                dest: *mut c_void, source: *const c_void, length: usize, word: *mut c_void, value: u64,
                op: c_int, pe: c_int, routine: Routine, ctx: Ctx,
            ) -> (),
            // With no bytes, the destination may be anything.
            at(if length > 0 { dest } else { word }, pe, routine, ctx),
            |via, to, source: *const c_void, length: usize, word: *mut c_void, value: u64, op: c_int, pe: c_int| {
                let route = &via.entry.route;
                let word = via.require(route.usual_place(word, pe), |routine| route.place(word, pe, routine))?;
                // SAFETY: the program's promise.
                let ends = (to, unsafe { from_raw_parts(buffer(&via, source, length)?, length) });
                match op {
                    SIGNAL_SET => put::<$blocks, MODE>(via, ends, |put| put.signal(Signal::set(word, value))),
                    SIGNAL_ADD => put::<$blocks, MODE>(via, ends, |put| put.signal(Signal::add(word, value))),
                    _ => via.require(None, |routine| {
                        routine.fail(format_args!("{op} is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD"))
                    }),
                }
            },
            |route| route.refuse(if length > 0 { dest } else { word }, pe, routine),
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
