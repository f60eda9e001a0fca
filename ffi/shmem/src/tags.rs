//! `shmemx.h`'s tagged puts.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::time::Duration;

use tagwire::abi::PolledQueue;
use tagwire::{Context, Engine, Error, Event, Place, Result, Target};

use crate::context::{Ctx, Entry};
use crate::entry_point::{DIRECT, IN_FULL, MAPPED, Mode, PORTABLE, Via, mode_for};
use crate::failure::Routine;
use crate::rma;
use crate::runtime::{Runtime, locked};
use crate::wait::{Misses, pace};

const TARGET: Target = 0;
const CAPACITY: usize = 1024;

pub struct Tags {
    /// Held for the use of `arrivals` where there are threads. Otherwise the program takes turns itself.
    turn: Mutex<()>,
    arrivals: UnsafeCell<PolledQueue>,
    /// Only without threads, where it saves a call for a thread-local.
    misses: Misses,
}

// SAFETY: one thread at a time uses the fields, as they say.
unsafe impl Sync for Tags {}

#[repr(C)]
struct Arrival {
    tag: u64,
    length: usize,
    pe: c_int,
}

impl Tags {
    pub fn new(engine: &Engine) -> Result<Self> {
        let arrivals = PolledQueue::new(engine.inbox(0)?, TARGET, CAPACITY)?.into();
        Ok(Self { turn: Mutex::default(), arrivals, misses: Misses::default() })
    }

    #[inline(always)]
    fn with_arrivals<T>(&self, has_threads: bool, work: impl FnOnce(&mut PolledQueue) -> T) -> T {
        let _turn = has_threads.then(|| locked(&self.turn));
        // SAFETY: it is our turn, and no work calls this again.
        work(unsafe { &mut *self.arrivals.get() })
    }
}

fn has_credit(context: &mut Context, rank: usize) -> Result<bool> {
    context.connect(rank)?;
    Ok(context.room(rank)?.notifications > 0)
}

#[inline(never)]
fn put<const MODE: Mode>(via: Via<'_, MODE>, ends: (Place<'_>, &[u8]), tag: u64) -> bool {
    rma::put::<true, MODE>(via, ends, |put| put.tagged(TARGET, tag)).is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tws_put_tagged(
    dest: *mut c_void,
    source: *const c_void,
    length: usize,
    tag: u64,
    pe: c_int,
    routine: Routine,
    ctx: Ctx,
) {
    // SAFETY: the program's promise.
    let from = unsafe { rma::bytes(source, length, routine) };
    let has_threads = Runtime::get(routine).has_threads;
    let try_put = |entry: &Entry| {
        // SAFETY: it is our turn.
        let is_done = entry.route.usual_place(dest, pe).is_some_and(|to| unsafe {
            match mode_for(entry, to.remote()) {
                MAPPED => put::<MAPPED>(Via::new(entry, routine), (to, from), tag),
                DIRECT => put::<DIRECT>(Via::new(entry, routine), (to, from), tag),
                _ => put::<PORTABLE>(Via::new(entry, routine), (to, from), tag),
            }
        });
        if is_done {
            return true;
        }
        // SAFETY: as above.
        let (via, route) = (unsafe { Via::<IN_FULL>::new(entry, routine) }, &entry.route);
        // A thread that waited for credit inside the context would keep the others from using it.
        if has_threads && !routine.check(has_credit(via.context, route.rank(pe, routine))) {
            return false;
        }
        let to = match length {
            0 => route.memory.anywhere(route.rank(pe, routine)),
            _ => route.place(dest, pe, routine),
        };
        put(via, (to, from), tag)
    };
    while !ctx.with_entry(routine, try_put) {
        std::thread::yield_now();
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_take_tag(arrival: Option<&mut Arrival>, blocks: bool, routine: Routine) -> c_int {
    let arrival = arrival.unwrap_or_else(|| routine.fail("the pointer to the arrival is null"));
    let runtime @ Runtime { tags, has_threads, .. } = Runtime::get(routine);
    if !blocks && !has_threads && tags.with_arrivals(false, PolledQueue::finds_nothing) {
        tags.misses.count();
        return 0;
    }
    take_tag(arrival, blocks, routine, runtime)
}

#[inline(never)]
extern "C" fn take_tag(
    arrival: &mut Arrival,
    blocks: bool,
    routine: Routine,
    runtime: &Runtime,
) -> c_int {
    /// A waiting thread lets go of the queue this often, for those that only test.
    const TURN: Duration = Duration::from_millis(1);
    let Runtime { tags, has_threads, .. } = runtime;
    let event = match (blocks, *has_threads) {
        (true, false) => {
            Some(runtime.block(routine, |wait| tags.with_arrivals(false, |it| it.queue.wait(wait))))
        }
        (true, true) => loop {
            match tags.with_arrivals(true, |it| it.queue.wait(TURN)) {
                Err(Error::TimedOut) => {}
                outcome => break Some(routine.check(outcome)),
            }
            std::thread::yield_now();
        },
        (false, has_threads) => routine.check(tags.with_arrivals(has_threads, PolledQueue::poll)),
    };
    if let Some(Event { tag, length, rank, .. }) = event {
        *arrival = Arrival { tag, length, pe: rank as c_int };
    }
    pace(event.is_some()).into()
}
