//! Work requests and completions, laid out as in `verbs.h` so that a post needs no translation.

use std::ffi::c_void;
use std::ptr::null_mut;

use crate::wire::Immediate;

pub(crate) mod opcode {
    pub(crate) const WRITE: u32 = 0;
    pub(crate) const WRITE_WITH_IMMEDIATE: u32 = 1;
    pub(crate) const READ: u32 = 4;
    pub(crate) const COMPARE_SWAP: u32 = 5;
    pub(crate) const FETCH_ADD: u32 = 6;
}

pub(crate) mod flag {
    pub(crate) const FENCE: u32 = 1;
    pub(crate) const SIGNALLED: u32 = 2;
    pub(crate) const INLINE: u32 = 8;
}

pub(crate) mod status {
    pub(crate) const SUCCESS: u32 = 0;
    pub(crate) const FLUSHED: u32 = 5;
    pub(crate) const REMOTE_ACCESS_ERROR: u32 = 10;
    pub(crate) const GENERAL_ERROR: u32 = 21;
}

/// Local bytes: `ibv_sge`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Segment {
    pub address: u64,
    pub length: u32,
    pub key: u32,
}

/// `ibv_send_wr`.
#[repr(C)]
pub(crate) struct SendRequest {
    pub id: u64,
    pub next: *mut SendRequest,
    pub segments: *mut Segment,
    pub segment_count: i32,
    pub opcode: u32,
    pub flags: u32,
    /// Big-endian.
    pub immediate: u32,
    pub remote_address: u64,
    pub operands: Operands,
    unused: [u64; 6],
    /// No opcode of ours uses the last word. A post names its refused request here, off the stack.
    pub(super) refused: *mut SendRequest,
}

#[repr(C)]
pub(crate) union Operands {
    /// For reads and writes.
    pub remote_key: u32,
    pub atomic: AtomicOperands,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct AtomicOperands {
    pub compare_or_add: u64,
    pub swap: u64,
    pub remote_key: u32,
}

impl SendRequest {
    pub(crate) fn new() -> Self {
        Self {
            id: 0,
            next: null_mut(),
            segments: null_mut(),
            segment_count: 1,
            opcode: opcode::WRITE,
            flags: 0,
            immediate: 0,
            remote_address: 0,
            operands: Operands {
                atomic: AtomicOperands { compare_or_add: 0, swap: 0, remote_key: 0 },
            },
            unused: [0; 6],
            refused: null_mut(),
        }
    }
}

/// `ibv_recv_wr`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct ReceiveRequest {
    pub id: u64,
    pub next: *mut ReceiveRequest,
    pub segments: *mut Segment,
    pub segment_count: i32,
}

/// `ibv_wc`. After an error only `id`, `status`, `vendor_error` and `queue_pair` are defined.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Completion {
    pub id: u64,
    pub status: u32,
    pub opcode: u32,
    pub vendor_error: u32,
    /// Defined for receives only.
    pub length: u32,
    /// Big-endian.
    pub immediate: u32,
    pub queue_pair: u32,
    pub unused: [u32; 4],
}

impl Completion {
    #[inline(always)]
    pub(crate) fn immediate(&self) -> Immediate {
        Immediate(u32::from_be(self.immediate))
    }

    /// Tells its queue from the others of the device: see [`Queue::owner`](super::Queue::owner).
    #[inline(always)]
    pub(crate) fn owner(&self) -> u32 {
        (self.id >> OWNER_SHIFT) as u32
    }

    #[inline(always)]
    pub(crate) fn is_receive(&self) -> bool {
        self.id & RECEIVE != 0
    }
}

/// A `wr_id` holds, from the top: 31 bits of owner, this flag, and 32 bits that name the request. The
/// opcode is undefined after an error, so everything needed is in there.
pub(super) const RECEIVE: u64 = 1 << 32;
pub(super) const OWNER_SHIFT: u32 = 33;

pub(crate) type PostSend =
    unsafe extern "C" fn(*mut c_void, *mut SendRequest, *mut *mut SendRequest) -> i32;
pub(crate) type PostReceive =
    unsafe extern "C" fn(*mut c_void, *mut ReceiveRequest, *mut *mut ReceiveRequest) -> i32;
pub(crate) type Poll = unsafe extern "C" fn(*mut c_void, i32, *mut Completion) -> i32;
