//! The rows of `scripts/instructions` from Rust. Rank 0 is counted, and rank 1 is its peer.
//!
//! The arguments are the starts of the names of the rows to count. None means all.

mod area;
mod callgrind;
mod meter;
mod pair;
mod rows;

use anyhow::{Result, ensure};
use tagwire::Engine;

use crate::meter::Meter;
use crate::pair::Pair;

fn main() -> Result<()> {
    let meter = Meter::new(std::env::args().skip(1).collect());
    let engine = Engine::start()?;
    ensure!(engine.size() == 2, "it takes two ranks");
    let region = engine.allocate(area::SIZE)?;
    let mut pair = Pair::new(&engine, &region, meter)?;
    let remotes = engine.exchange(&region, ())?;
    rows::count(&mut pair, &region, &remotes[1 - engine.rank()])?;
    Ok(engine.barrier(())?)
}
