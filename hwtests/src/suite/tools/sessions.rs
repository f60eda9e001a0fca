//! Sessions, handles, levels and the port's counters.

use tagwire::tool::{Category, PerformanceVariable, performance_variables};
use tagwire::{Error, Result};

use super::meter::Meter;
use crate::case::Case;
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(two_never_disturb_each_other).ranks(1).once(),
        Case::new(memory_and_its_watermarks).ranks(1).once(),
        Case::new(connections_and_polls).ranks(1).once(),
        Case::new(port_counters).ranks(1).once(),
    ]
}

fn two_never_disturb_each_other(run: &Run) -> Outcome {
    const PUTS: &str = "put_operations";
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    let mut put = |count| (0..count).try_for_each(|_| job.context.put(remotes[0].at(0), &[1]));
    put(100)?;
    let first = Meter::of(&job.engine, &[PUTS])?;
    put(1)?;
    let second = Meter::of(&job.engine, &[PUTS])?;
    let both = || (first.read(PUTS), second.read(PUTS));
    put(2)?;
    assert_eq!(both(), (3, 2));
    first.handle(PUTS).stop()?;
    put(4)?;
    assert_eq!(both(), (3, 6));
    first.handle(PUTS).start()?;
    assert_eq!(second.handle(PUTS).reset()?, 6);
    put(8)?;
    assert_eq!(both(), (11, 8));
    drop(first);
    put(16)?;
    assert_eq!((second.read(PUTS), second.handle(PUTS).total()?), (24, 31));

    // Nobody watches now, so nothing is counted.
    let orphan = second.session.handle(PerformanceVariable::find(PUTS)?)?;
    drop(second);
    put(32)?;
    assert_fails!(orphan.read(), Error::Misuse(_));
    assert_fails!(orphan.start(), Error::Misuse(_));
    assert_eq!(orphan.total()?, 31);
    Ok(())
}

fn memory_and_its_watermarks(run: &Run) -> Outcome {
    const NAMES: [&str; 4] = ["region_bytes", "pinned_bytes", "pinned_bytes_high", "registrations"];
    const LENGTH: u64 = 64 << 10;
    let job = Job::start(run)?;
    let (first, second) = (Meter::of(&job.engine, &NAMES)?, Meter::of(&job.engine, &NAMES)?);
    let read = |meter: &Meter| NAMES.map(|name| meter.read(name));
    let [exposed, pinned, ..] = read(&first);
    let more = pinned + if job.engine.nic().is_some() { LENGTH } else { 0 };
    let region = job.engine.allocate(LENGTH as usize)?;
    assert_eq!(read(&first), [exposed + LENGTH, more, more, 1]);
    region.deregister()?;
    first.session.reset()?;
    assert_eq!(read(&first), [exposed, pinned, pinned, 0]);
    first.session.stop()?;
    job.engine.allocate(LENGTH as usize)?.deregister()?;
    assert_eq!(read(&first), [exposed, pinned, pinned, 0]);
    assert_eq!(read(&second), [exposed, pinned, more, 2]);
    Ok(())
}

fn connections_and_polls(run: &Run) -> Outcome {
    const NAMES: [&str; 3] = ["connections", "connections_high", "connections_made"];
    let mut job = Job::start(run)?;
    let (arrivals, meter) = (job.inbox.counter(0)?, Meter::of(&job.engine, &NAMES)?);
    let read = || NAMES.map(|name| meter.read(name));
    let (mut context, [before, ..]) = (job.engine.context()?, read());
    context.send(0, 0, &[])?;
    arrivals.wait(1, &mut context)?;
    // Both ends are ours.
    assert_eq!(read(), [before + 2, before + 2, 2]);
    drop(context);
    job.poll_until(|| (read() == [before, before + 2, 2]).then_some(()))?;

    let polls = Meter::matching(&job.engine, |variable| variable.name.ends_with("_polls"))?;
    // A poll skips the inbox while the service thread is clearing the dropped connection out of it.
    let mut calls = 0;
    while polls.read("inbox_polls") < 5 {
        job.context.progress()?;
        calls += 1;
    }
    polls.expect(&[
        ("context_polls", calls),
        ("context_empty_polls", calls),
        ("inbox_polls", 5),
        ("inbox_empty_polls", 5),
    ]);
    Ok(())
}

fn port_counters(run: &Run) -> Outcome {
    let job = Job::start(run)?;
    let (session, mut found) = (job.engine.tools().session()?, Vec::new());
    for index in Category::find("device")?.performance_variables() {
        match session.handle(&performance_variables()[index]) {
            Err(Error::Unavailable(_)) => {}
            handle => found.push(handle?),
        }
    }
    match job.engine.nic() {
        None => assert_eq!(found.len(), 0),
        Some(nic) if nic.device.name.starts_with("rxe") => assert_eq!(found.len(), 7),
        Some(_) => {}
    }
    let counts: Result<Vec<_>> = found.iter().map(|handle| handle.read()).collect();
    assert_eq!(counts?, vec![0; found.len()]);
    session.start()?;
    for handle in &found {
        assert!(handle.read()? <= handle.total()?);
    }
    Ok(())
}
