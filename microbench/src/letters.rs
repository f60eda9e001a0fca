//! The bytes of messages, which go from plain memory to a queue or a handler and touch no region.

use tagwire::{Arrival, Event, Rank};

use crate::Layout;
use crate::pattern::Pattern;
use crate::payload::Payload;
use crate::transfer::Turn;

/// A copy of one rank's outgoing areas.
pub(crate) struct Letters<P> {
    payload: P,
    bytes: Vec<u8>,
}

impl<P: Payload> Letters<P> {
    pub fn sent_by(rank: Rank, payload: P, layout: Layout) -> Self {
        let area = |version| Pattern::sent_by(rank, version).bytes(0..layout.area());
        Self { payload, bytes: (0..layout.versions).flat_map(area).collect() }
    }

    #[inline(always)]
    pub fn of(&self, turn: Turn) -> &[u8] {
        let layout = self.payload.layout();
        &self.bytes[turn.version * layout.area() + layout.slot(turn.index)..][..layout.size]
    }

    /// Reads every byte of the message.
    #[inline(always)]
    pub fn is_right(&self, turn: Turn, event: &Event, bytes: &[u8]) -> bool {
        turn.is_reported_by(event, Arrival::Message, self.payload.layout().size)
            && bytes == self.of(turn)
    }
}
