//! Checks on what C passes in.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use crate::{Error, Result};

/// Where a result goes. Spell it out in signatures, since cbindgen does not follow this alias.
///
/// cbindgen:ignore
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// A pointer that is only ever handed back to the caller's own code.
///
/// cbindgen:ignore
#[derive(Clone, Copy, Debug)]
pub struct UserData(*mut c_void);

// SAFETY: it is never dereferenced here, and the header says on which threads callbacks get it.
unsafe impl Send for UserData {}
// SAFETY: as for `Send`.
unsafe impl Sync for UserData {}

impl UserData {
    /// Wraps the pointer.
    pub fn new(pointer: *mut c_void) -> Self {
        Self(pointer)
    }

    /// The pointer.
    pub fn get(self) -> *mut c_void {
        self.0
    }
}

/// The error for a bad argument. `problem` goes on from "the argument `name`".
#[inline(always)]
pub fn invalid(name: &'static str, problem: &'static str) -> Error {
    std::hint::cold_path();
    Error::InvalidArgument { name, problem }
}

/// A pointer that may not be null.
#[inline(always)]
pub fn required<T>(pointer: Option<T>, name: &'static str) -> Result<T> {
    pointer.ok_or_else(|| invalid(name, "is null"))
}

/// Writes a result that the caller need not want.
#[inline(always)]
pub fn give<T>(out: Out<'_, T>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

#[inline(always)]
fn check_array<T>(start: *const T, count: usize, name: &'static str) -> Result<()> {
    if start.is_null() {
        Err(invalid(name, "is null"))
    } else if !start.is_aligned() || count > isize::MAX as usize / size_of::<T>() {
        Err(invalid(name, "is misaligned or too long"))
    } else {
        Ok(())
    }
}

/// An array, which may be null if it is empty.
///
/// # Safety
/// Unless it is null, `start` points to `count` values that do not change during `'a`.
#[inline(always)]
pub unsafe fn array<'a, T>(start: *const T, count: usize, name: &'static str) -> Result<&'a [T]> {
    if start.is_null() {
        std::hint::cold_path();
        if count == 0 {
            return Ok(&[]);
        }
    }
    // SAFETY: the caller vouches for all that is not checked.
    check_array(start, count, name).map(|()| unsafe { std::slice::from_raw_parts(start, count) })
}

/// As [`array()`], to be written.
///
/// # Safety
/// Unless it is null, `start` points to `count` values that nothing else uses during `'a`.
#[inline(always)]
pub unsafe fn array_mut<'a, T>(
    start: *mut T,
    count: usize,
    name: &'static str,
) -> Result<&'a mut [T]> {
    if start.is_null() && count == 0 {
        return Ok(&mut []);
    }
    check_array(start, count, name)?;
    // SAFETY: the caller vouches for all that is not checked.
    Ok(unsafe { std::slice::from_raw_parts_mut(start, count) })
}

/// A string.
///
/// # Safety
/// Unless it is null, `start` points to a C string that does not change during `'a`.
pub unsafe fn text<'a>(start: *const c_char, name: &'static str) -> Result<&'a str> {
    check_array(start, 1, name)?;
    // SAFETY: it is not null, and the caller vouches for the rest.
    unsafe { CStr::from_ptr(start) }.to_str().map_err(|_| invalid(name, "is not UTF-8"))
}
