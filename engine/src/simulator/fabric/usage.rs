//! What a rank costs its device.

use crate::device::Shape;

/// What a rank holds of its NIC now, and what it has posted so far. From [`usage`](super::super::usage).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Queue pairs, at either end of a connection.
    pub queue_pairs: usize,
    /// Registered memory, in bytes of whole pages.
    pub registered_bytes: usize,
    /// The bytes of its queue pairs and completion queues, as mlx5 would size them.
    pub queue_bytes: usize,
    /// Calls that posted to a send queue.
    pub doorbells: u64,
    /// Writes, with or without an immediate.
    pub writes: u64,
    /// Those whose bytes were inside the work request.
    pub inline_writes: u64,
    /// Reads.
    pub reads: u64,
    /// Atomics.
    pub atomics: u64,
}

impl Usage {
    /// Writes, reads and atomics.
    pub fn requests(&self) -> u64 {
        self.writes + self.reads + self.atomics
    }
}

pub(super) const PAGE: usize = 4096;

pub(super) fn registration_bytes(address: u64, length: usize) -> usize {
    (address as usize % PAGE + length).next_multiple_of(PAGE)
}

/// As rdma-core's mlx5 provider sizes a queue pair from `ibv_create_qp`.
pub(super) fn queue_pair_bytes(shape: Shape) -> usize {
    // Each send slot has room to bind a memory window, and the provider keeps notes beside it.
    const SEND_HEADERS: usize = 192;
    const NOTES_PER_BLOCK: usize = 16;
    const NOTES_PER_RECEIVE: usize = 8;
    let slot = (SEND_HEADERS + (4 + shape.inline).next_multiple_of(16)).next_multiple_of(64);
    let (sends, receives) =
        ((shape.sends * slot).next_power_of_two(), shape.receives.next_power_of_two());
    (sends + (receives * 16).max(64)).next_multiple_of(PAGE)
        + sends / 64 * NOTES_PER_BLOCK
        + receives * NOTES_PER_RECEIVE
}

pub(super) fn completion_queue_bytes(entries: usize) -> usize {
    ((entries + 1).next_power_of_two() * 64).next_multiple_of(PAGE)
}
