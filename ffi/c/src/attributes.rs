//! Values that hang on requests.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use tagwire::Request;
use tagwire::abi::{UserData, give, guard, required, tw_destructor_t, tw_error_t, tw_key_t};

use crate::arguments::{create, free, query};

/// Makes a key. `destructor` is optional, and gets `data` with each value. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_key_create(
    destructor: tw_destructor_t,
    data: *mut c_void,
    key: Option<&mut MaybeUninit<Option<Box<tw_key_t>>>>,
) -> tw_error_t {
    create(key, "key", || Ok(tw_key_t::new(destructor, data)))
}

/// Frees a key. Values that have been set outlive it. Threads: one per key.
#[unsafe(no_mangle)]
pub extern "C" fn tw_key_free(key: Option<Box<tw_key_t>>) {
    free(key);
}

/// Sets the value for `key`, after deleting the one that is there. Its destructor runs when the
/// request is retired, or if that is persistent, freed. After an error the value is still the
/// caller's. Threads: one per request.
#[unsafe(no_mangle)]
pub extern "C" fn tw_attribute_set(
    request: Option<&mut Request>,
    key: Option<&tw_key_t>,
    value: *mut c_void,
) -> tw_error_t {
    guard(|| {
        Ok(required(request, "request")?
            .set_attribute(&required(key, "key")?.0, UserData::new(value))?)
    })
}

/// Whether a value is set for `key`. If so, `value`, which is optional, gets it.
/// Threads: one per request.
#[unsafe(no_mangle)]
pub extern "C" fn tw_attribute_get(
    request: Option<&Request>,
    key: Option<&tw_key_t>,
    value: Option<&mut MaybeUninit<*mut c_void>>,
) -> bool {
    query(request.zip(key), false, |(request, key)| {
        request.attribute(&key.0).map(|found| give(value, found.get())).is_some()
    })
}

/// Removes the value for `key`, and returns whether there was one. Its destructor runs now, or if the
/// operation is under way, when the request is retired. Threads: one per request.
#[unsafe(no_mangle)]
pub extern "C" fn tw_attribute_delete(
    request: Option<&mut Request>,
    key: Option<&tw_key_t>,
) -> bool {
    query(request.zip(key), false, |(request, key)| request.delete_attribute(&key.0))
}
