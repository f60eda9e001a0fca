//! The one table of performance variables.

use std::sync::Arc;

use super::{Category, Cause};
use crate::Opcode;
use crate::tool::state::{Count, Gauge, Gauges, Tally};

/// What a performance variable's value means. These are MPI_T's classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VariableClass {
    /// How often something happened while the handle ran.
    Counter,
    /// A sum, such as of bytes, while the handle ran.
    Aggregate,
    /// Nanoseconds spent on something while the handle ran.
    Timer,
    /// How much is in use now.
    Level,
    /// The greatest level while the handle ran.
    HighWatermark,
    /// The least level while the handle ran.
    LowWatermark,
}

impl VariableClass {
    /// In lower case, with underscores.
    pub fn name(self) -> &'static str {
        ["counter", "aggregate", "timer", "level", "high_watermark", "low_watermark"][self as usize]
    }
}

/// Describes one performance variable. Its value is a `u64` for the whole engine.
#[derive(Debug)]
#[non_exhaustive]
pub struct PerformanceVariable {
    /// Unique among performance variables.
    pub name: &'static str,
    /// What it measures.
    pub description: &'static str,
    /// Its group.
    pub category: Category,
    /// What its value means.
    pub class: VariableClass,
    /// Whether it is kept only while someone watches, which slows the data path down. Starting its
    /// handle turns that on.
    pub needs_watch: bool,
    pub(in crate::tool) reading: Reading,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug)]
pub(in crate::tool) enum Reading {
    /// Each source's, added up.
    Sum(fn(&Tally) -> &Count),
    Gauge(fn(&Gauges) -> &Arc<Gauge>),
    /// Files under the port's folder in sysfs. Drivers differ in their names; the first found is used.
    Port(&'static [&'static str]),
}

use {Category as C, VariableClass::*};

const WATCHED: bool = true;
const ALWAYS: bool = false;

const fn row(
    (name, description): (&'static str, &'static str),
    (category, class, needs_watch): (Category, VariableClass, bool),
    reading: Reading,
) -> PerformanceVariable {
    PerformanceVariable { name, description, category, class, needs_watch, reading }
}

macro_rules! table {
    (
        transfers { $($moves:ident $moves_name:literal),* }
        others { $($other:ident $other_name:literal),* }
        causes { $($cause:ident $cause_name:literal $because:literal,)* }
        sums { $($sum:ident, $sum_kind:expr, $sum_text:literal;)* }
        gauges { $($gauge_name:literal, $gauge:ident, $gauge_kind:expr, $gauge_text:literal;)* }
        port { $($port_name:literal, $files:expr, $port_text:literal;)* }
    ) => {
        &[
            $(table!(@operations $moves $moves_name), row(
                (concat!($moves_name, "_bytes"), concat!("The bytes of each ", $moves_name, " posted.")),
                (C::OPERATIONS, Aggregate, WATCHED),
                Reading::Sum(|tally| &tally.bytes[Opcode::$moves as usize]),
            ),)*
            $(table!(@operations $other $other_name),)*
            $(row(
                (concat!("refusals_", $cause_name), concat!("Posts refused because ", $because, ".")),
                (C::FLOW_CONTROL, Counter, ALWAYS),
                Reading::Sum(|tally| &tally.refusals[Cause::$cause as usize]),
            ), row(
                (concat!("stalls_", $cause_name), concat!("Posts that waited because ", $because, ".")),
                (C::FLOW_CONTROL, Counter, ALWAYS),
                Reading::Sum(|tally| &tally.stalls[Cause::$cause as usize]),
            ),)*
            $(row((stringify!($sum), $sum_text), $sum_kind, Reading::Sum(|tally| &tally.$sum)),)*
            $(row(($gauge_name, $gauge_text), $gauge_kind, Reading::Gauge(|all| &all.$gauge)),)*
            $(row(($port_name, $port_text), (C::DEVICE, Counter, ALWAYS), Reading::Port(&$files)),)*
        ]
    };
    (@operations $opcode:ident $name:literal) => {
        row(
            (concat!($name, "_operations"), concat!("Each ", $name, " posted.")),
            (C::OPERATIONS, Counter, WATCHED),
            Reading::Sum(|tally| &tally.operations[Opcode::$opcode as usize]),
        )
    };
}

pub(super) const TABLE: &[PerformanceVariable] = table! {
    transfers {
        Put "put", TaggedPut "tagged_put", PutSignal "put_signal", Get "get",
        TaggedGet "tagged_get", GetSignal "get_signal", Message "message"
    }
    others {
        Fetch "fetch", Swap "swap", CompareSwap "compare_swap", FetchAdd "fetch_add",
        FetchAnd "fetch_and", FetchOr "fetch_or", FetchXor "fetch_xor", WaitThenSet "wait_then_set",
        Flush "flush", Barrier "barrier", Allgather "allgather"
    }
    causes {
        Connecting "connecting" "the connection was still being made",
        SendQueue "send_queue" "the send queue was full",
        Credit "credit" "the peer had not drained its inbox",
        Pool "pool" "the registered pool was used up",
        Service "service" "the peer's CPU had yet to answer",
        Target "target" "their local completion target was full",
        Order "order" "they had to stay behind earlier operations",
    }
    sums {
        stall_time, (C::FLOW_CONTROL, Timer, ALWAYS), "The time for which blocking posts waited.";
        failed_operations, (C::OPERATIONS, Counter, WATCHED), "Operations that ended in an error.";
        inline_transfers, (C::OPERATIONS, Counter, WATCHED), "Puts whose bytes went inside the work request.";
        pooled_transfers, (C::OPERATIONS, Counter, WATCHED), "Puts and gets that were copied through the registered pool.";
        direct_transfers, (C::OPERATIONS, Counter, WATCHED), "Puts and gets that the device moved with no copy through the pool.";
        mapped_transfers, (C::OPERATIONS, Counter, WATCHED), "Puts and gets that were loads and stores to a mapped region.";
        system_call_transfers, (C::OPERATIONS, Counter, WATCHED), "Puts and gets that were copied by system call.";
        service_transfers, (C::OPERATIONS, Counter, WATCHED), "Puts and gets that the owner's CPU copied.";
        doorbells, (C::OPERATIONS, Counter, WATCHED), "Calls that gave work requests to the device, for flushes and collectives too.";
        notifications, (C::OPERATIONS, Counter, WATCHED), "Tags, messages and slot signals that reached their target.";
        context_polls, (C::PROGRESS, Counter, WATCHED), "Times that a context was driven.";
        context_empty_polls, (C::PROGRESS, Counter, WATCHED), "Those that found nothing to do.";
        inbox_polls, (C::PROGRESS, Counter, WATCHED), "Times that an inbox with targets was drained.";
        inbox_empty_polls, (C::PROGRESS, Counter, WATCHED), "Those that found nothing to deliver.";
        connections_made, (C::CONNECTIONS, Counter, ALWAYS), "Queue pairs and shared-memory rings set up, for either side.";
        connection_failures, (C::CONNECTIONS, Counter, ALWAYS), "Connections that broke while their peer was in the job.";
        dead_peers, (C::CONNECTIONS, Counter, ALWAYS), "Ranks found dead.";
        registrations, (C::MEMORY, Counter, ALWAYS), "Regions allocated or registered.";
        registration_time, (C::MEMORY, Timer, ALWAYS), "The time spent on pinning and listing them.";
    }
    gauges {
        "send_queue_depth_high", send_queue_depth, (C::FLOW_CONTROL, HighWatermark, WATCHED), "The most work requests outstanding on one connection.";
        "backlog_depth_high", backlog_depth, (C::FLOW_CONTROL, HighWatermark, WATCHED), "The most operations held back on one connection.";
        "inbox_queue_depth_high", inbox_queue_depth, (C::FLOW_CONTROL, HighWatermark, WATCHED), "The most events waiting in one queue of an inbox.";
        "credits_low", credits, (C::FLOW_CONTROL, LowWatermark, WATCHED), "The fewest credits left on one connection, of 511.";
        "connections", connections, (C::CONNECTIONS, Level, ALWAYS), "Queue pairs and shared-memory rings in use.";
        "connections_high", connections, (C::CONNECTIONS, HighWatermark, ALWAYS), "The most of those.";
        "region_bytes", region_bytes, (C::MEMORY, Level, ALWAYS), "The bytes of all regions, the engine's own included.";
        "pinned_bytes", pinned_bytes, (C::MEMORY, Level, ALWAYS), "The bytes registered with the device: regions, pools and rings.";
        "pinned_bytes_high", pinned_bytes, (C::MEMORY, HighWatermark, ALWAYS), "The most of those.";
    }
    port {
        "port_symbol_errors", ["counters/symbol_error"], "Minor errors on the port's physical lanes.";
        "port_link_recoveries", ["counters/link_error_recovery"], "Times that the link recovered from an error.";
        "port_link_downs", ["counters/link_downed", "hw_counters/link_downed"], "Times that the link went down.";
        "port_receive_errors", ["counters/port_rcv_errors"], "Packets that arrived with an error.";
        "port_send_discards", ["counters/port_xmit_discards"], "Packets dropped because the port was down or congested.";
        "port_send_waits", ["counters/port_xmit_wait"], "Ticks in which the port had data but could not send it.";
        "port_ack_timeouts", ["hw_counters/local_ack_timeout_err", "hw_counters/to_retransmits", "hw_counters/completer_retry_err"], "Resends for lack of an acknowledgement.";
        "port_retries_exceeded", ["hw_counters/req_transport_retries_exceeded", "hw_counters/max_retry_exceeded", "hw_counters/retry_exceeded_err"], "Requests that failed after the last resend.";
        "port_sequence_errors", ["hw_counters/packet_seq_err", "hw_counters/seq_err_naks_rcvd", "hw_counters/rcvd_seq_err"], "Reports from peers that one of our packets was missing.";
        "port_out_of_sequence", ["hw_counters/out_of_sequence", "hw_counters/oos_drop_count", "hw_counters/out_of_seq_request"], "Packets that arrived after a gap.";
        "port_duplicate_requests", ["hw_counters/duplicate_request", "hw_counters/dup_req"], "Requests that arrived twice.";
        "port_receiver_not_ready", ["hw_counters/rnr_nak_retry_err", "hw_counters/rnr_naks_rcvd", "hw_counters/rcvd_rnr_err"], "Reports from peers that no receive was posted.";
        "port_congestion_notices", ["hw_counters/rp_cnp_handled", "hw_counters/rx_cnp_pkts"], "Congestion notifications that told the port to slow down.";
    }
};
