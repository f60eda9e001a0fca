//! The engine on the simulated NIC.

mod backlog;
mod costs;
mod devices;
mod faults;
mod harness;
mod hostility;
mod model;
mod requests;
mod scale;
mod stale_keys;
mod swap_loops;
mod tools;
mod wait_then_set;
mod waits;

use tagwire::{Context, Engine, Region, Remote, Result};

/// A context, a region of this rank, and every rank's region.
fn set_up(engine: &Engine, length: usize) -> Result<(Context, Region, Vec<Remote>)> {
    let (mut context, region) = (engine.context()?, engine.allocate(length)?);
    let remotes = engine.exchange(&region, &mut context)?;
    Ok((context, region, remotes))
}

fn contents(region: &Region, offset: usize, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    region.read(offset, &mut bytes).unwrap();
    bytes
}
