//! The `tagwire` command. Each subcommand is a module.

mod bench;
mod doctor;
mod info;
mod launcher;
mod manuals;
mod output;
mod run;
mod trace;
mod transport;
mod two_sides;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Put, get, put-with-signal and atomics on InfiniBand, RoCE and shared memory
#[derive(Parser)]
#[command(name = "tagwire", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a job of N ranks on this machine
    Run(run::Args),
    /// Measure latency and rate between ranks, and check the data that arrives
    Bench(Box<bench::Args>),
    /// Show the RDMA devices, the limits, and what the engine would choose
    Info(info::Args),
    /// Check this machine, or the path between two, and print the fix for each fault
    Doctor(doctor::Args),
    /// Work with the traces that TAGWIRE_TRACE writes
    #[command(subcommand)]
    Trace(trace::Command),
    #[command(hide = true)]
    BenchRank(Box<bench::Args>),
    #[command(hide = true)]
    DoctorRank,
    #[command(hide = true)]
    WriteManuals { share: PathBuf },
    #[command(hide = true)]
    Supervise(launcher::Supervisor),
}

fn main() -> ExitCode {
    let cli = Cli::parse_from(run::accept_np(std::env::args_os().collect()));
    let outcome = match cli.command {
        Command::Run(args) => run::main(args),
        Command::Bench(args) => bench::main(&args),
        Command::Info(args) => info::main(&args),
        Command::Doctor(args) => doctor::main(&args),
        Command::Trace(command) => trace::main(&command),
        Command::BenchRank(args) => bench::rank_main(&args),
        Command::DoctorRank => doctor::rank_main(),
        Command::WriteManuals { share } => manuals::main(&share),
        Command::Supervise(supervisor) => supervisor.main(),
    };
    outcome.unwrap_or_else(|error| {
        report(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

/// Prints a line on stderr in one write, so that ranks' output cannot split it. Unlike `eprintln!`
/// it does not panic when the terminal has hung up, which is when a job still has to be ended.
fn report(message: impl Display) {
    let _ = io::stderr().write_all(format!("tagwire: {message}\n").as_bytes());
}
