//! What a put or a get tells its peer.

use super::SignalKind;
use crate::wire::{RecordKind, WordOp};
use crate::{Place, Target};

/// Tells the peer that a put's data has arrived, or that a get's has been read. It says nothing of
/// other operations.
///
/// A *word* is any aligned `u64` in a region of the same peer; the peer's CPU takes no part. A *slot*
/// is a [`Counter`](crate::Counter) in the peer's inbox; it changes when the inbox is drained.
#[derive(Clone, Copy, Debug)]
pub struct Signal<'a>(pub(super) SignalKind<'a>);

impl<'a> Signal<'a> {
    /// Sets a word. It never tears, but is not atomic against adds.
    #[inline(always)]
    pub fn set(word: Place<'a>, value: u64) -> Self {
        Self(SignalKind::Word(word, WordOp::Set(value)))
    }

    /// Adds to a word atomically.
    #[inline(always)]
    pub fn add(word: Place<'a>, value: u64) -> Self {
        Self(SignalKind::Word(word, WordOp::Add(value)))
    }

    /// Sets a slot.
    #[inline(always)]
    pub fn set_slot(slot: Target, value: u64) -> Self {
        Self::notice(RecordKind::SlotSet, slot, value)
    }

    /// Adds to a slot.
    #[inline(always)]
    pub fn add_to_slot(slot: Target, value: u64) -> Self {
        Self::notice(RecordKind::SlotAdd, slot, value)
    }

    #[inline(always)]
    pub(super) fn notice(kind: RecordKind, target: Target, value: u64) -> Self {
        Self(SignalKind::Notice { kind, target, value })
    }
}
