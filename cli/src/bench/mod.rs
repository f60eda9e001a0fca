//! `tagwire bench`: gets two ranks together, and has one lead the other through the cases.

mod args;
mod report;

use std::env;
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use tagwire::{Engine, Transport};
use tagwire_microbench::{Length, Pair, Schedule, machine};

pub use args::Args;
use report::{Report, verdict};

use crate::launcher::Job;
use crate::two_sides;

/// How long a rank has to notice that the other has failed.
const GRACE: Duration = Duration::from_secs(2);

pub fn main(args: &Args) -> Result<ExitCode> {
    args.check().unwrap_or_else(|conflict| conflict.exit());
    let settings = args.transport.settings()?;
    // What can be foreseen is reported now and once, and not later by each rank.
    if args.sides.listen.is_none() {
        let ranks_here = if args.sides.connect.is_some() { 1 } else { 2 };
        args.cases().into_iter().try_for_each(|case| machine::require_memory(case, ranks_here))?;
        if settings.transport == Transport::Verbs {
            tagwire::probe(&settings)?;
        }
    }
    let Some(rendezvous) = args.sides.meet("bench", &settings)? else { return start_ranks() };
    let pair = Pair::new(two_sides::join(rendezvous, settings)?)?;
    if args.sides.listen.is_some() { verdict(pair.follow()?) } else { lead(pair, args) }
}

/// Runs this program twice, with the same arguments.
fn start_ranks() -> Result<ExitCode> {
    let mut command = vec![env::current_exe()?.into(), "bench-rank".into()];
    command.extend(env::args_os().skip_while(|argument| argument != "bench").skip(1));
    Job { ranks: 2, no_bind: false, grace: GRACE, command }.run()
}

pub fn rank_main(args: &Args) -> Result<ExitCode> {
    let pair = Pair::new(Engine::start_with(args.transport.settings()?)?)?;
    match pair.engine().rank() {
        0 => lead(pair, args),
        // The leader gives the verdict for both.
        _ => pair.follow().map(|_| ExitCode::SUCCESS),
    }
}

fn lead(mut pair: Pair, args: &Args) -> Result<ExitCode> {
    let (cases, schedule) = (args.cases(), Schedule::start());
    let mut report = Report::start(&args.report, cases.len())?;
    for (done, &case) in cases.iter().enumerate() {
        let length = args.iterations.map_or(schedule.share(cases.len() - done), Length::Iterations);
        let measurement = pair.propose(case)?.measure(length, |_| ControlFlow::Continue(()))?;
        if report.add(measurement)?.is_break() {
            break;
        }
    }
    pair.finish()?;
    report.finish()
}
