//! Waiting on words of a region.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use tagwire::abi::{array, array_mut, give, guard, required, tw_error_t};
use tagwire::{Comparable, Region, Result, WaitSet};

use crate::arguments::{NONE, ready, sized};
use crate::wait::{comparison, tw_type_t, tw_wait_t, waiting, word_type};

/// Adjacent words of a region, and the condition that makes each of them ready. The data that a word
/// announces is visible once a call has reported the word.
#[repr(C)]
pub struct tw_words_t {
    /// Its sizeof.
    pub size: usize,
    /// The region.
    pub region: *const Region,
    /// The first word's place in bytes, aligned to its size.
    pub offset: usize,
    /// The number of words.
    pub count: usize,
    /// Their `tw_type_t`.
    pub r#type: u32,
    /// A `tw_compare_t`.
    pub compare: u32,
    /// What all are compared with.
    pub value: u64,
    /// Or a value of that type for each. Optional.
    pub values: *const c_void,
    /// An element for each word, not zero to leave it out. Optional.
    pub excluded: *const i32,
}

/// A word's type, as bits of a `uint64_t`.
trait Word: Comparable {
    fn narrow(bits: u64) -> Self;
    fn widen(self) -> u64;
}

macro_rules! words {
    ($($word:ty: $unsigned:ty),*) => {$(
        impl Word for $word {
            fn narrow(bits: u64) -> Self {
                bits as Self
            }

            fn widen(self) -> u64 {
                self as $unsigned as u64
            }
        }
    )*};
}

words!(u64: u64, i64: u64, u32: u32, i32: u32, u16: u16, i16: u16);

/// Evaluates `$body` with `$T` as the type that `$number` names.
macro_rules! with_type {
    ($number:expr, $T:ident => $body:expr) => {
        with_type!($number, $T, $body, TW_U64 u64, TW_I64 i64, TW_U32 u32, TW_I32 i32, TW_U16 u16, TW_I16 i16)
    };
    ($number:expr, $T:ident, $body:expr, $($name:ident $word:ty),*) => {
        match word_type($number)? {
            $(tw_type_t::$name => {
                type $T = $word;
                $body
            })*
        }
    };
}

/// Only [`Self::read`] makes one, so its pointers are as the header says.
struct Words<'a>(&'a tw_words_t);

impl<'a> Words<'a> {
    unsafe fn read(words: *const tw_words_t) -> Result<Self> {
        // SAFETY: the caller vouches for it.
        required(unsafe { sized(words, "words") }?, "words").map(Self)
    }

    fn set<T: Word>(&self) -> Result<WaitSet<'a, T>> {
        let tw_words_t { region, offset, count, compare, value, values, excluded, .. } = *self.0;
        // SAFETY: see the type.
        unsafe {
            let (region, compare) = (required(region.as_ref(), "region")?, comparison(compare)?);
            let set = match values.is_null() {
                true => WaitSet::new(region, offset, count, compare, T::narrow(value)),
                false => WaitSet::per_word(
                    region,
                    offset,
                    compare,
                    array(values.cast(), count, "values")?,
                ),
            };
            if excluded.is_null() {
                set
            } else {
                set?.excluding(array(excluded, count, "excluded")?)
            }
        }
    }
}

/// Waits until the word at `offset`, of a `tw_type_t` and aligned to its size, compares (a
/// `tw_compare_t`) with `value`. `seen` is optional, and gets the word. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_word_wait(
    region: Option<&Region>,
    offset: usize,
    r#type: u32,
    compare: u32,
    value: u64,
    wait: *const tw_wait_t,
    seen: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    guard(|| {
        let (region, compare) = (required(region, "region")?, comparison(compare)?);
        // SAFETY: the header's contract.
        let wait = unsafe { waiting(wait) }?;
        give(
            seen,
            with_type!(r#type, T => region.wait_word(offset, compare, T::narrow(value), wait)?.widen()),
        );
        Ok(())
    })
}

/// The same, but looks once, drives nothing, and gives `TW_WOULD_BLOCK` if it is not ready.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_word_test(
    region: Option<&Region>,
    offset: usize,
    r#type: u32,
    compare: u32,
    value: u64,
    seen: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    guard(|| {
        let (region, compare) = (required(region, "region")?, comparison(compare)?);
        let found = with_type!(r#type, T => region.test_word(offset, compare, T::narrow(value))?.map(T::widen));
        ready(found).map(|word| give(seen, word))
    })
}

/// Waits until each word has been seen ready. They need not be so at the same time. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_words_wait_all(
    words: *const tw_words_t,
    wait: *const tw_wait_t,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let (words, wait) = unsafe { (Words::read(words)?, waiting(wait)?) };
        with_type!(words.0.r#type, T => words.set::<T>()?.wait_all(wait))
    })
}

/// Looks once: `TW_WOULD_BLOCK` unless every word is ready. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_words_test_all(words: *const tw_words_t) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let words = unsafe { Words::read(words) }?;
        ready(with_type!(words.0.r#type, T => words.set::<T>()?.test_all()).then_some(()))
    })
}

/// Waits for a ready word, and gives its index. Repeated calls reach every word that stays ready. An
/// empty set gives `TW_NONE` at once. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_words_wait_any(
    words: *const tw_words_t,
    wait: *const tw_wait_t,
    index: Option<&mut MaybeUninit<usize>>,
) -> tw_error_t {
    guard(|| {
        let index = required(index, "index")?.write(NONE);
        // SAFETY: the header's contract.
        let (words, wait) = unsafe { (Words::read(words)?, waiting(wait)?) };
        *index = with_type!(words.0.r#type, T => words.set::<T>()?.wait_any(wait)?).unwrap_or(NONE);
        Ok(())
    })
}

/// Looks once. If no word is ready, it succeeds with `TW_NONE`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_words_test_any(
    words: *const tw_words_t,
    index: Option<&mut MaybeUninit<usize>>,
) -> tw_error_t {
    guard(|| {
        let index = required(index, "index")?.write(NONE);
        // SAFETY: the header's contract.
        let words = unsafe { Words::read(words) }?;
        *index = with_type!(words.0.r#type, T => words.set::<T>()?.test_any()).unwrap_or(NONE);
        Ok(())
    })
}

/// Waits for a ready word, and gives how many there are, with their indices in ascending order.
/// `indices` has room for every word. An empty set gives 0 at once. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_words_wait_some(
    words: *const tw_words_t,
    wait: *const tw_wait_t,
    found: Option<&mut MaybeUninit<usize>>,
    indices: *mut usize,
) -> tw_error_t {
    guard(|| {
        let found = required(found, "found")?.write(0);
        // SAFETY: the header's contract.
        let (words, wait) = unsafe { (Words::read(words)?, waiting(wait)?) };
        // SAFETY: the header's contract.
        let indices = unsafe { array_mut(indices, words.0.count, "indices") }?;
        *found = with_type!(words.0.r#type, T => words.set::<T>()?.wait_some(indices, wait)?);
        Ok(())
    })
}

/// Looks once. If no word is ready, it succeeds with 0. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_words_test_some(
    words: *const tw_words_t,
    found: Option<&mut MaybeUninit<usize>>,
    indices: *mut usize,
) -> tw_error_t {
    guard(|| {
        let found = required(found, "found")?.write(0);
        // SAFETY: the header's contract.
        let words = unsafe { Words::read(words) }?;
        // SAFETY: the header's contract.
        let indices = unsafe { array_mut(indices, words.0.count, "indices") }?;
        *found = with_type!(words.0.r#type, T => words.set::<T>()?.test_some(indices)?);
        Ok(())
    })
}
