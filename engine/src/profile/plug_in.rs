//! Tools in shared libraries, which the setting `tool` names.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_void};

use crate::abi::tool::{api, tw_tool_api_t, tw_tools_t};
use crate::tool::Tools;
use crate::{Error, Result};

const ENTRY_POINT: &CStr = c"tw_tool_start";
type EntryPoint = unsafe extern "C" fn(&tw_tool_api_t, Box<tw_tools_t>) -> c_int;

/// Gives the engine to the library's entry point.
pub(super) fn start(tools: Tools, library: &str) -> Result<()> {
    let failed = |reason| Error::Setting { name: "TAGWIRE_TOOL".into(), reason };
    let start = load(library).map_err(failed)?;
    // SAFETY: the header gives the entry point this signature.
    match unsafe { start(api(), Box::new(tw_tools_t(tools))) } {
        0 => Ok(()),
        status => Err(failed(format!("tw_tool_start of {library} returned {status}"))),
    }
}

/// The library is never unloaded: its callbacks and destructors may outlive any engine.
fn load(library: &str) -> Result<EntryPoint, String> {
    let name = CString::new(library).map_err(|_| format!("{library:?} is no library's name"))?;
    // SAFETY: the name is a C string. Whoever named the library vouches for its code.
    let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
    if handle.is_null() {
        // SAFETY: after a failure this thread's message is a C string, until its next such call.
        let reason = unsafe { libc::dlerror().as_ref().map(|start| CStr::from_ptr(start)) };
        return Err(format!(
            "cannot load {library}: {}",
            reason.unwrap_or_default().to_string_lossy()
        ));
    }
    // SAFETY: the handle is open, and a function of this name is the entry point. Null becomes None.
    let start = unsafe {
        std::mem::transmute::<*mut c_void, Option<EntryPoint>>(libc::dlsym(
            handle,
            ENTRY_POINT.as_ptr(),
        ))
    };
    start.ok_or_else(|| format!("{library} exports no function tw_tool_start"))
}
