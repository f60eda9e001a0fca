//! Runs the cases one after another, and reports.

mod nodes;
mod ranks;

use std::process::ExitCode;
use std::time::Instant;

use nodes::Follower;
use ranks::{Order, Ranks, Report};

use crate::case::Case;
use crate::outcome::Outcome;
use crate::run::{REDUCED, Run};
use crate::suite;

pub fn main(run: &Run) -> Outcome<ExitCode> {
    let mut cases = suite::cases();
    let matches = |case: &Case, filter: &String| case.name().contains(filter);
    if let Some(filter) = run.filters.iter().find(|f| !cases.iter().any(|case| matches(case, f))) {
        return Err(format!("no test's name contains {filter:?}; see --list").into());
    }
    cases.retain(|case| run.filters.is_empty() || run.filters.iter().any(|f| matches(case, f)));
    if run.list {
        cases.iter().for_each(|case| println!("{}", case.name()));
        return Ok(ExitCode::SUCCESS);
    }
    let has_passed = if run.node == Some(1) { nodes::follow(run)? } else { lead(run, &cases)? };
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn lead(run: &Run, cases: &[Case]) -> Outcome<bool> {
    let mut follower = run.spans_nodes().then(|| Follower::accept(run)).transpose()?;
    let (mut passed, mut skipped, mut failed) = (0, 0, Vec::new());
    for case in cases {
        let name = case.name();
        if let Some(reason) = case.reason_to_skip(run) {
            println!("skip        {name}: {reason}");
            skipped += 1;
            continue;
        }
        let started = Instant::now();
        let reports = run_case(run, case, follower.as_mut())?;
        let seconds = started.elapsed().as_secs_f64();
        if reports.iter().all(|report| report.fault.is_none()) {
            println!("ok   {seconds:5.1}s {name}{}", reductions(&reports[0]));
            passed += 1;
        } else {
            println!("FAIL {seconds:5.1}s {name}");
            reports.iter().for_each(show);
            failed.push(name);
        }
    }
    if !run.full {
        println!("reduced: any counts in brackets, and the tests that need --full");
    }
    failed.iter().for_each(|name| println!("failed: {name}"));
    let skipped = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
    println!("{passed} passed, {} failed{skipped}", failed.len());
    follower.map(|follower| follower.dismiss(failed.is_empty())).transpose()?;
    Ok(failed.is_empty())
}

fn run_case(run: &Run, case: &Case, follower: Option<&mut Follower>) -> Outcome<Vec<Report>> {
    let order = Order::new(run, case)?;
    let ranks = Ranks::start(run, case, &order)?;
    let Some(follower) = follower else { return ranks.finish() };
    follower.start(order)?;
    let mut reports = ranks.finish()?;
    reports.extend(follower.finish()?);
    Ok(reports)
}

fn reductions(report: &Report) -> String {
    let lines = report.output.lines().filter_map(|line| line.strip_prefix(REDUCED));
    lines.map(|line| format!(" [{line}]")).collect()
}

fn show(report: &Report) {
    println!("    rank {}: {}", report.rank, report.fault.as_deref().unwrap_or("ok"));
    report.output.lines().for_each(|line| println!("    | {line}"));
}
