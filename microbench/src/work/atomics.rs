//! The atomics. Each takes the target's word from [`Op::word_after`] its number to that of the next.

use tagwire::{Atomic, Place, Result};

use super::payload::Ends;
use super::transfer::{Post, Transfer, Turn};
use crate::Op;
use crate::memory::{COUNTER, FETCHED};

/// Leaves the old value in the array.
#[derive(Clone, Copy)]
pub(super) struct Fetching<F>(pub F);

impl<F: Fn(Place<'_>, u64) -> Atomic<'_> + Copy> Transfer for Fetching<F> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        let atomic = self.0(ends.remote.at(COUNTER), turn.number);
        on.post(atomic.result_to(ends.local, FETCHED + turn.index * 8))
    }
}

/// Fetches nothing.
#[derive(Clone, Copy)]
pub(super) struct Blind<F>(pub F);

impl<F: Fn(Place<'_>, u64) -> Atomic<'_> + Copy> Transfer for Blind<F> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        on.post(self.0(ends.remote.at(COUNTER), turn.number))
    }
}

#[inline(always)]
pub(super) fn add(word: Place<'_>, _: u64) -> Atomic<'_> {
    Atomic::fetch_add(word, 1)
}

#[inline(always)]
pub(super) fn add_32(word: Place<'_>, _: u64) -> Atomic<'_> {
    Atomic::fetch_add(word.of::<u32>(), 1)
}

#[inline(always)]
pub(super) fn swap(word: Place<'_>, number: u64) -> Atomic<'_> {
    Atomic::swap(word, number + 1)
}

#[inline(always)]
pub(super) fn compare_swap(word: Place<'_>, number: u64) -> Atomic<'_> {
    Atomic::compare_swap(word, number, number + 1)
}

#[inline(always)]
pub(super) fn fetch(word: Place<'_>, _: u64) -> Atomic<'_> {
    Atomic::fetch(word)
}

#[inline(always)]
pub(super) fn xor(word: Place<'_>, number: u64) -> Atomic<'_> {
    Atomic::fetch_xor(word, number ^ (number + 1))
}

/// Either alone would soon have no bit left to change.
#[inline(always)]
pub(super) fn or_and(word: Place<'_>, number: u64) -> Atomic<'_> {
    match Op::FetchOrAnd.word_after(number + 1) {
        0 => Atomic::fetch_and(word, 0),
        bits => Atomic::fetch_or(word, bits),
    }
}
