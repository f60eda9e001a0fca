//! The floor for large puts on shared memory: the copies of `tagwire bench put --mode rate`, between
//! the same slots on the same kind of pages, by `memcpy`. Prints the nanoseconds per copy.

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tagwire::{Engine, Settings, Solo};
use tagwire_microbench::{BURST, Case, Layout, Mode, Op, Size, machine};

#[derive(Parser)]
struct Args {
    size: Size,
    iterations: NonZeroUsize,
}

fn main() -> Result<()> {
    let Args { size: Size(size), iterations } = Args::parse();
    // Where the launcher puts the rank that leads.
    let core = core_affinity::get_core_ids().and_then(|cores| cores.first().copied());
    ensure!(core_affinity::set_for_current(core.context("no core is allowed")?), "cannot pin");

    let case = Case::new(Op::Put, Mode::Rate, size);
    machine::require_memory(case, 2)?;
    let layout = Layout::of(case);
    let engine = Engine::join(&mut Solo, Settings::from_env()?)?;
    let regions = [engine.allocate(layout.length())?, engine.allocate(layout.length())?];
    #[expect(unsafe_code)]
    // SAFETY: the regions are distinct and outlive the slices, and no peer or operation knows them.
    let [source, destination] =
        regions.each_ref().map(|region| unsafe { region.as_ptr().as_mut() });
    let (source, destination) =
        (&mut source[layout.outgoing(0)..], &mut destination[layout.incoming()..]);
    source.fill(1);

    let mut copy = |count: usize| {
        for number in 0..count {
            let slot = layout.slot(number % BURST);
            black_box(&mut destination[slot..][..size]).copy_from_slice(&source[slot..][..size]);
        }
    };
    copy(BURST);
    let start = Instant::now();
    copy(iterations.get());
    println!("{}", start.elapsed().as_nanos() as f64 / iterations.get() as f64);
    Ok(())
}
