//! One rank's trace, as the engine writes it: a line that describes it, then an event on each line.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

/// Longer than any line of ours, so that a stranger's file is not read whole.
const MAX_LINE: u64 = 1 << 20;

pub struct RankFile {
    pub path: PathBuf,
    pub job: String,
    pub rank: u64,
    pub size: usize,
    /// Ranks with the same share their clock.
    pub boot: String,
    /// One moment on both clocks, in nanoseconds.
    pub monotonic: i128,
    pub wall: i128,
}

impl RankFile {
    /// None if it is some other file, such as a merged trace.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let mut head = Vec::new();
        next_line(&mut BufReader::new(File::open(path)?), &mut head)?;
        head.extend(b"]}");
        let head: Value = serde_json::from_slice(&head).unwrap_or_default();
        Ok(Self::describe(path, &head["otherData"]))
    }

    fn describe(path: &Path, about: &Value) -> Option<Self> {
        (about["tagwire_trace"] == 1).then_some(Self {
            path: path.into(),
            job: about["job"].as_str()?.into(),
            rank: about["rank"].as_u64()?,
            size: about["size"].as_u64()? as usize,
            boot: about["boot"].as_str()?.into(),
            monotonic: about["monotonic_ns"].as_u64()?.into(),
            wall: about["wall_ns"].as_u64()?.into(),
        })
    }

    /// Gives out each event, `shift` nanoseconds later. Returns the number of damaged lines.
    pub fn copy_events(
        &self,
        shift: i128,
        mut write: impl FnMut(fmt::Arguments<'_>) -> io::Result<()>,
    ) -> io::Result<usize> {
        let (mut file, mut line) = (BufReader::new(File::open(&self.path)?), Vec::new());
        let mut damaged = 0;
        next_line(&mut file, &mut line)?;
        while next_line(&mut file, &mut line)? {
            let text = String::from_utf8_lossy(&line);
            let event = text.trim().trim_end_matches([',', ' ']);
            if matches!(event, "" | "]}") {
                continue;
            }
            if !serde_json::from_str(event).is_ok_and(|event: Value| event.is_object()) {
                damaged += 1;
            } else if let Some((time @ 1.., rest)) = split_time(event) {
                let time = (i128::from(time) + shift).max(0);
                write(format_args!("{{\"ts\":{}.{:03},{rest}", time / 1000, time % 1000))?;
            } else {
                write(format_args!("{event}"))?;
            }
        }
        Ok(damaged)
    }
}

fn next_line(file: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    file.take(MAX_LINE).read_until(b'\n', line).map(|length| length > 0)
}

/// In whole nanoseconds, since a double would round those of a node that has been up for long.
fn split_time(event: &str) -> Option<(u64, &str)> {
    let (time, rest) = event.strip_prefix("{\"ts\":")?.split_once(',')?;
    Some((time.replace('.', "").parse().ok()?, rest))
}
