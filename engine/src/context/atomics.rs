//! Shorthands for atomics: those that wait for the old value, and those that fetch none.

use super::Context;
use crate::operation::Bits;
use crate::{Atomic, AtomicPlace, Integer, Result};

impl Context {
    /// Reads a word atomically, and waits for it.
    #[inline(always)]
    pub fn fetch<'a, W: AtomicPlace<'a>>(&mut self, word: W) -> Result<W::Value> {
        self.fetch_word(Atomic::fetch(word)).map(Bits::from_word)
    }

    /// Writes `new` if the word holds `expected`, and waits for its old value.
    #[inline(always)]
    pub fn compare_swap<'a, W: AtomicPlace<'a, Value: Integer>>(
        &mut self,
        word: W,
        expected: W::Value,
        new: W::Value,
    ) -> Result<W::Value> {
        self.fetch_word(Atomic::compare_swap(word, expected, new)).map(Bits::from_word)
    }
}

macro_rules! with_one_operand {
    ($($fetching:ident, $plain:ident: $bound:path;)*) => {
        impl Context {$(
            #[doc = concat!("Does an [`Atomic::", stringify!($fetching), "`], and waits for the word's old value.")]
            #[inline(always)]
            pub fn $fetching<'a, W: AtomicPlace<'a, Value: $bound>>(
                &mut self,
                word: W,
                value: W::Value,
            ) -> Result<W::Value> {
                self.fetch_word(Atomic::$fetching(word, value)).map(Bits::from_word)
            }

            #[doc = concat!("[`Self::post`]s an [`Atomic::", stringify!($fetching), "`] whose result nobody wants.")]
            #[inline(always)]
            pub fn $plain<'a, W: AtomicPlace<'a, Value: $bound>>(
                &mut self,
                word: W,
                value: W::Value,
            ) -> Result<()> {
                self.post(Atomic::$fetching(word, value))
            }
        )*}
    };
}

with_one_operand! {
    swap, set: crate::Scalar;
    fetch_add, add: Integer;
    fetch_and, and: Integer;
    fetch_or, or: Integer;
    fetch_xor, xor: Integer;
}
