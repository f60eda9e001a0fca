//! The engine in a host that has its own event loop, threads and signals.

mod listeners;
mod signals;
mod wakeups;

use crate::case::Case;

pub fn cases() -> Vec<Vec<Case>> {
    [listeners::cases(), wakeups::cases(), signals::cases()].concat()
}
