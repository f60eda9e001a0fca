//! Control variables.

use std::time::Duration;

use tagwire::tool::{ControlVariable, Scope, Value, control_variables};
use tagwire::{Error, MAX_MESSAGE};

use super::meter::Meter;
use crate::case::{Case, Need};
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(reads_writes_and_refusals).ranks(1).under(&["send_depth=32"]),
        Case::new(a_new_pool_has_the_size_written).ranks(1).needs(Need::Device).once(),
        Case::new(a_new_context_copies_as_written).ranks(1).needs(Need::SharedMemory).once(),
    ]
}

fn reads_writes_and_refusals(run: &Run) -> Outcome {
    let job = Job::start(run)?;
    let (tools, find) = (job.engine.tools(), ControlVariable::find);
    for (name, scope, value) in [
        ("max_message", Scope::Constant, MAX_MESSAGE as u64),
        ("send_depth", Scope::ReadOnly, 32),
        ("pool_size", Scope::Local, job.engine.settings().pool_size as u64),
        ("inboxes", Scope::AllRanks, job.engine.settings().inboxes as u64),
    ] {
        let variable = find(name)?;
        assert_eq!((variable.scope, tools.read_control(variable)), (scope, Value::Number(value)));
    }
    assert_eq!(find("send_depth")?.default_value(), Value::Number(128));
    for variable in control_variables() {
        let value = tools.read_control(variable);
        match variable.is_writable {
            true => tools.write_control(variable, value)?,
            false => assert_fails!(tools.write_control(variable, value), Error::Setting { .. }),
        }
        assert_eq!(tools.read_control(variable), value);
    }

    let (pool, minute) = (find("pool_size")?, Duration::from_secs(60));
    tools.write_control(pool, "128k")?;
    tools.write_control(find("peer_timeout")?, Value::Time(minute))?;
    for nonsense in ["", "much", "1"] {
        assert_fails!(tools.write_control(pool, nonsense), Error::Setting { .. });
    }
    let settings = job.engine.settings();
    assert_eq!((settings.pool_size, settings.peer_timeout), (128 << 10, minute));
    assert_eq!(job.engine.tools().read_control(pool), Value::Number(128 << 10));
    Ok(())
}

fn a_new_pool_has_the_size_written(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 4096)?;
    let meter = Meter::of(&job.engine, &["pinned_bytes"])?;
    job.engine.tools().write_control(ControlVariable::find("pool_size")?, 128 << 10)?;
    let mut context = job.engine.context()?;
    context.put(remotes[0].at(0), &[1])?;
    let before = meter.read("pinned_bytes");
    context.put(remotes[0].at(0), &[1; 4096])?;
    assert_eq!(meter.read("pinned_bytes") - before, 128 << 10);
    Ok(())
}

fn a_new_context_copies_as_written(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Vec, 64)?;
    let meter = Meter::matching(&job.engine, |variable| variable.name.ends_with("_transfers"))?;
    for (is_on, counter) in [(false, "service_transfers"), (true, "system_call_transfers")] {
        job.engine.tools().write_control(ControlVariable::find("cross_process_copy")?, is_on)?;
        job.engine.context()?.put(remotes[0].at(0), &[1; 64])?;
        meter.expect(&[(counter, 1)]);
    }
    Ok(())
}
