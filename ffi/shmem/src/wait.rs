//! Waiting for this PE's variables. No wait holds a context, so other threads can go on using theirs.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::time::Duration;

use tagwire::{Comparable, Compare, Error, Region, Result, Wait, WaitSet};

use crate::atomics::Bits;
use crate::context::Ctx;
use crate::failure::Routine;
use crate::runtime::Runtime;

fn comparison(code: c_int, routine: Routine) -> Compare {
    use Compare::*;
    let known =
        [Equal, NotEqual, Greater, AtLeast, Less, AtMost].get((code as usize).wrapping_sub(1));
    *known.unwrap_or_else(|| routine.fail(format_args!("{code} is not a SHMEM_CMP_* comparison")))
}

/// Calls `$function` for the type that `routines.c` describes by its width, negative if signed.
macro_rules! of_kind {
    ($kind:expr, $function:ident$arguments:tt) => {
        match $kind {
            2 => $function::<u16>$arguments,
            -2 => $function::<i16>$arguments,
            4 => $function::<u32>$arguments,
            -4 => $function::<i32>$arguments,
            8 => $function::<u64>$arguments,
            _ => $function::<i64>$arguments,
        }
    };
}

impl Runtime {
    /// Waits for one word. Most come within a cache miss, and a short loop sees those soonest.
    #[inline(always)]
    pub fn await_word<T: Comparable>(
        &self,
        (region, offset): (&Region, usize),
        compare: Compare,
        value: T,
        routine: Routine,
    ) -> T {
        const LOOKS: usize = 32;
        for _ in 0..LOOKS {
            if let Some(seen) = routine.check(region.test_word(offset, compare, value)) {
                return seen;
            }
            // Without it we would take the line back before the writer is done.
            std::hint::spin_loop();
        }
        self.block(routine, move |wait| region.wait_word(offset, compare, value, wait))
    }

    /// Only a device can lose an operation unseen, and we may be waiting for the answer to that one.
    #[inline(never)]
    pub fn block<T>(&self, routine: Routine, mut wait: impl FnMut(Wait<'_>) -> Result<T>) -> T {
        const PATIENCE: Duration = Duration::from_secs(2);
        loop {
            match wait(if self.has_device { PATIENCE.into() } else { ().into() }) {
                Err(Error::TimedOut) => Ctx::DEFAULT.quiet(routine),
                outcome => return routine.check(outcome),
            }
        }
    }
}

/// Programs spin on tests, and there may be more PEs than cores.
#[derive(Default)]
pub struct Misses(Cell<u32>);

impl Misses {
    #[inline(always)]
    pub fn count(&self) {
        self.0.set(self.0.get().wrapping_add(1));
        if self.0.get().is_multiple_of(4096) {
            std::hint::cold_path();
            std::thread::yield_now();
        }
    }
}

#[inline]
pub fn pace(is_ready: bool) -> bool {
    thread_local! {
        static MISSES: Misses = const { Misses(Cell::new(0)) };
    }
    if !is_ready {
        MISSES.with(Misses::count);
    }
    is_ready
}

#[unsafe(no_mangle)]
extern "C" fn tws_wait(
    word: *const c_void,
    kind: c_int,
    compare: c_int,
    value: u64,
    routine: Routine,
) -> u64 {
    fn wait<T: Comparable + Bits>(
        word: usize,
        compare: Compare,
        value: u64,
        routine: Routine,
    ) -> u64 {
        let (runtime, value) = (Runtime::get(routine), T::from_word(value));
        runtime.await_word(runtime.memory.local(word, routine), compare, value, routine).to_word()
    }
    of_kind!(kind, wait(word.addr(), comparison(compare, routine), value, routine))
}

#[unsafe(no_mangle)]
extern "C" fn tws_test(
    word: *const c_void,
    kind: c_int,
    compare: c_int,
    value: u64,
    routine: Routine,
) -> c_int {
    fn test<T: Comparable + Bits>(
        word: usize,
        compare: Compare,
        value: u64,
        routine: Routine,
    ) -> bool {
        let (region, offset) = Runtime::get(routine).memory.local(word, routine);
        routine.check(region.test_word(offset, compare, T::from_word(value))).is_some()
    }
    pace(of_kind!(kind, test(word.addr(), comparison(compare, routine), value, routine))).into()
}

#[derive(Clone, Copy)]
#[repr(C)]
#[expect(dead_code, reason = "routines.c makes them")]
enum Goal {
    All,
    Any,
    Some,
}

#[repr(C)]
struct Scan {
    words: *const c_void,
    values: *const c_void,
    count: usize,
    indices: *mut usize,
    mask: *const c_int,
    kind: c_int,
    compare: c_int,
    goal: Goal,
    blocks: bool,
    has_value_each: bool,
}

/// # Safety
/// Each array that the scan names has `count` elements.
unsafe fn scan_words<T: Comparable>(scan: &Scan, routine: Routine) -> usize {
    const NONE: usize = usize::MAX;
    let Scan { count, goal, blocks, .. } = *scan;
    let (runtime, compare) = (Runtime::get(routine), comparison(scan.compare, routine));
    if count == 0 {
        return [1, NONE, 0][goal as usize];
    }
    runtime.memory.require(scan.words.addr(), count.saturating_mul(size_of::<T>()), routine);
    if scan.values.is_null() || matches!(goal, Goal::Some) && scan.indices.is_null() {
        routine.fail("the array of values or of indices is null");
    }
    let ((region, offset), values) =
        (runtime.memory.local(scan.words.addr(), routine), scan.values.cast());
    // SAFETY: the caller's promise.
    let set = routine.check(unsafe {
        let set = match scan.has_value_each {
            true => WaitSet::per_word(
                region,
                offset,
                compare,
                std::slice::from_raw_parts(values, count),
            ),
            false => WaitSet::<T>::new(region, offset, count, compare, *values),
        };
        match scan.mask.is_null() {
            true => set,
            false => {
                set.and_then(|set| set.excluding(std::slice::from_raw_parts(scan.mask, count)))
            }
        }
    });
    // SAFETY: the caller's promise.
    let indices = || unsafe { std::slice::from_raw_parts_mut(scan.indices, count) };
    let (found, miss) = match (goal, blocks) {
        (Goal::All, true) => return runtime.block(routine, |wait| set.wait_all(wait).map(|()| 1)),
        (Goal::Any, true) => {
            return runtime.block(routine, |wait| set.wait_any(wait)).unwrap_or(NONE);
        }
        (Goal::Some, true) => return runtime.block(routine, |wait| set.wait_some(indices(), wait)),
        (Goal::All, false) => (set.test_all().into(), 0),
        (Goal::Any, false) => (set.test_any().unwrap_or(NONE), NONE),
        (Goal::Some, false) => (routine.check(set.test_some(indices())), 0),
    };
    pace(found != miss);
    found
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tws_scan(scan: &Scan, routine: Routine) -> usize {
    // SAFETY: the program's promise.
    unsafe { of_kind!(scan.kind, scan_words(scan, routine)) }
}

#[unsafe(no_mangle)]
extern "C" fn tws_wait_then_set(
    word: *mut c_void,
    kind: c_int,
    compare: c_int,
    value: u64,
    new: u64,
    pe: c_int,
    routine: Routine,
) -> u64 {
    let (runtime, compare) = (Runtime::get(routine), comparison(compare, routine));
    let word = Ctx::DEFAULT.with(routine, |_, route| route.place(word, pe, routine));
    let wait = |context: &mut tagwire::Context| {
        macro_rules! on {
            ($type:ty) => {
                context
                    .wait_then_set(
                        word.of::<$type>(),
                        compare,
                        Bits::from_word(value),
                        Bits::from_word(new),
                    )
                    .map(Bits::to_word)
            };
        }
        routine.check(match kind {
            4 => on!(u32),
            -4 => on!(i32),
            8 => on!(u64),
            _ => on!(i64),
        })
    };
    if !runtime.has_threads {
        return Ctx::DEFAULT.with(routine, |context, _| wait(context));
    }
    // The thread that we wait for may need the default context. The quiet keeps what was fenced there.
    Ctx::DEFAULT.quiet(routine);
    crate::context::with_spare(routine, wait)
}
