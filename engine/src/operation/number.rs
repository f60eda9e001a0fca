//! The types that atomics work on, and places that have one.

use std::marker::PhantomData;

use crate::Place;
use crate::wire::Width;

// A 32-bit result is the start of the 64-bit word that carries it.
const _: () = assert!(cfg!(target_endian = "little"));

/// Unnameable outside the crate, which seals [`Scalar`].
pub trait Bits: Copy {
    const WIDTH: Width;
    const IS_SIGNED: bool;

    /// Zero-extended.
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

/// What can be fetched, set and swapped atomically: an [`Integer`], `f32` or `f64`.
pub trait Scalar: Bits {}

/// What every atomic works on: `u32`, `i32`, `u64` or `i64`.
pub trait Integer: Scalar {}

macro_rules! scalars {
    ($($scalar:ty: $unsigned:ty, $width:ident, $is_signed:literal;)*) => {$(
        impl Scalar for $scalar {}

        impl Bits for $scalar {
            const WIDTH: Width = Width::$width;
            const IS_SIGNED: bool = $is_signed;

            #[inline(always)]
            fn to_word(self) -> u64 {
                <$unsigned>::from_ne_bytes(self.to_ne_bytes()).into()
            }

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                Self::from_ne_bytes((word as $unsigned).to_ne_bytes())
            }
        }
    )*};
}

scalars! {
    u32: u32, Narrow, false;
    i32: u32, Narrow, true;
    f32: u32, Narrow, true;
    u64: u64, Wide, false;
    i64: u64, Wide, true;
    f64: u64, Wide, true;
}

impl Integer for u32 {}
impl Integer for i32 {}
impl Integer for u64 {}
impl Integer for i64 {}

/// The word of an atomic: a [`Place`], which holds a `u64`, or a [`Typed`] one.
pub trait AtomicPlace<'a>: Copy {
    /// What it holds.
    type Value: Scalar;

    /// Where it is.
    fn place(self) -> Place<'a>;
}

/// A place that holds a `T`, from [`Place::of`]. It must be aligned to the size of `T`.
#[derive(Clone, Copy, Debug)]
pub struct Typed<'a, T>(Place<'a>, PhantomData<T>);

impl<'a> Place<'a> {
    /// This place as the word of an atomic on a `T`.
    #[inline(always)]
    pub fn of<T: Scalar>(self) -> Typed<'a, T> {
        Typed(self, PhantomData)
    }
}

impl<'a> AtomicPlace<'a> for Place<'a> {
    type Value = u64;

    #[inline(always)]
    fn place(self) -> Self {
        self
    }
}

impl<'a, T: Scalar> AtomicPlace<'a> for Typed<'a, T> {
    type Value = T;

    #[inline(always)]
    fn place(self) -> Place<'a> {
        self.0
    }
}
