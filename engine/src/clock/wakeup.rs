//! Ending a wait from another thread.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustix::thread::futex;

use super::turn;

/// Ends a blocked wait with [`Error::Woken`](crate::Error::Woken), cancelling nothing. Give it to the
/// wait with [`Wait::woken_by`](crate::Wait::woken_by), or to a context's blocking calls with
/// [`Context::set_wakeup`](crate::Context::set_wakeup). A clone is the same wakeup.
///
/// ```
/// # use tagwire::{Compare, Engine, Error, Wakeup};
/// # let engine = Engine::start()?;
/// # let region = engine.allocate(8)?;
/// let wakeup = Wakeup::new();
/// std::thread::scope(|threads| {
///     threads.spawn(|| wakeup.wake());
///     assert_eq!(region.wait_until(0, Compare::Equal, 1, &wakeup), Err(Error::Woken));
/// });
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Wakeup(Arc<AtomicU32>);

impl Wakeup {
    /// One with no wake pending. It belongs to no engine.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends one wait that has this wakeup: one that is blocked now, or else the next that would block.
    /// Wakes that are pending together count as one. That wait's thread sees what was written before.
    ///
    /// It is async-signal-safe.
    pub fn wake(&self) {
        // Pairs with `take`. Not a plain store, which would hide an earlier waker's writes.
        if self.0.swap(1, Release) == 0 {
            // It fails only for a bad address.
            let _ = futex::wake(&self.0, futex::Flags::PRIVATE, i32::MAX as u32);
        }
    }

    /// Takes back the pending wake, and returns whether there was one.
    #[inline]
    pub fn take(&self) -> bool {
        turn::offer();
        self.0.load(Relaxed) != 0 && self.0.swap(0, Acquire) != 0
    }

    /// A futex that is zero while no wake is pending.
    pub(super) fn word(&self) -> &AtomicU32 {
        &self.0
    }
}
