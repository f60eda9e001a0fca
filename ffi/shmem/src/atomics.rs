//! Atomics. Only their width matters here: signed and floating values travel as bits.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use tagwire::{Atomic, Context, Place, Result};

use crate::context::{Ctx, entry_point};
use crate::failure::Routine;
use crate::memory::Symmetric;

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

/// Has the result written to `result` by the next quiet, if that is symmetric and the word is far.
#[inline(always)]
fn start<'a, T>(
    (context, memory): (&mut Context, &'a Symmetric),
    (word, atomic): (Place<'_>, Atomic<'a>),
    result: *mut T,
) -> Option<Result<()>> {
    let (region, offset) =
        (!word.remote().is_mapped()).then(|| memory.try_local(result.addr()))??;
    Some(context.post(atomic.result_to(region, offset)))
}

/// `$method` is both the constructor of an [`Atomic`] and the call that waits for one.
macro_rules! atomics {
    ($value:ident $cond:ident; $($name:literal $method:ident $arguments:tt,)*) => {$(
        atomics!($value $cond, $name $method $arguments, 4 u32);
        atomics!($value $cond, $name $method $arguments, 8 u64);
    )*};
    ($value:ident $cond:ident, $name:literal $method:ident($($argument:ident),*), $width:literal $type:ty) => {
        entry_point!(
            concat!("tws_post_", $name, $width),
            fn(word: *mut c_void, $value: u64, pe: c_int, routine: Routine, ctx: Ctx, $cond: u64),
            ctx.at_once(word, pe, #[inline(always)] |context, word, _| {
                context.fetch_at_once(Atomic::$method(word.of::<$type>() $(, Bits::from_word($argument))*)).map(drop)
            }),
            ctx.with(routine, |context, route| {
                let word = route.place(word, pe, routine).of::<$type>();
                routine.check(context.post(Atomic::$method(word $(, Bits::from_word($argument))*)));
            })
        );

        entry_point!(
            concat!("tws_fetch_", $name, $width),
            fn(word: *mut c_void, $value: u64, pe: c_int, routine: Routine, ctx: Ctx, $cond: u64) -> u64,
            ctx.at_once(word, pe, #[inline(always)] |context, word, _| {
                let atomic = Atomic::$method(word.of::<$type>() $(, Bits::from_word($argument))*);
                context.fetch_at_once(atomic).map(|old| (old as $type).to_word())
            }),
            ctx.with(routine, |context, route| {
                let word = route.place(word, pe, routine).of::<$type>();
                routine.check(context.$method(word $(, Bits::from_word($argument))*)).to_word()
            })
        );

        entry_point!(
            concat!("tws_start_", $name, $width),
            fn(word: *mut c_void, $value: u64, pe: c_int, routine: Routine, ctx: Ctx, $cond: u64, result: *mut $type),
            ctx.at_once(word, pe, #[inline(always)] |context, word, _| {
                let (result, word) = (NonNull::new(result)?, word.of::<$type>());
                let old = context.fetch_at_once(Atomic::$method(word $(, Bits::from_word($argument))*));
                // SAFETY: the program's promise.
                old.map(|old| unsafe { result.write(old as $type) })
            }),
            ctx.with(routine, |context, route| {
                let place = route.place(word, pe, routine);
                let word = place.of::<$type>();
                let atomic = Atomic::$method(word $(, Bits::from_word($argument))*);
                routine.check(match start((context, route.memory), (place, atomic), result) {
                    Some(outcome) => outcome,
                    None if result.is_null() => routine.fail("the pointer to the result is null"),
                    // SAFETY: the program's promise.
                    None => context.$method(word $(, Bits::from_word($argument))*).map(|old| unsafe { result.write(old) }),
                })
            })
        );
    };
}

atomics! {
    value cond;
    "fetch" fetch(),
    "swap" swap(value),
    "compare_swap" compare_swap(cond, value),
    "add" fetch_add(value),
    "and" fetch_and(value),
    "or" fetch_or(value),
    "xor" fetch_xor(value),
}
