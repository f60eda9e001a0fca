//! What `tagwire bench` shows and saves, and its verdict.

mod compare;
mod facts;
mod figures;
mod matching;
mod outputs;
mod plot;
mod progress;
mod run;
mod saved;
mod show;
mod stop;
mod table;
mod thresholds;
mod units;
mod verdict;

use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::Result;
use clap::ArgGroup;
use clap::error::ErrorKind;
use tagwire::{Engine, Transport};
use tagwire_microbench::{Case, Measurement, Team};

use outputs::{OutputFlags, Outputs};
use progress::Progress;
use run::Run;
use stop::Stop;
pub use stop::follow;
use thresholds::Thresholds;
use verdict::Verdict;

/// A listener has no rows. It has always accepted `--json`.
const FOR_THE_LEADER: [&str; 8] = [
    "csv",
    "save",
    "plot",
    "min_bandwidth",
    "min_rate",
    "max_latency",
    "max_p99",
    "max_port_errors",
];

#[derive(clap::Args)]
#[group(skip)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(group(ArgGroup::new("leader").args(FOR_THE_LEADER).multiple(true).conflicts_with("listen")))]
pub struct Args {
    #[command(subcommand)]
    pub saved: Option<Saved>,

    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    thresholds: Thresholds,
}

impl Args {
    /// Refuses a threshold that needs a port, as soon as the transport is known.
    pub fn check_transport(&self, transport: Transport) {
        if self.thresholds.need_a_port() && transport != Transport::Verbs {
            refuse("--max-port-errors applies to no row on shared memory; add --transport verbs");
        }
    }

    /// Refuses now what would otherwise fail after the run.
    pub fn check(&self, cases: &[Case]) -> Result<()> {
        if let Some(complaint) =
            self.thresholds.unused(cases.iter().map(|case| (case.op, case.mode)))
        {
            refuse(&complaint);
        }
        self.output.check()
    }
}

fn refuse(complaint: &str) -> ! {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("{complaint}\n")).exit()
}

#[derive(clap::Subcommand)]
pub enum Saved {
    /// Print, convert, plot or judge saved runs
    Show(show::Show),
    /// Compare two saved runs
    Compare(compare::Compare),
}

impl Saved {
    pub fn main(&self) -> Result<ExitCode> {
        match self {
            Self::Show(show) => show.main(),
            Self::Compare(compare) => compare.main(),
        }
    }
}

/// The leader's account of a run.
pub struct Report<'a> {
    args: &'a Args,
    outputs: Outputs<'a>,
    progress: Progress,
    stop: Stop,
    planned: usize,
    run: Run,
}

impl<'a> Report<'a> {
    /// From here on, Ctrl-C ends the run in good order.
    pub fn start(args: &'a Args, engine: &Engine, rows: usize) -> Result<Self> {
        let (stop, progress) = (Stop::on_signals(engine)?, Progress::new(rows)?);
        let outputs = Outputs::new(&args.output);
        Ok(Self { args, outputs, progress, stop, planned: rows, run: Run::default() })
    }

    /// Between trials, with the fraction of the row that is done. Breaks if the row should end.
    pub fn watch(&self, fraction: f64) -> ControlFlow<()> {
        self.progress.show(self.run.rows.len(), fraction);
        if self.stop.is_requested() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Breaks if the run should end here.
    pub fn add(&mut self, mut row: Measurement) -> Result<ControlFlow<()>> {
        // A run ends early only on a row that says so, or its file would look whole.
        row.interrupted |= self.stop.is_requested();
        (row.row, row.rows) = (Some(self.run.rows.len() + 1), Some(self.planned));
        let interrupted = row.interrupted;
        self.run.rows.push(row);
        self.progress.show(self.run.rows.len(), 0.0);
        let is_unread = self.progress.suspend(|| self.outputs.add(&self.run.rows))?.is_break();
        let is_wanted =
            !is_unread || self.args.output.has_files() || self.args.thresholds.are_set();
        Ok(if is_wanted && !interrupted {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    }

    /// Ends the run with a row whose `failure` is an error of the engine.
    pub fn abandon(mut self, row: Measurement) -> Result<ExitCode> {
        let _ = self.add(row)?;
        self.close().map(|_| verdict::FAILED.into())
    }

    fn close(self) -> Result<[Run; 1]> {
        drop(self.progress);
        self.outputs.remark(&table::footer(&self.run.rows))?;
        let runs = [self.run];
        self.args.output.plot.draw(&runs)?;
        Ok(runs)
    }

    pub fn finish(self) -> Result<ExitCode> {
        let (args, planned, runs) = (self.args, self.planned, self.close()?);
        let rows = &runs[0].rows;
        let mut verdict = Verdict::on(&runs);
        if rows.iter().any(|row| row.interrupted) {
            let unjudged =
                if args.thresholds.are_set() { ", so no threshold is passed" } else { "" };
            verdict.interrupt(format_args!(
                "interrupted in row {} of {planned}{unjudged}",
                rows.len()
            ));
        } else {
            args.thresholds.judge(&runs, &mut verdict);
        }
        Ok(verdict.status())
    }
}

/// The part of `--listen`, which has no rows, and knows only whether the data was right.
pub fn listen(team: Team) -> Result<ExitCode> {
    let followed = follow(team, crate::two_sides::CONNECTOR)?;
    let mut verdict = Verdict::on_data(followed.verified);
    if followed.interrupted {
        verdict.interrupt("interrupted; the other side has what was measured");
    }
    Ok(verdict.status())
}
