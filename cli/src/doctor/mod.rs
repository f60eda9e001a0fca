//! `tagwire doctor`: what stands between this machine and a working job, and how to mend it.
//!
//! `gather`, `local` and `path` look at the world. `checks` only judges what they found.

mod checks;
mod facts;
mod finding;
mod gather;
mod local;
mod path;
mod report;
mod transfer;

use std::process::ExitCode;

use anyhow::Result;
use tagwire::Transport;

use finding::Finding;
pub use local::rank_main;
use report::Report;

use crate::transport::TransportFlag;
use crate::two_sides::{self, Sides};

#[derive(clap::Args)]
#[command(after_help = "The exit status is 1 if the transport that was asked for cannot work.")]
pub struct Args {
    #[command(flatten)]
    transport: TransportFlag,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    sides: Sides,
}

pub fn main(args: &Args) -> Result<ExitCode> {
    let mut report = Report::new(args.json);
    let settings = match args.transport.settings() {
        Ok(settings) => settings,
        Err(error) => {
            let fix = "Correct or unset the variable.";
            report.add(vec![Finding::fail(error, [fix]).of("settings")])?;
            return report.finish(None);
        }
    };
    if args.sides.are_wanted() {
        two_sides::token()?;
    }

    let mut facts = gather::facts(&settings);
    if settings.transport != Transport::Verbs {
        facts.shm = Some(local::transfer(Transport::Shm));
    }
    if settings.transport != Transport::Shm {
        // The engine's reason for having no device is that for having no transfer.
        facts.verbs = Some(facts.choice.clone().and_then(|_| local::transfer(Transport::Verbs)));
    }
    report.add(checks::node(&facts))?;
    if args.sides.are_wanted() {
        report.add(checks::path(&path::examine(&args.sides, &settings, &facts)))?;
    }
    report.finish(Some(settings.transport))
}
