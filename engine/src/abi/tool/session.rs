//! Sessions and their handles.

use std::mem::MaybeUninit;

use super::engine::free;
use super::{entry, tw_tools_t};
use crate::abi::{give, guard, required, tw_error_t};
use crate::tool::{Call, Session, VariableHandle, performance_variables};

/// A set of handles of performance variables.
pub struct tw_tool_session_t(Session);

/// One tool's view of a performance variable.
pub struct tw_tool_handle_t(VariableHandle);

pub(super) extern "C" fn create(
    tools: Option<&tw_tools_t>,
    session: Option<&mut MaybeUninit<*mut tw_tool_session_t>>,
) -> tw_error_t {
    guard(|| {
        let (out, tools) = (required(session, "session")?, required(tools, "tools")?);
        out.write(Box::into_raw(Box::new(tw_tool_session_t(tools.0.session()?))));
        Ok(())
    })
}

pub(super) unsafe extern "C" fn destroy(session: *mut tw_tool_session_t) -> tw_error_t {
    // SAFETY: the caller gives up its handle.
    guard(|| unsafe { free(session, Call::CreateSession) })
}

pub(super) extern "C" fn start(session: Option<&tw_tool_session_t>) -> tw_error_t {
    guard(|| required(session, "session")?.0.start())
}

pub(super) extern "C" fn stop(session: Option<&tw_tool_session_t>) -> tw_error_t {
    guard(|| required(session, "session")?.0.stop())
}

pub(super) extern "C" fn reset(session: Option<&tw_tool_session_t>) -> tw_error_t {
    guard(|| required(session, "session")?.0.reset())
}

pub(super) extern "C" fn handle_create(
    session: Option<&tw_tool_session_t>,
    variable: usize,
    handle: Option<&mut MaybeUninit<*mut tw_tool_handle_t>>,
) -> tw_error_t {
    guard(|| {
        let (out, session) = (required(handle, "handle")?, required(session, "session")?);
        let handle = session.0.handle(entry(performance_variables(), variable, "variable")?)?;
        out.write(Box::into_raw(Box::new(tw_tool_handle_t(handle))));
        Ok(())
    })
}

pub(super) unsafe extern "C" fn handle_free(handle: *mut tw_tool_handle_t) -> tw_error_t {
    // SAFETY: the caller gives up its handle.
    guard(|| unsafe { free(handle, Call::CreateHandle) })
}

pub(super) extern "C" fn handle_start(handle: Option<&tw_tool_handle_t>) -> tw_error_t {
    guard(|| required(handle, "handle")?.0.start())
}

pub(super) extern "C" fn handle_stop(handle: Option<&tw_tool_handle_t>) -> tw_error_t {
    guard(|| required(handle, "handle")?.0.stop())
}

pub(super) extern "C" fn handle_read(
    handle: Option<&tw_tool_handle_t>,
    value: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    guard(|| {
        required(value, "value")?.write(required(handle, "handle")?.0.read()?);
        Ok(())
    })
}

pub(super) extern "C" fn handle_reset(
    handle: Option<&tw_tool_handle_t>,
    before: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    guard(|| required(handle, "handle")?.0.reset().map(|value| give(before, value)))
}

pub(super) extern "C" fn handle_total(
    handle: Option<&tw_tool_handle_t>,
    total: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    guard(|| {
        required(total, "total")?.write(required(handle, "handle")?.0.total()?);
        Ok(())
    })
}
