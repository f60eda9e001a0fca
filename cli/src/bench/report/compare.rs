//! `tagwire bench compare`: two saved runs, row against row.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tagwire_microbench::{Measurement, Mode, Size};

use super::matching::{Match, Side, take_matches};
use super::outputs::PlotFlag;
use super::table::paragraph;
use super::verdict::Verdict;
use super::{facts, figures, saved, units};
use crate::output;

#[derive(clap::Args)]
pub struct Compare {
    /// The saved run to compare against
    old: PathBuf,

    /// The saved run to judge
    new: PathBuf,

    /// Exit with status 3 if any row takes this much longer, such as 10%
    #[arg(long, value_name = "PERCENT", value_parser = units::parse_percent)]
    max_slowdown: Option<f64>,

    #[command(flatten)]
    plot: PlotFlag,
}

impl Compare {
    pub fn main(&self) -> Result<ExitCode> {
        let mut runs = saved::load(&self.old)?;
        let old_runs = runs.len();
        runs.extend(saved::load(&self.new)?);
        let (mut old, mut new) = (Side::new(&runs[..old_runs]), Side::new(&runs[old_runs..]));
        let mut text =
            introduction("Old: ", &self.old, &old) + &introduction("New: ", &self.new, &new);
        let matches = take_matches(&mut old, &mut new);
        text += &table(&matches);
        text += &(unmatched(&self.old, &old) + &unmatched(&self.new, &new));
        let _ = output::print(&text)?;
        self.plot.draw(&runs)?;
        ensure!(
            matches.iter().any(|pair| pair.speed().is_some()),
            "nothing to compare: no row has one counterpart of its operation, mode, size and trip"
        );
        let mut verdict = Verdict::on(&runs);
        if let Some(limit) = self.max_slowdown {
            verdict.require_whole(&runs);
            matches.iter().for_each(|pair| judge(pair, limit, &mut verdict));
        }
        Ok(verdict.status())
    }
}

fn judge(pair: &Match, limit: f64, verdict: &mut Verdict) {
    if let Some((old, new)) = pair.unlike_trips() {
        let name = name(pair.new);
        verdict.cannot_judge(format!(
            "--max-slowdown cannot judge {name}: it was {old}, and is {new}"
        ));
    }
    let slowdown = pair.speed().map(|speed| (1.0 / speed - 1.0) * 100.0);
    // Exactly the limit passes, however the division rounds.
    if let Some(slowdown) = slowdown.filter(|&slowdown| slowdown > limit + 1e-9) {
        let (name, slowdown) = (name(pair.new), units::digits(slowdown));
        verdict.miss(format!("missed --max-slowdown {limit}%: {name} takes {slowdown}% longer"));
    }
}

fn introduction(label: &str, path: &Path, side: &Side) -> String {
    let setup = [facts::setup(side.rows[0]), facts::placement(side.rows[0])].concat();
    let mut text = paragraph(label, &format!("{}: {}", path.display(), facts::list(&setup)));
    if side.repeats > 1 {
        text += &format!("     Rows repeat up to {} times; the middle one counts\n", side.repeats);
    }
    let changes = figures::counter_changes(side.rows.iter().copied());
    if !changes.is_empty() {
        text += &paragraph("     Port counters: ", &changes);
    }
    let warnings = facts::warnings(side.rows.iter().copied());
    warnings.iter().fold(text, |text, warning| text + &format!("     !! {warning}\n"))
}

fn table(matches: &[Match]) -> String {
    let Some(first) = matches.first() else { return String::new() };
    let mut everywhere = first.differences();
    everywhere
        .retain(|difference| matches.iter().all(|pair| pair.differences().contains(difference)));
    let mut text = String::new();
    if !everywhere.is_empty() {
        text += &paragraph("Differs: ", &everywhere.join("; "));
    }
    for (mode, title, names) in [
        (
            Mode::Latency,
            "Latency",
            ["op", "size", "figure", "old", "new", "old p99", "new p99", "speed"],
        ),
        (
            Mode::Rate,
            "Rate",
            ["op", "size", "figure", "old", "new", "old Gb/s", "new Gb/s", "speed"],
        ),
    ] {
        let section: Vec<_> = matches.iter().filter(|pair| pair.old.mode == mode).collect();
        if !section.is_empty() {
            text += &format!("\n{title}\n{}", line(names, ""));
            text.extend(section.iter().map(|pair| row(pair, &notes(pair, &section, &everywhere))));
        }
    }
    let logs: Vec<_> = matches.iter().filter_map(Match::speed).map(f64::ln).collect();
    if !logs.is_empty() {
        let mean = units::digits((logs.iter().sum::<f64>() / logs.len() as f64).exp());
        text += &format!("\nAbove 1x the new run is faster. The geometric mean is {mean}x.\n");
    }
    text
}

/// What tells a match from others of its operation, and what differs in it alone.
fn notes(pair: &Match, section: &[&Match], everywhere: &[String]) -> String {
    let mut notes = Vec::new();
    for other in section.iter().filter(|other| other.old.op == pair.old.op) {
        // Pages change with the size, which tells rows apart already.
        let list = if other.old.size == pair.old.size { facts::all } else { facts::shape };
        for (own, _) in facts::differences(&list(pair.old), &list(other.old)) {
            if !notes.contains(&own) {
                notes.push(own);
            }
        }
    }
    let differences = pair.differences();
    notes.retain(|own| !differences.iter().any(|change| change.starts_with(&format!("{own} ->"))));
    notes.extend(differences.into_iter().filter(|difference| !everywhere.contains(difference)));
    notes.extend((pair.old.interrupted || pair.new.interrupted).then(|| "INTERRUPTED".into()));
    notes.extend((!pair.old.verified || !pair.new.verified).then(|| "WRONG data".into()));
    notes.join(", ")
}

fn row(pair: &Match, notes: &str) -> String {
    let is_rate = pair.old.mode == Mode::Rate;
    let show = if is_rate { units::rate } else { units::time };
    let (figure, [old, new]) = match pair.figure() {
        Some((figure, old, new)) => (figure, [old, new].map(show)),
        None => ("-", ["-".into(), "-".into()]),
    };
    let [old_more, new_more] = [pair.old, pair.new].map(|row| {
        let more = if is_rate {
            figures::gbit_per_s(row).map(units::digits)
        } else {
            row.p99_ns.map(show)
        };
        more.unwrap_or("-".into())
    });
    let speed = pair.speed().map_or("-".into(), |speed| units::digits(speed) + "x");
    let (op, size) = (pair.old.op.to_string(), Size(pair.old.size).to_string());
    line([&op, &size, figure, &old, &new, &old_more, &new_more, &speed], notes)
}

fn line([op, size, figure, old, new, old_more, new_more, speed]: [&str; 8], notes: &str) -> String {
    let figures = format!("{figure:>7} {old:>9} {new:>9} {old_more:>9} {new_more:>9} {speed:>8}");
    format!("{op:<15} {size:>9} {figures}  {notes}").trim_end().to_owned() + "\n"
}

fn unmatched(path: &Path, side: &Side) -> String {
    let rows: String = side.rows.iter().map(|row| format!("  {}\n", name(row))).collect();
    if rows.is_empty() { rows } else { format!("\nOnly in {}:\n{rows}", path.display()) }
}

fn name(row: &Measurement) -> String {
    let name = format!("{} {} {}", row.op, Size(row.size), row.mode);
    let shape = facts::list(&facts::shape(row));
    if shape.is_empty() { name } else { format!("{name} ({shape})") }
}
