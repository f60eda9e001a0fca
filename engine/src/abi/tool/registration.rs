//! Registrations. A handle is the address of the subscription, so its owner and its callbacks hold
//! the same one.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::{entry, safety, tw_safety_t, tw_tool_event_t, tw_tool_function_t, tw_tools_t};
use crate::Result;
use crate::abi::{UserData, guard, required, text, tw_error_t};
use crate::tool::{Call, EventType, Registration, Subscription, event_types};

/// A tool's callbacks for one type of event.
pub struct tw_tool_registration_t(());

/// Gets an event, which is valid until it returns.
pub type tw_tool_callback_t =
    Option<extern "C" fn(event: Option<&tw_tool_event_t>, data: *mut c_void)>;

/// Events that a registration had no callback safe enough for.
#[repr(C)]
pub struct tw_tool_dropped_t {
    /// How many, since the last report for this source.
    pub count: u64,
    /// Whose they were.
    pub registration: *mut tw_tool_registration_t,
    /// The index of their source.
    pub source: usize,
    /// The level that this moment asks of the dropped handler.
    pub safety: tw_safety_t,
}

/// Is told of dropped events.
pub type tw_tool_dropped_handler_t =
    Option<extern "C" fn(dropped: Option<&tw_tool_dropped_t>, data: *mut c_void)>;

/// Gets one hint, which is valid until it returns.
pub type tw_tool_hint_visitor_t =
    Option<extern "C" fn(key: *const c_char, value: *const c_char, data: *mut c_void)>;

pub(super) fn handle_of(subscription: &Subscription) -> *mut tw_tool_registration_t {
    std::ptr::from_ref(subscription).cast_mut().cast()
}

/// # Safety
/// Unless it is null, `handle` is a registration whose farewell has not begun.
unsafe fn with(
    handle: *mut tw_tool_registration_t,
    body: impl FnOnce(&Subscription) -> Result<()>,
) -> tw_error_t {
    // SAFETY: the caller vouches for it.
    guard(|| body(required(unsafe { handle.cast::<Subscription>().as_ref() }, "registration")?))
}

pub(super) extern "C" fn create(
    tools: Option<&tw_tools_t>,
    event_type: usize,
    registration: Option<&mut MaybeUninit<*mut tw_tool_registration_t>>,
) -> tw_error_t {
    guard(|| {
        let (out, tools) = (required(registration, "registration")?, required(tools, "tools")?);
        let registration = tools.0.register(entry(event_types(), event_type, "event_type")?)?;
        out.write(Arc::into_raw(registration.into_shared()).cast_mut().cast());
        Ok(())
    })
}

/// # Safety
/// `handle` came from [`create`], or is the same address, and its owner gives it up.
unsafe fn take(handle: *mut tw_tool_registration_t) -> Result<Registration> {
    Call::Register.permit()?;
    // SAFETY: the caller vouches that this is the count which `create` gave out.
    Ok(Registration::from_shared(unsafe { Arc::from_raw(handle.cast::<Subscription>()) }))
}

pub(super) unsafe extern "C" fn free(
    registration: *mut tw_tool_registration_t,
    farewell: tw_tool_function_t,
    data: *mut c_void,
) -> tw_error_t {
    let data = UserData::new(data);
    guard(|| {
        if registration.is_null() {
            return Ok(());
        }
        // SAFETY: the caller gives up its handle.
        let owned = unsafe { take(registration) }?;
        owned.free(move || farewell.into_iter().for_each(|run| run(data.get()))).map_err(
            |refused| {
                // It is still the caller's.
                std::mem::forget(refused.value);
                refused.error
            },
        )
    })
}

pub(super) unsafe extern "C" fn keep(registration: *mut tw_tool_registration_t) -> tw_error_t {
    guard(|| {
        required(std::ptr::NonNull::new(registration), "registration")?;
        // SAFETY: the caller gives up its handle.
        unsafe { take(registration) }.map(Registration::keep)
    })
}

pub(super) unsafe extern "C" fn set_callback(
    registration: *mut tw_tool_registration_t,
    level: c_int,
    callback: tw_tool_callback_t,
    data: *mut c_void,
) -> tw_error_t {
    let data = UserData::new(data);
    let set = |subscription: &Subscription| {
        let level = safety::level(level)?;
        let Some(callback) = callback else { return subscription.remove_callback(level) };
        let event_type = EventType::index_of(subscription.event_type().name)?;
        subscription.set_callback(level, move |event| {
            callback(Some(&tw_tool_event_t::new(event, event_type)), data.get());
        })
    };
    // SAFETY: the caller vouches for the handle.
    unsafe { with(registration, set) }
}

pub(super) unsafe extern "C" fn set_dropped_handler(
    registration: *mut tw_tool_registration_t,
    handler: tw_tool_dropped_handler_t,
    data: *mut c_void,
) -> tw_error_t {
    let data = UserData::new(data);
    let set = |subscription: &Subscription| {
        let handler = required(handler, "handler")?;
        subscription.set_dropped_handler(move |dropped| {
            let dropped = tw_tool_dropped_t {
                count: dropped.count,
                registration: handle_of(dropped.registration),
                source: dropped.source,
                safety: dropped.safety.into(),
            };
            handler(Some(&dropped), data.get());
        })
    };
    // SAFETY: the caller vouches for the handle.
    unsafe { with(registration, set) }
}

pub(super) unsafe extern "C" fn attach(registration: *mut tw_tool_registration_t) -> tw_error_t {
    // SAFETY: the caller vouches for the handle.
    unsafe { with(registration, Subscription::attach) }
}

pub(super) unsafe extern "C" fn detach(registration: *mut tw_tool_registration_t) -> tw_error_t {
    // SAFETY: the caller vouches for the handle.
    unsafe { with(registration, Subscription::detach) }
}

pub(super) unsafe extern "C" fn set_hint(
    registration: *mut tw_tool_registration_t,
    key: *const c_char,
    value: *const c_char,
) -> tw_error_t {
    // SAFETY: the caller vouches for the handle and the strings.
    unsafe { with(registration, |it| it.set_hint(text(key, "key")?, text(value, "value")?)) }
}

pub(super) unsafe extern "C" fn get_hints(
    registration: *mut tw_tool_registration_t,
    visitor: tw_tool_hint_visitor_t,
    data: *mut c_void,
) -> tw_error_t {
    let visit = |subscription: &Subscription| {
        let visitor = required(visitor, "visitor")?;
        for hint in subscription.hints()? {
            // They came from C, so they hold no zero.
            let [key, value] = <[_; 2]>::from(hint).map(|it| CString::new(it).unwrap_or_default());
            visitor(key.as_ptr(), value.as_ptr(), data);
        }
        Ok(())
    };
    // SAFETY: the caller vouches for the handle.
    unsafe { with(registration, visit) }
}
