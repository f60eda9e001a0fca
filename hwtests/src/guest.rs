//! Changes to the machine, which only a throw-away guest allows.
//!
//! A rank only announces how to undo each. The harness does that, since the rank may be killed.

use std::process::Command;

use crate::outcome::Outcome;

/// Starts the lines of a rank's output that hold a command for the harness.
const UNDO: &str = "to undo: ";

pub fn is_here() -> bool {
    std::env::var_os("SOFT_ROCE_GUEST").is_some_and(|value| value == "1")
}

/// Runs `command` now, and has `undo` run once this node's ranks have ended.
pub fn change(command: &str, undo: &str) -> Outcome {
    println!("{UNDO}{undo}");
    shell(command).map(drop)
}

/// Undoes what the rank with this output changed, last first.
pub fn restore(output: &str) -> Outcome {
    let mut commands = output.lines().rev().filter_map(|line| line.strip_prefix(UNDO));
    commands.try_for_each(|command| shell(command).map(drop))
}

/// Passes everything that this node sends through `tc netem`.
pub fn impair_link(how: &str) -> Outcome {
    change(&format!("tc qdisc add dev eth0 root netem {how}"), "tc qdisc del dev eth0 root")
}

/// One of soft-RoCE's statistics.
pub fn device_counter(name: &str) -> Outcome<u64> {
    let counters = "/sys/class/infiniband/rxe0/ports/1/hw_counters";
    // The kernel would otherwise repeat a recent reading.
    std::thread::sleep(std::time::Duration::from_millis(30));
    Ok(std::fs::read_to_string(format!("{counters}/{name}"))?.trim().parse()?)
}

/// What the command printed.
pub fn shell(command: &str) -> Outcome<String> {
    assert!(is_here(), "`{command}` needs a soft-RoCE guest");
    let output = Command::new("sh").args(["-ec", command]).output()?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(format!("`{command}` ended with {}: {complaint}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
