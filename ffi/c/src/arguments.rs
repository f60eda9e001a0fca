//! The forms that arguments and results take throughout.

use std::ffi::c_char;

use tagwire::abi::{Binding, Out, fail, guard, guard_or, invalid, required, tw_error_t};
use tagwire::{Context, Error, Result};

pub(crate) const NONE: usize = usize::MAX;

/// Makes a handle. Its place is checked first, and holds null after a failure.
pub(crate) fn create<T>(
    out: Out<'_, Option<Box<T>>>,
    name: &'static str,
    make: impl FnOnce() -> Result<T>,
) -> tw_error_t {
    guard(|| {
        let out = required(out, name)?.write(None);
        make().map(|made| *out = Some(Box::new(made)))
    })
}

pub(crate) fn free<T>(handle: T) {
    guard_or((), || drop(handle));
}

/// Answers a question about a handle. A null one gives `fallback`, and is the last failure.
#[inline(always)]
pub(crate) fn query<H, T: Copy>(handle: Option<H>, fallback: T, ask: impl FnOnce(H) -> T) -> T {
    guard_or(fallback, || required(handle, "handle").map(ask).map_err(fail).unwrap_or(fallback))
}

/// A context for any call but a post, which alone may be made inside a batch.
#[inline(always)]
pub(crate) fn unbatched(context: Option<&mut Context>) -> Result<&mut Context> {
    let context = required(context, "context")?;
    match Binding::of(context).is_batching() {
        false => Ok(context),
        true => Err(Error::Misuse("a batch is open: call tw_batch_end first")),
    }
}

/// "Not yet" is back-pressure too.
#[inline(always)]
pub(crate) fn ready<T>(outcome: Option<T>) -> Result<T> {
    outcome.ok_or(Error::WouldBlock)
}

/// A struct that can grow. One from a later header passes if it asks for nothing new.
///
/// # Safety
/// `T` starts with a `usize`. Unless it is null, `pointer` has that many bytes for `'a`.
#[inline(always)]
pub(crate) unsafe fn sized<'a, T>(pointer: *const T, name: &'static str) -> Result<Option<&'a T>> {
    if pointer.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller vouches for it.
    let size = unsafe { pointer.cast::<usize>().read() };
    if size != size_of::<T>() {
        // No struct has grown yet, so there is no older size to accept.
        if !(size_of::<T>()..=4096).contains(&size) {
            return Err(invalid(name, "has the wrong `size`: set that to its sizeof"));
        }
        // SAFETY: it has `size` bytes.
        let mut newer = (size_of::<T>()..size).map(|at| unsafe { *pointer.cast::<u8>().add(at) });
        if newer.any(|byte| byte != 0) {
            return Err(invalid(name, "sets a field that this version of the library lacks"));
        }
    }
    // SAFETY: it holds a whole `T`.
    Ok(Some(unsafe { &*pointer }))
}

/// The member of `all`, which is in the order of its numbers, that C has named.
#[inline(always)]
pub(crate) fn choice<T: Copy>(all: &[T], number: u32, name: &'static str) -> Result<T> {
    all.get(number as usize)
        .copied()
        .ok_or_else(|| invalid(name, "is not one of its enum's values"))
}

/// Cut to fit, with a terminator.
pub(crate) fn fixed_text<const N: usize>(text: &str) -> [c_char; N] {
    let bytes = &text.as_bytes()[..text.floor_char_boundary(N - 1)];
    std::array::from_fn(|index| bytes.get(index).map_or(0, |&byte| byte as c_char))
}
