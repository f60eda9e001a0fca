//! The flat bytes that name a region to other ranks.

use borsh::{BorshDeserialize, BorshSerialize};

use super::{RegionId, Rights};
use crate::wire::RemoteAddress;
use crate::{Error, Rank, Result};

/// Names a region, or part of one, within a job. Send its bytes by any means, and
/// [`import`](crate::Engine::import) it at the other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Handle([u64; 4]);

/// What a handle says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Contents {
    pub start: RemoteAddress,
    pub length: usize,
    pub rank: Rank,
    pub id: RegionId,
    pub rights: Rights,
    pub relaxed: bool,
}

pub(super) const MAX_LENGTH: usize = LOW_48 as usize;
const LOW_48: u64 = (1 << 48) - 1;
const RELAXED: u64 = 1 << 51;

impl Handle {
    /// The size of a handle in bytes.
    pub const SIZE: usize = 32;

    /// `job` is mixed into the checksum, so that another job's handle counts as garbled.
    pub(crate) fn new(contents: Contents, job: u32) -> Self {
        let Contents { start, length, rank, id, rights, relaxed } = contents;
        let flags = u64::from(rights.bits()) << 48 | if relaxed { RELAXED } else { 0 };
        let rank = rank as u64;
        let words = [
            start.address,
            length as u64 | flags | rank >> 16 << 56,
            id.0 | rank << 48,
            start.key.into(),
        ];
        Self([words[0], words[1], words[2], words[3] | u64::from(checksum(words) ^ job) << 32])
    }

    fn job(self) -> u32 {
        let [first, second, third, last] = self.0;
        (last >> 32) as u32 ^ checksum([first, second, third, last & 0xffff_ffff])
    }

    fn unchecked(self) -> Contents {
        let [address, second, third, last] = self.0;
        Contents {
            start: RemoteAddress { address, key: last as u32 },
            length: (second & LOW_48) as usize,
            rank: (second >> 56 << 16 | third >> 48) as Rank,
            id: RegionId(third & LOW_48),
            rights: Rights::from_bits_truncate((second >> 48) as u8),
            relaxed: second & RELAXED != 0,
        }
    }

    pub(crate) fn contents(self, job: u32) -> Result<Contents> {
        if self.job() == job { Ok(self.unchecked()) } else { Err(Error::GarbledHandle) }
    }

    /// With the checksum that fits its other bits.
    #[cfg(any(test, fuzzing))]
    pub(crate) fn mended(self, job: u32) -> Self {
        Self::new(self.unchecked(), job)
    }

    /// The handle's bytes, the same on every machine.
    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        std::array::from_fn(|index| self.0[index / 8].to_le_bytes()[index % 8])
    }

    /// Reads [`Self::SIZE`] bytes. The import checks what they hold.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match bytes.as_chunks() {
            (&[a, b, c, d], []) => Ok(Self([a, b, c, d].map(u64::from_le_bytes))),
            _ => Err(Error::GarbledHandle),
        }
    }

    /// The handle of `length` bytes at `offset`. It costs no registration and no message.
    pub fn slice(self, offset: usize, length: usize) -> Result<Self> {
        let whole = self.unchecked();
        Error::check_range(offset, length, whole.length)?;
        Ok(Self::new(Contents { start: whole.start.offset(offset), length, ..whole }, self.job()))
    }
}

/// Catches damage, not forgery: members of a job trust each other.
fn checksum(words: [u64; 4]) -> u32 {
    let mix = |sum: u64, word: u64| {
        let product = u128::from(sum ^ word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    let sum = words.into_iter().fold(0x7461_6777_6972_6531, mix);
    (sum ^ sum >> 32) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOB: u32 = 77;
    const CONTENTS: Contents = Contents {
        start: RemoteAddress { address: 0x7fff_1234_5000, key: 0xdead_beef },
        length: 5 << 32,
        rank: crate::MAX_RANKS - 3,
        id: RegionId(LOW_48 - 9),
        rights: Rights::READ.union(Rights::ATOMIC),
        relaxed: true,
    };

    #[test]
    fn reads_back_whole_and_in_part() {
        let handle = Handle::from_bytes(&Handle::new(CONTENTS, JOB).to_bytes()).unwrap();
        assert_eq!(handle.contents(JOB), Ok(CONTENTS));
        let part = Contents { start: CONTENTS.start.offset(24), length: 8, ..CONTENTS };
        assert_eq!(handle.slice(24, 8).unwrap().contents(JOB), Ok(part));
        assert!(matches!(handle.slice(CONTENTS.length, 1), Err(Error::OutOfRange { .. })));
    }

    #[test]
    fn damage_and_other_jobs_are_caught() {
        let handle = Handle::new(CONTENTS, JOB);
        for bit in 0..Handle::SIZE * 8 {
            let mut bytes = handle.to_bytes();
            bytes[bit / 8] ^= 1 << (bit % 8);
            let damaged = Handle::from_bytes(&bytes).unwrap();
            assert_eq!(damaged.contents(JOB), Err(Error::GarbledHandle), "bit {bit}");
            assert!(damaged.slice(0, 1).unwrap().contents(JOB).is_err(), "bit {bit}");
        }
        assert_eq!(handle.contents(JOB + 1), Err(Error::GarbledHandle));
        assert_eq!(Handle::from_bytes(&[0; 33]), Err(Error::GarbledHandle));
    }
}
