//! An inbox in the host's own event loop.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;

use tagwire::abi::{guard, required, tw_error_t};
use tagwire::{Inbox, Listener};

use crate::arguments::{create, free, query};

/// Makes a descriptor that becomes readable when the inbox needs attention. An inbox has one listener
/// at a time, and none while a progress thread drains it. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_inbox_listen(
    inbox: Option<&Inbox>,
    listener: Option<&mut MaybeUninit<Option<Box<Listener>>>>,
) -> tw_error_t {
    create(listener, "listener", || required(inbox, "inbox")?.listen())
}

/// The descriptor, for poll or epoll, or -1 for null. It never changes. Do not read or close it.
/// Threads: one per listener.
#[unsafe(no_mangle)]
pub extern "C" fn tw_listener_fd(listener: Option<&Listener>) -> c_int {
    query(listener, -1, Listener::as_raw_fd)
}

/// Drains the inbox, and says whether the caller may now sleep until the descriptor is readable. If
/// not, something has been delivered since the last call, by any thread: look at the targets, and call
/// again. If so, any arrival, death or end of the job makes the descriptor readable until the next
/// call. It can also become readable with nothing to deliver. It fails as `tw_progress` does, and then
/// `may_sleep` is false. Threads: one per listener.
#[unsafe(no_mangle)]
pub extern "C" fn tw_listener_arm(
    listener: Option<&mut Listener>,
    may_sleep: Option<&mut MaybeUninit<bool>>,
) -> tw_error_t {
    guard(|| {
        let may_sleep = required(may_sleep, "may_sleep")?.write(false);
        required(listener, "listener")?.arm().map(|is_armed| *may_sleep = is_armed)
    })
}

/// Frees it, and closes the descriptor. Threads: one per listener.
#[unsafe(no_mangle)]
pub extern "C" fn tw_listener_free(listener: Option<Box<Listener>>) {
    free(listener);
}
