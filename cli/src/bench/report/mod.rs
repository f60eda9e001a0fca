//! What `tagwire bench` shows and saves.

mod table;

use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tagwire_microbench::Measurement;

use crate::output;
use table::Table;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

/// The leader's account of a run.
pub struct Report<'a> {
    args: &'a Args,
    table: Table,
    verified: bool,
}

impl<'a> Report<'a> {
    pub fn start(args: &'a Args, _rows: usize) -> Result<Self> {
        Ok(Self { args, table: Table::default(), verified: true })
    }

    /// Breaks if the run should end here.
    pub fn add(&mut self, measurement: Measurement) -> Result<ControlFlow<()>> {
        self.verified &= measurement.verified;
        output::print(&match self.args.json {
            true => serde_json::to_string(&measurement)? + "\n",
            false => self.table.add(&measurement),
        })
    }

    pub fn finish(self) -> Result<ExitCode> {
        verdict(self.verified)
    }
}

pub fn verdict(verified: bool) -> Result<ExitCode> {
    ensure!(verified, "verification failed: what arrived is not what was sent");
    Ok(ExitCode::SUCCESS)
}
