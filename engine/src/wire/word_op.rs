//! A change to a word: what it does, and how a request to the word's owner carries it.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::memory::Exposed;
use crate::sync::AtomicU64;

/// The size of an atomic's word in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
// As a byte, it would split the words that share its place in an operation.
#[repr(usize)]
pub enum Width {
    Narrow = 4,
    Wide = 8,
}

impl Width {
    #[inline(always)]
    pub(crate) fn aligns(self, address: u64) -> bool {
        address & (self as u64 - 1) == 0
    }
}

/// An atomic, or the change that a signal makes to its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WordOp {
    Add(u64),
    CompareSwap {
        expected: u64,
        new: u64,
    },
    Fetch,
    Swap(u64),
    And(u64),
    Or(u64),
    Xor(u64),
    /// A signal's. It travels as data, and has no result.
    Set(u64),
}

/// Each releases, so that as a signal it follows its data. Pairs with `Region::load`.
macro_rules! apply {
    ($op:expr, $word:expr) => {
        match $op {
            WordOp::Add(value) => $word.fetch_add(value as _, AcqRel),
            WordOp::CompareSwap { expected, new } => $word
                .compare_exchange(expected as _, new as _, AcqRel, Acquire)
                .unwrap_or_else(|seen| seen),
            WordOp::Fetch => $word.load(Acquire),
            WordOp::Swap(value) => $word.swap(value as _, AcqRel),
            WordOp::And(value) => $word.fetch_and(value as _, AcqRel),
            WordOp::Or(value) => $word.fetch_or(value as _, AcqRel),
            WordOp::Xor(value) => $word.fetch_xor(value as _, AcqRel),
            WordOp::Set(value) => {
                $word.store(value as _, Release);
                0
            }
        }
    };
}

impl WordOp {
    /// Whether a NIC can do it to a 64-bit word only with masks, or by a loop of compare-swaps.
    #[inline(always)]
    pub(crate) fn needs_masks(self) -> bool {
        matches!(self, Self::Swap(_) | Self::And(_) | Self::Or(_) | Self::Xor(_))
    }

    /// Returns the old value.
    #[inline(always)]
    pub(crate) fn apply(self, word: &AtomicU64) -> u64 {
        apply!(self, word)
    }

    /// None if the word is out of range or misaligned.
    #[inline(always)]
    pub(crate) fn apply_at(self, bytes: Exposed<'_>, offset: usize, width: Width) -> Option<u64> {
        match width {
            Width::Wide => Some(self.apply(bytes.word(offset)?)),
            Width::Narrow => {
                // The usual ones have a function of their own, which spares them a dispatch.
                let old = match self {
                    Self::Add(value) => bytes.with_half_word(
                        offset,
                        |word, value| apply!(Self::Add(value), word),
                        value,
                    ),
                    Self::Fetch => {
                        bytes.with_half_word(offset, |word, ()| apply!(Self::Fetch, word), ())
                    }
                    _ => bytes.with_half_word(offset, |word, op| apply!(op, word), self),
                };
                old.map(u64::from)
            }
        }
    }

    /// What it leaves in a 64-bit word that held `old`.
    pub(crate) fn outcome(self, old: u64) -> u64 {
        let word = std::sync::atomic::AtomicU64::new(old);
        apply!(self, word);
        word.into_inner()
    }

    /// As a service request's payload. The reply takes the first word's place.
    pub(crate) fn to_request(self, width: Width) -> [u64; 4] {
        let (code, first, second) = match self {
            Self::Add(value) => (0, value, 0),
            Self::CompareSwap { expected, new } => (1, expected, new),
            Self::Fetch => (2, 0, 0),
            Self::Swap(value) => (3, value, 0),
            Self::And(value) => (4, value, 0),
            Self::Or(value) => (5, value, 0),
            Self::Xor(value) => (6, value, 0),
            Self::Set(value) => (7, value, 0),
        };
        [first, second, code, width as u64]
    }

    pub(crate) fn from_request([first, second, code, width]: [u64; 4]) -> Option<(Self, Width)> {
        let op = match code {
            0 => Self::Add(first),
            1 => Self::CompareSwap { expected: first, new: second },
            2 => Self::Fetch,
            3 => Self::Swap(first),
            4 => Self::And(first),
            5 => Self::Or(first),
            6 => Self::Xor(first),
            7 => Self::Set(first),
            _ => return None,
        };
        Some((op, if width == Width::Narrow as u64 { Width::Narrow } else { Width::Wide }))
    }
}
