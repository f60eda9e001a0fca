//! What a callback is given, and the attributes of a post's request.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::engine::free;
use super::registration::handle_of;
use super::{tw_safety_t, tw_tool_registration_t, tw_tool_value_t};
use crate::abi::{
    UserData, guard, invalid, required, tw_destructor_t, tw_error_t, tw_key_t, tw_kind_t,
};
use crate::tool::{Call, Event, PostedRequest};
use crate::{Error, Result};

/// One event, for the length of a callback and on its thread.
#[repr(C)]
pub struct tw_tool_event_t {
    /// The library's own.
    internal: *mut c_void,
    /// The index of its type.
    pub event_type: usize,
    /// When it happened, in the ticks of its source's clock.
    pub timestamp: u64,
    /// The index of its source.
    pub source: usize,
    /// The level that this moment asks for. The callback may have been set for a stricter one.
    pub safety: tw_safety_t,
    /// The registration that it is delivered to.
    pub registration: *mut tw_tool_registration_t,
    /// Whether it is the post of an operation that has a request.
    pub has_request: bool,
}

impl tw_tool_event_t {
    pub(super) fn new(event: &mut Event<'_>, event_type: usize) -> Self {
        Self {
            event_type,
            timestamp: event.timestamp(),
            source: event.source(),
            safety: event.safety().into(),
            registration: handle_of(event.registration()),
            has_request: event.request().is_some(),
            internal: std::ptr::from_mut(event).cast(),
        }
    }
}

/// # Safety
/// The event's callback is running on this thread.
unsafe fn request(event: Option<&tw_tool_event_t>) -> Result<PostedRequest<'_>> {
    let event = required(event, "event")?;
    // It keeps a signal handler from a request that is being changed.
    Call::SetAttribute.permit()?;
    // SAFETY: the callback has lent out its only reference, and the caller vouches that it runs.
    let event = unsafe { &mut *event.internal.cast::<Event<'_>>() };
    event.request().ok_or(Error::Misuse("the event has no request"))
}

pub(super) unsafe extern "C" fn field(
    event: Option<&tw_tool_event_t>,
    index: usize,
    value: Option<&mut MaybeUninit<tw_tool_value_t>>,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the caller vouches that the event's callback is running.
        let event = unsafe { &*required(event, "event")?.internal.cast::<Event<'_>>() };
        let field = event.field(index).ok_or_else(|| invalid("index", "is past the last field"))?;
        required(value, "value")?.write(field.into());
        Ok(())
    })
}

pub(super) unsafe extern "C" fn request_kind(
    event: Option<&tw_tool_event_t>,
    kind: Option<&mut MaybeUninit<tw_kind_t>>,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the caller vouches that the event's callback is running.
        let found = unsafe { request(event) }?.kind();
        required(kind, "kind")?.write(found.ok_or(Error::Misuse("the request is null"))?.into());
        Ok(())
    })
}

pub(super) unsafe extern "C" fn set_attribute(
    event: Option<&tw_tool_event_t>,
    key: Option<&tw_key_t>,
    value: *mut c_void,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the caller vouches that the event's callback is running.
        let mut request = unsafe { request(event) }?;
        Ok(request.set_attribute(&required(key, "key")?.0, UserData::new(value))?)
    })
}

pub(super) unsafe extern "C" fn get_attribute(
    event: Option<&tw_tool_event_t>,
    key: Option<&tw_key_t>,
    value: Option<&mut MaybeUninit<*mut c_void>>,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the caller vouches that the event's callback is running.
        let request = unsafe { request(event) }?;
        let found = request.attribute(&required(key, "key")?.0);
        required(value, "value")?.write(found.map_or(std::ptr::null_mut(), |value| value.get()));
        Ok(())
    })
}

pub(super) extern "C" fn key_create(
    destructor: tw_destructor_t,
    data: *mut c_void,
    key: Option<&mut MaybeUninit<*mut tw_key_t>>,
) -> tw_error_t {
    guard(|| {
        Call::SetAttribute.permit()?;
        required(key, "key")?.write(Box::into_raw(Box::new(tw_key_t::new(destructor, data))));
        Ok(())
    })
}

pub(super) unsafe extern "C" fn key_free(key: *mut tw_key_t) -> tw_error_t {
    // SAFETY: the caller gives up its handle.
    guard(|| unsafe { free(key, Call::SetAttribute) })
}
