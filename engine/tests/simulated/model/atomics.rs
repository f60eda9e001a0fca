//! Each change as an atomic of either width, posted or awaited. `name` is that of its step.

use std::ops::Not;

use tagwire::{Atomic, AtomicPlace, Context, Integer, Result};

use super::program::{Change, Setter};

pub trait Word: Integer + From<u32> + Into<u64> + Not<Output = Self> {}

impl Word for u32 {}
impl Word for u64 {}

/// Builders and blocking calls have the same names.
macro_rules! apply {
    ($change:expr, $name:expr, $word:expr, $($on:tt)+) => {
        match $change {
            Change::Add { bit, by: Setter::Add } => $($on)+ fetch_add($word, T::from(1 << bit)),
            Change::Add { bit, by: Setter::Or } => $($on)+ fetch_or($word, T::from(1 << bit)),
            Change::Add { bit, by: Setter::Xor } => $($on)+ fetch_xor($word, T::from(1 << bit)),
            Change::Add { bit, by: Setter::And } => $($on)+ fetch_and($word, !T::from(1 << bit)),
            Change::And => $($on)+ fetch_and($word, !T::from(0)),
            Change::FailingSwap => $($on)+ compare_swap($word, !T::from(0), T::from(0)),
            Change::Claim => $($on)+ compare_swap($word, T::from(0), T::from($name)),
            Change::Swap => $($on)+ swap($word, T::from($name)),
            Change::Fetch => $($on)+ fetch($word),
        }
    };
}

pub fn build<'a, T: Word>(
    word: impl AtomicPlace<'a, Value = T>,
    change: Change,
    name: u32,
) -> Atomic<'a> {
    apply!(change, name, word, Atomic::)
}

pub fn await_old<'a, T: Word>(
    context: &mut Context,
    word: impl AtomicPlace<'a, Value = T>,
    change: Change,
    name: u32,
) -> Result<u64> {
    apply!(change, name, word, context.).map(T::into)
}
