//! Making and starting requests.

use std::mem::MaybeUninit;

use tagwire::abi::{Binding, Out, guard, invalid, required, tw_error_t, tw_kind_t};
use tagwire::{Context, Engine, Operation, Poster, Request, Result};

use crate::arguments::{free, query, unbatched};
use crate::descriptor::{Taker, translate, tw_op_t};
use crate::post::Posting;

// Zero, which the header calls the null request, is its `None`.
const _: () = assert!(size_of::<Request>() == size_of::<*const u8>());

struct Persisting<'a>(&'a mut Context);

impl Taker<Request> for Posting<'_> {
    #[inline(always)]
    fn take(self, operation: impl Operation) -> Result<Request> {
        Binding::of(self.context).request(operation, self.waits)
    }
}

impl Taker<Request> for &mut Poster<'_> {
    fn take(self, operation: impl Operation) -> Result<Request> {
        self.request(operation)
    }
}

impl Taker<Request> for Persisting<'_> {
    fn take(self, operation: impl Operation) -> Result<Request> {
        self.0.persistent(operation)
    }
}

/// Its place is checked first, and holds the null request after a failure.
#[inline(always)]
fn make(request: Out<'_, Request>, make: impl FnOnce() -> Result<Request>) -> tw_error_t {
    guard(|| {
        let request = required(request, "request")?;
        request.write(Request::default());
        request.write(make()?);
        Ok(())
    })
}

/// As `tw_post`, with a request in place of `completion`. It ends when the local buffer is the
/// caller's again and any result has come; only a flush proves arrival. Only the context's progress
/// ends it. Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_request(
    context: Option<&mut Context>,
    op: *const tw_op_t,
    request: Option<&mut MaybeUninit<Request>>,
) -> tw_error_t {
    // SAFETY: the header's contract.
    make(request, || unsafe {
        translate(op, Posting { context: required(context, "context")?, waits: true })
    })
}

/// As `tw_try_post`, with a request. Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_try_request(
    context: Option<&mut Context>,
    op: *const tw_op_t,
    request: Option<&mut MaybeUninit<Request>>,
) -> tw_error_t {
    // SAFETY: the header's contract.
    make(request, || unsafe {
        translate(op, Posting { context: required(context, "context")?, waits: false })
    })
}

/// As `tw_poster_post`, with a request. Threads: the handler's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_poster_request(
    poster: Option<&mut Poster<'_>>,
    op: *const tw_op_t,
    request: Option<&mut MaybeUninit<Request>>,
) -> tw_error_t {
    // SAFETY: the header's contract.
    make(request, || unsafe { translate(op, required(poster, "poster")?) })
}

/// Starts a flush. Its request ends when `tw_flush` would return. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_request_flush(
    context: Option<&mut Context>,
    request: Option<&mut MaybeUninit<Request>>,
) -> tw_error_t {
    make(request, || Ok(unbatched(context)?.request_flush()))
}

/// Enters a barrier without waiting. Any number may be under way.
/// Threads: one per context, and as `tw_barrier`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_request_barrier(
    engine: Option<&Engine>,
    context: Option<&mut Context>,
    request: Option<&mut MaybeUninit<Request>>,
) -> tw_error_t {
    make(request, || required(engine, "engine")?.request_barrier(unbatched(context)?))
}

/// Checks an operation, and makes a request that does it at each `tw_request_start`. `bytes` are
/// copied now. A region is used at each start, and is held until the request is freed.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_persistent(
    context: Option<&mut Context>,
    op: *const tw_op_t,
    request: Option<&mut MaybeUninit<Request>>,
) -> tw_error_t {
    // SAFETY: the header's contract.
    make(request, || unsafe { translate(op, Persisting(unbatched(context)?)) })
}

/// A persistent request for a flush. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_persistent_flush(
    context: Option<&mut Context>,
    request: Option<&mut MaybeUninit<Request>>,
) -> tw_error_t {
    make(request, || Ok(unbatched(context)?.persistent_flush()))
}

/// A persistent request for a barrier. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_persistent_barrier(
    engine: Option<&Engine>,
    context: Option<&mut Context>,
    request: Option<&mut MaybeUninit<Request>>,
) -> tw_error_t {
    make(request, || Ok(required(engine, "engine")?.persistent_barrier(unbatched(context)?)))
}

/// Starts an inactive persistent request of this context, waiting for room as `tw_post` does.
/// Threads: one per context and per request.
#[unsafe(no_mangle)]
pub extern "C" fn tw_request_start(
    context: Option<&mut Context>,
    request: Option<&mut Request>,
) -> tw_error_t {
    guard(|| {
        let (context, request) = (required(context, "context")?, required(request, "request")?);
        Binding::of(context).start(request, true)
    })
}

/// The same, but gives `TW_WOULD_BLOCK` if there is no room.
/// Threads: one per context and per request.
#[unsafe(no_mangle)]
pub extern "C" fn tw_request_try_start(
    context: Option<&mut Context>,
    request: Option<&mut Request>,
) -> tw_error_t {
    guard(|| {
        let (context, request) = (required(context, "context")?, required(request, "request")?);
        Binding::of(context).start(request, false)
    })
}

/// What the request stands for. Threads: one per request.
#[unsafe(no_mangle)]
pub extern "C" fn tw_request_kind(
    request: Option<&Request>,
    kind: Option<&mut MaybeUninit<tw_kind_t>>,
) -> tw_error_t {
    guard(|| {
        let found = required(request, "request")?.kind();
        required(kind, "kind")?
            .write(found.ok_or_else(|| invalid("request", "is the null request"))?.into());
        Ok(())
    })
}

/// Whether it has been started and not yet retired. Threads: one per request.
#[unsafe(no_mangle)]
pub extern "C" fn tw_request_is_active(request: Option<&Request>) -> bool {
    query(request, false, Request::is_active)
}

/// Makes it the null request. This cancels nothing. Retiring a request that is not persistent frees
/// it too. Threads: one per request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_request_free(request: *mut Request) {
    // SAFETY: the header's contract. No reference lasts, since a destructor may free the place.
    free(unsafe { request.as_mut() }.map(std::mem::take));
}
