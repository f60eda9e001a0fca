//! The result of a case. Users keep its JSON form, so fields are only ever added.

use std::time::Duration;

use serde::Serialize;
use tagwire::Transport;

use crate::arena::Arena;
use crate::{Mode, Op, Pair, Trip};

/// Changes when a field is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

/// What one case measured, and on what.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// The version of this format.
    pub format_version: u32,
    /// The operation.
    pub op: Op,
    /// What carried the data: `shm` or `verbs`.
    pub transport: String,
    /// The leader's RDMA device. None on shared memory.
    pub device: Option<String>,
    /// Whether that device is soft-RoCE.
    pub software: bool,
    /// The kind of page behind the leader's buffers.
    pub pages: String,
    /// Latency or rate.
    pub mode: Mode,
    /// What a latency covers.
    pub trip: Option<Trip>,
    /// The bytes of one operation.
    pub size: usize,
    /// The timed operations, or rounds of a ping-pong.
    pub iterations: u64,
    /// The mean.
    pub ns_per_op: f64,
    /// Whether both ranks found exactly what should have arrived, in every trial.
    pub verified: bool,
}

impl Measurement {
    /// Not yet verified.
    pub(crate) fn new(
        pair: &Pair,
        arena: &Arena,
        iterations: u64,
        elapsed: Duration,
    ) -> tagwire::Result<Self> {
        let (case, transport) = (arena.case, pair.engine.transport_to(pair.peer())?);
        let nic = pair.engine.nic().filter(|_| transport == Transport::Verbs);
        let device = nic.map(|nic| nic.device.name.clone());
        let operations = iterations as f64 * if case.is_ping_pong() { 2.0 } else { 1.0 };
        Ok(Self {
            format_version: FORMAT_VERSION,
            op: case.op,
            transport: transport.to_string(),
            software: nic.is_some_and(|nic| nic.device.is_software),
            device,
            pages: arena.region.pages().to_string(),
            mode: case.mode,
            trip: case.trip(),
            size: case.size,
            iterations,
            ns_per_op: elapsed.as_nanos() as f64 / operations,
            verified: false,
        })
    }
}
