//! Every atomic on every type, against a plain model.

use std::fmt::Debug;

use tagwire::{Atomic, Context, Integer, Queue, Region, Remote, Result, Scalar, Typed};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, NO_INLINE, Need, SHALLOW};
use crate::job::{Job, Memory, Peers};
use crate::outcome::Outcome;
use crate::pattern::{assert_holds, random};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(match_the_model).under(&[DEFAULTS, CPU_ATOMICS]),
        Case::new(match_the_model).needs(Need::Full).under(&[NO_INLINE, SHALLOW]),
    ]
}

/// A word's type, to and from its bits.
pub trait Number: Scalar + Debug + PartialOrd {
    const SIZE: usize = size_of::<Self>();

    /// Drops the bits that do not fit.
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;

    /// Writes it into an image of a region.
    fn place(self, image: &mut [u8], offset: usize) {
        image[offset..][..Self::SIZE].copy_from_slice(&self.bits().to_le_bytes()[..Self::SIZE]);
    }
}

macro_rules! numbers {
    ($($number:ty: $unsigned:ty),*) => {$(
        impl Number for $number {
            fn of(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $unsigned).to_ne_bytes())
            }

            fn bits(self) -> u64 {
                <$unsigned>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        }
    )*};
}

numbers!(u32: u32, i32: u32, f32: u32, u64: u64, i64: u64, f64: u64);

/// An atomic as a value, as a blocking call and as one with no result; then what it makes of a
/// word's bits and its operand's.
struct Kind<'a, T>(
    fn(Typed<'a, T>, T) -> Atomic<'a>,
    fn(&mut Context, Typed<'a, T>, T) -> Result<T>,
    fn(&mut Context, Typed<'a, T>, T) -> Result<()>,
    fn(u64, u64) -> u64,
);

fn for_scalars<'a, T: Number>() -> Vec<Kind<'a, T>> {
    vec![
        Kind(Atomic::swap, Context::swap, Context::set, |_, value| value),
        Kind(
            |word, _| Atomic::fetch(word),
            |context, word, _| context.fetch(word),
            |context, word, _| context.post(Atomic::fetch(word)),
            |old, _| old,
        ),
    ]
}

fn for_integers<'a, T: Number + Integer>() -> Vec<Kind<'a, T>> {
    const NEW: u64 = 0x8102_0304_8506_0708;
    let mut kinds = for_scalars();
    kinds.extend([
        Kind(Atomic::fetch_add, Context::fetch_add, Context::add, u64::wrapping_add),
        Kind(Atomic::fetch_and, Context::fetch_and, Context::and, |old, value| old & value),
        Kind(Atomic::fetch_or, Context::fetch_or, Context::or, |old, value| old | value),
        Kind(Atomic::fetch_xor, Context::fetch_xor, Context::xor, |old, value| old ^ value),
        Kind(
            |word, value| Atomic::compare_swap(word, value, T::of(NEW)),
            |context, word, value| context.compare_swap(word, value, T::of(NEW)),
            |context, word, value| context.post(Atomic::compare_swap(word, value, T::of(NEW))),
            |old, value| if old == value { NEW } else { old },
        ),
    ]);
    kinds
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fetching {
    Blocking,
    Nothing,
    ToRegion,
    ToEvent,
    ToBoth,
}

/// Each atomic has a cell of its own, in the owner's region and in that of the results.
const CELL: usize = 16;
const CELLS: usize = 256;
const BACKGROUND: u8 = 0xa5;

struct Bench<'a> {
    job: &'a mut Job,
    region: &'a Region,
    far: &'a Remote,
    results: &'a Region,
    ended: &'a mut Queue,
    operands: usize,
}

fn match_the_model(run: &Run) -> Outcome {
    let job = &mut Job::start(run)?;
    let (ended, operands) = (&mut job.context.queue(0, CELLS)?, run.count("operands", 2, 5));
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = &job.expose(memory, CELL * CELLS)?;
        let results = &job.region(memory, CELL * CELLS)?;
        for Peers { to, .. } in job.self_and_ring() {
            println!("{memory:?} at rank {to}");
            let mut bench = Bench { job, region, far: &remotes[to], results, ended, operands };
            bench.check(for_integers::<u32>())?;
            bench.check(for_integers::<i32>())?;
            bench.check(for_integers::<u64>())?;
            bench.check(for_integers::<i64>())?;
            bench.check(for_scalars::<f32>())?;
            bench.check(for_scalars::<f64>())?;
        }
    }
    Ok(())
}

impl<'a> Bench<'a> {
    fn check<T: Number>(&mut self, kinds: Vec<Kind<'a, T>>) -> Outcome {
        use Fetching::*;
        let name = std::any::type_name::<T>();
        let mut trials = Vec::new();
        for kind in &kinds {
            for fetching in [Blocking, Nothing, ToRegion, ToEvent, ToBoth] {
                for choice in 0..self.operands {
                    let cell = trials.len();
                    // As floats, the third is a NaN and the fourth is minus zero.
                    let (any, other, sign) = (random(cell), random(!cell), 1 << (8 * T::SIZE - 1));
                    let pair = [[any, other], [any, any], [1, !0], [0, sign], [!0, 0]][choice];
                    // 32-bit words take turns at the two halves of a 64-bit one.
                    let offset = cell * CELL + T::SIZE * (random((name, cell)) as usize % 2);
                    trials.push((kind, fetching, offset, pair.map(T::of)));
                }
            }
        }
        let mut words = vec![BACKGROUND; CELL * CELLS];
        let (mut results, mut events) = (words.clone(), Vec::new());
        trials.iter().for_each(|&(.., offset, [old, _])| old.place(&mut words, offset));
        self.region.write(0, &words)?;
        self.results.write(0, &results)?;
        self.job.barrier()?;

        for (Kind(build, blocking, plain, model), fetching, offset, [old, value]) in trials {
            let word = self.far.at(offset).of::<T>();
            let mut atomic = build(word, value);
            if matches!(fetching, ToRegion | ToBoth) {
                atomic = atomic.result_to(self.results, offset);
                old.place(&mut results, offset);
            }
            if matches!(fetching, ToEvent | ToBoth) {
                atomic = atomic.on_completion(0, offset as u64);
                events.push((offset as u64, old.bits(), T::SIZE));
            }
            match fetching {
                Blocking => {
                    let found = blocking(&mut self.job.context, word, value)?;
                    assert_eq!(found.bits(), old.bits(), "{name}: {atomic:?}");
                }
                Nothing => plain(&mut self.job.context, word, value)?,
                _ => self.job.insist(atomic)?,
            }
            T::of(model(old.bits(), value.bits())).place(&mut words, offset);
        }
        self.job.settle()?;
        assert_holds(self.region, 0, &words, (name, "words"));
        assert_holds(self.results, 0, &results, (name, "results"));
        let ended = std::iter::from_fn(|| self.ended.pop());
        let mut ended: Vec<_> =
            ended.map(|it| (it.user_data, it.value_as::<T>().bits(), it.length)).collect();
        ended.sort();
        assert_eq!(ended, events, "{name}");
        Ok(())
    }
}
