//! Handles, and the regions that are imported by them.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::time::Duration;

use tagwire::abi::{array_mut, guard, required, tw_error_t};
use tagwire::{Engine, Handle, Region, Remote, Result};

use crate::arguments::{NONE, create, free, query};
use crate::wait::{timeout, tw_wait_t, waiting};

/// Names a region, or part of one, within a job. Send it by any means, and import it at the other
/// end. It needs no alignment, and is the same on every machine.
#[repr(C)]
pub struct tw_handle_t {
    /// Opaque.
    pub bytes: [u8; 32],
}

impl From<Handle> for tw_handle_t {
    fn from(handle: Handle) -> Self {
        Self { bytes: handle.to_bytes() }
    }
}

fn read(handle: Option<&tw_handle_t>) -> Result<Handle> {
    Handle::from_bytes(&required(handle, "handle")?.bytes)
}

/// The handle of the whole region. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_handle(
    region: Option<&Region>,
    handle: Option<&mut MaybeUninit<tw_handle_t>>,
) -> tw_error_t {
    guard(|| {
        required(handle, "handle")?.write(required(region, "region")?.handle().into());
        Ok(())
    })
}

/// Narrows a handle to `length` bytes at `offset`. It costs no registration and no message.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_handle_slice(
    handle: Option<&mut tw_handle_t>,
    offset: usize,
    length: usize,
) -> tw_error_t {
    guard(|| {
        let handle = required(handle, "handle")?;
        read(Some(handle))?.slice(offset, length).map(|part| *handle = part.into())
    })
}

/// Finds this rank's region that holds all `length` bytes at `address`: its handle, and their offset
/// in it. With no such region, `offset` is `TW_NONE`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_at(
    engine: Option<&Engine>,
    address: *const c_void,
    length: usize,
    handle: Option<&mut MaybeUninit<tw_handle_t>>,
    offset: Option<&mut MaybeUninit<usize>>,
) -> tw_error_t {
    guard(|| {
        let (handle, offset) = (required(handle, "handle")?, required(offset, "offset")?);
        let found = required(engine, "engine")?.region_at(address, length)?;
        handle.write(found.map_or(tw_handle_t { bytes: [0; 32] }, |found| found.0.into()));
        offset.write(found.map_or(NONE, |found| found.1));
        Ok(())
    })
}

/// Makes a region of any rank, this one included, usable in operations. Across verbs this is a local
/// check. Within a node the first import of a region waits for the owner's service thread, which a
/// handler may do too. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_import(
    engine: Option<&Engine>,
    handle: Option<&tw_handle_t>,
    remote: Option<&mut MaybeUninit<Option<Box<Remote>>>>,
) -> tw_error_t {
    tw_import_within(engine, handle, 0, remote)
}

/// As `tw_import`, but gives up with `TW_TIMED_OUT` after `timeout_ns`, unless that is 0.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_import_within(
    engine: Option<&Engine>,
    handle: Option<&tw_handle_t>,
    timeout_ns: u64,
    remote: Option<&mut MaybeUninit<Option<Box<Remote>>>>,
) -> tw_error_t {
    let timeout = timeout(timeout_ns).unwrap_or(Duration::MAX);
    create(remote, "remote", || required(engine, "engine")?.import_within(read(handle)?, timeout))
}

/// Every rank calls this with a region, and gets all of them imported. `remotes` has an element for
/// each rank; free each one. After a timeout it cannot be repeated. Like every collective it drains
/// inbox 0, so a handler may run before `remotes` is filled. Threads: as `tw_barrier`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_exchange(
    engine: Option<&Engine>,
    region: Option<&Region>,
    wait: *const tw_wait_t,
    remotes: *mut *mut Remote,
) -> tw_error_t {
    guard(|| {
        let engine = required(engine, "engine")?;
        // SAFETY: the header's contract.
        let (places, wait) =
            unsafe { (array_mut(remotes, engine.size(), "remotes")?, waiting(wait)?) };
        places.fill(std::ptr::null_mut());
        for (place, remote) in
            places.iter_mut().zip(engine.exchange(required(region, "region")?, wait)?)
        {
            *place = Box::into_raw(Box::new(remote));
        }
        Ok(())
    })
}

/// Frees a remote. Operations that were posted with it go on. Threads: one per remote.
#[unsafe(no_mangle)]
pub extern "C" fn tw_remote_free(remote: Option<Box<Remote>>) {
    free(remote);
}

/// Its owner, or `TW_NONE` for null. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_remote_rank(remote: Option<&Remote>) -> usize {
    query(remote, NONE, Remote::rank)
}

/// Its size in bytes, or 0 for null. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_remote_length(remote: Option<&Remote>) -> usize {
    query(remote, 0, Remote::len)
}

/// Which of `TW_NO_READ`, `TW_NO_WRITE` and `TW_NO_ATOMIC` its owner set. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_remote_flags(remote: Option<&Remote>) -> u32 {
    query(remote, 0, |remote| remote.rights().complement().bits().into())
}

/// Whether puts and gets are this process's own loads and stores. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_remote_is_mapped(remote: Option<&Remote>) -> bool {
    query(remote, false, Remote::is_mapped)
}

/// Where a mapped remote lies in this process, until it is freed; null for any other. Loads and stores
/// there are not checked against its rights. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_remote_address(remote: Option<&Remote>) -> *mut c_void {
    query(remote, None, Remote::as_ptr).map_or(std::ptr::null_mut(), |bytes| bytes.as_ptr().cast())
}
