//! Measurements as a table for people, a row at a time.

use tagwire_microbench::{Measurement, Mode, Size};

use super::facts::{self, Fact};
use super::{figures, units};

const WIDTH: usize = 110;

/// What is due before the last of `rows`, and that row.
pub fn last_row(rows: &[Measurement]) -> String {
    let [earlier @ .., row] = rows else { return String::new() };
    let section = earlier.iter().rev().take_while(|earlier| earlier.mode == row.mode).last();
    let mut text = if earlier.is_empty() { header(row) } else { String::new() };
    for warning in facts::warnings([row]) {
        if !facts::warnings(earlier).contains(&warning) {
            text += &format!("!! {warning}\n");
        }
    }
    if section.is_none() {
        text += &heading(row);
    }
    let mut line = line(row.mode, &cells(row));
    for note in notes(row, &rows[0], section.unwrap_or(row)) {
        line += &format!(", {note}");
    }
    text + &line + "\n"
}

/// What can be said only when the run has ended.
pub fn footer(rows: &[Measurement]) -> String {
    let mut text = String::new();
    if let Some(clock) = figures::dominant_clock_ns(rows) {
        let note = format!(
            "Reading the clock adds up to {} to each sample, a quarter or more of this median. \
             The mean and the rates are timed without it.",
            units::time(clock)
        );
        text += &paragraph("* ", &note);
    }
    if rows.iter().any(|row| row.device.is_some()) {
        let changes = figures::counter_changes(rows);
        let summary = match changes.as_str() {
            _ if rows.iter().all(|row| row.port_counters.is_empty()) => "none was recorded",
            "" => "none changed",
            changes => changes,
        };
        text += &paragraph("Port error and retransmit counters: ", summary);
    }
    if text.is_empty() { text } else { format!("\n{text}") }
}

/// Wrapped, and indented under its first word.
pub fn paragraph(label: &str, text: &str) -> String {
    let indent = " ".repeat(label.len());
    let options = textwrap::Options::new(WIDTH).initial_indent(label).subsequent_indent(&indent);
    let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options) + "\n"
}

fn header(row: &Measurement) -> String {
    let machine = [facts::hosts(row), facts::placement(row)].concat();
    paragraph("Transport: ", &facts::list(&facts::fabric(row)))
        + &paragraph("Set-up:    ", &facts::list(&machine))
}

fn heading(row: &Measurement) -> String {
    let (title, figures) = match row.mode {
        Mode::Latency => ("Latency", ["min", "median ", "mean", "p99", "p99.9", "max", "measured"]),
        Mode::Rate => {
            ("Rate", ["mean", "messages", "Gb/s", "GB/s", "burst median ", "burst p99", ""])
        }
    };
    let shape = facts::list(&facts::shape(row));
    let names = [&["op", "size", "iterations"][..], &figures, &["data"]].concat();
    let title = if shape.is_empty() {
        format!("{title}\n")
    } else {
        paragraph(&format!("{title}: "), &shape)
    };
    format!("\n{title}{}\n", line(row.mode, &names))
}

fn cells(row: &Measurement) -> Vec<String> {
    let cell = |value: Option<f64>, show: fn(f64) -> String| value.map_or("-".into(), show);
    let time = |value| cell(value, units::time);
    let median = time(row.median_ns) + if figures::clock_dominates(row) { "*" } else { " " };
    let (mean, gbit_per_s) = (time(figures::mean_ns(row)), figures::gbit_per_s(row));
    let figures = match row.mode {
        Mode::Latency => [
            time(row.min_ns),
            median,
            mean,
            time(row.p99_ns),
            time(row.p999_ns),
            time(row.max_ns),
            facts::trip(row).unwrap_or("call").into(),
        ],
        Mode::Rate => [
            mean,
            cell(figures::ops_per_s(row), units::rate),
            cell(gbit_per_s, units::digits),
            cell(gbit_per_s.map(|bits| bits / 8.0), units::digits),
            median,
            time(row.p99_ns),
            String::new(),
        ],
    };
    let case = [row.op.to_string(), Size(row.size).to_string(), row.iterations.to_string()];
    let data = if row.verified { "verified" } else { "WRONG" };
    case.into_iter().chain(figures).chain([data.into()]).collect()
}

/// How a row departs from the header and its heading, and what happened during it.
fn notes(row: &Measurement, first: &Measurement, section: &Measurement) -> Vec<String> {
    let own = |list: fn(&Measurement) -> Vec<Fact>, shown| {
        facts::differences(&list(row), &list(shown)).into_iter().map(|(own, _)| own)
    };
    let mut notes: Vec<_> =
        own(facts::shape, section).chain(own(facts::placement, first)).collect();
    if let events @ 1.. = figures::port_events(row) {
        notes.push(format!("port counters +{events}"));
    }
    notes.extend(row.interrupted.then(|| "INTERRUPTED".into()));
    notes
}

fn line(mode: Mode, cells: &[impl AsRef<str>]) -> String {
    let widths = match mode {
        Mode::Latency => [9, 10, 8, 9, 7, 8, 8, 8, 10],
        Mode::Rate => [9, 10, 8, 10, 9, 9, 14, 9, 0],
    };
    let [op, figures @ .., data] = cells else { return String::new() };
    let figures = figures.iter().zip(widths).filter(|&(_, width)| width > 0);
    let figures: String =
        figures.map(|(cell, width)| format!(" {:>width$}", cell.as_ref())).collect();
    format!("{:<15}{figures} {}", op.as_ref(), data.as_ref())
}
