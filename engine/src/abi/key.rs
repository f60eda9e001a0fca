//! Attribute keys whose values are pointers.

use std::ffi::c_void;

use super::{UserData, tw_status_t};
use crate::Key;

/// Gets each value of a key exactly once, and never while the request's operation is under way.
/// `status` is null unless it runs because that operation has ended. `data` is the key's. It runs
/// on whichever thread retires or frees the request or drives its context, and may not block.
/// When `tw_request_wait`, `tw_request_test` or `tw_request_free` makes a request null, it may free
/// the memory that held that `tw_request_t`. It may not use or free anything else that the call
/// which runs it was given, such as a context, a status or an array of requests.
pub type tw_destructor_t =
    Option<extern "C" fn(value: *mut c_void, status: Option<&tw_status_t>, data: *mut c_void)>;

/// Names one attribute of any request, and holds the destructor of its values.
pub struct tw_key_t(pub Key<UserData>);

impl tw_key_t {
    /// A new key.
    pub fn new(destructor: tw_destructor_t, data: *mut c_void) -> Self {
        let data = UserData::new(data);
        Self(Key::new(move |value: UserData, status| {
            if let Some(destructor) = destructor {
                destructor(value.get(), status.map(tw_status_t::from).as_ref(), data.get());
            }
        }))
    }
}
