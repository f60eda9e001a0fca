//! A tool's access to one engine: its job, its control variables and its sources.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use super::{entry, tw_tool_value_t};
use crate::Result;
use crate::abi::{give, guard, guard_or, required, text, tw_error_t};
use crate::tool::{Call, Origin, Tools, control_variables};

/// One tool's access to one engine. It does not keep the rank in the job.
pub struct tw_tools_t(pub Tools);

/// What an event source stands for.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum tw_origin_t {
    /// Calls on the engine and its regions, from any thread.
    TW_ORIGIN_ENGINE = 0,
    /// The service thread.
    TW_ORIGIN_SERVICE = 1,
    /// An inbox.
    TW_ORIGIN_INBOX = 2,
    /// A context. A new context takes over the source of a freed one.
    TW_ORIGIN_CONTEXT = 3,
}

/// Describes an event source.
#[repr(C)]
pub struct tw_tool_source_t {
    /// What it stands for.
    pub origin: tw_origin_t,
    /// The inbox's number, if it is one.
    pub inbox: usize,
    /// Whether its events come one at a time, with timestamps that never fall.
    pub is_ordered: bool,
    /// The name of the clock of its timestamps.
    pub clock: *const c_char,
    /// The rate of that clock.
    pub ticks_per_second: u64,
}

const CLOCK: &CStr = c"CLOCK_MONOTONIC";

/// Takes back what C owns, unless the level in force forbids `call`.
///
/// # Safety
/// Unless it is null, `handle` came from a box, and is not used again if this succeeds.
pub(super) unsafe fn free<T>(handle: *mut T, call: Call) -> Result<()> {
    if !handle.is_null() {
        call.permit()?;
        // SAFETY: the caller vouches for it.
        drop(unsafe { Box::from_raw(handle) });
    }
    Ok(())
}

pub(super) unsafe extern "C" fn tools_free(tools: *mut tw_tools_t) -> tw_error_t {
    // SAFETY: the caller gives up its handle.
    guard(|| unsafe { free(tools, Call::CreateSession) })
}

pub(super) extern "C" fn job(
    tools: Option<&tw_tools_t>,
    rank: Option<&mut MaybeUninit<usize>>,
    size: Option<&mut MaybeUninit<usize>>,
    id: Option<&mut MaybeUninit<u32>>,
) -> tw_error_t {
    guard(|| {
        let tw_tools_t(tools) = required(tools, "tools")?;
        give(rank, tools.rank());
        give(size, tools.size());
        give(id, tools.job_id());
        Ok(())
    })
}

pub(super) extern "C" fn now(tools: Option<&tw_tools_t>) -> u64 {
    guard_or(0, || tools.map_or(0, |tools| tools.0.now()))
}

pub(super) extern "C" fn source_count(tools: Option<&tw_tools_t>) -> usize {
    guard_or(0, || tools.map_or(0, |tools| tools.0.source_count()))
}

pub(super) extern "C" fn source(
    tools: Option<&tw_tools_t>,
    index: usize,
    source: Option<&mut MaybeUninit<tw_tool_source_t>>,
) -> tw_error_t {
    guard(|| {
        let info = required(tools, "tools")?.0.source(index)?;
        debug_assert_eq!(CLOCK.to_str(), Ok(info.clock));
        let (origin, inbox) = match info.origin {
            Origin::Engine => (tw_origin_t::TW_ORIGIN_ENGINE, 0),
            Origin::Service => (tw_origin_t::TW_ORIGIN_SERVICE, 0),
            Origin::Inbox(inbox) => (tw_origin_t::TW_ORIGIN_INBOX, inbox),
            Origin::Context => (tw_origin_t::TW_ORIGIN_CONTEXT, 0),
        };
        required(source, "source")?.write(tw_tool_source_t {
            origin,
            inbox,
            is_ordered: info.is_ordered,
            clock: CLOCK.as_ptr(),
            ticks_per_second: info.ticks_per_second,
        });
        Ok(())
    })
}

pub(super) extern "C" fn read_control(
    tools: Option<&tw_tools_t>,
    variable: usize,
    value: Option<&mut MaybeUninit<tw_tool_value_t>>,
) -> tw_error_t {
    guard(|| {
        let variable = entry(control_variables(), variable, "variable")?;
        required(value, "value")?.write(required(tools, "tools")?.0.read_control(variable).into());
        Ok(())
    })
}

pub(super) unsafe extern "C" fn write_control(
    tools: Option<&tw_tools_t>,
    variable: usize,
    value: *const c_char,
) -> tw_error_t {
    guard(|| {
        let variable = entry(control_variables(), variable, "variable")?;
        // SAFETY: the caller vouches for the string.
        required(tools, "tools")?.0.write_control(variable, unsafe { text(value, "value") }?)
    })
}
