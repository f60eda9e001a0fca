//! What a queue or a handler learns of one transfer.

use crate::transport::{Record, RecordKind};
use crate::{Error, MAX_MESSAGE, Rank, Result, Scalar};

/// A notification that arrived, or an operation of this rank that ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// The other rank: the sender of a notification, or the peer of an operation.
    pub rank: Rank,
    /// The operation's tag.
    pub tag: u64,
    /// The total length of the transfer in bytes.
    pub length: usize,
    /// What was given to `on_completion`. Zero in a notification.
    pub user_data: u64,
    /// For an [`Atomic`](crate::Atomic), the bits that the word held before. Otherwise zero.
    pub value: u64,
    /// From the lowest byte: see [`outcome_code`]; the [`Arrival`] plus one; two bytes for the length of
    /// the payload. A number keeps events plain data.
    details: u32,
}

/// What a notification is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arrival {
    /// A tagged put has arrived.
    Put,
    /// A tagged get has read our bytes, which may be changed again.
    Get,
    /// A message.
    Message,
}

const SUCCESS: u32 = 0;
const STALE_HANDLE: u32 = 1;
const PEER_DEAD: u32 = 2;
const PEER_LEFT: u32 = 3;
const OTHER_FAILURE: u32 = 4;

fn outcome_code(error: &Error) -> u32 {
    match error {
        Error::StaleHandle { .. } => STALE_HANDLE,
        Error::PeerDead { .. } => PEER_DEAD,
        Error::PeerLeft { .. } => PEER_LEFT,
        _ => OTHER_FAILURE,
    }
}

#[cold]
fn failure(code: u32, rank: Rank) -> Error {
    match code {
        STALE_HANDLE => Error::StaleHandle { rank },
        PEER_DEAD => Error::PeerDead { rank },
        PEER_LEFT => Error::PeerLeft { rank },
        _ => Error::ConnectionFailed { rank, reason: "the next flush gives the cause".into() },
    }
}

impl Event {
    #[inline(always)]
    pub(crate) fn new(rank: Rank, tag: u64, length: usize) -> Self {
        Self { rank, tag, length, user_data: 0, value: 0, details: SUCCESS }
    }

    pub(crate) fn failed(self, error: &Error) -> Self {
        Self { details: outcome_code(error), ..self }
    }

    #[inline(always)]
    pub(crate) fn notification(rank: Rank, record: Record) -> Self {
        let arrival = match record.kind {
            RecordKind::Got => Arrival::Get,
            RecordKind::Message => Arrival::Message,
            _ => Arrival::Put,
        };
        let details = (arrival as u32 + 1) << 8 | record.payload.min(MAX_MESSAGE as u32) << 16;
        Self { details, ..Self::new(rank, record.tag, record.length as usize) }
    }

    /// What a notification is about. None for the end of an operation of this rank.
    #[inline]
    pub fn arrival(&self) -> Option<Arrival> {
        match (self.details >> 8) % 4 {
            0 => None,
            1 => Some(Arrival::Put),
            2 => Some(Arrival::Get),
            _ => Some(Arrival::Message),
        }
    }

    /// [`Self::value`] as the type of the atomic's word.
    #[inline]
    pub fn value_as<T: Scalar>(&self) -> T {
        T::from_word(self.value)
    }

    #[inline(always)]
    pub(super) fn payload_length(&self) -> usize {
        (self.details >> 16) as usize
    }

    /// The same, from the first of [`Self::to_words`] alone.
    #[inline(always)]
    pub(super) fn payload_length_in(first: u64) -> usize {
        Self::from_words([first, 0, 0, 0, 0]).payload_length()
    }

    /// Whether the operation succeeded. A notification always has.
    #[inline]
    pub fn result(&self) -> Result<()> {
        match self.details & 0xff {
            SUCCESS => Ok(()),
            code => Err(failure(code, self.rank)),
        }
    }

    #[inline(always)]
    pub(super) fn to_words(self) -> [u64; 5] {
        [
            self.rank as u64 | u64::from(self.details) << 32,
            self.tag,
            self.length as u64,
            self.user_data,
            self.value,
        ]
    }

    #[inline(always)]
    pub(super) fn from_words([first, tag, length, user_data, value]: [u64; 5]) -> Self {
        Self {
            rank: first as u32 as Rank,
            tag,
            length: length as usize,
            user_data,
            value,
            details: (first >> 32) as u32,
        }
    }
}
