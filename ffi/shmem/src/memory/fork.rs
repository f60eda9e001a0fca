//! Keeps `fork` meaning what it did before memory was shared: the child gets a private copy.
//!
//! The copy is taken in the parent, since one taken in the child would race with it. The shared pages
//! themselves are withheld, so a child that bypasses these handlers faults rather than write into its
//! parent. `system`, `popen` and `posix_spawn` copy nothing, and need none of this.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tagwire::{Result, SharedPages, Snapshot};

use crate::failure::Routine;
use crate::runtime::locked;

static PROTECTED: Mutex<Vec<SharedPages>> = Mutex::new(Vec::new());
/// False in a forked child, whose memory is its own.
static IS_SHARING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Not a static: in a program that holds this library, those are among what the child lacks.
    static COPIES: Cell<*mut Vec<Result<Snapshot>>> = const { Cell::new(std::ptr::null_mut()) };
}

#[unsafe(no_mangle)]
extern "C" fn tws_install_fork_handlers() {
    // SAFETY: the handlers stay valid for as long as this library is loaded.
    let status = unsafe { libc::pthread_atfork(Some(prepare), Some(parent), Some(child)) };
    HAS_HANDLERS.store(status == 0, Relaxed);
}

static HAS_HANDLERS: AtomicBool = AtomicBool::new(false);

pub fn has_handlers() -> bool {
    HAS_HANDLERS.load(Relaxed)
}

pub fn protect(pages: Option<SharedPages>) -> Result<()> {
    let Some(pages) = pages else { return Ok(()) };
    let mut protected = locked(&PROTECTED);
    if !IS_SHARING.swap(true, Relaxed) {
        // Those of a parent.
        std::mem::forget(std::mem::take(&mut *protected));
    }
    protected.push(pages.clone());
    // SAFETY: the handlers restore them before anything in the child can use them.
    unsafe { pages.withhold_from_children() }
}

extern "C" fn prepare() {
    if IS_SHARING.load(Relaxed) {
        // Not under the lock, or the child's copy of that would be locked.
        let protected = locked(&PROTECTED).clone();
        let copies: Vec<_> = protected.iter().map(SharedPages::snapshot).collect();
        for error in copies.iter().filter_map(|copy| copy.as_ref().err()) {
            Routine::named(c"fork")
                .say(format_args!("the child will lack symmetric memory: {error}"));
        }
        COPIES.set(Box::into_raw(Box::new(copies)));
    }
}

extern "C" fn parent() {
    let copies = COPIES.replace(std::ptr::null_mut());
    if !copies.is_null() {
        // SAFETY: `prepare` made it on this thread.
        drop(unsafe { Box::from_raw(copies) });
    }
}

extern "C" fn child() {
    // SAFETY: `prepare` made it on this thread. It is never freed.
    let Some(copies) = (unsafe { COPIES.replace(std::ptr::null_mut()).as_ref() }) else { return };
    for copy in copies.iter().flatten() {
        // SAFETY: this is the child, which has nothing at those addresses. If it fails they stay empty.
        let _ = unsafe { copy.restore() };
    }
    IS_SHARING.store(false, Relaxed);
}
