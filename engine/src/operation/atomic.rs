//! Atomics on 64-bit words, and what each means to the CPU, the NIC and the service thread.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::{Action, Description, Labels, Operation, Postable, label_methods};
use crate::sync::AtomicU64;
use crate::transport::RecordKind;
use crate::transport::verbs::Verb;
use crate::{Context, Place, Region, Rights, Slice};

/// An atomic operation on an aligned `u64` of any rank, this one included.
///
/// The word's old value goes to [`Self::result_to`], and into the event of [`Self::on_completion`].
/// [`Context::fetch_add`] and its like wait for it instead.
#[derive(Clone, Copy, Debug)]
#[must_use = "an operation does nothing until it is posted"]
pub struct Atomic<'a> {
    word: Place<'a>,
    op: WordOp,
    result: Option<Slice<'a>>,
    labels: Labels,
}

impl<'a> Atomic<'a> {
    /// Adds, wrapping.
    #[inline(always)]
    pub fn fetch_add(word: Place<'a>, value: u64) -> Self {
        Self::new(word, WordOp::Add(value))
    }

    /// Writes `new` if the word holds `expected`.
    #[inline(always)]
    pub fn compare_swap(word: Place<'a>, expected: u64, new: u64) -> Self {
        Self::new(word, WordOp::CompareSwap { expected, new })
    }

    /// Only reads.
    #[inline(always)]
    pub fn fetch(word: Place<'a>) -> Self {
        Self::new(word, WordOp::Fetch)
    }

    #[inline(always)]
    fn new(word: Place<'a>, op: WordOp) -> Self {
        Self { word, op, result: None, labels: Labels::default() }
    }

    /// Leaves the old value in an aligned word of our own, by the completion or the next flush.
    #[inline(always)]
    pub fn result_to(mut self, region: &'a Region, offset: usize) -> Self {
        self.result = Some(region.slice(offset, 8));
        self
    }

    label_methods!();
}

impl Operation for Atomic<'_> {}

impl Postable for Atomic<'_> {
    #[inline(always)]
    fn express<const BATCH: bool>(&self, context: &mut Context) -> bool {
        context.express_atomic::<BATCH>(self.word, self.op, self.result, self.labels).is_some()
    }

    #[inline(always)]
    fn describe(&self) -> Description<'_> {
        Description {
            place: self.word,
            action: Action::Atomic { op: self.op, result: self.result },
            labels: self.labels,
        }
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
    /// Travels as data, and has no result.
    Set(u64),
}

impl WordOp {
    #[inline(always)]
    pub(crate) fn right(self) -> Rights {
        if matches!(self, Self::Set(_)) { Rights::WRITE } else { Rights::ATOMIC }
    }

    /// Releases, so that as a signal it follows its data. Pairs with `Region::load`.
    #[inline(always)]
    pub(crate) fn apply(self, word: &AtomicU64) -> u64 {
        match self {
            Self::Add(value) => word.fetch_add(value, AcqRel),
            Self::CompareSwap { expected, new } => {
                word.compare_exchange(expected, new, AcqRel, Acquire).unwrap_or_else(|seen| seen)
            }
            Self::Fetch => word.load(Acquire),
            Self::Set(value) => {
                word.store(value, Release);
                0
            }
        }
    }

    #[inline(always)]
    pub(crate) fn verb(self) -> Verb {
        match self {
            Self::Add(value) => Verb::FetchAdd(value),
            Self::CompareSwap { expected, new } => Verb::CompareSwap { expected, new },
            Self::Fetch => Verb::FetchAdd(0),
            Self::Set(_) => Verb::Write,
        }
    }

    pub(crate) fn to_request(self) -> (RecordKind, [u64; 2]) {
        match self {
            Self::Add(value) => (RecordKind::FetchAdd, [value, 0]),
            Self::CompareSwap { expected, new } => (RecordKind::CompareSwap, [expected, new]),
            Self::Fetch => (RecordKind::Fetch, [0, 0]),
            Self::Set(value) => (RecordKind::Set, [value, 0]),
        }
    }

    pub(crate) fn from_request(kind: RecordKind, [first, second]: [u64; 2]) -> Option<Self> {
        match kind {
            RecordKind::FetchAdd => Some(Self::Add(first)),
            RecordKind::CompareSwap => Some(Self::CompareSwap { expected: first, new: second }),
            RecordKind::Fetch => Some(Self::Fetch),
            RecordKind::Set => Some(Self::Set(first)),
            _ => None,
        }
    }
}
