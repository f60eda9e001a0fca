//! `shmemx.h`'s tagged puts.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::time::Duration;

use tagwire::{Context, Engine, Error, Inbox, Queue, Result, Target};

use crate::context::{Ctx, Entry};
use crate::entry_point::{IN_FULL, Via};
use crate::failure::Routine;
use crate::rma;
use crate::runtime::{Runtime, locked};
use crate::wait::pace;

const TARGET: Target = 0;
const CAPACITY: usize = 1024;

pub struct Tags {
    inbox: Inbox,
    queue: Mutex<Queue>,
}

#[repr(C)]
struct Arrival {
    tag: u64,
    length: usize,
    pe: c_int,
}

impl Tags {
    pub fn new(engine: &Engine) -> Result<Self> {
        let inbox = engine.inbox(0)?;
        Ok(Self { queue: Mutex::new(inbox.queue(TARGET, CAPACITY)?), inbox })
    }
}

fn has_credit(context: &mut Context, rank: usize) -> Result<bool> {
    context.connect(rank)?;
    Ok(context.room(rank)?.notifications > 0)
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
        let (via, route) = (unsafe { Via::<IN_FULL>::new(entry, routine) }, &entry.route);
        // A thread that waited for credit inside the context would keep the others from using it.
        if has_threads && !routine.check(has_credit(via.context, route.rank(pe, routine))) {
            return false;
        }
        let to = match length {
            0 => route.memory.anywhere(route.rank(pe, routine)),
            _ => route.place(dest, pe, routine),
        };
        rma::put::<true, IN_FULL>(via, (to, from), |put| put.tagged(TARGET, tag)).is_some()
    };
    while !ctx.with_entry(routine, try_put) {
        std::thread::yield_now();
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_take_tag(arrival: Option<&mut Arrival>, blocks: bool, routine: Routine) -> c_int {
    /// A waiting thread lets go of the queue this often, for those that only test.
    const TURN: Duration = Duration::from_millis(1);
    let arrival = arrival.unwrap_or_else(|| routine.fail("the pointer to the arrival is null"));
    let runtime = Runtime::get(routine);
    let Tags { inbox, queue } = &runtime.tags;
    let event = match (blocks, runtime.has_threads) {
        (true, false) => Some(runtime.block(routine, |wait| locked(queue).wait(wait))),
        (true, true) => loop {
            match locked(queue).wait(TURN) {
                Err(Error::TimedOut) => {}
                outcome => break Some(routine.check(outcome)),
            }
            std::thread::yield_now();
        },
        (false, _) => {
            routine.check(inbox.progress());
            locked(queue).pop()
        }
    };
    if let Some(event) = event {
        *arrival = Arrival { tag: event.tag, length: event.length, pe: event.rank as c_int };
    }
    pace(event.is_some()).into()
}
