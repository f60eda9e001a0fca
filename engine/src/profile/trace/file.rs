//! A file that is valid JSON between any two writes but one pair, and half-way through each.
//!
//! A kill or a full disk ends a write at the edge of a page. So the file first grows by white space,
//! then its closing brackets move to the new end, and then events that cross no edge fill the gap.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const PAGE: u64 = 4096;
const TAIL: &[u8] = b"\n]}\n";
static BLANKS: [u8; 1 << 16] = [b' '; _];

pub(super) struct TraceFile {
    pub path: PathBuf,
    file: File,
    /// Where the tail is.
    end: u64,
    pending: Vec<u8>,
}

impl TraceFile {
    /// `head` ends with the first event.
    pub(super) fn create(path: &Path, head: &str) -> io::Result<Self> {
        let file = File::create_new(path)?;
        file.write_all_at(&[head.as_bytes(), TAIL].concat(), 0)?;
        Ok(Self { path: path.into(), file, end: head.len() as u64, pending: Vec::new() })
    }

    /// With what has yet to be written.
    pub(super) fn len(&self) -> u64 {
        self.end + self.pending.len() as u64
    }

    pub(super) fn is_due(&self) -> bool {
        self.pending.len() >= 4 * BLANKS.len()
    }

    /// `event` starts with its comma.
    pub(super) fn push(&mut self, event: &[u8]) {
        let room = (PAGE - self.len() % PAGE) as usize;
        if event.len() > room {
            self.pending.extend_from_slice(&BLANKS[..room]);
        }
        self.pending.extend_from_slice(event);
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let outcome = self.write();
        self.pending.clear();
        outcome
    }

    fn write(&mut self) -> io::Result<()> {
        let (start, end, tail) = (self.end, self.len(), TAIL.len() as u64);
        for offset in (start..end).step_by(BLANKS.len()) {
            let length = BLANKS.len().min((end - offset) as usize);
            self.file.write_all_at(&BLANKS[..length], offset + tail)?;
        }
        self.file.write_all_at(TAIL, end)?;
        self.file.write_all_at(&BLANKS[..TAIL.len()], start)?;
        self.end = end;
        self.file.write_all_at(&self.pending, start)
    }
}
