//! Waits and tests on words that hold still, against a plain loop.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use fastrand::Rng;
use tagwire::{Comparable, Compare, Engine, Error, Region, Result, Settings, Solo, WaitSet};

const NOW: Duration = Duration::ZERO;

fn start(length: usize) -> Result<(Engine, Region)> {
    let engine = Engine::join(&mut Solo, Settings::default())?;
    engine.allocate(length).map(|region| (engine, region))
}

fn unless_timed_out<T>(outcome: Result<T>) -> Option<T> {
    outcome.map_err(|error| assert_eq!(error, Error::TimedOut)).ok()
}

/// `word` makes a word from the low bits of a number, and `bytes` lays it out.
fn check_type<T: Comparable + Debug, const N: usize>(
    word: fn(u64) -> T,
    bytes: fn(T) -> [u8; N],
) -> Result<()> {
    let comparisons = [
        (Compare::Equal, T::eq as fn(&T, &T) -> bool),
        (Compare::NotEqual, T::ne),
        (Compare::Less, T::lt),
        (Compare::AtMost, T::le),
        (Compare::Greater, T::gt),
        (Compare::AtLeast, T::ge),
    ];
    let (_engine, region) = start(4096)?;
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let (compare, holds) = comparisons[seed as usize % 6];
        // Around zero, the sign bit and the middle of the word, where a wrong width or sign shows.
        let draw = |random: &mut Rng| {
            let edge = [0, 1 << (8 * N - 1), 1 << (4 * N), random.u64(..)][random.usize(..4)];
            word(edge.wrapping_add(random.u64(..3)).wrapping_sub(1))
        };
        let (offset, count) = (N * random.usize(..40), random.usize(..200) >> random.u32(..3));
        let (is_per_word, value) = (random.bool(), draw(random));
        let values: Vec<_> =
            (0..count).map(|_| if is_per_word { draw(random) } else { value }).collect();
        let share = |random: &mut Rng| [0.0, 0.02, 0.5, 0.98, 1.0][random.usize(..5)];
        let (ready_share, masked_share) = (share(random), share(random));
        let words = values.iter().map(|value| {
            let is_ready = random.f64() < ready_share;
            let mut tries = std::iter::repeat_with(|| draw(random)).take(8).chain([*value]);
            tries.find(|word| holds(word, value) == is_ready).unwrap_or(*value)
        });
        let words: Vec<_> = words.collect();
        region.write(offset, &words.iter().flat_map(|&word| bytes(word)).collect::<Vec<_>>())?;

        let mut set = match is_per_word {
            true => WaitSet::per_word(&region, offset, compare, &values)?,
            false => WaitSet::new(&region, offset, count, compare, value)?,
        };
        let mut mask = vec![0; count];
        if random.bool() {
            mask.fill_with(|| i32::from(random.f64() < masked_share) << random.u32(..32));
            set = set.excluding(&mask)?;
        }
        let included: Vec<_> = (0..count).filter(|&index| mask[index] == 0).collect();
        let mut ready = included.clone();
        ready.retain(|&index| holds(&words[index], &values[index]));
        check_set(set, count, included.len(), &ready, seed)?;

        if let (Some(&word), Some(&value)) = (words.first(), values.first()) {
            let expected = holds(&word, &value).then_some(word);
            assert_eq!(region.test_word(offset, compare, value)?, expected, "seed {seed}");
            let waited = unless_timed_out(region.wait_word(offset, compare, value, NOW));
            assert_eq!(waited, expected, "seed {seed}");
        }
    }
    Ok(())
}

fn check_set<T: Comparable>(
    set: WaitSet<'_, T>,
    count: usize,
    included: usize,
    ready: &[usize],
    seed: u64,
) -> Result<()> {
    assert_eq!(set.is_empty(), included == 0, "seed {seed}");
    assert_eq!(set.test_all(), ready.len() == included, "seed {seed}");
    assert_eq!(unless_timed_out(set.wait_all(NOW)).is_some(), set.test_all(), "seed {seed}");

    let (mut tested, mut waited) = (vec![usize::MAX; count], vec![usize::MAX; count]);
    let found = set.test_some(&mut tested)?;
    assert_eq!(&tested[..found], ready, "seed {seed}");
    let returns = included == 0 || found > 0;
    let outcome = unless_timed_out(set.wait_some(&mut waited, NOW));
    assert_eq!((outcome, waited), (returns.then_some(found), tested), "seed {seed}");

    let is_right = |any: Option<usize>| any.map_or(found == 0, |index| ready.contains(&index));
    let outcome = unless_timed_out(set.wait_any(NOW));
    assert_eq!(outcome.map(is_right), returns.then_some(true), "seed {seed}");
    let reached: BTreeSet<_> = (0..2 * found.max(1)).filter_map(|_| set.test_any()).collect();
    assert_eq!(Vec::from_iter(reached), ready, "seed {seed}");
    Ok(())
}

#[test]
fn every_type_comparison_and_form_agrees_with_a_plain_loop() -> Result<()> {
    check_type(|bits| bits as i16, i16::to_ne_bytes)?;
    check_type(|bits| bits as u16, u16::to_ne_bytes)?;
    check_type(|bits| bits as i32, i32::to_ne_bytes)?;
    check_type(|bits| bits as u32, u32::to_ne_bytes)?;
    check_type(|bits| bits as i64, i64::to_ne_bytes)?;
    check_type(|bits| bits, u64::to_ne_bytes)
}

#[test]
fn any_is_fair_among_sets_that_take_turns() -> Result<()> {
    let (_engine, region) = start(64)?;
    let apart: &[_] = &[(0, [0; 4]), (16, [0; 4])];
    let overlapping: &[_] = &[(0, [0; 4]), (4, [0; 4]), (8, [0; 4])];
    // The first puts the place back, just before a ready word of the second.
    let masked: &[_] = &[(0, [0, 1, 1, 1]), (0, [1, 0, 0, 0])];
    for sets in [apart, overlapping, masked] {
        let mut unreached: Vec<_> = sets.iter().map(|(_, mask)| mask.map(|it| it == 0)).collect();
        for _ in 0..400 {
            for ((offset, mask), unreached) in sets.iter().zip(&mut unreached) {
                let set = WaitSet::<u32>::new(&region, *offset, 4, Compare::Equal, 0)?;
                unreached[set.excluding(mask)?.test_any().unwrap()] = false;
            }
        }
        assert_eq!(unreached, vec![[false; 4]; sets.len()], "{sets:?}");
    }
    Ok(())
}

#[test]
fn bad_input_is_named() -> Result<()> {
    let (_engine, region) = start(64)?;
    let set = |offset, count| WaitSet::<u32>::new(&region, offset, count, Compare::Equal, 0);
    let out_of_range = |offset, length| Some(Error::OutOfRange { offset, length, size: 64 });
    assert_eq!(set(4, 16).err(), out_of_range(4, 64));
    assert_eq!(set(68, 0).err(), out_of_range(68, 0));
    assert_eq!(set(0, 1 << 62).err(), out_of_range(0, usize::MAX));
    assert_eq!(
        WaitSet::per_word(&region, 62, Compare::Less, &[0_i16; 2]).err(),
        out_of_range(62, 4)
    );
    assert_eq!(region.test_word(64, Compare::Less, 0_u16).err(), out_of_range(64, 2));
    assert_eq!(set(2, 1).err(), Some(Error::Misaligned { offset: 2 }));
    assert_eq!(region.wait_word(1, Compare::Less, 0_i16, ()), Err(Error::Misaligned { offset: 1 }));

    let set = set(0, 3)?;
    let lengths = |error| match error {
        Some(Error::WrongLength { length, expected, .. }) => (length, expected),
        other => panic!("{other:?}"),
    };
    assert_eq!(lengths(set.excluding(&[0; 2]).err()), (2, 3));
    assert_eq!(lengths(set.excluding(&[0; 4]).err()), (4, 3));
    assert_eq!(lengths(set.test_some(&mut [0; 2]).err()), (2, 3));
    assert_eq!(lengths(set.wait_some(&mut [], ()).err()), (0, 3));
    assert_eq!(set.test_some(&mut [0; 4]), Ok(3));
    Ok(())
}
