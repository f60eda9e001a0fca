//! Where rows go: standard output, a saved file and a plot.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};
use tagwire_microbench::Measurement;

use super::run::Run;
use super::saved::Format;
use super::{facts, plot, table};
use crate::output;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,

    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,

    /// Also write each row to FILE.jsonl or FILE.csv
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(saved_file))]
    pub save: Option<PathBuf>,

    #[command(flatten)]
    pub plot: PlotFlag,
}

impl OutputFlags {
    pub fn check(&self) -> Result<()> {
        self.save.iter().chain(&self.plot.plot).try_for_each(|path| require_writable(path))
    }

    pub fn has_files(&self) -> bool {
        self.save.is_some() || self.plot.plot.is_some()
    }

    fn format(&self) -> Option<Format> {
        self.json.then_some(Format::Json).or(self.csv.then_some(Format::Csv))
    }
}

#[derive(clap::Args)]
pub struct PlotFlag {
    /// Plot latency and bandwidth against size
    #[arg(long, value_name = "FILE.svg", value_parser = PathBufValueParser::new().try_map(svg_file))]
    plot: Option<PathBuf>,
}

impl PlotFlag {
    pub fn draw(&self, runs: &[Run]) -> Result<()> {
        let Some(path) = &self.plot else { return Ok(()) };
        match plot::svg(runs)? {
            Some(svg) => fs::write(path, svg).with_context(|| cannot_write(path))?,
            None => {
                crate::report(format_args!("no row has a figure to plot in {}", path.display()))
            }
        }
        Ok(())
    }
}

pub struct Outputs<'a> {
    flags: &'a OutputFlags,
    /// Opened for the first row, so that a run that has none leaves an older file alone.
    file: Option<File>,
    is_first: bool,
}

impl<'a> Outputs<'a> {
    pub fn new(flags: &'a OutputFlags) -> Self {
        Self { flags, file: None, is_first: true }
    }

    /// Saves and prints the last of a run's rows so far. Breaks if nobody reads standard output.
    pub fn add(&mut self, rows: &[Measurement]) -> Result<ControlFlow<()>> {
        let Some(row) = rows.last() else { return Ok(ControlFlow::Continue(())) };
        let is_first = std::mem::take(&mut self.is_first);
        if let Some(path) = &self.flags.save {
            let line = Format::of(path).unwrap_or(Format::Json).encode(row, is_first)?;
            self.save(path, &line).with_context(|| cannot_write(path))?;
        }
        if let Some(failure) = &row.failure {
            let failure = facts::printable(failure);
            crate::report(format_args!("{} of {} bytes: {failure}", row.op, row.size));
        }
        output::print(&match self.flags.format() {
            Some(format) => format.encode(row, is_first)?,
            None => table::last_row(rows),
        })
    }

    /// Prints `text` if the output is for people.
    pub fn remark(&self, text: &str) -> Result<()> {
        if self.flags.format().is_some() { Ok(()) } else { output::print(text).map(drop) }
    }

    fn save(&mut self, path: &Path, line: &str) -> io::Result<()> {
        let file = self.file.take().map_or_else(|| File::create(path), Ok)?;
        self.file.insert(file).write_all(line.as_bytes())
    }
}

/// Leaves the file as it was, or absent.
fn require_writable(path: &Path) -> Result<()> {
    let outcome = match File::create_new(path) {
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            OpenOptions::new().append(true).create(true).open(path).map(drop)
        }
        Err(error) => Err(error),
    };
    outcome.with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn saved_file(path: PathBuf) -> Result<PathBuf, &'static str> {
    Format::of(&path).map(|_| path).ok_or("the name must end in .jsonl, .json or .csv")
}

fn svg_file(path: PathBuf) -> Result<PathBuf, &'static str> {
    let is_svg = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"));
    is_svg.then_some(path).ok_or("a plot is SVG, so the name must end in .svg")
}
