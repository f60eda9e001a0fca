//! What `tagwire bench` shows and saves. Figures come from saved rows, so no test asserts a speed.

mod compare;
mod interrupt;
mod live;
mod plot;
mod saved;
mod table;
mod thresholds;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::launch::Outcome;
use crate::{finish, tagwire};

/// What version 0.1.0 printed for `--json`.
const RELEASED: &str = include_str!("released.jsonl");

/// The working folder of one test.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(name: &str, rows: &[Value]) -> Self {
        let folder = Self::new();
        folder.save(name, rows);
        folder
    }

    fn save(&self, name: &str, rows: &[Value]) {
        self.write(name, rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn rows(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = tagwire(&format!("bench {arguments}"));
        command.current_dir(&self.0);
        command
    }

    fn bench(&self, arguments: &str) -> Outcome {
        finish(&mut self.command(arguments))
    }

    /// What it prints, in sorted lines, with each run of spaces as one. It must succeed quietly.
    #[track_caller]
    fn text(&self, arguments: &str) -> String {
        let outcome = self.bench(arguments);
        assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""), "{arguments}");
        let line = |line: &String| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
        outcome.lines.iter().map(line).collect()
    }
}

/// A row of a NIC that takes `ns` for each operation.
fn row(op: &str, mode: &str, size: usize, ns: f64) -> Value {
    json!({
        "format_version": 1, "op": op, "transport": "verbs", "device": "mlx5_0", "software": false,
        "pages": "huge", "mode": mode, "trip": (mode == "latency").then_some("one-way"),
        "size": size, "iterations": 1000, "ns_per_op": ns, "verified": true,
        "min_ns": ns / 2.0, "median_ns": ns, "p99_ns": 2.0 * ns, "p999_ns": 3.0 * ns,
        "max_ns": 4.0 * ns, "clock_ns": 20.0, "ops_per_s": 1e9 / ns,
        "gbit_per_s": 8.0 * size as f64 / ns, "depth": if mode == "rate" { 64 } else { 1 },
        "threads": 1, "version": "0.1.0", "host": "a", "peer_host": "b", "mtu": 4096,
        "link": "InfiniBand, 200 Gb/s", "page_size": 2 << 20, "cores": "2", "peer_cores": "3",
        "port_counters": { "port_ack_timeouts": 0 },
    })
}

fn with(mut row: Value, changes: Value) -> Value {
    row.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    row
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in\n{text}"));
}
