//! Proof, at compile time, that the types in [`work`](crate::device::work) are those of `verbs.h`.

use std::mem::offset_of;

use super::sys::{self, ibv_recv_wr, ibv_send_wr, ibv_sge, ibv_wc};
use crate::device::work::{
    AtomicOperands, Completion, ReceiveRequest, Segment, SendRequest, flag, opcode, status,
};

pub(super) type PostSend =
    unsafe extern "C" fn(*mut sys::ibv_qp, *mut ibv_send_wr, *mut *mut ibv_send_wr) -> i32;
pub(super) type PostReceive =
    unsafe extern "C" fn(*mut sys::ibv_qp, *mut ibv_recv_wr, *mut *mut ibv_recv_wr) -> i32;
pub(super) type Poll = unsafe extern "C" fn(*mut sys::ibv_cq, i32, *mut ibv_wc) -> i32;

const _: () = {
    assert!(size_of::<Segment>() == size_of::<ibv_sge>());
    assert!(offset_of!(Segment, length) == offset_of!(ibv_sge, length));
    assert!(offset_of!(Segment, key) == offset_of!(ibv_sge, lkey));

    assert!(size_of::<SendRequest>() == size_of::<ibv_send_wr>());
    assert!(offset_of!(SendRequest, next) == offset_of!(ibv_send_wr, next));
    assert!(offset_of!(SendRequest, segments) == offset_of!(ibv_send_wr, sg_list));
    assert!(offset_of!(SendRequest, segment_count) == offset_of!(ibv_send_wr, num_sge));
    assert!(offset_of!(SendRequest, opcode) == offset_of!(ibv_send_wr, opcode));
    assert!(offset_of!(SendRequest, flags) == offset_of!(ibv_send_wr, send_flags));
    assert!(offset_of!(SendRequest, immediate) == offset_of!(ibv_send_wr, __bindgen_anon_1));
    assert!(offset_of!(SendRequest, remote_address) == offset_of!(ibv_send_wr, wr));
    let operands = offset_of!(SendRequest, operands);
    assert!(operands == offset_of!(ibv_send_wr, wr.rdma.rkey));
    assert!(operands == offset_of!(ibv_send_wr, wr.atomic.compare_add));
    assert!(operands + offset_of!(AtomicOperands, swap) == offset_of!(ibv_send_wr, wr.atomic.swap));
    let atomic_key = operands + offset_of!(AtomicOperands, remote_key);
    assert!(atomic_key == offset_of!(ibv_send_wr, wr.atomic.rkey));

    assert!(size_of::<ReceiveRequest>() == size_of::<ibv_recv_wr>());
    assert!(offset_of!(ReceiveRequest, next) == offset_of!(ibv_recv_wr, next));
    assert!(offset_of!(ReceiveRequest, segment_count) == offset_of!(ibv_recv_wr, num_sge));

    assert!(size_of::<Completion>() == size_of::<ibv_wc>());
    assert!(offset_of!(Completion, immediate) == offset_of!(ibv_wc, imm_data));
    assert!(offset_of!(Completion, queue_pair) == offset_of!(ibv_wc, qp_num));

    assert!(opcode::WRITE == sys::ibv_wr_opcode::IBV_WR_RDMA_WRITE);
    assert!(opcode::WRITE_WITH_IMMEDIATE == sys::ibv_wr_opcode::IBV_WR_RDMA_WRITE_WITH_IMM);
    assert!(opcode::READ == sys::ibv_wr_opcode::IBV_WR_RDMA_READ);
    assert!(opcode::COMPARE_SWAP == sys::ibv_wr_opcode::IBV_WR_ATOMIC_CMP_AND_SWP);
    assert!(opcode::FETCH_ADD == sys::ibv_wr_opcode::IBV_WR_ATOMIC_FETCH_AND_ADD);
    assert!(flag::FENCE == sys::ibv_send_flags::IBV_SEND_FENCE.0);
    assert!(flag::SIGNALLED == sys::ibv_send_flags::IBV_SEND_SIGNALED.0);
    assert!(flag::INLINE == sys::ibv_send_flags::IBV_SEND_INLINE.0);
    assert!(status::GENERAL_ERROR == sys::ibv_wc_status::IBV_WC_GENERAL_ERR);
    assert!(status::SUCCESS == sys::ibv_wc_status::IBV_WC_SUCCESS);
    assert!(status::REMOTE_ACCESS_ERROR == sys::ibv_wc_status::IBV_WC_REM_ACCESS_ERR);
};
