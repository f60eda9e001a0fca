//! Starts the ranks of a job on this machine, and sees to it that none outlives the job.
//!
//! The launcher starts a supervisor, a second copy of this program, which starts the ranks. A
//! parent-death signal reaches only direct children, so it takes a process that survives the
//! launcher's SIGKILL to end whatever the ranks have started.
//!
//! Everything stays in the caller's process group, so rank 0 can read the terminal and Ctrl-Z
//! stops the whole job.

pub mod cores;
mod descendants;
mod notices;
mod ranks;
mod signals;
mod supervisor;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::Context;
use rustix::process::{Pid, kill_process};

use signals::Signals;
pub use signals::{Insistence, StopRequest};
pub use supervisor::Supervisor;

/// More than any machine has cores: a larger count is a typing mistake that would exhaust it.
const MAX_RANKS: usize = 4096;

/// A program to start as several ranks. [`Job::run`] starts it.
#[derive(clap::Args)]
pub struct Job {
    /// How many ranks to start (also -np N)
    #[arg(short = 'n', long, value_name = "N", value_parser = parse_ranks, allow_negative_numbers = true)]
    pub ranks: usize,

    /// Let every rank use all the allowed cores
    #[arg(long)]
    pub no_bind: bool,

    /// After a failure or a signal, how long ranks have before SIGTERM, and again before SIGKILL
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = humantime::parse_duration)]
    pub grace: Duration,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

impl Job {
    /// Runs the job to its end, and returns the status that this process should exit with.
    pub fn run(&self) -> anyhow::Result<ExitCode> {
        self.supervise(false)
    }

    /// As [`Job::run`], for ranks that explain their own statuses, and that end in good order on
    /// SIGINT or SIGTERM. A second of those kills them.
    pub fn run_orderly(&self) -> anyhow::Result<ExitCode> {
        self.supervise(true)
    }

    fn supervise(&self, orderly: bool) -> anyhow::Result<ExitCode> {
        let signals = Signals::listen()?;
        let mut supervisor = self.start_supervisor(orderly).context("cannot start the job")?;
        loop {
            if let Some(status) = supervisor.try_wait()? {
                if status.signal().is_some() {
                    crate::report(format_args!("the job's supervisor {}", describe(status)));
                }
                return Ok(exit_code(status).into());
            }
            if let Some(request) = signals.wait(Duration::MAX)
                && !request.from_keyboard
            {
                kill_process(Pid::from_child(&supervisor), request.signal)?;
            }
        }
    }

    fn start_supervisor(&self, orderly: bool) -> std::io::Result<process::Child> {
        Command::new(std::env::current_exe()?)
            .arg("supervise")
            .arg(format!("--launcher={}", process::id()))
            .arg(format!("--ranks={}", self.ranks))
            .arg(format!("--grace={}", humantime::format_duration(self.grace)))
            .args(self.no_bind.then_some("--no-bind"))
            .args(orderly.then_some("--orderly"))
            .arg("--")
            .args(&self.command)
            .spawn()
    }
}

fn parse_ranks(text: &str) -> Result<usize, String> {
    match text.parse() {
        Ok(ranks @ 1..=MAX_RANKS) => Ok(ranks),
        _ => Err(format!("a job on one machine has 1 to {MAX_RANKS} ranks")),
    }
}

/// The status as a shell reports it.
fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

fn describe(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("was killed by {}", signals::name(signal)),
        None => format!("exited with status {}", exit_code(status)),
    }
}
