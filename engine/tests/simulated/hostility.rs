//! The simulated NIC punishes each kind of careless protocol, and lets the careful one pass.

use std::time::Duration;

use tagwire::simulator::{self, Cause, Simulation, each_seed};
use tagwire::{Compare, Engine, Get, Put, RegionOptions, Result, Signal};

use crate::{contents, set_up};

const SEEDS: u64 = 100;
const ONES: [u8; 1000] = [1; 1000];

/// `protocol` is told whether to take care, and returns whether what it saw was right.
fn only_care_helps(ranks: usize, protocol: fn(&Engine, bool) -> Result<bool>) {
    let is_right = |seed, is_careful| {
        let run = |engine: Engine| {
            let is_right = protocol(&engine, is_careful)?;
            engine.barrier(()).map(|()| is_right)
        };
        Simulation::new(ranks, seed).run(run).unwrap().iter().all(|seen| *seen == Some(true))
    };
    each_seed(SEEDS, |seed| assert!(is_right(seed, true)));
    assert!((0..10 * SEEDS).any(|seed| !is_right(seed, false)), "carelessness went unpunished");
}

#[test]
fn the_last_byte_proves_nothing() {
    only_care_helps(2, |engine, is_careful| {
        let (mut context, region, remotes) = set_up(engine, 1008)?;
        if engine.rank() == 0 {
            context.put_signal(remotes[1].at(0), &ONES, Signal::add(remotes[1].at(1000), 1))?;
            return context.flush().map(|()| true);
        }
        region.wait_until(if is_careful { 1000 } else { 992 }, Compare::NotEqual, 0, ())?;
        let is_right = contents(&region, 0, 1000) == ONES;
        region.wait_until(1000, Compare::Equal, 1, ()).map(|_| is_right)
    });
}

#[test]
fn a_source_is_read_late() {
    only_care_helps(1, |engine, is_careful| {
        let (mut context, region, remotes) = set_up(engine, 2000)?;
        region.write(0, &ONES)?;
        context.put(remotes[0].at(1000), region.slice(0, 1000))?;
        if is_careful {
            context.flush()?;
        }
        region.write(0, &[2; 1000])?;
        context.flush().map(|()| contents(&region, 1000, 1000) == ONES)
    });
}

#[test]
fn completion_comes_before_visibility() {
    only_care_helps(1, |engine, is_careful| {
        let (mut context, region, remotes) = set_up(engine, 1000)?;
        let ended = context.counter(0)?;
        context.post(Put::new(remotes[0].at(0), &ONES).on_completion(0, 0))?;
        if is_careful {
            context.flush()?;
        }
        ended.wait(1, &mut context).map(|_| contents(&region, 0, 1000) == ONES)
    });
}

#[test]
fn a_write_passes_a_read() {
    only_care_helps(1, |engine, is_careful| {
        let (mut context, region, remotes) = set_up(engine, 16)?;
        context.post(Get::new(remotes[0].at(0), region.slice(8, 8)))?;
        if is_careful {
            context.fence()?;
        }
        context.put(remotes[0].at(0), &[1; 8])?;
        context.flush().and_then(|()| Ok(region.load(8)? == 0))
    });
}

#[test]
fn queue_pairs_are_unordered() {
    only_care_helps(1, |engine, is_careful| {
        let ((mut first, region, remotes), mut second) = (set_up(engine, 8)?, engine.context()?);
        second.connect(0)?;
        first.put(remotes[0].at(0), &1u64.to_ne_bytes())?;
        if is_careful {
            first.flush()?;
        }
        second.put(remotes[0].at(0), &2u64.to_ne_bytes())?;
        first.flush().and(second.flush()).and_then(|()| Ok(region.load(0)? == 2))
    });
}

#[test]
fn a_relaxed_region_takes_writes_in_any_order() {
    only_care_helps(1, |engine, is_careful| {
        let options = RegionOptions::default();
        let region =
            engine.allocate_with(8, if is_careful { options } else { options.relaxed() })?;
        let (mut context, remote) = (engine.context()?, engine.import(region.handle())?);
        context.put(remote.at(0), &1u64.to_ne_bytes())?;
        context.fence()?;
        context.put(remote.at(0), &2u64.to_ne_bytes())?;
        context.flush().and_then(|()| Ok(region.load(0)? == 2))
    });
}

#[test]
fn a_failed_compare_swap_can_undo_a_store() {
    only_care_helps(2, |engine, is_careful| {
        let (mut context, region, remotes) = set_up(engine, 8)?;
        context.connect(0)?;
        engine.barrier(&mut context)?;
        for value in 1..=20 {
            match engine.rank() {
                0 if is_careful => _ = context.compare_swap(remotes[0].at(0), value - 1, value)?,
                0 => region.store(0, value)?,
                _ => _ = context.compare_swap(remotes[0].at(0), 99, 0)?,
            }
            simulator::sleep(Duration::from_micros(1));
            if engine.rank() == 0 && region.load(0)? != value {
                return engine.barrier(()).map(|()| false);
            }
        }
        engine.barrier(()).map(|()| true)
    });
}

#[test]
fn a_wait_for_nothing_is_a_hang() {
    let wait = |engine: Engine| engine.allocate(8)?.wait_until(0, Compare::Equal, 1, ());
    assert_eq!(Simulation::new(2, 0).run(wait).unwrap_err().cause, Cause::Hang);
}
