//! Seeded bytes to send, and the check of what arrived.

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};

use tagwire::Region;

/// A number that looks random, and is the same in every rank and run.
pub fn random(seed: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    hasher.finish()
}

/// Bytes that depend on the seed and their place. None is zero, like untouched memory.
pub fn pattern(seed: impl Hash, length: usize) -> Vec<u8> {
    let (mut words, mut state) = (vec![[0; 8]; length.div_ceil(8)], random(seed) | 1);
    for word in &mut words {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        *word = (state | 0x0101_0101_0101_0101).to_le_bytes();
    }
    let mut bytes = words.into_flattened();
    bytes.truncate(length);
    bytes
}

#[track_caller]
pub fn assert_same(found: &[u8], expected: &[u8], what: impl Debug) {
    assert_eq!(found.len(), expected.len(), "{what:?}: wrong length");
    if found != expected {
        let wrong = || (0..found.len()).filter(|&index| found[index] != expected[index]);
        let (count, first) = (wrong().count(), wrong().next().unwrap_or_default());
        panic!(
            "{what:?}: {count} of {} bytes are wrong; byte {first} is {:#x}, not {:#x}",
            found.len(),
            found[first],
            expected[first]
        );
    }
}

#[track_caller]
pub fn assert_holds(region: &Region, offset: usize, expected: &[u8], what: impl Debug) {
    let mut found = vec![0; expected.len()];
    region.read(offset, &mut found).expect("the bytes lie in the region");
    assert_same(&found, expected, what);
}

pub fn clear(region: &Region) {
    region.write(0, &vec![0; region.len()]).expect("the bytes lie in the region");
}
