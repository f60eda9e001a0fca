//! What the catalogs say of each entry. The library owns these structs, so they can grow.

use std::ffi::c_char;

use super::{tw_tool_value_t, tw_value_type_t};

/// A list to count, index and search by name.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum tw_catalog_t {
    /// The engine's settings and constants.
    TW_CATALOG_CONTROL_VARIABLES = 0,
    /// What a session can read.
    TW_CATALOG_PERFORMANCE_VARIABLES = 1,
    /// What a tool can register for.
    TW_CATALOG_EVENT_TYPES = 2,
    /// The groups of variables and events.
    TW_CATALOG_CATEGORIES = 3,
    /// The rows of the table of what a callback may call.
    TW_CATALOG_CALLS = 4,
}

/// Who may change a control variable.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum tw_scope_t {
    /// Nobody.
    TW_SCOPE_CONSTANT = 0,
    /// Each rank, before its engine starts.
    TW_SCOPE_READ_ONLY = 1,
    /// Each rank, at any time.
    TW_SCOPE_LOCAL = 2,
    /// All ranks of a job must give it the same value.
    TW_SCOPE_ALL_RANKS = 3,
}

/// What a performance variable's value means.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum tw_variable_class_t {
    /// How often something happened while the handle ran.
    TW_VARIABLE_COUNTER = 0,
    /// A sum, such as of bytes, while the handle ran.
    TW_VARIABLE_AGGREGATE = 1,
    /// Nanoseconds spent on something while the handle ran.
    TW_VARIABLE_TIMER = 2,
    /// How much is in use now.
    TW_VARIABLE_LEVEL = 3,
    /// The greatest level while the handle ran.
    TW_VARIABLE_HIGH_WATERMARK = 4,
    /// The least level while the handle ran.
    TW_VARIABLE_LOW_WATERMARK = 5,
}

/// Describes a control variable.
#[repr(C)]
pub struct tw_tool_control_t {
    /// Unique among control variables.
    pub name: *const c_char,
    /// What it does.
    pub description: *const c_char,
    /// The index of its category.
    pub category: usize,
    /// Its type.
    pub value_type: tw_value_type_t,
    /// Who may change it.
    pub scope: tw_scope_t,
    /// Whether a tool can change it in a running engine.
    pub is_writable: bool,
    /// Its value where nothing sets it.
    pub default_value: tw_tool_value_t,
}

/// Describes a performance variable.
#[repr(C)]
pub struct tw_tool_variable_t {
    /// Unique among performance variables.
    pub name: *const c_char,
    /// What it measures.
    pub description: *const c_char,
    /// The index of its category.
    pub category: usize,
    /// What its value means.
    pub variable_class: tw_variable_class_t,
    /// Whether running a handle of it slows the data path down.
    pub needs_watch: bool,
}

/// Describes a type of event.
#[repr(C)]
pub struct tw_tool_event_type_t {
    /// Unique among event types.
    pub name: *const c_char,
    /// When it is raised.
    pub description: *const c_char,
    /// The index of its category.
    pub category: usize,
    /// How many fields it has.
    pub field_count: usize,
}

/// Describes a field of an event.
#[repr(C)]
pub struct tw_tool_field_t {
    /// Unique within its event type.
    pub name: *const c_char,
    /// What it means.
    pub description: *const c_char,
    /// Its type, where it applies.
    pub value_type: tw_value_type_t,
}

/// The members of a category in one catalog.
#[repr(C)]
pub struct tw_tool_members_t {
    /// Their indices, in ascending order.
    pub indices: *const usize,
    /// How many there are.
    pub count: usize,
}

/// Describes a group of variables and events.
#[repr(C)]
pub struct tw_tool_category_t {
    /// Unique among categories.
    pub name: *const c_char,
    /// What it is about.
    pub description: *const c_char,
    /// Its control variables.
    pub control_variables: tw_tool_members_t,
    /// Its performance variables.
    pub performance_variables: tw_tool_members_t,
    /// Its event types.
    pub event_types: tw_tool_members_t,
}

/// A row of the table of what a callback may call. Outside callbacks all are allowed.
#[repr(C)]
pub struct tw_tool_call_t {
    /// Unique among rows.
    pub name: *const c_char,
    /// The calls that it covers.
    pub description: *const c_char,
    /// By `tw_safety_t`.
    pub is_allowed_at: [bool; 4],
}
