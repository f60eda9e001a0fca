//! What crosses between ranks, whatever carries it.

mod record;
mod word_op;

use borsh::{BorshDeserialize, BorshSerialize};

pub(crate) use record::{Immediate, Record, RecordKind};
pub(crate) use word_op::{Width, WordOp};

/// Registered bytes at a peer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct RemoteAddress {
    pub address: u64,
    pub key: u32,
}

impl RemoteAddress {
    #[inline(always)]
    pub(crate) fn offset(self, offset: usize) -> Self {
        Self { address: self.address.wrapping_add(offset as u64), ..self }
    }
}
