//! How to wait, and for what.

use std::time::Duration;

use tagwire::abi::{array, invalid};
use tagwire::{Compare, Context, Result, Wait, Wakeup};

use crate::arguments::{choice, sized, unbatched};

/// Which contexts a wait or a test drives, and how long a wait may take. Wherever it is an argument
/// it is optional: null drives nothing, and has no timeout. The call uses these contexts, so their
/// thread rule holds for it.
#[repr(C)]
pub struct tw_wait_t {
    /// Its sizeof.
    pub size: usize,
    /// A context to drive, with its inbox. Optional.
    pub context: *mut Context,
    /// Gives up with `TW_TIMED_OUT` after this long, cancelling nothing. 0 is never.
    pub timeout_ns: u64,
    /// Further contexts to drive. None may be named twice.
    pub others: *const *mut Context,
    /// How many.
    pub other_count: usize,
    /// Gives up with `TW_WOKEN` once this is woken, cancelling nothing. Optional.
    pub wakeup: *const Wakeup,
}

/// How a word, on the left, must relate to a value.
#[repr(C)]
#[allow(dead_code)]
pub enum tw_compare_t {
    /// `==`
    TW_EQUAL = 0,
    /// `!=`
    TW_NOT_EQUAL = 1,
    /// `<`
    TW_LESS = 2,
    /// `<=`
    TW_AT_MOST = 3,
    /// `>`
    TW_GREATER = 4,
    /// `>=`
    TW_AT_LEAST = 5,
}

/// The type of a word. A value of any type travels in the low bits of a `uint64_t`, and comes back
/// zero-extended. To fetch or swap a float or a double, give its bits as `TW_U32` or `TW_U64`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum tw_type_t {
    /// `uint64_t`
    TW_U64 = 0,
    /// `int64_t`
    TW_I64 = 1,
    /// `uint32_t`
    TW_U32 = 2,
    /// `int32_t`
    TW_I32 = 3,
    /// `uint16_t`. Only for waits.
    TW_U16 = 4,
    /// `int16_t`. Only for waits.
    TW_I16 = 5,
}

#[inline(always)]
pub(crate) fn word_type(number: u32) -> Result<tw_type_t> {
    use tw_type_t::*;
    choice(&[TW_U64, TW_I64, TW_U32, TW_I32, TW_U16, TW_I16], number, "type")
}

pub(crate) fn comparison(number: u32) -> Result<Compare> {
    use Compare::*;
    choice(&[Equal, NotEqual, Less, AtMost, Greater, AtLeast], number, "compare")
}

pub(crate) fn timeout(nanoseconds: u64) -> Option<Duration> {
    (nanoseconds > 0).then(|| Duration::from_nanos(nanoseconds))
}

/// # Safety
/// `wait` is null or as the header says, and its contexts are the caller's for `'a`.
#[inline(always)]
pub(crate) unsafe fn waiting<'a>(wait: *const tw_wait_t) -> Result<Wait<'a>> {
    let mut made = Wait::default();
    // SAFETY: the caller vouches for the struct.
    let Some(wait) = unsafe { sized(wait, "wait") }? else { return Ok(made) };
    if let Some(timeout) = timeout(wait.timeout_ns) {
        made = made.timeout(timeout);
    }
    // SAFETY: and for its wakeup.
    if let Some(wakeup) = unsafe { wait.wakeup.as_ref() } {
        made = made.woken_by(wakeup);
    }
    // SAFETY: and for its contexts.
    if let context @ Some(_) = unsafe { wait.context.as_mut() } {
        made = made.driving(unbatched(context)?);
    }
    // SAFETY: and for its array.
    let others = unsafe { array(wait.others, wait.other_count, "others") }?;
    for (index, &other) in others.iter().enumerate() {
        if other == wait.context || others[..index].contains(&other) {
            return Err(invalid("others", "holds null, or names a context twice"));
        }
        // SAFETY: as above, and it is not borrowed yet.
        made = made.driving(unbatched(unsafe { other.as_mut() })?);
    }
    Ok(made)
}
