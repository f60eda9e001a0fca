//! The loops of rate mode.

use tagwire::{Context, Result};

use crate::payload::Ends;
use crate::transfer::{Post, Transfer, Turn};
use crate::{BURST, Meter};

/// Posts `iterations` operations in bursts, and flushes after each.
#[inline(never)]
pub(crate) fn send<const BATCHED: bool>(
    transfer: impl Transfer,
    context: &mut Context,
    ends: Ends<'_>,
    iterations: u64,
    meter: &mut impl Meter,
) -> Result<()> {
    for done in (0..iterations).step_by(BURST) {
        let count = (iterations - done).min(BURST as u64) as usize;
        if BATCHED {
            context.batch(|batch| burst(transfer, batch, ends, done, count))?;
        } else {
            burst(transfer, context, ends, done, count)?;
        }
        meter.flush(context)?;
    }
    Ok(())
}

#[inline(always)]
fn burst(
    transfer: impl Transfer,
    on: &mut impl Post,
    ends: Ends<'_>,
    done: u64,
    count: usize,
) -> Result<()> {
    for index in 0..count {
        transfer.post(on, ends, Turn { number: done + index as u64, index, version: 0 })?;
    }
    Ok(())
}
