//! What a queue or a handler learns of one transfer.

use crate::{Error, Rank, Result};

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
    /// For an [`Atomic`](crate::Atomic), what the word held before. Otherwise zero.
    pub value: u64,
    /// See [`outcome_code`]. A number keeps events plain data.
    outcome: u32,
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

impl Event {
    #[inline(always)]
    pub(crate) fn new(rank: Rank, tag: u64, length: usize) -> Self {
        Self { rank, tag, length, user_data: 0, value: 0, outcome: SUCCESS }
    }

    pub(crate) fn failed(self, error: &Error) -> Self {
        Self { outcome: outcome_code(error), ..self }
    }

    /// Whether the operation succeeded. A notification always has.
    #[inline]
    pub fn result(&self) -> Result<()> {
        let rank = self.rank;
        match self.outcome {
            SUCCESS => Ok(()),
            STALE_HANDLE => Err(Error::StaleHandle { rank }),
            PEER_DEAD => Err(Error::PeerDead { rank }),
            PEER_LEFT => Err(Error::PeerLeft { rank }),
            _ => Err(Error::ConnectionFailed {
                rank,
                reason: "the next flush gives the cause".into(),
            }),
        }
    }

    #[inline(always)]
    pub(super) fn to_words(self) -> [u64; 5] {
        [
            self.rank as u64 | u64::from(self.outcome) << 32,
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
            outcome: (first >> 32) as u32,
        }
    }
}
