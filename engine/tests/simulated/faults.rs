//! Faults with an outcome of their own, under the default time-outs.

use std::time::Duration;

use tagwire::simulator::{self, Fault, Profile, Simulation, each_seed};
use tagwire::{Compare, Engine, Error, Get, Put, Rank, Result, Signal};

use crate::set_up;

const PROMISED: Duration = Duration::from_secs(10);

#[test]
fn a_failure_of_full_queues_overruns_nothing() {
    const RANKS: usize = 9;
    let mut profile = Profile::HFI1;
    profile.max_completions = 600;
    let flood = |engine: Engine| {
        let (mut context, region, remotes) = set_up(&engine, 8)?;
        let mut ended = context.queue(0, 4096)?;
        (0..RANKS).try_for_each(|rank| context.connect(rank))?;
        engine.barrier(&mut context)?;
        if engine.rank() == 0 {
            simulator::inject(Fault::DropPackets(0, Duration::from_secs(1)), Duration::ZERO);
            let mut accepted = 0;
            for remote in &remotes {
                while context
                    .try_post(Put::new(remote.at(0), &region).on_completion(0, accepted))
                    .is_ok()
                {
                    accepted += 1;
                }
            }
            assert!(accepted > 100 * RANKS as u64);
            (0..RANKS).for_each(|_| simulator::inject(Fault::BreakQueuePair(0), Duration::ZERO));
            simulator::sleep(Duration::from_secs(2));
            let _ = context.flush();
            let mut ends: Vec<_> =
                std::iter::from_fn(|| ended.pop()).map(|event| event.user_data).collect();
            ends.sort_unstable();
            assert!(ends.into_iter().eq(0..accepted), "each operation ends once");
        }
        engine.barrier(())
    };
    each_seed(20, |seed| _ = Simulation::new(RANKS, seed).profiles([profile]).run(flood).unwrap());
}

#[test]
fn a_barrier_survives_the_loss_of_its_last_signal() {
    let barriers = |engine: Engine| {
        engine.barrier(())?;
        if engine.rank() == 0 {
            // The other has arrived by now, so our barrier returns as soon as its signal is posted.
            simulator::sleep(Duration::from_millis(10));
            simulator::inject(Fault::DropPackets(0, Duration::from_secs(4)), Duration::ZERO);
        }
        engine.barrier(())?;
        let passed = simulator::now();
        simulator::sleep(2 * PROMISED);
        Ok(passed < PROMISED)
    };
    each_seed(10, |seed| {
        assert_eq!(Simulation::new(2, seed).run(barriers), Ok(vec![Some(true); 2]))
    });
}

#[test]
fn a_fabric_that_stays_down_fails_every_barrier() {
    let barriers = |engine: Engine| {
        if engine.rank() == 2 {
            simulator::inject(Fault::DropPackets(2, Duration::MAX), Duration::from_micros(100));
        }
        let error = std::iter::repeat_with(|| engine.barrier(())).find_map(Result::err);
        assert!(simulator::now() < PROMISED);
        simulator::sleep(PROMISED);
        Ok(matches!(error, Some(Error::ConnectionFailed { .. })))
    };
    each_seed(40, |seed| {
        assert_eq!(Simulation::new(5, seed).run(barriers), Ok(vec![Some(true); 5]))
    });
}

#[test]
fn a_wait_for_the_answer_to_a_lost_put_fails() {
    let ask = |engine: Engine| {
        let (mut context, region, remotes) = set_up(&engine, 16)?;
        if engine.rank() == 0 {
            context.connect(1)?;
            simulator::inject(Fault::DropPackets(0, Duration::from_secs(4)), Duration::ZERO);
            context.put_signal(remotes[1].at(8), &[1; 8], Signal::add(remotes[1].at(0), 1))?;
        }
        Ok(region.wait_until(0, Compare::Equal, 1, &mut context).unwrap_err())
    };
    let errors = Simulation::new(2, 0).run(ask).unwrap();
    assert!(
        matches!(
            errors[..],
            [Some(Error::ConnectionFailed { rank: 1, .. }), Some(Error::PeerLeft { rank: 0 })]
        ),
        "{errors:?}"
    );
}

/// Every rank that lives returns the deaths that it knows of 10 s after the fault.
fn deaths_after(fault: Fault, ranks: usize, seed: u64) -> Vec<Option<Vec<Rank>>> {
    let wait = |engine: Engine| {
        let moment = Duration::from_millis(1000 + 137 * seed);
        if engine.rank() == 0 {
            simulator::inject(fault, moment);
        }
        simulator::sleep(moment + PROMISED);
        let mut deaths = engine.acknowledge_deaths();
        deaths.sort_unstable();
        simulator::sleep(Duration::from_secs(1));
        Ok(deaths)
    };
    Simulation::new(ranks, seed).ranks_per_node(2).run(wait).unwrap()
}

#[test]
fn every_rank_learns_of_a_death_in_time() {
    each_seed(10, |seed| {
        let victim = [0, 3, 99][seed as usize % 3];
        let expected = (0..100).map(|rank| (rank != victim).then(|| vec![victim]));
        assert_eq!(deaths_after(Fault::Kill(victim), 100, seed), expected.collect::<Vec<_>>());
    });
}

#[test]
fn both_sides_of_a_cut_learn_of_it_in_time() {
    each_seed(10, |seed| {
        let node = [0, 1, 49][seed as usize % 3];
        let other_side = |rank: Rank| {
            (0..100).filter(|other| (other / 2 == node) != (rank / 2 == node)).collect()
        };
        let expected: Vec<_> = (0..100).map(|rank| Some(other_side(rank))).collect();
        assert_eq!(deaths_after(Fault::Isolate(2 * node), 100, seed), expected);
    });
}

#[test]
fn a_failed_device_ends_its_waits() {
    let wait = |engine: Engine| {
        simulator::inject(Fault::BreakDevice(0), Duration::ZERO);
        engine.allocate(0).map(drop).unwrap_err();
        Ok(engine.inbox(0)?.counter(0)?.wait(1, ()).unwrap_err().to_string())
    };
    let error = Simulation::new(1, 0).run(wait).unwrap().swap_remove(0).unwrap();
    assert!(error.contains("mlx5_0 failed"), "{error}");
}

#[test]
fn a_call_behind_a_requested_barrier_keeps_its_place() {
    let mix = |engine: Engine| {
        let mut context = engine.context()?;
        simulator::sleep(Duration::from_millis(engine.rank() as u64));
        let mut first = engine.request_barrier(&mut context)?;
        if engine.try_allgather(&[]) == Err(Error::WouldBlock) {
            assert!(matches!(engine.request_barrier(&mut context), Err(Error::Misuse(_))));
            engine.allgather(&[], &mut context)?;
        }
        engine.request_barrier(&mut context)?.wait(&mut context)?.result()?;
        first.wait(&mut context)?.result()
    };
    each_seed(20, |seed| _ = Simulation::new(2, seed).run(mix).unwrap());
}

#[test]
fn a_get_that_fails_half_way_leaves_its_buffer_alone() {
    const LENGTH: usize = 64 * (32 << 10);
    let mut profile = Profile::MLX5;
    profile.max_message = 32 << 10;
    let get = |engine: Engine| {
        let (mut context, region, remotes) = set_up(&engine, LENGTH)?;
        let (buffer, gone) =
            (engine.allocate(LENGTH)?, engine.import(engine.allocate(8)?.handle())?);
        region.write(0, &vec![1; LENGTH])?;
        context.connect(0).and_then(|()| context.fetch(remotes[0].at(0).of::<u32>()))?;
        context.add(gone.at(0).of::<u32>(), 1)?;
        let has_failed = context.post(Get::new(remotes[0].at(0), &buffer)).is_err();
        buffer.write(0, &vec![0; LENGTH])?;
        simulator::sleep(Duration::from_secs(1));
        assert!(!has_failed || !crate::contents(&buffer, 0, LENGTH).contains(&1));
        Ok(has_failed)
    };
    let has_failed = |&seed: &u64| {
        let simulation = Simulation::new(1, seed).profiles([profile]);
        simulation.configure(|settings| settings.send_depth = 16).run(get).unwrap() == [Some(true)]
    };
    assert!((0..30).filter(has_failed).count() > 0);
}
