//! Which targets an inbox holds, as its senders know it.

use borsh::{BorshDeserialize, BorshSerialize};

use super::Sink;
use crate::transport::Record;
use crate::{Error, Rank, TARGETS, Target};

type Bits = [u64; TARGETS as usize / 64];

/// Targets are never removed, so what a sender has seen here stays true.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct TargetSet {
    all: Bits,
    counters: Bits,
}

#[inline(always)]
fn contains(bits: &Bits, target: Target) -> bool {
    bits.get(usize::from(target / 64)).is_some_and(|word| word >> (target % 64) & 1 != 0)
}

impl TargetSet {
    pub(crate) fn insert(&mut self, target: Target, sink: &Sink) {
        let (index, bit) = (usize::from(target / 64), 1 << (target % 64));
        self.all[index] |= bit;
        if matches!(sink, Sink::Counter(_)) {
            self.counters[index] |= bit;
        }
    }

    /// Answers may be read in any order, so none replaces another.
    pub(crate) fn merge(&mut self, other: &Self) {
        let ours = self.all.iter_mut().chain(&mut self.counters);
        ours.zip(other.all.iter().chain(&other.counters))
            .for_each(|(ours, theirs)| *ours |= theirs);
    }

    #[inline(always)]
    pub(crate) fn accepts(&self, notification: Record) -> bool {
        contains(
            if notification.kind.is_tagged() { &self.all } else { &self.counters },
            notification.target,
        )
    }

    /// Why a notification for `target` is not accepted.
    pub(crate) fn refusal(&self, rank: Rank, target: Target) -> Error {
        if contains(&self.all, target) {
            Error::NotACounter { rank, target }
        } else {
            Error::UnknownTarget { rank, target }
        }
    }
}
