//! What is counted, and when. `microbench/peers/counted/meter.h` does the same in C.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::BorrowedFd;

use anyhow::{Context, Result, ensure};
use rustix::time::{ClockId, clock_gettime};

use crate::callgrind;

pub const BURST: usize = 64;

pub struct Meter {
    prefixes: Vec<String>,
}

impl Meter {
    pub fn new(prefixes: Vec<String>) -> Self {
        Self { prefixes }
    }

    /// Each round has a burst of [`counted`] operations. The line that is printed finds them in the
    /// model's trace.
    pub fn measure(&self, name: &str, mut round: impl FnMut() -> Result<()>) -> Result<()> {
        if !self.prefixes.is_empty() && !self.prefixes.iter().any(|start| name.starts_with(start)) {
            return Ok(());
        }
        let mut run = |rounds| (0..rounds).try_for_each(|_| round()).context(name.to_owned());
        // Traps are slow.
        let rounds = if std::env::var_os("MLX5_MODEL_TRAP").is_some() { 4 } else { 16 };
        run(rounds / 4)?;
        let start = now();
        callgrind::zero();
        run(rounds)?;
        let label = format!("{name} {}", rounds * BURST);
        callgrind::dump(&CString::new(&*label)?);
        println!("{label} {} {start:.6} {:.6}", std::process::id(), now());
        Ok(())
    }
}

fn now() -> f64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

pub fn counted<T>(work: impl FnOnce() -> T) -> T {
    callgrind::toggle_collection();
    let outcome = work();
    callgrind::toggle_collection();
    outcome
}

/// The same switch, from within what is counted.
pub use counted as uncounted;

/// Returns once the model has run all that was posted. It gives each queue a turn before each step
/// of an opening.
pub fn await_device() {
    for _ in 0..3 {
        File::open("/dev/infiniband/uverbs0").expect("the mlx5 model should have a device");
    }
}

/// Waits for the other rank, through the script's pipes. A barrier would leave work for the counted
/// calls.
#[allow(unsafe_code)]
pub fn meet() -> Result<()> {
    // SAFETY: the script opens these for as long as the process lives.
    let [from_peer, to_peer] = [8, 9].map(|number| unsafe { BorrowedFd::borrow_raw(number) });
    let moved = rustix::io::write(to_peer, &[0])? + rustix::io::read(from_peer, &mut [0])?;
    ensure!(moved == 2, "the other rank has ended");
    Ok(())
}
