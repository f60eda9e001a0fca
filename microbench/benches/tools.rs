//! What watching costs the thread that posts: with counters on, and with a trace.
//!
//! It times bursts itself, since what a trace costs depends on whether its writer keeps up.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use tagwire::{Engine, Settings, tool};

/// So short that few are interrupted, even on a busy machine.
const BURST: u32 = 512;
const BURSTS_BETWEEN_RESTS: u32 = 40;
/// Enough for the writer to empty the buffers.
const REST: Duration = Duration::from_millis(60);

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Unwatched,
    Counters,
    Bursts,
    Saturated,
}

/// The median over the bursts, in nanoseconds for each operation.
fn time(mode: Mode, is_tagged: bool, folder: &Path) -> Result<(f64, u32)> {
    let mut settings = Settings::default();
    if matches!(mode, Mode::Bursts | Mode::Saturated) {
        (settings.trace, settings.trace_limit) = (folder.display().to_string(), 1 << 30);
    }
    let engine = Engine::start_with(settings)?;
    let (mut context, inbox, region) = (engine.context()?, engine.inbox(0)?, engine.allocate(8)?);
    let (remote, _arrived) = (engine.import(region.handle())?, inbox.counter(0)?);
    let session = engine.tools().session()?;
    let all = tool::performance_variables().iter();
    let _handles: Vec<_> = all.filter_map(|variable| session.handle(variable).ok()).collect();
    if mode == Mode::Counters {
        session.start()?;
    }
    let bursts = if mode == Mode::Saturated { 4000 } else { 400 };
    let mut times = Vec::new();
    for burst in 1..=bursts {
        let began = Instant::now();
        for count in 0..BURST {
            if !is_tagged {
                context.put(remote.at(0), &[1; 8])?;
                continue;
            }
            context.tagged_put(remote.at(0), &[1; 8], 0, 0)?;
            if count % 64 == 63 {
                inbox.progress()?;
            }
        }
        times.push(began.elapsed());
        if mode == Mode::Bursts && burst % BURSTS_BETWEEN_RESTS == 0 {
            std::thread::sleep(REST);
        }
    }
    times.sort();
    Ok((times[times.len() / 2].as_nanos() as f64 / f64::from(BURST), bursts * BURST))
}

/// Counts the drops in the folder's traces, and removes it.
fn take_drops(folder: &Path) -> Result<u64> {
    let (Ok(entries), mut drops) = (folder.read_dir(), 0) else { return Ok(0) };
    for entry in entries {
        for line in BufReader::new(File::open(entry?.path())?).lines() {
            let line = line?;
            if line.contains("\"dropped\"") {
                let event: serde_json::Value =
                    serde_json::from_str(line.trim_end_matches([',', ' ']))?;
                drops += event["args"]["count"].as_u64().unwrap_or(0);
            }
        }
    }
    fs::remove_dir_all(folder)?;
    Ok(drops)
}

fn main() -> Result<()> {
    let folder = std::env::temp_dir().join(format!("tagwire-bench-{}", std::process::id()));
    println!("{:<12}{:<18}{:>14}{:>10}{:>9}", "", "", "ns/operation", "ns/event", "dropped");
    for (operation, is_tagged, events) in [("put", false, 2.0), ("tagged put", true, 3.0)] {
        for (name, mode) in [
            ("unwatched", Mode::Unwatched),
            ("counters", Mode::Counters),
            ("trace, bursts", Mode::Bursts),
            ("trace, saturated", Mode::Saturated),
        ] {
            let (each, count) = time(mode, is_tagged, &folder)?;
            let dropped = 100.0 * take_drops(&folder)? as f64 / (events * f64::from(count));
            println!("{operation:<12}{name:<18}{each:>14.1}{:>10.1}{dropped:>8.1}%", each / events);
        }
    }
    Ok(())
}
