//! Where a simulated thread lets others have a turn, since nothing pre-empts it.
//!
//! Without the feature `simulator` these are empty.

#[cfg(not(feature = "simulator"))]
pub(crate) use empty::*;

#[cfg(feature = "simulator")]
pub(crate) use crate::simulator::turn::*;

#[cfg(not(feature = "simulator"))]
mod empty {
    /// Before an access that races with another thread or the device.
    #[inline(always)]
    pub(crate) fn offer() {}

    /// The thread has started an operation, so it is not idling.
    #[inline(always)]
    pub(crate) fn note_work() {}

    #[inline(always)]
    pub(crate) fn after_poll(_worked: bool) {}

    /// Returns once the lock is free.
    #[inline(always)]
    pub(crate) fn before_lock<T>(_mutex: &std::sync::Mutex<T>) {}

    #[inline(always)]
    pub(crate) fn wake_sleepers() {}
}
