//! The three state changes that connect a queue pair.

use super::sys::{self, ibv_qp_attr, ibv_qp_attr_mask as Mask, ibv_qp_state as state};
use crate::Rights;
use crate::device::Route;

/// 0.64 ms. Credits keep a receive posted for every immediate, so this is never waited.
const RECEIVER_NOT_READY_DELAY: u8 = 12;
const RETRY_FOR_EVER: u8 = 7;

pub(super) fn transitions(route: &Route) -> [(ibv_qp_attr, Mask); 3] {
    let rights = if route.atomics { Rights::all() } else { Rights::READ | Rights::WRITE };
    let initial = ibv_qp_attr {
        qp_state: state::IBV_QPS_INIT,
        pkey_index: route.partition_index,
        port_num: route.port,
        qp_access_flags: super::access_flags(rights),
        ..Default::default()
    };
    let receiving = ibv_qp_attr {
        qp_state: state::IBV_QPS_RTR,
        path_mtu: (route.mtu / 128).ilog2(),
        dest_qp_num: route.remote_queue_pair,
        max_dest_rd_atomic: route.reads_served,
        min_rnr_timer: RECEIVER_NOT_READY_DELAY,
        ah_attr: address(route),
        ..Default::default()
    };
    let sending = ibv_qp_attr {
        qp_state: state::IBV_QPS_RTS,
        timeout: route.ack_timeout,
        retry_cnt: route.retries,
        rnr_retry: RETRY_FOR_EVER,
        max_rd_atomic: route.reads_issued,
        ..Default::default()
    };
    let initial_mask = Mask::IBV_QP_PKEY_INDEX | Mask::IBV_QP_PORT | Mask::IBV_QP_ACCESS_FLAGS;
    let receiving_mask = Mask::IBV_QP_AV
        | Mask::IBV_QP_PATH_MTU
        | Mask::IBV_QP_DEST_QPN
        | Mask::IBV_QP_RQ_PSN
        | Mask::IBV_QP_MAX_DEST_RD_ATOMIC
        | Mask::IBV_QP_MIN_RNR_TIMER;
    let sending_mask = Mask::IBV_QP_TIMEOUT
        | Mask::IBV_QP_RETRY_CNT
        | Mask::IBV_QP_RNR_RETRY
        | Mask::IBV_QP_SQ_PSN
        | Mask::IBV_QP_MAX_QP_RD_ATOMIC;
    [
        (initial, initial_mask),
        (ibv_qp_attr { rq_psn: route.first_packet_in, ..receiving }, receiving_mask),
        (ibv_qp_attr { sq_psn: route.first_packet_out, ..sending }, sending_mask),
    ]
    .map(|(attributes, mask)| (attributes, mask | Mask::IBV_QP_STATE))
}

fn address(route: &Route) -> sys::ibv_ah_attr {
    let mut address = sys::ibv_ah_attr {
        dlid: route.remote_lid,
        sl: route.service_level,
        port_num: route.port,
        ..Default::default()
    };
    if let Some((index, gid)) = route.global {
        address.is_global = 1;
        address.grh.dgid.raw = gid.octets();
        address.grh.sgid_index = index;
        address.grh.hop_limit = 255;
        address.grh.traffic_class = route.traffic_class;
    }
    address
}
