//! A key that the NIC hands out again, for memory at the same address, reaches nothing new.

use std::time::Duration;

use tagwire::simulator::{self, Profile, Simulation, each_seed};
use tagwire::{Atomic, Engine, Error, Get, Put, RegionOptions, Result};

use crate::contents;

const LIVE: [u8; 64] = [0x11; 64];

/// Returns what the three kinds of operation gave, and the bytes that they must not change.
fn use_stale_handle(engine: Engine) -> Result<([Result<()>; 3], Vec<u8>)> {
    let (mut context, results) = (engine.context()?, engine.allocate(8)?);
    context.connect(0)?;
    let old = engine.register(LIVE.into(), RegionOptions::default())?;
    let stale = engine.import(old.handle())?;
    let same_memory = old.deregister().unwrap().expect("it was a vector");
    let new = engine.register(same_memory, RegionOptions::default())?;
    let outcomes = [
        context.post(Put::new(stale.at(0), &[0xee; 64])).and_then(|()| context.flush()),
        context.post(Get::new(stale.at(0), &results)).and_then(|()| context.flush()),
        context.post(Atomic::fetch_add(stale.at(0), 1)).and_then(|()| context.flush()),
    ];
    Ok((outcomes, contents(&new, 0, LIVE.len())))
}

#[test]
fn a_stale_handle_misses_the_next_region_in_the_same_memory() {
    let refused = [(); 3].map(|()| Err(Error::StaleHandle { rank: 0 }));
    for profile in Profile::USABLE {
        each_seed(10, |seed| {
            let outcome = Simulation::new(1, seed).profiles([profile]).run(use_stale_handle);
            assert_eq!(outcome, Ok(vec![Some((refused.clone(), LIVE.into()))]), "{}", profile.name);
        });
    }
}

/// No handle shows a ring's key, so this leaves the judgement to the NIC: it fails a run in which
/// a key and an iova come back together.
#[test]
fn a_new_ring_is_out_of_reach_of_an_old_ones_key() {
    const ROUNDS: u64 = 20;
    let reconnect = |engine: Engine| {
        let arrivals = engine.inbox(0)?.counter(0)?;
        for round in 1..=ROUNDS {
            let mut context = engine.context()?;
            context.send(0, 0, &[1; 100])?;
            arrivals.wait(round, &mut context)?;
            drop(context);
            // The far end frees its ring too.
            simulator::sleep(Duration::from_millis(10));
        }
        Ok(arrivals.value())
    };
    each_seed(5, |seed| {
        assert_eq!(Simulation::new(1, seed).run(reconnect), Ok(vec![Some(ROUNDS)]))
    });
}
