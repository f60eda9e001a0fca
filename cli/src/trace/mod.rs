//! `tagwire trace merge`: the ranks of a job on one timeline.

mod rank_file;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rank_file::RankFile;
use serde_json::json;

use crate::report;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put the traces of a job's ranks on one timeline
    Merge {
        /// The folder that TAGWIRE_TRACE named
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Where to write [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// The job, as in its files' names [default: the latest]
        #[arg(long, value_name = "ID")]
        job: Option<String>,
    },
}

pub fn main(Command::Merge { folder, output, job }: &Command) -> Result<ExitCode> {
    let ranks = choose_job(folder, job.as_deref())?;
    let outcome = match output {
        Some(path) => {
            let is_input = path.is_file() && RankFile::open(path).is_ok_and(|file| file.is_some());
            ensure!(!is_input, "{} is a rank's trace; name another output", path.display());
            let file = File::create(path);
            merge(&ranks, file.with_context(|| format!("cannot create {}", path.display()))?)
        }
        None => merge(&ranks, io::stdout().lock()),
    };
    let is_unread = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    };
    match outcome {
        Err(error) if !is_unread(&error) => Err(error.context("cannot merge the traces")),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Its files, in rank order.
fn choose_job(folder: &Path, job: Option<&str>) -> Result<Vec<RankFile>> {
    let unreadable = |path: &Path| format!("cannot read {}", path.display());
    let mut files = Vec::new();
    for entry in folder.read_dir().with_context(|| unreadable(folder))? {
        let path = entry.with_context(|| unreadable(folder))?.path();
        if path.extension().is_some_and(|extension| extension == "json") && path.is_file() {
            files.extend(RankFile::open(&path).with_context(|| unreadable(&path))?);
        }
    }
    let latest = files.iter().max_by_key(|file| file.wall);
    let latest = latest.with_context(|| format!("{} holds no rank's trace", folder.display()))?;
    let chosen = job.map_or_else(|| latest.job.clone(), str::to_ascii_lowercase);
    let jobs: BTreeSet<_> = files.iter().map(|file| file.job.clone()).collect();
    let list = Vec::from_iter(jobs.iter().cloned()).join(", ");
    ensure!(jobs.contains(&chosen), "{} holds no job {chosen}, only {list}", folder.display());
    if job.is_none() && jobs.len() > 1 {
        report(format_args!("merging the latest job, {chosen}; --job chooses among {list}"));
    }
    files.retain(|file| file.job == chosen);
    files.sort_by_key(|file| file.rank);
    files.dedup_by_key(|file| file.rank);
    if files.len() < files[0].size {
        report(format_args!("only {} of {} ranks have a trace here", files.len(), files[0].size));
    }
    Ok(files)
}

fn merge(ranks: &[RankFile], out: impl Write) -> Result<()> {
    // One offset for each node, so that its ranks stay exactly as their shared clock saw them.
    let mut offsets = BTreeMap::new();
    for file in ranks {
        offsets.entry(&file.boot).or_insert(file.wall - file.monotonic);
    }
    let start = ranks.iter().map(|file| file.monotonic + offsets[&file.boot]).min().unwrap_or(0);
    let about = json!({ "job": ranks[0].job, "ranks": ranks.len(), "wall_ns": start as u64 });
    let (mut out, mut comma) = (BufWriter::new(out), "");
    write!(out, "{{\"displayTimeUnit\":\"ns\",\"otherData\":{about},\"traceEvents\":[")?;
    for file in ranks {
        let damaged = file.copy_events(offsets[&file.boot] - start, |event| {
            write!(out, "{}\n{event}", std::mem::replace(&mut comma, ","))
        })?;
        if damaged > 0 {
            report(format_args!("{}: damaged lines left out: {damaged}", file.path.display()));
        }
    }
    writeln!(out, "\n]}}")?;
    Ok(out.flush()?)
}
