//! A wait-then-set, as its two ends tell each other of it.

use super::Bits;
use crate::Compare;
use crate::wire::Width;

const COMPARES: [Compare; 6] = {
    use Compare::*;
    [Equal, NotEqual, Less, AtMost, Greater, AtLeast]
};

#[derive(Clone, Copy)]
pub(crate) struct WaitThenSet {
    /// Tells it from the sender's others. Never zero.
    pub number: u64,
    pub width: Width,
    is_signed: bool,
    compare: Compare,
    value: u64,
    pub new: u64,
    /// The region's, with which its owner reaches the word through its own NIC.
    pub remote_key: u32,
}

impl WaitThenSet {
    pub(crate) fn new<T: Bits>(
        number: u64,
        remote_key: u32,
        compare: Compare,
        value: T,
        new: T,
    ) -> Self {
        let (value, new) = (value.to_word(), new.to_word());
        Self { number, width: T::WIDTH, is_signed: T::IS_SIGNED, compare, value, new, remote_key }
    }

    pub(crate) fn holds_for(&self, word: u64) -> bool {
        // Flipping the sign bit puts signed numbers in unsigned order.
        let sign = u64::from(self.is_signed) << (8 * self.width as u32 - 1);
        self.compare.filter(word ^ sign, self.value ^ sign).is_some()
    }

    pub(crate) fn to_request(self) -> [u64; 4] {
        let compare = COMPARES.iter().position(|&it| it == self.compare).unwrap_or(0) as u64;
        let flags =
            compare | u64::from(self.is_signed) << 8 | u64::from(self.width == Width::Narrow) << 9;
        [self.number, self.value, self.new, flags | u64::from(self.remote_key) << 32]
    }

    pub(crate) fn from_request([number, value, new, flags]: [u64; 4]) -> Option<Self> {
        Some(Self {
            number,
            width: if flags >> 9 & 1 == 1 { Width::Narrow } else { Width::Wide },
            is_signed: flags >> 8 & 1 == 1,
            compare: *COMPARES.get(usize::from(flags as u8))?,
            value,
            new,
            remote_key: (flags >> 32) as u32,
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    /// With the value that met the condition.
    Set(u64),
    Withdrawn,
    Stale,
    /// The owner's NIC failed, perhaps after the set.
    Unknown,
}

impl Verdict {
    pub(crate) fn to_words(self) -> [u64; 2] {
        match self {
            Self::Set(seen) => [0, seen],
            Self::Withdrawn => [1, 0],
            Self::Stale => [2, 0],
            Self::Unknown => [3, 0],
        }
    }

    pub(crate) fn from_words([code, seen]: [u64; 2]) -> Self {
        match code {
            0 => Self::Set(seen),
            1 => Self::Withdrawn,
            2 => Self::Stale,
            _ => Self::Unknown,
        }
    }
}
