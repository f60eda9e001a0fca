//! Bursts that each end in a flush. This loop is compiled for each operation alone.

use std::ops::Range;

use tagwire::{Context, Result};

use super::pace::bursts;
use super::payload::Ends;
use super::transfer::{Post, Transfer, Turn};
use crate::case::MAX_DEPTH;

#[inline(never)]
pub(super) fn send<const BATCHED: bool>(
    transfer: impl Transfer,
    context: &mut Context,
    ends: Ends<'_>,
    numbers: Range<u64>,
    (depth, batch): (usize, usize),
) -> Result<()> {
    // The limit tells the compiler that every tag fits the immediate.
    for (first, count) in bursts(numbers, depth).map(|(first, n)| (first, n.min(MAX_DEPTH))) {
        if BATCHED {
            for start in (0..count).step_by(batch) {
                let indices = start..count.min(start + batch);
                context.batch(|batch| post_each(transfer, batch, ends, first, indices))?;
            }
        } else {
            post_each(transfer, context, ends, first, 0..count)?;
        }
        context.flush()?;
    }
    Ok(())
}

#[inline(always)]
fn post_each(
    transfer: impl Transfer,
    on: &mut impl Post,
    ends: Ends<'_>,
    first: u64,
    indices: Range<usize>,
) -> Result<()> {
    for index in indices {
        transfer.post(on, ends, Turn::in_burst(first, index))?;
    }
    Ok(())
}
