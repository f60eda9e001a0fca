//! Saved runs: JSON lines and CSV, written and read.

mod csv;
mod json;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tagwire_microbench::Measurement;

use super::facts;
use super::run::Run;

/// The newest that this program understands.
const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Csv,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "jsonl" | "json" | "ndjson" => Some(Self::Json),
            "csv" => Some(Self::Csv),
            _ => None,
        }
    }

    /// The row's line, after the header if that is due.
    pub fn encode(self, row: &Measurement, is_first: bool) -> Result<String> {
        match self {
            Self::Json => Ok(serde_json::to_string(row)? + "\n"),
            Self::Csv => csv::encode(row, is_first),
        }
    }
}

/// The runs in a file. Says on stderr what had to be left out.
pub fn load(path: &Path) -> Result<Vec<Run>> {
    let name = facts::printable(&path.display().to_string());
    let mut reading = Reading(Run { name: name.clone(), ..Run::default() });
    reading.read(path).with_context(|| format!("cannot read {name}"))?;
    Ok(reading.0.split())
}

/// What both formats do with what they find.
struct Reading(Run);

impl Reading {
    fn read(&mut self, path: &Path) -> Result<()> {
        let bytes = fs::read(path)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        // `--csv >results.txt` and a pipe have no extension to go by.
        match text.trim_start().chars().next() {
            None | Some('{' | '[') => json::read(&text, self)?,
            Some(_) => csv::read(&text, self)?,
        }
        ensure!(!self.0.rows.is_empty(), "it has no row that can be shown");
        Ok(())
    }

    /// `version` is looked at first, since a row of another format may fail in any way, or in none.
    fn add(&mut self, place: &str, version: Option<u64>, row: Result<Measurement>) -> Result<()> {
        let version = version.with_context(|| {
            format!(
                "{place} is no result of `tagwire bench`: it has no whole number as format_version"
            )
        })?;
        ensure!(
            version <= FORMAT_VERSION,
            "{place} has format version {version}, and this tagwire reads up to {FORMAT_VERSION}; \
             open it with a newer one"
        );
        match row {
            Ok(row) => self.0.rows.push(row),
            // Operations and the like are added without a new version. Serde has no kind for this.
            Err(error) => match error.to_string().split_once("unknown variant ") {
                Some((_, rest)) => {
                    let name = facts::printable(rest.split(", expected").next().unwrap_or(rest));
                    self.leave_out(&format!(
                        "{place} has {name}, which this tagwire does not know"
                    ));
                }
                None => return Err(error.context(place.to_owned())),
            },
        }
        Ok(())
    }

    fn cut_off(&mut self, line: usize) {
        self.leave_out(&format!("the file is cut off in the row at line {line}"));
    }

    fn leave_out(&mut self, why: &str) {
        crate::report(format_args!("{}: {why}; that row is left out", self.0.name));
        self.0.has_gaps = true;
    }
}
