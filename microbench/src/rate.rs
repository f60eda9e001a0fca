//! The loops of rate mode.

use tagwire::{Context, Queue, Result};

use crate::payload::Ends;
use crate::transfer::{Post, Transfer};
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
            context.batch(|batch| burst(transfer, batch, ends, count))?;
        } else {
            burst(transfer, context, ends, count)?;
        }
        meter.flush(context)?;
    }
    Ok(())
}

#[inline(always)]
fn burst(transfer: impl Transfer, on: &mut impl Post, ends: Ends<'_>, count: usize) -> Result<()> {
    for index in 0..count {
        transfer.post(on, ends, index, 0)?;
    }
    Ok(())
}

/// Takes the events of `iterations` tagged puts. True if each had the right tag and length.
pub(crate) fn drain(arrivals: &mut Queue, iterations: u64, size: usize) -> Result<bool> {
    let mut is_right = true;
    for number in 0..iterations {
        let event = arrivals.wait(())?;
        is_right &= (event.tag, event.length) == (number % BURST as u64, size);
    }
    Ok(is_right)
}
