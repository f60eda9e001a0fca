//! The two ranks behind `scripts/instructions`. Rank 0 runs under callgrind, and dumps one profile
//! for each operation, labelled with its name and the number of operations counted.
//!
//! Alone, without a launcher, it counts only a rank's operations on itself, on shared memory.

mod callgrind;
mod receiving;
mod requests;

use std::ffi::CString;
use std::time::Duration;

use anyhow::{Result, ensure};
use tagwire::{Context, Engine, Settings};
use tagwire_microbench::{BURST, Case, Meter, Mode, Op, Shape, Team};

const WARM_UP: u64 = 4 * BURST as u64;
const COUNTED: u64 = 16 * BURST as u64;
/// Far longer than an emulated device needs for a burst.
const UNTIL_IDLE: Duration = Duration::from_millis(60);
/// On soft-RoCE their calls wait for an answer.
const BLOCKING: [Op; 3] = [Op::Swap, Op::TaggedGet, Op::WaitThenSet];

/// Counts this thread's instructions, except while it waits for the device.
struct Counter;

impl Counter {
    /// Adds the instructions of `work` to the count.
    fn add<T>(work: impl FnOnce() -> T) -> T {
        callgrind::toggle_collection();
        let outcome = work();
        callgrind::toggle_collection();
        outcome
    }
}

impl Meter for Counter {
    fn measure<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        callgrind::zero();
        Self::add(|| work(self))
    }

    fn flush(&mut self, context: &mut Context) -> tagwire::Result<()> {
        let flush = context.start_flush();
        loop {
            callgrind::toggle_collection();
            std::thread::sleep(UNTIL_IDLE);
            callgrind::toggle_collection();
            if context.test_flush(flush)? {
                return Ok(());
            }
        }
    }
}

/// Lets this thread run only when nothing else on its core can. The emulated device and the other
/// rank share that core, so an answer is there by the time that a blocking call looks for it.
#[allow(unsafe_code)]
fn give_way() -> std::io::Result<()> {
    // SAFETY: the parameters are plain numbers, and are only read.
    match unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}

fn count_alone(engine: &Engine) -> Result<()> {
    receiving::count(engine)?;
    requests::count(engine)
}

fn main() -> Result<()> {
    let (mut settings, shape) = (Settings::from_env()?, Shape::default());
    shape.fit(&mut settings);
    let engine = Engine::start_with(settings)?;
    if engine.size() == 1 {
        return count_alone(&engine);
    }
    let mut team = Team::new(engine, 0, shape)?;
    if team.engine().rank() != 0 {
        // The leader hears of wrong data too, and names the operation.
        return team.follow().map(|_| ());
    }
    // Those that block come last, since it takes privileges to stop giving way.
    for op in Op::usual().iter().copied().filter(|op| !BLOCKING.contains(op)).chain(BLOCKING) {
        if BLOCKING.contains(&op) {
            give_way()?;
        }
        let mode = if op.has(Mode::Rate) { Mode::Rate } else { Mode::Latency };
        // Each block of a strided put is a word.
        let case = Case::new(op, mode, if op == Op::StridedPut { 64 } else { 8 });
        let mut bench = team.propose(case)?;
        bench.lead(WARM_UP, &mut Counter)?;
        bench.lead(COUNTED, &mut Counter)?;
        callgrind::dump(&CString::new(format!("{op} {COUNTED}"))?);
        ensure!(bench.finish()?, "{op}: the wrong data arrived");
    }
    count_alone(team.engine())?;
    team.finish()
}
