//! Barrier and allgather.

use std::ffi::c_void;

use tagwire::abi::{array, array_mut, guard, invalid, required, tw_error_t};
use tagwire::{Engine, Error, Result};

use crate::wait::{tw_wait_t, waiting};

/// Returns once every rank has called it. It flushes nothing: flush first to publish puts. All ranks
/// make their collectives in the same order. After `TW_TIMED_OUT`, call again to go on with the same
/// one. Threads: one per engine, for all collectives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_barrier(engine: Option<&Engine>, wait: *const tw_wait_t) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| required(engine, "engine")?.barrier(unsafe { waiting(wait) }?))
}

/// Starts a barrier or goes on with it: `TW_WOULD_BLOCK` until every rank has arrived.
/// Threads: as `tw_barrier`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_try_barrier(engine: Option<&Engine>) -> tw_error_t {
    guard(|| required(engine, "engine")?.try_barrier())
}

/// Gives every rank the `length` bytes of every rank, end to end in rank order, in the `capacity`
/// bytes at `all`. Lengths may differ. `lengths` is optional, and gets one for each rank. If
/// `capacity` is too small, only those are written, the allgather is over, and the result is
/// `TW_WRONG_LENGTH`. `mine` may lie inside `all`. Threads: as `tw_barrier`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_allgather(
    engine: Option<&Engine>,
    mine: *const c_void,
    length: usize,
    all: *mut c_void,
    capacity: usize,
    lengths: *mut usize,
    wait: *const tw_wait_t,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        gather(all, capacity, lengths, || {
            required(engine, "engine")?
                .allgather(array(mine.cast(), length, "mine")?, waiting(wait)?)
        })
    })
}

/// Starts an allgather or goes on with it: `TW_WOULD_BLOCK` until all bytes are here.
/// Threads: as `tw_barrier`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_try_allgather(
    engine: Option<&Engine>,
    mine: *const c_void,
    length: usize,
    all: *mut c_void,
    capacity: usize,
    lengths: *mut usize,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        gather(all, capacity, lengths, || {
            required(engine, "engine")?.try_allgather(array(mine.cast(), length, "mine")?)
        })
    })
}

unsafe fn gather(
    all: *mut c_void,
    capacity: usize,
    lengths: *mut usize,
    allgather: impl FnOnce() -> Result<Vec<Vec<u8>>>,
) -> Result<()> {
    if all.is_null() && capacity > 0 {
        return Err(invalid("all", "is null"));
    }
    let parts = allgather()?;
    if !lengths.is_null() {
        // SAFETY: it has an element for each rank.
        let lengths = unsafe { array_mut(lengths, parts.len(), "lengths") }?;
        lengths.iter_mut().zip(&parts).for_each(|(length, part)| *length = part.len());
    }
    let expected = parts.iter().map(Vec::len).sum();
    if capacity < expected {
        return Err(Error::WrongLength { what: "`all`", length: capacity, expected });
    }
    // SAFETY: it has `capacity` bytes, and `mine` is no longer borrowed.
    let mut rest = unsafe { array_mut(all.cast::<u8>(), expected, "all") }?;
    for part in parts {
        let place;
        (place, rest) = rest.split_at_mut(part.len());
        place.copy_from_slice(&part);
    }
    Ok(())
}
