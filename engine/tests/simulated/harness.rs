//! What users rely on when they test with the simulator.

use std::rc::Rc;
use std::time::Duration;

use tagwire::simulator::{self, Cause, Fault, Simulation, each_seed};
use tagwire::{Engine, Error, Result};

use crate::set_up;

#[test]
fn a_panic_names_its_rank_and_seed_and_leaks_nothing() {
    each_seed(30, |seed| {
        let held = Rc::new(());
        let outcome = Simulation::new(3, seed).run(|engine| {
            let (_held, (mut context, ..)) = (held.clone(), set_up(&engine, 8)?);
            assert_ne!(engine.rank(), 1, "on purpose");
            engine.barrier(&mut context)
        });
        let failure = outcome.unwrap_err();
        assert!(
            matches!(&failure.cause, Cause::Panic(message) if message.contains("on purpose")),
            "{failure}"
        );
        assert!(
            failure.to_string().starts_with("rank 1 ")
                && failure.to_string().ends_with(&format!("seed {seed}"))
        );
        assert_eq!(Rc::strong_count(&held), 1);
    });
}

#[test]
#[should_panic = "replay it with TAGWIRE_SEEDS=3"]
fn a_failed_seed_is_named() {
    each_seed(5, |seed| assert_ne!(seed, 3));
}

#[test]
fn an_error_of_the_program_is_the_failure() {
    let outcome = Simulation::new(2, 0).run(|engine| engine.is_same_node(2 * engine.rank()));
    let failure = outcome.unwrap_err();
    assert_eq!(
        (failure.rank, failure.cause),
        (1, Cause::Error(Error::UnknownRank { rank: 2, size: 2 }))
    );
}

#[test]
fn a_killed_rank_has_no_result() {
    let outcome = Simulation::new(2, 0).run(|engine| {
        if engine.rank() == 1 {
            simulator::inject(Fault::Kill(1), Duration::ZERO);
        }
        Ok(engine.barrier(()))
    });
    assert_eq!(outcome, Ok(vec![Some(Err(Error::PeerDead { rank: 1 })), None]));
}

#[test]
fn loops_that_never_block_take_turns() {
    let spin = |engine: Engine| -> Result<()> {
        let (mut context, region, remotes) = set_up(&engine, 8)?;
        context.add(remotes[1 - engine.rank()].at(0), 1)?;
        while region.load(0)? == 0 {}
        while engine.try_barrier() == Err(Error::WouldBlock) {}
        Ok(())
    };
    each_seed(20, |seed| assert_eq!(Simulation::new(2, seed).run(spin), Ok(vec![Some(()); 2])));
}

#[test]
fn threads_sleep_in_virtual_time() {
    let nap = || {
        simulator::sleep(Duration::from_secs(30));
        simulator::now().as_secs()
    };
    let outcome = Simulation::new(1, 0)
        .run(|_| Ok([simulator::spawn(nap), simulator::spawn(nap)].map(|it| it.join())));
    assert_eq!(outcome, Ok(vec![Some([30, 30])]));
}
