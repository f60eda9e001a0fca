//! Latency and bandwidth against size, as SVG.

mod axis;
mod panel;
mod pen;

use anyhow::Result;
use indexmap::IndexSet;
use plotters::prelude::*;
use tagwire_microbench::{Measurement, Mode, Size};

use super::run::{self, Run, Sweep};
use super::{facts, figures, units};
use axis::Sizes;
use panel::{CHART_WIDTH, Panel, Point, Series};
use pen::{Pen, font};

const TITLE_HEIGHT: u32 = 44;
const CAPTION_LINE: u32 = 18;
const WARNING: RGBColor = RGBColor(0xc0, 0x1c, 0x28);

/// What to plot of a row, and the p99 to draw above it.
type Reading = fn(&Measurement) -> (Option<f64>, Option<f64>);

/// None if no row has a figure.
pub fn svg(runs: &[Run]) -> Result<Option<String>> {
    let panels = panels(runs);
    let Some(width) = panels.iter().map(|panel| panel.size().0).max() else { return Ok(None) };
    let width = width.max(CHART_WIDTH + 140);
    let sizes = Sizes::new(panels.iter().flat_map(Panel::points).map(|point| point.size));
    let caption = caption(runs, width as usize / 7);
    let mut top = TITLE_HEIGHT + CAPTION_LINE * caption.len() as u32;
    let height = top + panels.iter().map(|panel| panel.size().1).sum::<u32>();

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
    // A page with a dark theme would show through.
    area.fill(&WHITE)?;
    area.draw_text(&title(runs), &font(23), (20, 16))?;
    for ((line, colour), index) in caption.iter().zip(0..) {
        let y = TITLE_HEIGHT + CAPTION_LINE * index;
        area.draw_text(line, &font(15).color(colour), (20, y as i32))?;
    }
    for panel in &panels {
        panel.draw(&area, top, &sizes)?;
        top += panel.size().1;
    }
    area.present()?;
    drop(area);
    Ok(Some(svg))
}

fn title(runs: &[Run]) -> String {
    let name = |row: &Measurement| {
        let software = if row.software { " (software device)" } else { "" };
        facts::list(&facts::fabric(row)[..1]) + software
    };
    let fabrics: Vec<_> =
        run::rows_of(runs).map(name).collect::<IndexSet<_>>().into_iter().collect();
    match fabrics.len() {
        ..=2 => format!("tagwire bench: {}", fabrics.join(" and ")),
        count => format!("tagwire bench: {count} devices"),
    }
}

/// What the rows of each run share, then the warnings.
fn caption(runs: &[Run], columns: usize) -> Vec<(String, RGBColor)> {
    let mut lines = Vec::new();
    for run in runs {
        let mut text = if runs.len() > 1 { format!("{}: ", run.name) } else { String::new() };
        let of_all = shared_facts(run.rows.iter());
        text += &facts::list(&of_all);
        let mut of_rates = shared_facts(run.rows.iter().filter(|row| row.mode == Mode::Rate));
        of_rates.retain(|fact| !of_all.contains(fact) && !fact.is_usual && fact.text.is_some());
        if !of_rates.is_empty() {
            text += &format!("; rates with {}", facts::list(&of_rates));
        }
        let wrapped = textwrap::wrap(&text, columns);
        lines.extend(wrapped.into_iter().map(|line| (line.into_owned(), pen::INK)));
    }
    let latencies = run::rows_of(runs).filter(|row| row.mode == Mode::Latency);
    if let Some(clock) = figures::dominant_clock_ns(latencies) {
        let note =
            format!("Medians and p99 include up to {} for reading the clock", units::time(clock));
        lines.push((note, pen::INK));
    }
    let mut warnings = facts::warnings(run::rows_of(runs));
    if run::rows_of(runs).any(|row| !row.verified) {
        warnings.push("WRONG DATA: verification failed");
    }
    if run::rows_of(runs).any(|row| row.interrupted) {
        warnings.push("INTERRUPTED: the run did not finish");
    }
    lines.extend(warnings.into_iter().map(|warning| (warning.into(), WARNING)));
    lines
}

fn shared_facts<'a>(rows: impl Iterator<Item = &'a Measurement>) -> Vec<facts::Fact> {
    let keep_shared = |mut shared: Vec<facts::Fact>, other: Vec<_>| {
        shared.retain(|fact| other.contains(fact));
        shared
    };
    rows.map(facts::all).reduce(keep_shared).unwrap_or_default()
}

fn panels(runs: &[Run]) -> Vec<Panel> {
    let (latencies, rates) = (run::sweeps(runs, Mode::Latency), run::sweeps(runs, Mode::Rate));
    let pens = Pens::new(latencies.iter().chain(&rates));
    let panel = |title: &str, show, sweeps: &[Sweep], of: Reading| {
        let series: Vec<_> =
            sweeps.iter().filter_map(|sweep| series(sweep, pens.of(sweep), of)).collect();
        (!series.is_empty()).then(|| Panel { title: title.into(), show, series })
    };
    let mut timed = latencies.iter().flat_map(|sweep| &sweep.rows).filter(|row| !row.interrupted);
    // The first release saved no median, and means can be held only against means.
    let medians = timed.all(|row| row.median_ns.is_some());
    let latency =
        panel("Latency: median", units::time, &latencies, |row| (row.median_ns, row.p99_ns))
            .filter(|_| medians)
            .or_else(|| {
                panel("Latency: mean", units::time, &latencies, |row| (figures::mean_ns(row), None))
            });
    let bits =
        |gbit_per_s| units::scaled(gbit_per_s * 1e9, &["b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"]);
    let rate =
        panel("Bandwidth", bits, &rates, |row| (figures::gbit_per_s(row), None)).or_else(|| {
            panel("Messages a second", units::rate, &rates, |row| (figures::ops_per_s(row), None))
        });
    latency.into_iter().chain(rate).collect()
}

fn series(sweep: &Sweep, pen: Pen, of: Reading) -> Option<Series> {
    let is_drawable = |value: &f64| value.is_finite() && *value > 0.0;
    let point = |row: &&Measurement| {
        let (value, p99) = of(row);
        Some(Point {
            size: row.size,
            value: value.filter(is_drawable)?,
            p99: p99.filter(is_drawable),
        })
    };
    let (smallest, largest) = (sweep.rows.first()?, sweep.rows.last()?);
    let mut label = [&[largest.op.to_string()], &sweep.variant[..]].concat().join(", ");
    label += &match (facts::trip(largest), facts::trip(smallest)) {
        (Some(trip), Some(other)) if other != trip => {
            format!(" ({trip}; {}: {other})", Size(smallest.size))
        }
        (Some(trip), _) => format!(" ({trip})"),
        (None, _) => String::new(),
    };
    let points: Vec<_> = sweep.rows.iter().filter_map(point).collect();
    (!points.is_empty()).then_some(Series { label, pen, points })
}

/// Gives a sweep the same pen in every panel. Two variants of several operations share a colour.
struct Pens {
    ops: IndexSet<String>,
    variants: IndexSet<Vec<String>>,
    sweeps: IndexSet<(String, Vec<String>)>,
}

impl Pens {
    fn new<'a>(sweeps: impl Iterator<Item = &'a Sweep<'a>>) -> Self {
        let sweeps: IndexSet<_> = sweeps.map(Self::key).collect();
        let (ops, variants) = sweeps.iter().cloned().unzip();
        Self { ops, variants, sweeps }
    }

    fn of(&self, sweep: &Sweep) -> Pen {
        let key = Self::key(sweep);
        let is_paired = self.variants.len() == 2 && self.ops.len() > 1;
        let number =
            if is_paired { self.ops.get_index_of(&key.0) } else { self.sweeps.get_index_of(&key) };
        Pen { number: number.unwrap_or(0), is_baseline: is_paired && self.variants[0] == key.1 }
    }

    fn key(sweep: &Sweep) -> (String, Vec<String>) {
        (sweep.rows[0].op.to_string(), sweep.variant.clone())
    }
}
