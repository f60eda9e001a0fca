//! The table. Functions are only ever added, at its end.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;

use super::*;
use crate::abi::{self, tw_destructor_t, tw_error_t, tw_key_t, tw_kind_t};

/// The whole tool interface, from `tw_tool_api` or `tw_tool_start`. docs/tools.md describes it.
///
/// Threads: any, except that an event belongs to its callback's thread. In a callback or `within`, a
/// call that the table of calls forbids gives `TW_NOT_ALLOWED`, and one that frees then frees nothing.
#[repr(C)]
pub struct tw_tool_api_t {
    /// The library's `sizeof` of this table. Later versions add to its end, so a tool can use a
    /// function if its `offsetof` is below this.
    pub size: usize,
    /// It changes only if a function that is there does. It is 1.
    pub version: u32,
    /// As `tw_last_error`.
    pub last_error: extern "C" fn() -> tw_error_t,
    /// As `tw_last_message`. At the async-signal-safe level no failure is recorded, and it is empty.
    pub last_message: extern "C" fn() -> *const c_char,
    /// As `tw_error_name`.
    pub error_name: extern "C" fn(error: c_int) -> *const c_char,
    /// The number of entries in a `tw_catalog_t`, or zero for an unknown catalog.
    pub count: extern "C" fn(catalog: c_int) -> usize,
    /// Looks an entry of a `tw_catalog_t` up by its name, in any letter case.
    pub find: unsafe extern "C" fn(
        catalog: c_int,
        name: *const c_char,
        index: Option<&mut MaybeUninit<usize>>,
    ) -> tw_error_t,
    /// Describes a control variable. Null past the last, as for the next five; otherwise valid for good.
    pub control_variable: extern "C" fn(index: usize) -> Option<&'static tw_tool_control_t>,
    /// Describes a performance variable.
    pub performance_variable: extern "C" fn(index: usize) -> Option<&'static tw_tool_variable_t>,
    /// Describes an event type.
    pub event_type: extern "C" fn(index: usize) -> Option<&'static tw_tool_event_type_t>,
    /// Describes a field of an event type.
    pub field: extern "C" fn(event_type: usize, index: usize) -> Option<&'static tw_tool_field_t>,
    /// Describes a category.
    pub category: extern "C" fn(index: usize) -> Option<&'static tw_tool_category_t>,
    /// A row of the table of what a callback may call.
    pub call: extern "C" fn(index: usize) -> Option<&'static tw_tool_call_t>,
    /// Looks a field up by its name, in any letter case.
    pub find_field: unsafe extern "C" fn(
        event_type: usize,
        name: *const c_char,
        index: Option<&mut MaybeUninit<usize>>,
    ) -> tw_error_t,
    /// The `tw_safety_t` that this thread is held to, or -1 outside callbacks and `within`.
    pub current_safety: extern "C" fn() -> c_int,
    /// Runs `function`, held to a `tw_safety_t` or to a stricter one that is in force. A signal handler
    /// must do its work in this, at `TW_SAFETY_ASYNC_SIGNAL_SAFE`: a call that could deadlock then fails.
    pub within:
        extern "C" fn(level: c_int, function: tw_tool_function_t, data: *mut c_void) -> tw_error_t,
    /// Frees the handle. What was made with it goes on.
    pub tools_free: unsafe extern "C" fn(tools: *mut tw_tools_t) -> tw_error_t,
    /// The engine's rank, the number of ranks, and a random number that they share. Each is optional.
    pub job: extern "C" fn(
        tools: Option<&tw_tools_t>,
        rank: Option<&mut MaybeUninit<usize>>,
        size: Option<&mut MaybeUninit<usize>>,
        id: Option<&mut MaybeUninit<u32>>,
    ) -> tw_error_t,
    /// The time on the clock that all sources use, in its ticks. Zero for null.
    pub now: extern "C" fn(tools: Option<&tw_tools_t>) -> u64,
    /// The number of event sources so far. It never falls. Zero for null.
    pub source_count: extern "C" fn(tools: Option<&tw_tools_t>) -> usize,
    /// Describes a source.
    pub source: extern "C" fn(
        tools: Option<&tw_tools_t>,
        index: usize,
        source: Option<&mut MaybeUninit<tw_tool_source_t>>,
    ) -> tw_error_t,
    /// The value in force. Its text is valid until `tools` is freed.
    pub read_control: extern "C" fn(
        tools: Option<&tw_tools_t>,
        variable: usize,
        value: Option<&mut MaybeUninit<tw_tool_value_t>>,
    ) -> tw_error_t,
    /// Changes a writable variable, to text as in the environment. It affects what is created later.
    pub write_control: unsafe extern "C" fn(
        tools: Option<&tw_tools_t>,
        variable: usize,
        value: *const c_char,
    ) -> tw_error_t,
    /// A new session.
    pub session_create: extern "C" fn(
        tools: Option<&tw_tools_t>,
        session: Option<&mut MaybeUninit<*mut tw_tool_session_t>>,
    ) -> tw_error_t,
    /// Frees a session. Its handles stop working, and each must still be freed.
    pub session_free: unsafe extern "C" fn(session: *mut tw_tool_session_t) -> tw_error_t,
    /// Starts all its handles.
    pub session_start: extern "C" fn(session: Option<&tw_tool_session_t>) -> tw_error_t,
    /// Stops all its handles.
    pub session_stop: extern "C" fn(session: Option<&tw_tool_session_t>) -> tw_error_t,
    /// Resets all its handles. Unlike one handle's reset, it is not async-signal-safe.
    pub session_reset: extern "C" fn(session: Option<&tw_tool_session_t>) -> tw_error_t,
    /// A stopped handle of a performance variable. `TW_UNAVAILABLE` for a counter that the port lacks.
    pub handle_create: extern "C" fn(
        session: Option<&tw_tool_session_t>,
        variable: usize,
        handle: Option<&mut MaybeUninit<*mut tw_tool_handle_t>>,
    ) -> tw_error_t,
    /// Frees a handle.
    pub handle_free: unsafe extern "C" fn(handle: *mut tw_tool_handle_t) -> tw_error_t,
    /// Lets it count, from the value that it has.
    pub handle_start: extern "C" fn(handle: Option<&tw_tool_handle_t>) -> tw_error_t,
    /// Keeps its value as it is.
    pub handle_stop: extern "C" fn(handle: Option<&tw_tool_handle_t>) -> tw_error_t,
    /// Its value.
    pub handle_read: extern "C" fn(
        handle: Option<&tw_tool_handle_t>,
        value: Option<&mut MaybeUninit<u64>>,
    ) -> tw_error_t,
    /// Sets a count to zero, and a watermark to the present level. `before` is optional.
    pub handle_reset: extern "C" fn(
        handle: Option<&tw_tool_handle_t>,
        before: Option<&mut MaybeUninit<u64>>,
    ) -> tw_error_t,
    /// For a counter, an aggregate or a timer, all that has been counted for anyone. Otherwise its value.
    pub handle_total: extern "C" fn(
        handle: Option<&tw_tool_handle_t>,
        total: Option<&mut MaybeUninit<u64>>,
    ) -> tw_error_t,
    /// A new registration. It gets events once it has a callback.
    pub registration_create: extern "C" fn(
        tools: Option<&tw_tools_t>,
        event_type: usize,
        registration: Option<&mut MaybeUninit<*mut tw_tool_registration_t>>,
    ) -> tw_error_t,
    /// Ends its callbacks, without waiting. Once the last has returned, any drops are reported and the
    /// optional `farewell` is called: at once, or on that callback's thread. Until then its callbacks
    /// and its dropped handler may still use it.
    pub registration_free: unsafe extern "C" fn(
        registration: *mut tw_tool_registration_t,
        farewell: tw_tool_function_t,
        data: *mut c_void,
    ) -> tw_error_t,
    /// Instead of freeing it: leaves it in place until the engine leaves its job. From now on only its
    /// callbacks and its dropped handler may use it, and nothing may free it.
    pub registration_keep:
        unsafe extern "C" fn(registration: *mut tw_tool_registration_t) -> tw_error_t,
    /// Sets the callback that is safe at a `tw_safety_t`, or with null removes it. Each event goes to the
    /// least restricted callback that its moment allows, or counts as dropped.
    pub set_callback: unsafe extern "C" fn(
        registration: *mut tw_tool_registration_t,
        level: c_int,
        callback: tw_tool_callback_t,
        data: *mut c_void,
    ) -> tw_error_t,
    /// Sets what is told of dropped events: just before the next one that their source delivers, or at
    /// the end of the registration.
    pub set_dropped_handler: unsafe extern "C" fn(
        registration: *mut tw_tool_registration_t,
        handler: tw_tool_dropped_handler_t,
        data: *mut c_void,
    ) -> tw_error_t,
    /// Stops its events until `attach`. They do not count as dropped.
    pub detach: unsafe extern "C" fn(registration: *mut tw_tool_registration_t) -> tw_error_t,
    /// Undoes `detach`.
    pub attach: unsafe extern "C" fn(registration: *mut tw_tool_registration_t) -> tw_error_t,
    /// Sets a hint. The engine keeps hints for the tool, and acts on none.
    pub set_hint: unsafe extern "C" fn(
        registration: *mut tw_tool_registration_t,
        key: *const c_char,
        value: *const c_char,
    ) -> tw_error_t,
    /// Gives `visitor` each hint, in the order of their keys.
    pub get_hints: unsafe extern "C" fn(
        registration: *mut tw_tool_registration_t,
        visitor: tw_tool_hint_visitor_t,
        data: *mut c_void,
    ) -> tw_error_t,
    /// One of the event's fields. Its text is valid for good.
    pub event_field: unsafe extern "C" fn(
        event: Option<&tw_tool_event_t>,
        index: usize,
        value: Option<&mut MaybeUninit<tw_tool_value_t>>,
    ) -> tw_error_t,
    /// A new key for attributes. `destructor` is optional. This and the next four count as the call
    /// `set_attribute`.
    pub key_create: extern "C" fn(
        destructor: tw_destructor_t,
        data: *mut c_void,
        key: Option<&mut MaybeUninit<*mut tw_key_t>>,
    ) -> tw_error_t,
    /// Frees a key. Values that have been set outlive it.
    pub key_free: unsafe extern "C" fn(key: *mut tw_key_t) -> tw_error_t,
    /// What a post's request stands for. `TW_MISUSE` unless `has_request`, as for the next two.
    pub request_kind: unsafe extern "C" fn(
        event: Option<&tw_tool_event_t>,
        kind: Option<&mut MaybeUninit<tw_kind_t>>,
    ) -> tw_error_t,
    /// Sets an attribute on a post's request, in place of any that the key has there.
    pub set_attribute: unsafe extern "C" fn(
        event: Option<&tw_tool_event_t>,
        key: Option<&tw_key_t>,
        value: *mut c_void,
    ) -> tw_error_t,
    /// That attribute, or null. A persistent request keeps its attributes from start to start.
    pub get_attribute: unsafe extern "C" fn(
        event: Option<&tw_tool_event_t>,
        key: Option<&tw_key_t>,
        value: Option<&mut MaybeUninit<*mut c_void>>,
    ) -> tw_error_t,
}

/// The one table.
pub fn api() -> &'static tw_tool_api_t {
    catalog::prepare();
    &API
}

static API: tw_tool_api_t = tw_tool_api_t {
    size: size_of::<tw_tool_api_t>(),
    version: 1,
    last_error,
    last_message,
    error_name,
    count: catalog::count,
    find: catalog::find,
    control_variable: catalog::control,
    performance_variable: catalog::variable,
    event_type: catalog::event_type,
    field: catalog::field,
    category: catalog::category,
    call: catalog::call,
    find_field: catalog::find_field,
    current_safety: safety::current,
    within: safety::within,
    tools_free: engine::tools_free,
    job: engine::job,
    now: engine::now,
    source_count: engine::source_count,
    source: engine::source,
    read_control: engine::read_control,
    write_control: engine::write_control,
    session_create: session::create,
    session_free: session::destroy,
    session_start: session::start,
    session_stop: session::stop,
    session_reset: session::reset,
    handle_create: session::handle_create,
    handle_free: session::handle_free,
    handle_start: session::handle_start,
    handle_stop: session::handle_stop,
    handle_read: session::handle_read,
    handle_reset: session::handle_reset,
    handle_total: session::handle_total,
    registration_create: registration::create,
    registration_free: registration::free,
    registration_keep: registration::keep,
    set_callback: registration::set_callback,
    set_dropped_handler: registration::set_dropped_handler,
    detach: registration::detach,
    attach: registration::attach,
    set_hint: registration::set_hint,
    get_hints: registration::get_hints,
    event_field: event::field,
    key_create: event::key_create,
    key_free: event::key_free,
    request_kind: event::request_kind,
    set_attribute: event::set_attribute,
    get_attribute: event::get_attribute,
};

extern "C" fn last_error() -> tw_error_t {
    abi::last_error().as_ref().map_or(tw_error_t::TW_OK, tw_error_t::of)
}

extern "C" fn last_message() -> *const c_char {
    abi::last_message()
}

extern "C" fn error_name(error: c_int) -> *const c_char {
    abi::error_name(error).as_ptr()
}
