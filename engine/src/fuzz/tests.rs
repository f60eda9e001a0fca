//! Runs each target on its seeds, and on random damage to them that is the same in every run.

use std::panic::catch_unwind;

use fastrand::Rng;

use super::TARGETS;

const INPUTS: usize = 1500;

fn damage(bytes: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let at = random.usize(..=bytes.len());
    let edge = (1u64 << random.u32(..64)).wrapping_add_signed(random.i64(-1..=1));
    let number = [0, u64::MAX, edge, random.u64(..8)][random.usize(..4)].to_le_bytes();
    match random.u8(..16) {
        0 => bytes.truncate(at),
        1 => bytes.extend(other),
        2 => bytes.insert(at, random.u8(..)),
        3..8 => bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= 1 << random.u8(..8)),
        _ => bytes[at..]
            .iter_mut()
            .zip(&number[..1 << random.u8(..4)])
            .for_each(|(to, from)| *to = *from),
    }
}

#[test]
fn damaged_input_causes_no_panic() {
    let mut failures = Vec::new();
    for target in TARGETS {
        let (seeds, mut random) = ((target.seeds)(), Rng::with_seed(0));
        let damaged = |index: usize| {
            let mut input = seeds[index % seeds.len()].clone();
            for _ in 0..if index < seeds.len() { 0 } else { random.u8(1..5) } {
                damage(&mut input, &seeds[random.usize(..seeds.len())], &mut random);
            }
            input
        };
        let fails = |input: &Vec<u8>| catch_unwind(|| (target.run)(input)).is_err();
        failures.extend((0..INPUTS).map(damaged).find(fails).map(|input| (target.name, input)));
    }
    assert!(failures.is_empty(), "{failures:?}");
}
