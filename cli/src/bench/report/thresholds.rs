//! Limits that a run must keep, for acceptance scripts.

use tagwire_microbench::{Case, Measurement, Mode, Op, Size};

use super::run::{self, Run};
use super::verdict::Verdict;
use super::{figures, units};

#[derive(clap::Args)]
#[command(next_help_heading = "Thresholds (exit status 3 if one is missed)")]
pub struct Thresholds {
    /// The least bandwidth of each operation at its best size, such as 90Gb/s or 11GB/s
    #[arg(long, value_name = "BANDWIDTH", value_parser = units::parse_bandwidth)]
    min_bandwidth: Option<f64>,

    /// The least messages a second of each operation at its best size, such as 5M
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate)]
    min_rate: Option<f64>,

    /// The greatest median latency of each operation at its best size, such as 2us
    #[arg(long, value_name = "TIME", value_parser = units::parse_time)]
    max_latency: Option<f64>,

    /// The greatest 99th percentile of each operation's latency at its best size
    #[arg(long, value_name = "TIME", value_parser = units::parse_time)]
    max_p99: Option<f64>,

    /// How much the ports' error and retransmit counters may grow over the run, in all. Congestion notices do not count
    #[arg(long, value_name = "N")]
    max_port_errors: Option<u64>,
}

/// A figure that can be limited: a rate from below, and a latency from above.
struct Figure {
    flag: &'static str,
    mode: Mode,
    covers: fn(Op) -> bool,
    /// The rows that it covers.
    needs: &'static str,
    of: fn(&Measurement) -> Option<f64>,
    show: fn(f64) -> String,
}

const BANDWIDTH: Figure = Figure {
    flag: "--min-bandwidth",
    covers: |op| Case::new(op, Mode::Rate, 0).size != Case::new(op, Mode::Rate, 64).size,
    needs: "a rate row of an operation that takes a size",
    of: figures::gbit_per_s,
    show: units::bandwidth,
    ..RATE
};
const RATE: Figure = Figure {
    flag: "--min-rate",
    mode: Mode::Rate,
    covers: |_| true,
    needs: "a rate row",
    of: figures::ops_per_s,
    show: units::rate,
};
const MEDIAN: Figure = Figure {
    flag: "--max-latency",
    mode: Mode::Latency,
    covers: |_| true,
    needs: "a latency row",
    of: |row| row.median_ns,
    show: units::time,
};
const P99: Figure = Figure { flag: "--max-p99", of: |row| row.p99_ns, ..MEDIAN };

impl Thresholds {
    pub fn are_set(&self) -> bool {
        self.limits().next().is_some() || self.need_a_port()
    }

    pub fn need_a_port(&self) -> bool {
        self.max_port_errors.is_some()
    }

    /// The complaint about a threshold that would apply to none of this work.
    pub fn unused(&self, work: impl Iterator<Item = (Op, Mode)> + Clone) -> Option<String> {
        let applies = |figure: &Figure| {
            work.clone().any(|(op, mode)| mode == figure.mode && (figure.covers)(op))
        };
        let (figure, _) = self.limits().find(|(figure, _)| !applies(figure))?;
        Some(format!("{} applies to no row: it needs {}", figure.flag, figure.needs))
    }

    pub fn judge(&self, runs: &[Run], verdict: &mut Verdict) {
        if !self.are_set() {
            return;
        }
        verdict.require_whole(runs);
        if let Some(complaint) = self.unused(run::rows_of(runs).map(|row| (row.op, row.mode))) {
            verdict.cannot_judge(complaint);
        }
        self.limits().for_each(|(figure, limit)| figure.judge(limit, runs, verdict));
        if let Some(limit) = self.max_port_errors {
            runs.iter().for_each(|run| judge_port_errors(limit, run, verdict));
        }
    }

    fn limits(&self) -> impl Iterator<Item = (Figure, f64)> {
        let limits = [self.min_bandwidth, self.min_rate, self.max_latency, self.max_p99];
        let all = [BANDWIDTH, RATE, MEDIAN, P99].into_iter().zip(limits);
        all.filter_map(|(figure, limit)| Some((figure, limit?)))
    }
}

impl Figure {
    fn judge(&self, limit: f64, runs: &[Run], verdict: &mut Verdict) {
        let Self { flag, show, .. } = self;
        let merit = |value: f64| if self.mode == Mode::Rate { value } else { -value };
        let sweeps = run::sweeps(runs, self.mode);
        for sweep in sweeps.iter().filter(|sweep| (self.covers)(sweep.rows[0].op)) {
            // An empty transfer is too easy to stand for the other sizes.
            let rows = sweep.rows.iter().filter(|row| row.size > 0 || sweep.rows.len() == 1);
            let values =
                rows.filter_map(|row| Some((row, (self.of)(row).filter(|it| it.is_finite())?)));
            let Some((row, best)) = values.max_by(|a, b| merit(a.1).total_cmp(&merit(b.1))) else {
                let name = sweep.name_of(sweep.rows[0]);
                verdict.cannot_judge(format!("{flag} cannot judge {name}: it lacks that figure"));
                continue;
            };
            if merit(best) < merit(limit) {
                // Rounding must not make a miss look like a tie.
                let is_close = show(best) == show(limit);
                let found =
                    if is_close { "just misses it".into() } else { format!("has {}", show(best)) };
                let among = if sweep.rows.len() > 1 { ", and is its best size" } else { "" };
                verdict.miss(format!(
                    "missed {flag} {}: {} {found}{among}",
                    show(limit),
                    sweep.name_of(row)
                ));
            }
        }
    }
}

fn judge_port_errors(limit: u64, run: &Run, verdict: &mut Verdict) {
    let of_run = if run.name.is_empty() { String::new() } else { format!(" of {}", run.name) };
    if run.rows.iter().all(|row| row.port_counters.is_empty()) {
        return verdict.cannot_judge(format!(
            "--max-port-errors applies to no row{of_run}: it needs an RDMA port's counters"
        ));
    }
    if run.rows.iter().map(figures::port_errors).fold(0, u64::saturating_add) > limit {
        for row in run.rows.iter().filter(|row| figures::port_errors(row) > 0) {
            let (size, changes) = (Size(row.size), figures::counter_changes([row]));
            let name = format!("{} {size} {}{of_run}", row.op, row.mode);
            verdict.miss(format!("missed --max-port-errors {limit}: {name} has {changes}"));
        }
    }
}
