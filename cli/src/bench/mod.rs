//! `tagwire bench`: gets the ranks together, and has one lead the others through the cases.

mod args;
mod hardware;
mod ranks;
mod report;

use std::process::ExitCode;

use anyhow::{Result, bail};
use tagwire::Transport;
use tagwire_microbench::{Broken, Schedule, Team, machine};

pub use args::Args;
use report::Report;

pub fn main(args: &Args) -> Result<ExitCode> {
    if let Some(saved) = &args.report.saved {
        return saved.main();
    }
    args.check().unwrap_or_else(|conflict| conflict.exit());
    let settings = args.hardware.settings()?;
    args.hardware.cores.iter().try_for_each(machine::Cores::confine)?;
    // What can be foreseen is reported now and once, and not later by each rank.
    if settings.transport == Transport::Verbs && args.sides.listen.is_none() {
        tagwire::probe(&settings)?;
    }
    if args.sides.connect.is_some() {
        require_memory(args, args.shape.threads)?;
        args.report.check(&args.cases())?;
    }
    if let Some(rendezvous) = args.sides.meet("bench", &settings)? {
        let team = ranks::join_sides(args, rendezvous, settings)?;
        require_device(args, team.transport()?)?;
        return if args.sides.listen.is_some() { report::listen(team) } else { lead(team, args) };
    }
    if let Some(team) = ranks::join_job(args, settings.clone())? {
        if team.engine().rank() == 0 {
            require_device(args, team.transport()?)?;
            args.report.check(&args.cases())?;
        }
        args.cases().into_iter().try_for_each(|case| team.require_memory(case))?;
        return take_part(team, args);
    }
    require_device(args, settings.transport)?;
    require_memory(args, 2 * args.shape.senders * args.shape.threads)?;
    args.report.check(&args.cases())?;
    ranks::start_here(args)
}

pub fn rank_main(args: &Args) -> Result<ExitCode> {
    take_part(ranks::join_here(args)?, args)
}

fn require_memory(args: &Args, ends: usize) -> Result<()> {
    args.cases().into_iter().try_for_each(|case| machine::require_memory(case, ends))
}

/// A flag for the device must not pass unheeded.
fn require_device(args: &Args, transport: Transport) -> Result<()> {
    args.report.check_transport(transport);
    let mut flags = args.hardware.device_flags().map(|(flag, ..)| flag);
    match flags.next().or(args.shape.relaxed_ordering.then_some("--relaxed-ordering")) {
        Some(flag) if transport != Transport::Verbs => {
            bail!("{flag} has no effect on shared memory; add --transport verbs")
        }
        _ => Ok(()),
    }
}

fn take_part(team: Team, args: &Args) -> Result<ExitCode> {
    if team.engine().rank() == 0 {
        return lead(team, args);
    }
    match report::follow(team, 0) {
        // The leader gives the verdict for all.
        Ok(_) => Ok(ExitCode::SUCCESS),
        // The rank that ended the job says why.
        Err(error) if has_job_ended(&error) => Ok(ExitCode::FAILURE),
        Err(error) => Err(error),
    }
}

fn has_job_ended(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(tagwire::Error::JobEnded { .. }))
}

fn lead(mut team: Team, args: &Args) -> Result<ExitCode> {
    let (cases, schedule) = (args.cases(), Schedule::start());
    let mut report = Report::start(&args.report, team.engine(), cases.len())?;
    for (done, &case) in cases.iter().enumerate() {
        let length = args.length().unwrap_or(schedule.share(cases.len() - done));
        let measurement = match team.propose(case)?.measure(length, |done| report.watch(done)) {
            Ok(measurement) => measurement,
            Err(Broken::Row(row)) => return report.abandon(*row),
            Err(Broken::Other(error)) => return Err(error),
        };
        if report.add(measurement)?.is_break() {
            break;
        }
    }
    team.finish()?;
    report.finish()
}
