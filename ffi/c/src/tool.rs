//! The way to the tool interface, which the engine implements.

use std::mem::MaybeUninit;

use tagwire::Engine;
use tagwire::abi::tool::{api, tw_tool_api_t, tw_tools_t};
use tagwire::abi::{required, tw_error_t};

use crate::arguments::create;

/// The functions of the tool interface. Never null, and valid for good. Do not make the first call in
/// a signal handler. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_tool_api() -> &'static tw_tool_api_t {
    api()
}

/// A new tool's access to an engine. Free it with the table's `tools_free`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_tools_create(
    engine: Option<&Engine>,
    tools: Option<&mut MaybeUninit<Option<Box<tw_tools_t>>>>,
) -> tw_error_t {
    create(tools, "tools", || Ok(tw_tools_t(required(engine, "engine")?.tools())))
}
