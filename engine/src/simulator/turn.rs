//! The engine's points of [`turn`](crate::clock::turn). Outside a simulation they do nothing.

use std::sync::Mutex;
use std::time::Duration;

use super::threads::{self, Pause};
use crate::process::try_lock;

pub(crate) fn offer() {
    threads::maybe_switch();
}

pub(crate) fn note_work() {
    threads::note_work();
}

pub(crate) fn after_poll(worked: bool) {
    if worked {
        note_work();
        offer();
    } else if threads::is_simulated() {
        threads::switch(Pause::Idle);
    }
}

/// Blocking would stop the holder too.
pub(crate) fn before_lock<T>(mutex: &Mutex<T>) {
    offer();
    while threads::is_simulated() && try_lock(mutex).is_none() {
        threads::switch(Pause::For(Duration::ZERO));
    }
}

/// A waker may be another rank's, so the whole node looks.
pub(crate) fn wake_sleepers() {
    threads::wake_node();
}
