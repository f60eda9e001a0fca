//! What tools count against what the device saw, and that watching changes nothing for it.

use std::sync::mpsc;
use std::time::Duration;

use tagwire::simulator::{self, Fault, Profile, Simulation, each_seed};
use tagwire::tool::{Detail, EventType, PerformanceVariable, Safety, VariableHandle};
use tagwire::{Atomic, Engine, Get, Put, Result, Signal};

use crate::set_up;

const SIZES: [usize; 7] = [1, 8, 96, 97, 220, 221, 5000];

/// Returns rank 0's doorbells, writes, reads and atomics after each step.
fn post_each_kind(engine: Engine, is_watched: bool) -> Result<Vec<[u64; 4]>> {
    let _arrivals = engine.inbox(0)?.counter(0)?;
    let (mut context, region, remotes) = set_up(&engine, 8 + 5000)?;
    if engine.rank() == 1 {
        return engine.barrier(()).and(engine.barrier(())).map(|()| Vec::new());
    }
    context.connect(1)?;
    let session = engine.tools().session()?;
    let handle = |name| session.handle(PerformanceVariable::find(name)?);
    let (doorbells, inline) = (handle("doorbells")?, handle("inline_transfers")?);
    if is_watched {
        session.start()?;
    }
    let (before, mut steps) = (simulator::usage(0), Vec::new());
    let mut note = |outcome: Result<()>| {
        let usage = simulator::usage(0);
        let check = |handle: &VariableHandle, seen| {
            assert_eq!(
                handle.read(),
                Ok(if is_watched { seen } else { 0 }),
                "step {}",
                steps.len()
            );
        };
        check(&doorbells, usage.doorbells - before.doorbells);
        let seen = [usage.doorbells, usage.writes, usage.reads, usage.atomics];
        let first = [before.doorbells, before.writes, before.reads, before.atomics];
        steps.push(std::array::from_fn(|index| seen[index] - first[index]));
        outcome
    };
    let (word, data, bytes) = (remotes[1].at(0), remotes[1].at(8), [1; 5000]);
    for size in SIZES {
        note(context.put(data, &bytes[..size]))?;
        note(context.put(data, region.slice(8, size)))?;
    }
    if is_watched {
        assert_eq!(inline.read()?, simulator::usage(0).inline_writes - before.inline_writes);
    }
    for size in SIZES {
        let put = Put::new(data, region.slice(8, size));
        note(context.flush())?;
        note(context.post(put.tagged(0, 1)))?;
        note(context.post(put.tagged(0, u64::MAX)))?;
        note(context.post(put.signal(Signal::set(word, 1))))?;
        note(context.send(1, 0, &bytes[..size.min(200)]))?;
        note(context.post(Get::new(data, region.slice(8, size))))?;
        note(context.get(data, &mut [0; 5000][..size]))?;
        note(
            context
                .batch(|batch| (0..5).try_for_each(|n| batch.put(remotes[1].at(8 * n), &[1; 8]))),
        )?;
        let mut request = context.persistent(put)?;
        note(context.start(&mut request).and_then(|()| request.wait(&mut context).map(drop)))?;
    }
    note(context.post(Atomic::fetch_add(word, 1)))?;
    // A loop of compare-swaps takes longer if its word is still changing.
    note(context.flush())?;
    note(context.fetch_xor(word, 1).map(drop))?;
    note(engine.barrier(()))?;
    engine.barrier(()).map(|()| steps)
}

#[test]
fn counts_agree_with_the_device_and_watching_changes_no_request() {
    each_seed(20, |seed| {
        for profile in [Profile::MLX5, Profile::BNXT_RE, Profile::IRDMA, Profile::HFI1] {
            let run = |is_watched| {
                let simulation = Simulation::new(2, seed).profiles([profile]);
                simulation.run(|engine| post_each_kind(engine, is_watched)).unwrap()
            };
            assert_eq!(run(true), run(false));
        }
    });
}

#[test]
fn a_broken_connection_is_one_failure_and_no_death() {
    let program = |engine: Engine| {
        let (mut context, _region, remotes) = set_up(&engine, 8)?;
        context.put(remotes[0].at(0), &[1]).and_then(|()| context.flush())?;
        let (tools, (told, heard)) = (engine.tools(), mpsc::channel());
        let failures = tools.register(EventType::find("peer_failure")?)?;
        failures.set_callback(Safety::Restricted, move |event| _ = told.send(*event.detail()))?;
        let session = tools.session()?;
        let count = session.handle(PerformanceVariable::find("connection_failures")?)?;
        count.start()?;
        simulator::inject(Fault::RefusePost(0), Duration::ZERO);
        simulator::sleep(Duration::from_millis(1));
        assert!(context.put(remotes[0].at(0), &[1]).and_then(|()| context.flush()).is_err());
        let events: Vec<_> = heard.try_iter().collect();
        assert!(
            matches!(events[..], [Detail::PeerFailure { rank: 0, dead: false, .. }]),
            "{events:?}"
        );
        count.read()
    };
    each_seed(20, |seed| assert_eq!(Simulation::new(1, seed).run(program), Ok(vec![Some(1)])));
}
