//! Contexts that the progress thread drives.

use std::cell::UnsafeCell;
use std::mem::{MaybeUninit, transmute};
use std::ptr::{NonNull, null_mut};
use std::sync::MutexGuard;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tagwire::abi::{guard, required, tw_error_t};
use tagwire::{Context, Engine, Error, SharedContext};

use crate::arguments::{create, free, unbatched};

/// A context that the progress thread drives while its owner computes.
pub struct tw_shared_t {
    /// Only the lock's holder touches it.
    held: UnsafeCell<Option<MutexGuard<'static, Context>>>,
    /// That thread, or 0. A thread can find itself here only if it wrote that, so no order is needed.
    holder: AtomicUsize,
    context: SharedContext,
}

fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// Hands a context to the progress thread, which the setting `progress` must ask for. On success
/// `context` is freed, and `shared` takes its place. Threads: one per context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_share(
    engine: Option<&Engine>,
    context: *mut Context,
    shared: Option<&mut MaybeUninit<Option<Box<tw_shared_t>>>>,
) -> tw_error_t {
    create(shared, "shared", || {
        let engine = required(engine, "engine")?;
        // SAFETY: it is a box of ours. Its value is put back, or else the box is freed as empty.
        unsafe {
            let place = NonNull::from(unbatched(context.as_mut())?);
            let taken = engine.share(place.read()).map_err(|refused| {
                place.write(*refused.value);
                refused.error
            })?;
            drop(Box::from_raw(context.cast::<MaybeUninit<Context>>()));
            Ok(tw_shared_t { held: None.into(), holder: 0.into(), context: taken })
        }
    })
}

/// Takes the context for this thread until `tw_shared_unlock`. It is only lent: do not free or share
/// it. In a handler this fails rather than wait. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_shared_lock(
    shared: Option<&tw_shared_t>,
    context: Option<&mut MaybeUninit<*mut Context>>,
) -> tw_error_t {
    guard(|| {
        let (context, shared) =
            (required(context, "context")?.write(null_mut()), required(shared, "shared")?);
        if shared.holder.load(Relaxed) == this_thread() {
            return Err(Error::Misuse("this thread has locked the context already"));
        }
        let lock = shared.context.lock()?;
        // SAFETY: we hold the lock. The guard is dropped before the mutex, as the earlier field.
        *context = unsafe {
            let lock = transmute::<MutexGuard<'_, Context>, MutexGuard<'static, Context>>(lock);
            &raw mut **(*shared.held.get()).insert(lock)
        };
        shared.holder.store(this_thread(), Relaxed);
        Ok(())
    })
}

/// Gives the context back, outside a batch. Threads: the one that locked it.
#[unsafe(no_mangle)]
pub extern "C" fn tw_shared_unlock(shared: Option<&tw_shared_t>) -> tw_error_t {
    guard(|| {
        let shared = required(shared, "shared")?;
        if shared.holder.load(Relaxed) != this_thread() {
            return Err(Error::Misuse("this thread has not locked the context"));
        }
        // SAFETY: we hold the lock, and the borrow ends before it is given up.
        let lock = unsafe {
            let held = &mut *shared.held.get();
            unbatched(held.as_deref_mut())?;
            held.take()
        };
        shared.holder.store(0, Relaxed);
        drop(lock);
        Ok(())
    })
}

/// Flushes and frees a shared context that is not locked. Threads: one per shared context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_shared_free(shared: Option<Box<tw_shared_t>>) {
    free(shared);
}
