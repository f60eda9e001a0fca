//! A clock whose readings the ranks of one machine can compare, as they cannot an `Instant`'s.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub(crate) fn now() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default()
}

/// The same for processes that read the same clock. A container can have an offset of its own.
pub(crate) fn clock_name() -> Option<String> {
    let offsets = super::read("/proc/self/timens_offsets").unwrap_or_default();
    Some(super::read("/proc/sys/kernel/random/boot_id")? + &offsets)
}
