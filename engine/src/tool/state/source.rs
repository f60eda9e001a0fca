//! Event sources. Each also holds its share of the counters, so that threads share no cache line.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::Opcode;
use crate::tool::Cause;

/// What an event source stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// Calls on the engine and its regions, from any thread.
    Engine,
    /// The service thread.
    Service,
    /// The inbox of this number.
    Inbox(usize),
    /// A context, the engine's own included. A new context takes over the source of a dropped one.
    Context,
}

impl Origin {
    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Engine => "engine",
            Self::Service => "service",
            Self::Inbox(_) => "inbox",
            Self::Context => "context",
        }
    }
}

/// Describes an event source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceInfo {
    /// What it stands for.
    pub origin: Origin,
    /// Whether its events come one at a time, with timestamps that never fall.
    pub is_ordered: bool,
    /// The clock of its timestamps. The ranks of one node share it.
    pub clock: &'static str,
    /// The rate of that clock.
    pub ticks_per_second: u64,
}

impl SourceInfo {
    pub(super) const TICKS_PER_SECOND: u64 = 1_000_000_000;
}

#[repr(align(128))]
pub(crate) struct EventSource {
    pub(super) index: usize,
    origin: Origin,
    latest: AtomicU64,
    spans: AtomicU64,
    pub tally: Tally,
}

impl EventSource {
    pub(super) fn new(index: usize, origin: Origin) -> Arc<Self> {
        let (latest, spans, tally) = Default::default();
        Arc::new(Self { index, origin, latest, spans, tally })
    }

    fn is_ordered(&self) -> bool {
        self.origin != Origin::Engine
    }

    pub(in crate::tool) fn info(&self) -> SourceInfo {
        SourceInfo {
            origin: self.origin,
            is_ordered: self.is_ordered(),
            clock: "CLOCK_MONOTONIC",
            ticks_per_second: SourceInfo::TICKS_PER_SECOND,
        }
    }

    /// A post that may be refused is timed before it is tried, but raised after what that caused.
    #[inline]
    pub(super) fn keep_order(&self, timestamp: u64) -> u64 {
        if !self.is_ordered() {
            return timestamp;
        }
        let timestamp = timestamp.max(self.latest.load(Relaxed));
        self.latest.store(timestamp, Relaxed);
        timestamp
    }

    /// One thread at a time begins operations on a source.
    #[inline]
    pub(super) fn next_span(&self) -> u64 {
        let id = self.spans.load(Relaxed);
        self.spans.store(id + 1, Relaxed);
        id
    }
}

#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    /// For a count that one thread at a time adds to.
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.0.store(self.get().wrapping_add(amount), Relaxed);
    }

    pub(crate) fn add_shared(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The table of performance variables describes these.
#[derive(Default)]
pub(crate) struct Tally {
    pub operations: [Count; Opcode::COUNT],
    pub bytes: [Count; Opcode::COUNT],
    pub refusals: [Count; Cause::COUNT],
    pub stalls: [Count; Cause::COUNT],
    pub stall_time: Count,
    pub failed_operations: Count,
    pub inline_transfers: Count,
    pub pooled_transfers: Count,
    pub direct_transfers: Count,
    pub mapped_transfers: Count,
    pub system_call_transfers: Count,
    pub service_transfers: Count,
    /// Shared with the context's send queues.
    pub doorbells: Arc<Count>,
    pub notifications: Count,
    pub context_polls: Count,
    pub context_empty_polls: Count,
    pub inbox_polls: Count,
    pub inbox_empty_polls: Count,
    pub connections_made: Count,
    pub connection_failures: Count,
    pub dead_peers: Count,
    pub registrations: Count,
    pub registration_time: Count,
}
