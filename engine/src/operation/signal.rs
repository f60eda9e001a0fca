//! What a put or a get tells its peer.

use super::{Labels, Layout, WordOp};
use crate::transport::{Record, RecordKind};
use crate::{MAX_METADATA, Place, Target};

/// Tells the peer that a put's data has arrived, or that a get's has been read. It says nothing of
/// other operations.
///
/// A *word* is any aligned `u64` in a region of the same peer; the peer's CPU takes no part. A *slot*
/// is a [`Counter`](crate::Counter) in the peer's inbox; it changes when the inbox is drained.
#[derive(Clone, Copy, Debug)]
pub struct Signal<'a>(pub(super) SignalKind<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum SignalKind<'a> {
    Word(Place<'a>, WordOp),
    /// Its length is filled in when it is posted.
    Notice(Record),
}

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
    pub(super) fn notice(kind: RecordKind, target: Target, tag: u64) -> Self {
        Self(SignalKind::Notice(Record { kind, target, payload: 0, tag, length: 0 }))
    }
}

/// What a put or a get can have beside its bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extras<'a> {
    pub signal: Option<SignalKind<'a>>,
    pub metadata: &'a [u8],
    pub layout: Option<Layout<'a>>,
}

impl Extras<'_> {
    /// With the tag and the metadata that were set last in its notification.
    #[inline(always)]
    pub(crate) fn resolved(mut self, labels: Labels) -> Self {
        if let Some(SignalKind::Notice(record)) = &mut self.signal
            && record.kind.is_tagged()
        {
            (record.tag, record.payload) = (labels.tag, self.metadata.len() as u32);
        }
        self
    }

    #[inline(always)]
    pub(crate) fn is_tagged(&self) -> bool {
        matches!(self.signal, Some(SignalKind::Notice(record)) if record.kind.is_tagged())
    }

    /// Whether it has no metadata that would be refused.
    #[inline(always)]
    pub(crate) fn is_valid(&self) -> bool {
        let length = self.metadata.len();
        length == 0 || self.is_tagged() && length <= MAX_METADATA
    }
}
