//! `tagwire bench`'s command line, and the work that it asks for.

use clap::ValueEnum;
use clap::error::ErrorKind;
use tagwire_microbench::{Case, Mode, Op, Size};

use crate::transport::TransportFlag;
use crate::two_sides::Sides;

// The connector chooses the work.
#[derive(clap::Args)]
#[command(mut_arg("listen", |flag| flag.conflicts_with_all(["ops", "mode", "sizes", "iterations"])))]
pub struct Args {
    /// The operations to measure [default: all]
    #[arg(value_name = "OP", value_delimiter = ',', ignore_case = true)]
    ops: Vec<Op>,

    #[command(flatten)]
    pub transport: TransportFlag,

    /// Only this mode [default: both]
    #[arg(long, ignore_case = true)]
    mode: Option<Mode>,

    /// Bytes per operation; k, m and g are powers of 1024. An atomic is always one word, and a message at most 8k
    #[arg(long, value_delimiter = ',', default_value = "8,4k,1m", allow_negative_numbers = true)]
    sizes: Vec<Size>,

    /// Time exactly N operations a row [default: as many as fit into ten seconds in all]
    #[arg(long, value_name = "N", value_parser = parse_iterations, allow_negative_numbers = true)]
    pub iterations: Option<u64>,

    #[command(flatten)]
    pub sides: Sides,

    #[command(flatten)]
    pub report: super::report::Args,
}

impl Args {
    /// Refuses an operation that was named, and that the chosen mode would leave out.
    pub fn check(&self) -> Result<(), clap::Error> {
        let Some(mode) = self.mode else { return Ok(()) };
        self.ops.iter().find(|op| !op.has(mode)).map_or(Ok(()), |op| {
            Err(clap::Error::raw(ErrorKind::ArgumentConflict, format!("{op} has no {mode} mode\n")))
        })
    }

    /// Each once, and those of one mode together.
    pub fn cases(&self) -> Vec<Case> {
        let mut cases = Vec::new();
        for &mode in chosen_or_all(self.mode.as_slice()) {
            for &op in chosen_or_all(&self.ops).iter().filter(|op| op.has(mode)) {
                for &Size(size) in &self.sizes {
                    let case = Case::new(op, mode, size);
                    if !cases.contains(&case) {
                        cases.push(case);
                    }
                }
            }
        }
        cases
    }
}

fn chosen_or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}

fn parse_iterations(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("expected a whole number, at least 1")
}
