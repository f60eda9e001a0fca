//! The C form of [`crate::tool`]: one table of functions.
//!
//! A tool that is loaded into a Rust program has no `libtagwire` to link against, so every C tool calls
//! through this table. Each function relies on its caller for what the header asks.

mod catalog;
mod descriptions;
mod engine;
mod event;
mod registration;
mod safety;
mod session;
mod table;
mod value;

pub use descriptions::*;
pub use engine::{tw_origin_t, tw_tool_source_t, tw_tools_t};
pub use event::tw_tool_event_t;
pub use registration::{
    tw_tool_callback_t, tw_tool_dropped_handler_t, tw_tool_dropped_t, tw_tool_hint_visitor_t,
    tw_tool_registration_t,
};
pub use safety::{tw_safety_t, tw_tool_function_t};
pub use session::{tw_tool_handle_t, tw_tool_session_t};
pub use table::{api, tw_tool_api_t};
pub use value::{tw_tool_value_t, tw_value_type_t};

use super::invalid;
use crate::Result;

/// The entry of a catalog that an argument names.
fn entry<T>(list: &'static [T], index: usize, name: &'static str) -> Result<&'static T> {
    list.get(index).ok_or_else(|| invalid(name, "is past the end of its catalog"))
}
