//! A running engine: what it knows of its job, and the job's end.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use tagwire::abi::{array_mut, give, guard, required, tw_error_t};
use tagwire::{Engine, Settings, Transport};

use crate::arguments::{NONE, free, query};

/// What carries data to a rank.
#[repr(C)]
pub enum tw_transport_t {
    /// Shared memory.
    TW_TRANSPORT_SHM = 0,
    /// The RDMA device.
    TW_TRANSPORT_VERBS = 1,
}

/// Frees the engine. Once its contexts are freed too, the rank leaves the job, without waiting for
/// the others, and no handler runs any more. A process that ends before that counts as dead. Other
/// handles may be freed before or after. Threads: one per engine.
#[unsafe(no_mangle)]
pub extern "C" fn tw_engine_free(engine: Option<Box<Engine>>) {
    free(engine);
}

/// This rank, or `TW_NONE` for null. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_rank(engine: Option<&Engine>) -> usize {
    query(engine, NONE, Engine::rank)
}

/// The number of ranks, or 0 for null. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_ranks(engine: Option<&Engine>) -> usize {
    query(engine, 0, Engine::size)
}

/// The settings in force now, which last as long as the engine. Null for null. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_engine_settings(engine: Option<&Engine>) -> Option<&Settings> {
    query(engine, None, |engine| Some(engine.settings()))
}

/// Whether the job's 64-bit atomics are done by the owner's NIC rather than by CPUs. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_uses_nic_atomics(engine: Option<&Engine>) -> bool {
    query(engine, false, Engine::uses_nic_atomics)
}

/// Whether this rank writes its device's queues itself, as it does on mlx5. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_uses_direct_path(engine: Option<&Engine>) -> bool {
    query(engine, false, |engine| engine.nic().is_some_and(|nic| nic.direct_path.is_ok()))
}

/// Whether the job has mlx5's masked atomics, which make each atomic that the NIC does one work request.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_uses_masked_atomics(engine: Option<&Engine>) -> bool {
    query(engine, false, Engine::uses_masked_atomics)
}

/// Whether `rank` runs on this node, whatever the transport. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_is_same_node(
    engine: Option<&Engine>,
    rank: usize,
    is_same: Option<&mut MaybeUninit<bool>>,
) -> tw_error_t {
    guard(|| {
        required(is_same, "is_same")?.write(required(engine, "engine")?.is_same_node(rank)?);
        Ok(())
    })
}

/// What carries data to `rank`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_transport_to(
    engine: Option<&Engine>,
    rank: usize,
    transport: Option<&mut MaybeUninit<tw_transport_t>>,
) -> tw_error_t {
    guard(|| {
        required(transport, "transport")?.write(
            match required(engine, "engine")?.transport_to(rank)? {
                Transport::Verbs => tw_transport_t::TW_TRANSPORT_VERBS,
                _ => tw_transport_t::TW_TRANSPORT_SHM,
            },
        );
        Ok(())
    })
}

/// Waits and progress calls give `TW_PEER_DEAD` from a rank's death until this call; afterwards only
/// what needs that rank does. Writes up to `capacity` of the dead ranks, and how many there are in
/// all to `count`, which is optional. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_acknowledge_deaths(
    engine: Option<&Engine>,
    ranks: *mut usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let ranks = unsafe { array_mut(ranks, capacity, "ranks") }?;
        let dead = required(engine, "engine")?.acknowledge_deaths();
        ranks.iter_mut().zip(&dead).for_each(|(place, &rank)| *place = rank);
        give(count, dead.len());
        Ok(())
    })
}

/// Ends the job: every rank's operations and waits give `TW_JOB_ENDED`, and `tw_last_status` this
/// status. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_end_job(engine: Option<&Engine>, status: c_int) -> tw_error_t {
    guard(|| required(engine, "engine")?.end_job(status))
}
