//! The loops of latency mode.

use tagwire::{Compare, Context, Region, Result};

use crate::Layout;
use crate::pattern::Pattern;
use crate::payload::Ends;
use crate::transfer::{Transfer, Turn};

/// Runs `operation`, which waits for its own end, for each round. True if it always said so.
#[inline(never)]
pub(crate) fn round_trips(
    rounds: u64,
    mut operation: impl FnMut(u64) -> Result<bool>,
) -> Result<bool> {
    let mut is_right = true;
    for round in 0..rounds {
        is_right &= operation(round)?;
    }
    Ok(is_right)
}

/// Round trips of a transfer and a flush.
#[inline(always)]
pub(crate) fn flushed(
    transfer: impl Transfer,
    context: &mut Context,
    ends: Ends<'_>,
    rounds: u64,
) -> Result<bool> {
    round_trips(rounds, |round| {
        transfer.post(context, ends, Turn::alone(round))?;
        context.flush().map(|()| true)
    })
}

/// Each rank answers the other's transfer with its own. `arrival` waits for that of a round, and says
/// whether it was as expected.
#[inline(always)]
pub(crate) fn ping_pong(
    transfer: impl Transfer,
    context: &mut Context,
    ends: Ends<'_>,
    rounds: u64,
    leads: bool,
    mut arrival: impl FnMut(u64) -> Result<bool>,
) -> Result<bool> {
    round_trips(rounds, |round| {
        let mut is_right = leads || arrival(round)?;
        transfer.post(context, ends, Turn::in_ping_pong(round))?;
        if leads {
            is_right = arrival(round)?;
        }
        Ok(is_right)
    })
}

/// Sees a plain put arrive as perftest does: its last byte changes.
pub(crate) struct LastByte<'a> {
    region: &'a Region,
    word: usize,
    byte: usize,
    seen: [u8; 8],
    by_version: [u8; 2],
}

impl<'a> LastByte<'a> {
    /// The layout's size is not zero. The peer may have sent its first put already.
    pub fn new(ends: Ends<'a>, layout: Layout) -> Self {
        let last = layout.size - 1;
        let sent = |version| Pattern::sent_by(ends.remote.rank(), version).byte(last);
        Self {
            region: ends.local,
            word: layout.incoming() + (last & !7),
            byte: last % 8,
            seen: Pattern::BLANK.word(last & !7),
            by_version: [sent(0), sent(1)],
        }
    }

    #[inline(always)]
    pub fn wait(&mut self, round: u64) -> Result<bool> {
        let before = self.seen[self.byte];
        // The word's other bytes may change earlier or later.
        while self.seen[self.byte] == before {
            let seen = u64::from_ne_bytes(self.seen);
            self.seen =
                self.region.wait_until(self.word, Compare::NotEqual, seen, ())?.to_ne_bytes();
        }
        Ok(self.seen[self.byte] == self.by_version[round as usize % 2])
    }
}
