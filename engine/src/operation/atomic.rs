//! Atomics on 32- and 64-bit words.

use super::number::Bits;
use super::{
    Action, AtomicPlace, Integer, Op, Operation, Options, ResultPlace, Sealed, label_methods,
};
use crate::wire::{Width, WordOp};
use crate::{Place, Region, Slice};

/// An atomic operation on an aligned word of any rank, this one included. A [`Place`] is a `u64`;
/// [`Place::of`] gives it another type.
///
/// The word's old value goes to [`Self::result_to`], and into the event of [`Self::on_completion`].
/// With neither, nothing is fetched. [`Context::fetch_add`](crate::Context::fetch_add) and its like wait for it instead.
///
/// ```
/// # use tagwire::{Atomic, Engine};
/// # let engine = Engine::start()?;
/// # let (mut context, region) = (engine.context()?, engine.allocate(16)?);
/// # let peer = engine.import(region.handle())?;
/// context.post(Atomic::fetch_xor(peer.at(0), 0xff))?;
/// context.set(peer.at(8).of::<f32>(), 1.5)?;
/// assert_eq!(context.fetch_add(peer.at(12).of::<i32>(), -1)?, 0);
/// # context.flush()?;
/// # assert_eq!((region.load(0)?, region.load(8)?), (0xff, 0xffff_ffff_3fc0_0000));
/// # Ok::<(), tagwire::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "an operation does nothing until it is posted"]
pub struct Atomic<'a> {
    pub(crate) word: Place<'a>,
    pub(crate) op: WordOp,
    pub(crate) width: Width,
    result: Option<Slice<'a>>,
    options: Options<'a>,
}

impl<'a> Atomic<'a> {
    /// Only reads.
    #[inline(always)]
    pub fn fetch<W: AtomicPlace<'a>>(word: W) -> Self {
        Self::new(word, WordOp::Fetch)
    }

    /// Writes `value`. Without a result this is an atomic set.
    #[inline(always)]
    pub fn swap<W: AtomicPlace<'a>>(word: W, value: W::Value) -> Self {
        Self::new(word, WordOp::Swap(value.to_word()))
    }

    /// Writes `new` if the word holds `expected`.
    #[inline(always)]
    pub fn compare_swap<W: AtomicPlace<'a, Value: Integer>>(
        word: W,
        expected: W::Value,
        new: W::Value,
    ) -> Self {
        Self::new(word, WordOp::CompareSwap { expected: expected.to_word(), new: new.to_word() })
    }

    /// Adds, wrapping.
    #[inline(always)]
    pub fn fetch_add<W: AtomicPlace<'a, Value: Integer>>(word: W, value: W::Value) -> Self {
        Self::new(word, WordOp::Add(value.to_word()))
    }

    /// Clears the bits that `value` lacks.
    #[inline(always)]
    pub fn fetch_and<W: AtomicPlace<'a, Value: Integer>>(word: W, value: W::Value) -> Self {
        Self::new(word, WordOp::And(value.to_word()))
    }

    /// Sets the bits of `value`.
    #[inline(always)]
    pub fn fetch_or<W: AtomicPlace<'a, Value: Integer>>(word: W, value: W::Value) -> Self {
        Self::new(word, WordOp::Or(value.to_word()))
    }

    /// Flips the bits of `value`.
    #[inline(always)]
    pub fn fetch_xor<W: AtomicPlace<'a, Value: Integer>>(word: W, value: W::Value) -> Self {
        Self::new(word, WordOp::Xor(value.to_word()))
    }

    #[inline(always)]
    fn new<W: AtomicPlace<'a>>(word: W, op: WordOp) -> Self {
        Self::of_bits(word.place(), op, W::Value::WIDTH)
    }

    #[inline(always)]
    pub(crate) fn of_bits(word: Place<'a>, op: WordOp, width: Width) -> Self {
        Self { word, op, width, result: None, options: Options::default() }
    }

    /// Leaves the old value in an aligned word of our own, of the same size, by the completion or
    /// the next flush.
    #[inline(always)]
    pub fn result_to(mut self, region: &'a Region, offset: usize) -> Self {
        self.result = Some(region.slice(offset, self.width as usize));
        self
    }

    label_methods!();
}

impl Operation for Atomic<'_> {}

impl Sealed for Atomic<'_> {
    #[inline(always)]
    fn op(&self) -> Op<'_> {
        Op {
            action: Action::Atomic {
                word: self.word,
                op: self.op,
                width: self.width,
                result: self.result.map(ResultPlace::Region),
            },
            options: self.options,
        }
    }
}
