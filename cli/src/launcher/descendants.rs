//! Finds every process below this one, whatever group or session it has moved to.

use std::collections::HashMap;
use std::{fs, io};

use rustix::process::{Pid, Signal, getpid, kill_process};

/// Signals all descendants, parents first.
pub fn signal(signal: Signal) -> io::Result<()> {
    let mut children = children_by_parent()?;
    let mut pending = children.remove(&getpid()).unwrap_or_default();
    while let Some(process) = pending.pop() {
        // It may have ended since the scan.
        let _ = kill_process(process, signal);
        pending.extend(children.remove(&process).unwrap_or_default());
    }
    Ok(())
}

fn children_by_parent() -> io::Result<HashMap<Pid, Vec<Pid>>> {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for entry in fs::read_dir("/proc")?.flatten() {
        if let Some(process) = entry.file_name().to_str().and_then(parse_pid)
            && let Ok(stat) = fs::read(entry.path().join("stat"))
            && let Some(parent) = parent_in(&String::from_utf8_lossy(&stat))
        {
            children.entry(parent).or_default().push(process);
        }
    }
    Ok(children)
}

/// Reads `pid (name) state parent ...`, where the name may hold spaces and brackets.
fn parent_in(stat: &str) -> Option<Pid> {
    parse_pid(stat.rsplit_once(')')?.1.split_whitespace().nth(1)?)
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_name_cannot_pose_as_the_parent() {
        assert_eq!(parent_in("70 (a) S 1 (b) R 42 70 70 0"), Pid::from_raw(42));
    }
}
