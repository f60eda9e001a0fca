//! `tagwire run`: the launcher's command line.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::launcher::Job;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: Job,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    args.job.run()
}

/// Turns `mpirun`'s `-np` into `-n`, since clap would read it as `-n p`. The program's own
/// arguments stay as they are.
pub fn accept_np(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut rest = arguments.iter_mut().skip(1);
    if rest.next().is_some_and(|subcommand| subcommand == "run") {
        while let Some(argument) = rest.next() {
            if argument == "-np" {
                *argument = "-n".into();
            }
            match argument.to_str() {
                Some("-n" | "--ranks" | "--grace") => _ = rest.next(),
                Some(option) if option.starts_with('-') && option != "--" => {}
                _ => break,
            }
        }
    }
    arguments
}
