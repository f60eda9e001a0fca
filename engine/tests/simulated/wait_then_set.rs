//! Wait-then-set: what crosses the network, who is served first, and what a withdrawal proves.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tagwire::simulator::{self, Fault, Profile, Simulation, each_seed};
use tagwire::{Compare, Engine, Error, Result, Transport};

use crate::set_up;

const MILLISECOND: Duration = Duration::from_millis(1);

/// With the NIC's atomics, with the CPU's, and with the first ranks sharing memory.
fn simulation(ranks: usize, seed: u64) -> Simulation {
    let simulation =
        Simulation::new(ranks, seed).profiles([[Profile::MLX5, Profile::IRDMA][seed as usize % 2]]);
    let simulation = simulation.ranks_per_node(1 + seed as usize / 2 % 2);
    simulation.configure(|settings| settings.transport = Transport::Auto)
}

#[test]
fn a_long_wait_posts_no_more_than_a_short_one() {
    let requests_for = |seed, time: Duration| {
        let wait = |engine: Engine| {
            let (mut context, _region, remotes) = set_up(&engine, 8)?;
            if engine.rank() == 0 {
                simulator::sleep(time);
                context.swap(remotes[0].at(0), 5)?;
            } else {
                assert_eq!(context.wait_then_set(remotes[0].at(0), Compare::Greater, 0, 0)?, 5);
            }
            simulator::sleep(time + 100 * MILLISECOND);
            let requests = simulator::usage(engine.rank()).requests();
            engine.barrier(()).map(|()| requests)
        };
        simulation(2, seed).ranks_per_node(1).run(wait).unwrap()
    };
    each_seed(4, |seed| {
        assert_eq!(requests_for(seed, 50 * MILLISECOND), requests_for(seed, 5000 * MILLISECOND))
    });
}

#[test]
fn waiters_are_served_in_the_order_of_their_arrival() {
    const ARRIVALS: [usize; 5] = [3, 0, 4, 1, 2];
    each_seed(40, |seed| {
        let served = RefCell::new(Vec::new());
        let queue_up = |engine: Engine| {
            let (mut context, _region, remotes) = set_up(&engine, 8)?;
            let turn =
                ARRIVALS.iter().position(|&rank| rank == engine.rank()).unwrap_or(ARRIVALS.len());
            simulator::sleep(50 * MILLISECOND * (turn as u32 + 1));
            if turn < ARRIVALS.len() {
                context.wait_then_set(remotes[0].at(0), Compare::Equal, 1, 2)?;
                served.borrow_mut().push(engine.rank());
            }
            context.swap(remotes[0].at(0), 1).and(engine.barrier(()))
        };
        simulation(ARRIVALS.len() + 1, seed).run(queue_up).unwrap();
        assert_eq!(served.take(), ARRIVALS);
    });
}

#[test]
fn a_timeout_says_for_certain_whether_the_word_was_set() {
    let mut outcomes = [0, 0];
    each_seed(300, |seed| {
        let race = |engine: Engine| -> Result<bool> {
            let (mut context, region, remotes) = set_up(&engine, 16)?;
            let word = remotes[0].at(0);
            // This connects even where the word is mapped.
            context.set_timeout(Some(20 * MILLISECOND));
            assert_eq!(
                context.wait_then_set(remotes[0].at(8), Compare::Equal, 1, 1),
                Err(Error::TimedOut)
            );
            context.set_timeout(None);
            context.fetch(word)?;
            simulator::sleep(100 * MILLISECOND - simulator::now());
            let outcome = if engine.rank() == 0 {
                context.swap(word, 1)
            } else {
                context.set_timeout(Some(Duration::from_nanos(seed * 100)));
                context.wait_then_set(word, Compare::Equal, 1, 2)
            };
            assert!(matches!(outcome, Ok(_) | Err(Error::TimedOut)));
            simulator::sleep(100 * MILLISECOND);
            let is_set = if engine.rank() == 0 { region.load(0)? == 2 } else { outcome.is_ok() };
            engine.barrier(()).map(|()| is_set)
        };
        let beliefs = simulation(2, seed).run(race).unwrap();
        assert_eq!(beliefs[0], beliefs[1]);
        outcomes[usize::from(beliefs[0] == Some(true))] += 1;
    });
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}

#[test]
fn a_dead_waiter_is_dropped_and_the_living_are_told() {
    let wait = |engine: Engine| {
        let (mut context, region, remotes) = set_up(&engine, 8)?;
        if engine.rank() > 0 {
            return Ok(context.wait_then_set(remotes[0].at(0), Compare::Equal, 1, 2));
        }
        simulator::inject(Fault::Kill(1), 100 * MILLISECOND);
        simulator::sleep(200 * MILLISECOND);
        context.swap(remotes[0].at(0), 1)?;
        simulator::sleep(100 * MILLISECOND);
        Ok(region.load(0))
    };
    let expected = vec![Some(Ok(1)), None, Some(Err(Error::PeerDead { rank: 1 }))];
    each_seed(20, |seed| assert_eq!(simulation(3, seed).run(wait).unwrap(), expected));
}

#[test]
fn a_word_that_keeps_changing_does_not_outlast_the_timeout() {
    each_seed(20, |seed| {
        let is_over = Cell::new(false);
        let race = |engine: Engine| {
            let (mut context, _region, remotes) = set_up(&engine, 8)?;
            if engine.rank() == 1 {
                context.set_timeout(Some(10 * MILLISECOND));
                let outcome = context.wait_then_set(remotes[0].at(0), Compare::AtLeast, 100, 0);
                assert!(matches!(outcome, Ok(100..) | Err(Error::TimedOut)));
                is_over.set(true);
            }
            while !is_over.get() {
                context.add(remotes[0].at(0), 1)?;
                assert!(simulator::now() < 100 * MILLISECOND);
            }
            engine.barrier(&mut context)
        };
        simulation(2, seed).run(race).unwrap();
    });
}

#[test]
fn another_operations_stale_handle_claims_no_certainty() {
    let wait = |engine: Engine| {
        let (mut context, region, remotes) = set_up(&engine, 8)?;
        let gone = engine.import(engine.allocate(8)?.handle())?;
        context.connect(0)?;
        context.wait_then_set(remotes[0].at(0), Compare::Equal, 0, 0)?;
        context.put(gone.at(0), &[1; 8])?;
        let outcome = context.wait_then_set(remotes[0].at(0), Compare::Equal, 0, 1);
        simulator::sleep(100 * MILLISECOND);
        Ok(outcome != Err(Error::StaleHandle { rank: 0 }) || region.load(0)? == 0)
    };
    each_seed(100, |seed| assert_eq!(Simulation::new(1, seed).run(wait), Ok(vec![Some(true)])));
}
