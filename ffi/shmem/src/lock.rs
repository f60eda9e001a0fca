//! Distributed locks: a ticket lock in the variable's copy on one PE, so waiters go in turn.
//!
//! The high half of the word is the ticket being served, which may wrap. The low half counts the
//! holder and the waiters.

use std::ffi::{c_int, c_void};
use std::time::Duration;

use tagwire::{Context, Place, Result};

use crate::context::Ctx;
use crate::failure::Routine;
use crate::runtime::Runtime;
use crate::wait::pace;

const SERVED: u64 = 1 << 32;

/// The default context is taken for one step at a time, since another thread may hold the lock.
#[inline]
fn on_word<T>(
    lock: *mut c_void,
    routine: Routine,
    step: impl FnOnce(&mut Context, Place<'_>) -> Result<T>,
) -> T {
    let runtime = Runtime::get(routine);
    // An array of locks is spread over the PEs.
    let home = runtime.memory.local(lock.addr(), routine).1 / size_of::<u64>() % runtime.size;
    let word = runtime.memory.place(lock.addr(), home, routine);
    Ctx::DEFAULT.with(routine, |context, _| routine.check(step(context, word)))
}

#[unsafe(no_mangle)]
extern "C" fn tws_set_lock(lock: *mut c_void, routine: Routine) {
    let mut seen = on_word(lock, routine, |context, word| context.fetch_add(word, 1));
    let ticket = ((seen / SERVED) as u32).wrapping_add(seen as u32);
    let mut looks = 0u32;
    while (seen / SERVED) as u32 != ticket {
        looks = looks.saturating_add(1);
        match looks {
            ..128 => std::hint::spin_loop(),
            128..8192 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
        seen = on_word(lock, routine, |context, word| {
            // Progress reports the holder's death.
            if looks >= 128 {
                context.progress()?;
            }
            context.fetch(word)
        });
    }
}

/// Zero if it took the lock.
#[unsafe(no_mangle)]
extern "C" fn tws_test_lock(lock: *mut c_void, routine: Routine) -> c_int {
    let has_taken = on_word(lock, routine, |context, word| {
        let seen = context.fetch(word)?;
        Ok(seen % SERVED == 0 && context.compare_swap(word, seen, seen + 1)? == seen)
    });
    (!pace(has_taken)).into()
}

#[unsafe(no_mangle)]
extern "C" fn tws_clear_lock(lock: *mut c_void, routine: Routine) {
    let seen = on_word(lock, routine, |context, word| {
        context.flush()?;
        context.fetch_add(word, SERVED - 1)
    });
    if seen % SERVED == 0 {
        routine.fail("the lock is not set");
    }
}
