//! The result of a case. Users keep its JSON form, so fields are only ever added.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Buffers, Completion, Mode, Op, Trip};

/// Changes when a field is removed or changes its meaning.
pub(super) const FORMAT_VERSION: u32 = 1;

/// What one case measured, and on what.
///
/// An optional field is None where it does not apply, and in a line that was saved before the field
/// existed. "The leader" is the rank that prints, and "the peer" is its target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// What a latency covers. None for a rate, and for a call that sends nothing, such as `register`.
    pub trip: Option<Trip>,
    /// The bytes of one operation.
    pub size: usize,
    /// The timed operations, or rounds of a ping-pong, of each thread that sends.
    pub iterations: u64,
    /// The mean, as one thread sees it. No clock is read between the operations. 0 if none was timed.
    pub ns_per_op: f64,
    /// Whether every rank found exactly what should have arrived, in every trial.
    pub verified: bool,
    /// If not, the first thing that was wrong, and where.
    pub failure: Option<String>,
    /// The row's place in its run, from 1.
    pub row: Option<usize>,
    /// The rows that the run was to have.
    pub rows: Option<usize>,

    /// The least sample. A sample is one operation in latency mode (half a round of a ping-pong),
    /// and one whole burst of `depth` operations in rate mode. Each includes `clock_ns`.
    pub min_ns: Option<f64>,
    /// The median sample.
    pub median_ns: Option<f64>,
    /// The 99th percentile of the samples.
    pub p99_ns: Option<f64>,
    /// The 99.9th percentile of the samples.
    pub p999_ns: Option<f64>,
    /// The greatest sample.
    pub max_ns: Option<f64>,
    /// The number of samples. They come from all the leader's threads, in trials of their own between
    /// those of the mean. A row that is shorter than one burst has none.
    pub samples: Option<u64>,
    /// What reading the clock adds to each sample. It has not been subtracted.
    pub clock_ns: Option<f64>,
    /// Payload bits a second over all threads, senders and directions, in units of 10^9.
    pub gbit_per_s: Option<f64>,
    /// Operations a second over all threads, senders and directions.
    pub ops_per_s: Option<f64>,
    /// The time that `iterations` took.
    pub seconds: Option<f64>,
    /// The untimed iterations that came first.
    pub warm_up: Option<u64>,

    /// The most operations that a thread had outstanding.
    pub depth: Option<usize>,
    /// The operations to a doorbell.
    pub batch: Option<usize>,
    /// The threads of each rank that takes part, with a context each.
    pub threads: Option<usize>,
    /// The ranks that sent to the one target.
    pub senders: Option<usize>,
    /// The ranks of the job, idle ones included.
    pub ranks: Option<usize>,
    /// Whether the target sent as much back at the same time.
    pub both_ways: Option<bool>,
    /// How the sender learnt that operations had ended.
    pub completion: Option<Completion>,
    /// Who drained the inboxes: `caller`, `spin` or `sleep`.
    pub progress: Option<String>,
    /// The kind of memory on the sender's side, if one was chosen. By default it is a region, but a
    /// variable for 8 bytes.
    pub buffers: Option<Buffers>,
    /// The bytes by which source and destination were shifted from their aligned places.
    pub offset: Option<usize>,
    /// Whether every byte of every transfer was checked. The times then include the checks.
    pub verify: Option<bool>,

    /// The leader's version of tagwire.
    pub version: Option<String>,
    /// The leader's host name.
    pub host: Option<String>,
    /// The peer's host name.
    pub peer_host: Option<String>,
    /// The port of `device`.
    pub port: Option<u8>,
    /// The entry of that port's GID table.
    pub gid_index: Option<u8>,
    /// The link layer, and its rate where known, as in `InfiniBand, 200 Gb/s`.
    pub link: Option<String>,
    /// The path MTU in bytes: the smaller of the two sides'.
    pub mtu: Option<usize>,
    /// The most bytes that the leader sends inside a work request.
    pub inline_limit: Option<usize>,
    /// How the leader drives its device: `direct` or `portable`.
    pub path: Option<String>,
    /// Why that is not the direct path.
    pub why_portable: Option<String>,
    /// Whether the job had mlx5's masked atomics.
    pub masked_atomics: Option<bool>,
    /// Why it had none.
    pub why_no_masked_atomics: Option<String>,
    /// Whether the leader's buffers were registered for relaxed ordering.
    pub relaxed_ordering: Option<bool>,
    /// The bytes of a page of the kind `pages`.
    pub page_size: Option<usize>,
    /// The cores that the leader ran on, as in `0` or `2-3`.
    pub cores: Option<String>,
    /// The cores that the peer ran on.
    pub peer_cores: Option<String>,
    /// Whether the busy threads of some host, progress threads included, could not each have a
    /// physical core. Two hardware threads of one core count as one.
    pub shared_core: Option<bool>,
    /// Whether the row was stopped early. Its figures cover what had run by then.
    #[serde(default)]
    pub interrupted: bool,
    /// How much each error and retransmit counter of the leader's port grew over the row, by its
    /// name in the tool interface. Those of other ranks' ports are summed under names that start with
    /// `peer_`. A port counts for all its users. Empty on shared memory.
    #[serde(default)]
    pub port_counters: BTreeMap<String, u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_the_first_release_reads_back_and_gains_no_facts() {
        let line = r#"{"format_version":1,"op":"put","transport":"shm","device":null,"software":false,"pages":"plain","mode":"latency","trip":"one-way","size":8,"iterations":1000,"ns_per_op":189.5,"verified":true}"#;
        let mut again = serde_json::to_value(serde_json::from_str::<Measurement>(line).unwrap());
        let again = again.as_mut().unwrap().as_object_mut().unwrap();
        for (name, value) in serde_json::from_str::<serde_json::Map<_, _>>(line).unwrap() {
            assert_eq!(again.remove(&name), Some(value));
        }
        again.retain(|_, value| !value.is_null());
        assert_eq!(again.keys().collect::<Vec<_>>(), ["interrupted", "port_counters"]);
    }
}
