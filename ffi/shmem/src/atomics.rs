//! Atomics. Only their width matters here: signed and floating values travel as bits.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use tagwire::{Atomic, Place};

use crate::context::Ctx;
use crate::entry_point::{MAPPED, Mode, Via, entry_point};
use crate::failure::Routine;

/// A value as `routines.c` passes it: in the first bytes of a word.
pub trait Bits: Copy {
    fn from_word(word: u64) -> Self;
    fn to_word(self) -> u64;
}

#[inline(always)]
pub fn word_of(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_ne_bytes(word)
}

macro_rules! bits {
    ($($type:ty),*) => {$(
        impl Bits for $type {
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                Self::from_ne_bytes(std::array::from_fn(|index| word.to_ne_bytes()[index]))
            }

            #[inline(always)]
            fn to_word(self) -> u64 {
                word_of(&self.to_ne_bytes())
            }
        }
    )*};
}

bits!(u16, i16, u32, i32, u64, i64);

/// Whether to wait for an atomic whose caller does not. A loop of compare-swaps would stand still while
/// the program computes, and OpenSHMEM promises progress without further calls.
#[inline(always)]
fn must_finish<T, const MODE: Mode>(via: &Via<'_, MODE>, may_loop: bool) -> bool {
    MODE != MAPPED && may_loop && size_of::<T>() == size_of::<u64>() && via.entry.has_swap_loops
}

/// Has the old value written to `result`: by the next quiet if that is symmetric and the word is far.
///
/// # Safety
/// Unless it is null, `result` may be written.
#[inline(always)]
unsafe fn start<T: Bits, const MODE: Mode>(
    via: Via<'_, MODE>,
    (word, atomic): (Place<'_>, Atomic<'_>),
    result: *mut T,
    may_loop: bool,
) -> Option<()> {
    let result = via.require(NonNull::new(result), |routine| {
        routine.fail("the pointer to the result is null")
    })?;
    let is_far =
        MODE != MAPPED && !word.remote().is_mapped() && !must_finish::<T, MODE>(&via, may_loop);
    match is_far.then(|| via.entry.route.memory.try_local(result.addr().get())).flatten() {
        Some((region, offset)) => via.post(atomic.result_to(region, offset)),
        // SAFETY: the caller's promise.
        None => via.fetch(atomic).map(|old| unsafe { result.write(T::from_word(old)) }),
    }
}

/// `$method` is the constructor of an [`Atomic`].
macro_rules! atomics {
    ($value:ident $cond:ident; $($name:literal $method:ident $arguments:tt $may_loop:literal,)*) => {$(
        atomics!($value $cond, $name $method $arguments $may_loop, 4 u32);
        atomics!($value $cond, $name $method $arguments $may_loop, 8 u64);
    )*};
    ($value:ident $cond:ident, $name:literal $method:ident($($argument:ident),*) $may_loop:literal, $width:literal $type:ty) => {
        entry_point!(
            concat!("tws_post_", $name, $width),
            fn(word: *mut c_void, $value: u64, pe: c_int, routine: Routine, ctx: Ctx, $cond: u64) -> (),
            at(word, pe, routine, ctx),
            |via, word $(, $argument: u64)*| {
                let atomic = Atomic::$method(word.of::<$type>() $(, Bits::from_word($argument))*);
                if must_finish::<$type, MODE>(&via, $may_loop) { via.fetch(atomic).map(drop) } else { via.post(atomic) }
            },
            |route| route.refuse(word, pe, routine),
        );

        entry_point!(
            concat!("tws_fetch_", $name, $width),
            fn(word: *mut c_void, $value: u64, pe: c_int, routine: Routine, ctx: Ctx, $cond: u64) -> u64,
            at(word, pe, routine, ctx),
            |via, word $(, $argument: u64)*| via.fetch(Atomic::$method(word.of::<$type>() $(, Bits::from_word($argument))*)),
            |route| route.refuse(word, pe, routine),
        );

        entry_point!(
            concat!("tws_start_", $name, $width),
            fn(word: *mut c_void, $value: u64, pe: c_int, routine: Routine, ctx: Ctx, $cond: u64, result: *mut $type) -> (),
            at(word, pe, routine, ctx),
            |via, word, result: *mut $type $(, $argument: u64)*| {
                let atomic = Atomic::$method(word.of::<$type>() $(, Bits::from_word($argument))*);
                // SAFETY: the program's promise.
                unsafe { start(via, (word, atomic), result, $may_loop) }
            },
            |route| route.refuse(word, pe, routine),
        );
    };
}

// With whether each may be a loop.
atomics! {
    value cond;
    "fetch" fetch() false,
    "swap" swap(value) true,
    "compare_swap" compare_swap(cond, value) false,
    "add" fetch_add(value) false,
    "and" fetch_and(value) true,
    "or" fetch_or(value) true,
    "xor" fetch_xor(value) true,
}
