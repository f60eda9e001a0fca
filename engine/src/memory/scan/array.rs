//! Exposed bytes as words of one type, and the load of one of them.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use crate::memory::Exposed;

/// A word that can be waited for: `i16`, `u16`, `i32`, `u32`, `i64` or `u64`.
pub trait Comparable: Copy + Ord + sealed::Bits {}

mod sealed {
    pub trait Bits {
        const IS_SIGNED: bool;
        fn from_low_bits(bits: u64) -> Self;
        fn low_bits(self) -> u64;
    }
}

macro_rules! comparable {
    ($($word:ty),*) => {$(
        impl Comparable for $word {}

        impl sealed::Bits for $word {
            const IS_SIGNED: bool = <$word>::MIN != 0;

            #[inline(always)]
            fn from_low_bits(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn low_bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}
comparable!(i16, u16, i32, u32, i64, u64);

/// Aligned words that others may write at any moment.
#[derive(Clone, Copy)]
pub(crate) struct Array<'a, T>(Exposed<'a>, PhantomData<T>);

// SAFETY: it only loads, in ways that are made for concurrent access.
unsafe impl<T> Send for Array<'_, T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Array<'_, T> {}

impl<'a, T: Comparable> Array<'a, T> {
    /// None unless the bytes are aligned to the size of a word.
    #[inline]
    pub(crate) fn new(bytes: Exposed<'a>) -> Option<Self> {
        bytes.address().is_multiple_of(size_of::<T>() as u64).then_some(Self(bytes, PhantomData))
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.0.len() / size_of::<T>()
    }

    #[inline]
    pub(super) fn as_ptr(self) -> *const T {
        self.0.start().as_ptr().cast()
    }

    /// What was written before the word is visible afterwards.
    #[inline]
    pub(crate) fn load(self, index: usize) -> T {
        assert!(index < self.len());
        // SAFETY: the word is in range, and `new` has checked its alignment.
        let bits = unsafe { load(self.as_ptr().add(index).cast(), size_of::<T>()) };
        // Pairs with the release, or the device's ordering, of the word's writer.
        fence(Acquire);
        T::from_low_bits(bits)
    }
}

/// # Safety
/// `size` is 2, 4 or 8, and `word` is aligned to it and readable for it.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn load(word: *const u8, size: usize) -> u64 {
    use std::arch::asm;
    let bits;
    // SAFETY: the caller vouches for the word.
    unsafe {
        match size {
            2 => {
                asm!("movzx {:e}, word ptr [{}]", lateout(reg) bits, in(reg) word, options(nostack))
            }
            4 => {
                asm!("mov {:e}, dword ptr [{}]", lateout(reg) bits, in(reg) word, options(nostack))
            }
            _ => asm!("mov {}, qword ptr [{}]", lateout(reg) bits, in(reg) word, options(nostack)),
        }
    }
    bits
}

/// # Safety
/// `size` is 2, 4 or 8, and `word` is aligned to it and readable for it.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
unsafe fn load(word: *const u8, size: usize) -> u64 {
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};
    // SAFETY: the caller vouches for the word.
    static LOAD: unsafe fn(*const u8, usize) -> u64 = |word, size| unsafe {
        match size {
            2 => (*word.cast::<AtomicU16>()).load(Relaxed).into(),
            4 => (*word.cast::<AtomicU32>()).load(Relaxed).into(),
            _ => (*word.cast::<AtomicU64>()).load(Relaxed),
        }
    };
    // SAFETY: the static always holds that function.
    unsafe { (&raw const LOAD).read_volatile()(word, size) }
}
