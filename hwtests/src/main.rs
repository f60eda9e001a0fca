//! One multi-process suite for shared memory, the mlx5 model, soft-RoCE and real NICs.
//! See `docs/testing.md`.

mod backtraces;
mod case;
mod child;
mod guest;
mod harness;
mod job;
mod meddler;
mod mlx5_model;
mod outcome;
mod pattern;
mod run;
mod suite;
mod traffic;

use std::process::ExitCode;

use clap::Parser;

use crate::outcome::Outcome;
use crate::run::Run;

fn main() -> ExitCode {
    let run = Run::parse();
    let outcome = match &run.rank_of {
        Some(name) => be_rank(&run, name),
        None => harness::main(&run),
    };
    outcome.unwrap_or_else(|failure| {
        eprintln!("{failure}");
        ExitCode::FAILURE
    })
}

fn be_rank(run: &Run, name: &str) -> Outcome<ExitCode> {
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    backtraces::give_on_request();
    (suite::find(name)?.body)(run).map(|()| ExitCode::SUCCESS)
}
