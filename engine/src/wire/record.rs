//! The two encodings of a notification: a record's header, and 32 bits of immediate data.

use crate::{MAX_IMMEDIATE_TAG, MAX_MESSAGE, TARGETS, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecordKind {
    // Notifications, which fit an immediate's two bits.
    Tag,
    SlotSet,
    SlotAdd,
    // Other notifications.
    Got,
    Message,
    // Service requests.
    Write,
    Read,
    Word,
    Park,
    Withdraw,
}

impl RecordKind {
    /// Whether it is an event for any target, rather than a change to a slot.
    #[inline(always)]
    pub(crate) fn is_tagged(self) -> bool {
        matches!(self, Self::Tag | Self::Got | Self::Message)
    }

    #[inline(always)]
    fn fits_immediate(self) -> bool {
        matches!(self, Self::Tag | Self::SlotSet | Self::SlotAdd)
    }

    /// Not a table, which would hide from the compiler that this changes nothing.
    #[inline(always)]
    fn from_number(number: u8) -> Option<Self> {
        Some(match number {
            0 => Self::Tag,
            1 => Self::SlotSet,
            2 => Self::SlotAdd,
            3 => Self::Got,
            4 => Self::Message,
            5 => Self::Write,
            6 => Self::Read,
            7 => Self::Word,
            8 => Self::Park,
            9 => Self::Withdraw,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub kind: RecordKind,
    pub target: Target,
    /// The bytes that follow the header.
    pub payload: u32,
    /// A notification's tag or value; a request's region.
    pub tag: u64,
    /// A notification's total length; a request's address.
    pub length: u64,
}

impl Record {
    /// The length comes first, so that a message, whose length is its payload's, can travel without it.
    #[inline(always)]
    pub(crate) fn to_words(self) -> [u64; 3] {
        [
            self.length,
            self.kind as u64 | u64::from(self.target) << 16 | u64::from(self.payload) << 32,
            self.tag,
        ]
    }

    #[inline(always)]
    pub(crate) fn from_words([length, first, tag]: [u64; 3]) -> Option<Self> {
        let kind = RecordKind::from_number(first as u8)?;
        Some(Self {
            kind,
            target: (first >> 16) as Target,
            payload: (first >> 32) as u32,
            tag,
            length,
        })
    }

    /// The record in these words, if it has our kind and target, and this payload, which a message can have.
    #[inline(always)]
    pub(crate) fn like(self, [_, kind, tag]: [u64; 3], payload: u32) -> Option<Self> {
        let record = Self { payload, tag, length: payload.into(), ..self };
        (payload as usize <= MAX_MESSAGE && kind == record.to_words()[1]).then_some(record)
    }

    /// For a notification that has a small tag and nothing else.
    #[inline(always)]
    pub(crate) fn to_immediate(self) -> Option<Immediate> {
        let bits = (self.kind as u32) << KIND_SHIFT | u32::from(self.target) << TARGET_SHIFT;
        (self.kind.fits_immediate() && self.payload == 0 && self.tag <= MAX_IMMEDIATE_TAG)
            .then_some(Immediate(bits | self.tag as u32))
    }
}

/// From the top: 2 bits of kind, 10 of target, 20 of tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Immediate(pub u32);

const TARGET_SHIFT: u32 = MAX_IMMEDIATE_TAG.count_ones();
const KIND_SHIFT: u32 = TARGET_SHIFT + TARGETS.ilog2();
const _: () = assert!(KIND_SHIFT == 30);

impl Immediate {
    /// Says that the write was a record.
    pub(crate) const RECORD: Self = Self(u32::MAX);
    /// Says that it was a message's record, without its first two words.
    pub(crate) const MESSAGE: Self = Self(u32::MAX - 1);

    /// Its tag, if it has the kind and the target of `other`.
    #[inline(always)]
    pub(crate) fn tag_if_like(self, other: Self) -> Option<u64> {
        let tag = u64::from(self.0 ^ (other.0 >> TARGET_SHIFT << TARGET_SHIFT));
        (tag <= MAX_IMMEDIATE_TAG).then_some(tag)
    }

    #[inline(always)]
    pub(crate) fn to_notification(self, length: u32) -> Option<Record> {
        let kind = RecordKind::from_number((self.0 >> KIND_SHIFT) as u8)?;
        let target = (self.0 >> TARGET_SHIFT) as Target % TARGETS;
        let tag = u64::from(self.0) & MAX_IMMEDIATE_TAG;
        kind.fits_immediate().then_some(Record {
            kind,
            target,
            payload: 0,
            tag,
            length: length.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_encodings_read_back() {
        for kind in [RecordKind::Tag, RecordKind::SlotSet, RecordKind::SlotAdd] {
            for (target, tag) in [(0, 0), (TARGETS - 1, MAX_IMMEDIATE_TAG), (5, 77)] {
                let record = Record { kind, target, payload: 0, tag, length: 9 };
                assert_eq!(record.to_immediate().unwrap().to_notification(9), Some(record));
                assert_eq!(Record::from_words(record.to_words()), Some(record));
                assert_eq!(Record { tag: MAX_IMMEDIATE_TAG + 1, ..record }.to_immediate(), None);
            }
        }
        assert_eq!(Immediate::RECORD.to_notification(32), None);
        assert_eq!(Immediate::MESSAGE.to_notification(32), None);
    }
}
