//! Loom's atomics, in mapped memory too.
//!
//! A loom atomic is an 8-byte handle, so a new mapping is filled with them and its words are used
//! as always. Copies to and from it go word by word, which lets loom see races on payloads.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use loom::sync::Mutex;
pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};

const _: () = assert!(size_of::<AtomicU64>() == 8 && !std::mem::needs_drop::<AtomicU64>());

/// Of each mapping. No model reaches further, and each word costs time in every execution.
const MODELLED_BYTES: usize = 1024;

thread_local! {
    /// Loom's threads all run on the test's own.
    static MAPPINGS: RefCell<Vec<Range<usize>>> = RefCell::default();
}

/// Runs `model` in every order that loom can tell apart.
pub(crate) fn check(model: impl Fn() + Send + Sync + 'static) {
    loom::model(move || {
        MAPPINGS.take();
        model();
    });
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> loom::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

pub(crate) fn load_data(word: &AtomicU64) -> u64 {
    // SAFETY: loom checks that no store races with it, and panics otherwise.
    unsafe { word.unsync_load() }
}

/// # Safety
/// The bytes are a new mapping, which nothing uses yet.
pub(crate) unsafe fn adopt(start: NonNull<u8>, length: usize) {
    let (address, length) = (start.addr().get(), length.min(MODELLED_BYTES));
    for index in 0..length / 8 {
        // SAFETY: the word lies in the mapping, which starts on a page.
        unsafe { start.cast().add(index).write(AtomicU64::new(0)) };
    }
    MAPPINGS.with_borrow_mut(|mappings| mappings.push(address..address + length));
}

/// # Safety
/// `from` is readable and `to` is writable for `length` bytes.
pub(crate) unsafe fn copy(to: *mut u8, from: *const u8, length: usize) {
    let modelled = |byte: *const u8| {
        let is_mapped =
            MAPPINGS.with_borrow(|all| all.iter().any(|one| one.contains(&byte.addr())));
        assert!(length.is_multiple_of(8) && (!is_mapped || byte.addr().is_multiple_of(8)));
        // SAFETY: `adopt` has put an atomic there.
        is_mapped.then(|| unsafe { &*byte.cast::<AtomicU64>() })
    };
    for offset in (0..length).step_by(8) {
        // SAFETY: the caller vouches for both words.
        unsafe {
            let (to, from) = (to.add(offset), from.add(offset));
            let value =
                modelled(from).map_or_else(|| from.cast::<u64>().read_unaligned(), load_data);
            match modelled(to) {
                Some(word) => word.store(value, Relaxed),
                None => to.cast::<u64>().write_unaligned(value),
            }
        }
    }
}
