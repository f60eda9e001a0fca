//! The C form of a request's status.

use super::{tw_error_t, tw_kind_t};
use crate::Status;

/// A status defines `rank`.
pub const TW_FIELD_RANK: u8 = 1;
/// A status defines `tag`.
pub const TW_FIELD_TAG: u8 = 2;
/// A status defines `length`.
pub const TW_FIELD_LENGTH: u8 = 4;
/// A status defines `value`.
pub const TW_FIELD_VALUE: u8 = 8;

/// How a request ended. Fields that are not defined are zero.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tw_status_t {
    /// The operation's own outcome.
    pub error: tw_error_t,
    /// What the request stood for.
    pub kind: tw_kind_t,
    /// The `TW_FIELD_*` bits of what is defined: those of the kind, less the value after a failure.
    pub fields: u8,
    /// The peer.
    pub rank: usize,
    /// The operation's tag.
    pub tag: u64,
    /// The bytes that the operation was to move.
    pub length: usize,
    /// The bits that an atomic's word held before, zero-extended.
    pub value: u64,
}

impl From<&Status> for tw_status_t {
    #[inline]
    fn from(status: &Status) -> Self {
        Self {
            error: status.result().err().as_ref().map_or(tw_error_t::TW_OK, tw_error_t::of),
            kind: status.kind().into(),
            fields: status.fields().bits(),
            rank: status.rank().unwrap_or(0),
            tag: status.tag().unwrap_or(0),
            length: status.length().unwrap_or(0),
            value: status.value().unwrap_or(0),
        }
    }
}
