//! `tagwire bench show`: saved runs, through the same outputs and thresholds as a live one.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::outputs::{OutputFlags, Outputs};
use super::thresholds::Thresholds;
use super::verdict::Verdict;
use super::{saved, table};

#[derive(clap::Args)]
pub struct Show {
    /// What --save, --json or --csv wrote
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    thresholds: Thresholds,
}

impl Show {
    pub fn main(&self) -> Result<ExitCode> {
        self.output.check()?;
        let target = self.output.save.as_ref().and_then(|path| fs::canonicalize(path).ok());
        let mut runs = Vec::new();
        for path in &self.files {
            // It would lose the rows and fields that this version does not know.
            let is_target = target.is_some() && fs::canonicalize(path).ok() == target;
            ensure!(!is_target, "--save would overwrite {}, which is being read", path.display());
            runs.extend(saved::load(path)?);
        }
        let mut outputs = Outputs::new(&self.output);
        for (index, run) in runs.iter().enumerate() {
            if runs.len() > 1 {
                let gap = if index > 0 { "\n" } else { "" };
                outputs.remark(&format!("{gap}== {} ==\n", run.name))?;
            }
            for count in 1..=run.rows.len() {
                let _ = outputs.add(&run.rows[..count])?;
            }
            outputs.remark(&table::footer(&run.rows))?;
        }
        self.output.plot.draw(&runs)?;
        let mut verdict = Verdict::on(&runs);
        self.thresholds.judge(&runs, &mut verdict);
        Ok(verdict.status())
    }
}
