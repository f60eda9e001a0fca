//! Testing and waiting for requests.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use tagwire::abi::{Out, array_mut, give, guard, required, tw_error_t, tw_status_t};
use tagwire::{Request, Result, Status};

use crate::arguments::{NONE, ready};
use crate::wait::{tw_wait_t, waiting};

#[inline(always)]
fn report(out: Out<'_, tw_status_t>, status: Status) -> Result<()> {
    if let Some(out) = out {
        out.write((&status).into());
    }
    status.result()
}

fn report_any(
    found: Option<(usize, Status)>,
    index: &mut usize,
    out: Out<'_, tw_status_t>,
) -> Result<()> {
    let Some((at, status)) = found else { return Ok(()) };
    *index = at;
    report(out, status)
}

/// Works on the request away from its place, which is not touched again if the request ends up null.
/// So a destructor may free that place.
///
/// # Safety
/// `place` is null or holds a request.
#[inline(always)]
unsafe fn lifted<T>(
    place: *mut Request,
    work: impl FnOnce(&mut Request) -> Result<T>,
) -> Result<T> {
    let place = required(NonNull::new(place), "request")?;
    // SAFETY: the caller vouches for it.
    let mut request = unsafe { place.replace(Request::default()) };
    let outcome = work(&mut request);
    if !request.is_null() {
        // SAFETY: it has not been freed, so nor has its place.
        unsafe { place.write(request) };
    }
    outcome
}

/// An optional array of results. Null gives an empty one.
unsafe fn optional<'a, T>(
    start: *mut T,
    count: usize,
    name: &'static str,
) -> Result<&'a mut [MaybeUninit<T>]> {
    // SAFETY: the caller vouches for it.
    unsafe { array_mut(start.cast(), if start.is_null() { 0 } else { count }, name) }
}

/// Waits until the request has ended, retires it, and returns its operation's outcome. `status` is
/// optional. A retired request is null, or if persistent inactive. An error of the wait itself, such
/// as a timeout, leaves the request active and `status` unwritten. Threads: one per request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_request_wait(
    request: *mut Request,
    wait: *const tw_wait_t,
    status: Option<&mut MaybeUninit<tw_status_t>>,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| report(status, unsafe { lifted(request, |it| it.wait(waiting(wait)?)) }?))
}

/// The same, but drives progress at most once, and gives `TW_WOULD_BLOCK` if it has not ended.
/// Threads: one per request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_request_test(
    request: *mut Request,
    wait: *const tw_wait_t,
    status: Option<&mut MaybeUninit<tw_status_t>>,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| report(status, ready(unsafe { lifted(request, |it| it.test(waiting(wait)?)) }?)?))
}

/// Waits until all active requests have ended, retires them, and returns the first failure among
/// them. After a timeout none is retired. `statuses` is optional, and is indexed like `requests`;
/// those of inactive requests are not written. Threads: one per request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_requests_wait_all(
    requests: *mut Request,
    count: usize,
    wait: *const tw_wait_t,
    statuses: *mut tw_status_t,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let (requests, wait, statuses) = unsafe {
            (
                array_mut(requests, count, "requests")?,
                waiting(wait)?,
                optional(statuses, count, "statuses")?,
            )
        };
        Request::wait_all(requests, wait, |index, status| report(statuses.get_mut(index), status))
    })
}

/// The same, but drives progress at most once: `TW_WOULD_BLOCK`, with none retired, if any is under
/// way. Threads: one per request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_requests_test_all(
    requests: *mut Request,
    count: usize,
    wait: *const tw_wait_t,
    statuses: *mut tw_status_t,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let (requests, wait, statuses) = unsafe {
            (
                array_mut(requests, count, "requests")?,
                waiting(wait)?,
                optional(statuses, count, "statuses")?,
            )
        };
        let each = |index: usize, status| report(statuses.get_mut(index), status);
        ready(Request::test_all(requests, wait, each)?.then_some(()))
    })
}

/// Waits until a request has ended, retires it, and returns its outcome. No request starves. `index`
/// is `TW_NONE` if none was retired, as it is at once if none is active. `status` is optional.
/// Threads: one per request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_requests_wait_any(
    requests: *mut Request,
    count: usize,
    wait: *const tw_wait_t,
    index: Option<&mut MaybeUninit<usize>>,
    status: Option<&mut MaybeUninit<tw_status_t>>,
) -> tw_error_t {
    guard(|| {
        let index = required(index, "index")?.write(NONE);
        // SAFETY: the header's contract.
        let (requests, wait) = unsafe { (array_mut(requests, count, "requests")?, waiting(wait)?) };
        report_any(Request::wait_any(requests, wait)?, index, status)
    })
}

/// The same, but drives progress once. If none has ended, it succeeds with `TW_NONE`.
/// Threads: one per request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_requests_test_any(
    requests: *mut Request,
    count: usize,
    wait: *const tw_wait_t,
    index: Option<&mut MaybeUninit<usize>>,
    status: Option<&mut MaybeUninit<tw_status_t>>,
) -> tw_error_t {
    guard(|| {
        let index = required(index, "index")?.write(NONE);
        // SAFETY: the header's contract.
        let (requests, wait) = unsafe { (array_mut(requests, count, "requests")?, waiting(wait)?) };
        report_any(Request::test_any(requests, wait)?, index, status)
    })
}

/// Waits until a request has ended, retires all that have, and returns the first failure among them.
/// `retired` gets how many: 0, at once, if none is active. `indices` and `statuses` are optional, have
/// room for `count`, and are filled from the start. Threads: one per request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_requests_wait_some(
    requests: *mut Request,
    count: usize,
    wait: *const tw_wait_t,
    retired: Option<&mut MaybeUninit<usize>>,
    indices: *mut usize,
    statuses: *mut tw_status_t,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let each = packing(count, retired, indices, statuses)?;
        Request::wait_some(array_mut(requests, count, "requests")?, waiting(wait)?, each).map(drop)
    })
}

/// The same, but drives progress once. If none has ended, it succeeds with 0.
/// Threads: one per request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_requests_test_some(
    requests: *mut Request,
    count: usize,
    wait: *const tw_wait_t,
    retired: Option<&mut MaybeUninit<usize>>,
    indices: *mut usize,
    statuses: *mut tw_status_t,
) -> tw_error_t {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let each = packing(count, retired, indices, statuses)?;
        Request::test_some(array_mut(requests, count, "requests")?, waiting(wait)?, each).map(drop)
    })
}

unsafe fn packing(
    count: usize,
    retired: Out<'_, usize>,
    indices: *mut usize,
    statuses: *mut tw_status_t,
) -> Result<impl FnMut(usize, Status) -> Result<()>> {
    let retired = required(retired, "retired")?.write(0);
    // SAFETY: the caller vouches for them.
    let (indices, statuses) =
        unsafe { (optional(indices, count, "indices")?, optional(statuses, count, "statuses")?) };
    Ok(move |index, status| {
        let next = std::mem::replace(retired, *retired + 1);
        give(indices.get_mut(next), index);
        report(statuses.get_mut(next), status)
    })
}
