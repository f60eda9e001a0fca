//! Finishing tools whose process calls `exit` without dropping its engine.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once, Weak};

use crate::process::lock;

pub(super) trait AtExit: Send + Sync {
    /// Other threads may still be using the engine.
    fn at_exit(&self);
}

static TOOLS: Mutex<Vec<Weak<dyn AtExit>>> = Mutex::new(Vec::new());
/// The process whose tools those are. A forked child inherits them, and perhaps a held lock.
static OWNER: AtomicU32 = AtomicU32::new(0);

pub(super) fn enrol(tool: Weak<dyn AtExit>) {
    static HOOK: Once = Once::new();
    // SAFETY: `finish_all` may run on any thread at any time. If there is no room for it, files
    // lack their last events, as after a kill.
    HOOK.call_once(|| _ = unsafe { libc::atexit(finish_all) });
    let mut tools = lock(&TOOLS);
    let are_ours = OWNER.swap(std::process::id(), Relaxed) == std::process::id();
    tools.retain(|tool| are_ours && tool.strong_count() > 0);
    tools.push(tool);
}

extern "C" fn finish_all() {
    if OWNER.load(Relaxed) == std::process::id() {
        let tools = std::mem::take(&mut *lock(&TOOLS));
        tools.iter().filter_map(Weak::upgrade).for_each(|tool| tool.at_exit());
    }
}
