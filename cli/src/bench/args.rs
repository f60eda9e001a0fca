//! `tagwire bench`'s command line, and the work that it asks for.

use std::time::Duration;

use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use tagwire_microbench::{Case, Length, Mode, Op, Shape, Sizes, Team};

use super::hardware::Hardware;
use crate::two_sides::Sides;

/// The connector chooses the work.
const WORK: [&str; 7] = ["ops", "mode", "sizes", "iterations", "duration", "Shape", "progress"];
const MAX_RANKS: usize = 1024;
const MAX_THREADS: usize = 4096;

#[derive(clap::Args)]
#[command(mut_arg("listen", |flag| flag.conflicts_with_all(WORK)))]
pub struct Args {
    /// The operations to measure [default: those from put to message-handled]
    #[arg(value_name = "OP", value_delimiter = ',', ignore_case = true, value_parser = ops())]
    ops: Vec<Choice>,

    /// Only this mode [default: both]
    #[arg(long, ignore_case = true)]
    mode: Option<Mode>,

    /// Bytes per operation, as in 8,4k; 1..1m doubles, and all is 2..8m. k, m and g are powers of 1024. An atomic is always one word, and a message at most 8k
    #[arg(long, value_delimiter = ',', default_value = "8,4k,1m", allow_negative_numbers = true)]
    sizes: Vec<Sizes>,

    /// Time exactly N operations a row, in each thread [default: as many as fit into ten seconds in all]
    #[arg(long, value_name = "N", value_parser = parse_iterations, allow_negative_numbers = true)]
    iterations: Option<u64>,

    /// Run each row for about this long, as in 500ms, 10s or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_duration, conflicts_with = "iterations")]
    duration: Option<Duration>,

    #[command(flatten, next_help_heading = "Shape")]
    pub shape: Shape,

    /// Ranks in all. Those that neither send nor are the target are connected and idle [default: the senders and one]
    #[arg(long, value_name = "N", value_parser = parse_ranks, conflicts_with_all = ["listen", "connect"])]
    pub ranks: Option<usize>,

    /// Who drains the inboxes [default: TAGWIRE_PROGRESS, or caller]
    #[arg(long, value_name = "WHO", value_parser = ["caller", "spin", "sleep"], ignore_case = true)]
    pub progress: Option<String>,

    #[command(flatten, next_help_heading = "Each side")]
    pub hardware: Hardware,

    #[command(flatten)]
    pub sides: Sides,

    #[command(flatten, next_help_heading = "Results")]
    pub report: super::report::Args,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    One(Op),
    All,
}

impl Args {
    /// Refuses flags that contradict each other, or that leave a named operation with no row.
    pub fn check(&self) -> Result<(), clap::Error> {
        self.objection().map_or(Ok(()), |objection| {
            Err(clap::Error::raw(ErrorKind::ArgumentConflict, objection + "\n"))
        })
    }

    fn objection(&self) -> Option<String> {
        let (cases, senders) = (self.cases(), self.shape.senders);
        let is_named = |op| self.ops.contains(&Choice::One(op));
        let is_lost = |case: &Case| {
            cases.is_empty() || is_named(case.op) && cases.iter().all(|it| it.op != case.op)
        };
        // The objection to a mode that the operation has says more.
        let lost = self
            .wishes()
            .filter(is_lost)
            .min_by_key(|case| (!case.op.has(case.mode), case.mode != Mode::Rate));
        if let Some(case) = lost {
            case.objection()
        } else if self.sides.are_wanted() && senders > 1 {
            Some(
                "--connect has one sender; for more, start `tagwire bench` with mpirun or srun"
                    .into(),
            )
        } else if self.ranks.is_some_and(|ranks| ranks <= senders) {
            Some(format!("--senders {senders} needs at least {} --ranks", senders + 1))
        } else if self.ranks_to_start() * self.shape.threads > MAX_THREADS {
            Some(format!("the ranks can have {MAX_THREADS} --threads in all"))
        } else {
            let handled = cases.iter().filter(|case| case.is_handled()).count();
            (handled > Team::MAX_HANDLED).then(|| {
                format!("{handled} rows need a handler, and a run has {}", Team::MAX_HANDLED)
            })
        }
    }

    /// Each once, and those of one mode together. Those that the shape does not fit are left out.
    pub fn cases(&self) -> Vec<Case> {
        let mut seen = std::collections::HashSet::new();
        let is_new = |case: &Case| seen.insert((case.op as usize, case.mode as usize, case.size));
        self.wishes().filter(|case| case.objection().is_none()).filter(is_new).collect()
    }

    fn wishes(&self) -> impl Iterator<Item = Case> {
        let modes = self.mode.as_ref().map_or(Mode::value_variants(), std::slice::from_ref);
        let named = self.ops.iter().flat_map(|choice| match choice {
            Choice::One(op) => std::slice::from_ref(op),
            Choice::All => Op::value_variants(),
        });
        let ops = named.chain(if self.ops.is_empty() { Op::usual() } else { &[] });
        let rows = modes.iter().flat_map(move |&mode| ops.clone().map(move |&op| (op, mode)));
        rows.flat_map(move |(op, mode)| {
            let sizes = self.sizes.iter().flat_map(|sizes| &sizes.0);
            sizes.map(move |&size| Case::new(op, mode, size).shaped(self.shape))
        })
    }

    /// That of each row, if one was chosen.
    pub fn length(&self) -> Option<Length> {
        self.iterations.map(Length::Iterations).or(self.duration.map(Length::Time))
    }

    pub fn ranks_to_start(&self) -> usize {
        self.ranks.unwrap_or(self.shape.senders + 1)
    }
}

fn ops() -> impl TypedValueParser<Value = Choice> {
    let each = Op::value_variants().iter().filter_map(Op::to_possible_value);
    PossibleValuesParser::new(each.chain([PossibleValue::new("all").help("Every one of these")]))
        .map(|name| Op::from_str(&name, true).map_or(Choice::All, Choice::One))
}

fn parse_iterations(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("expected a whole number, at least 1")
}

/// A bare number is in seconds, as for perftest.
fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.or_else(|| humantime::parse_duration(text).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a time above 0, such as 500ms, 10s or 2h")
}

fn parse_ranks(text: &str) -> Result<usize, String> {
    let ranks = text.parse().ok().filter(|ranks| (2..=MAX_RANKS).contains(ranks));
    ranks.ok_or_else(|| format!("expected a number from 2 to {MAX_RANKS}"))
}
