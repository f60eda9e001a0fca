//! `TAGWIRE_TRACE`, `TAGWIRE_STATS` and `tagwire trace merge`. The ranks are this program again.

#[path = "../run/launch.rs"]
#[expect(dead_code, reason = "the rest is for `tagwire run`")]
mod launch;
mod merge;
mod ranks;
mod stats;
mod trace;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use launch::{Launch, Outcome, TAGWIRE};
use serde_json::Value;

/// Made by the engine, and removed by the test.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        Self(env::temp_dir().join(format!("tagwire \"{name}\" é {}", std::process::id())))
    }

    fn trace(&self, ranks: usize, scenario: &str) -> Outcome {
        finish(job(ranks, scenario).env("TAGWIRE_TRACE", &self.0))
    }

    /// By job and rank.
    fn files(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.0.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
        paths.sort();
        paths
    }

    fn events(&self) -> Vec<Value> {
        self.files().iter().flat_map(|path| events(path)).collect()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

const AS_RANK: [&str; 4] = ["--exact", "ranks::rank", "--nocapture", "--quiet"];

fn job(ranks: usize, scenario: &str) -> Command {
    let mut command = Command::new(TAGWIRE);
    command.args(["run", "-n", &ranks.to_string()]).arg(env::current_exe().unwrap()).args(AS_RANK);
    command.env("SCENARIO", scenario).env_remove("TAGWIRE_TRACE").env_remove("TAGWIRE_STATS");
    command
}

fn finish(command: &mut Command) -> Outcome {
    Launch::start(command).finish()
}

#[track_caller]
fn assert_quiet(outcome: Outcome) {
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
}

fn events(path: &Path) -> Vec<Value> {
    let mut trace: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    serde_json::from_value(trace["traceEvents"].take()).unwrap()
}

/// Without the ends of async pairs.
fn named<'a>(events: &'a [Value], name: &'a str) -> impl Iterator<Item = &'a Value> {
    events.iter().filter(move |event| event["name"] == name && event["ph"] != "e")
}

fn nanoseconds(time: &Value) -> i64 {
    (time.as_f64().unwrap() * 1000.0).round() as i64
}
