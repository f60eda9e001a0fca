//! What records look like in a viewer. A rank is a process, and each source one of its threads.
//!
//! Slices of a thread must nest, so an operation that overlaps other events is an async pair. Arrows
//! bind only to a thread's slices, so such an operation gets a short one, `post`, as well.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::buffer::Record;
use super::file::TraceFile;
use super::line::Line;
use crate::Opcode;
use crate::tool::{Detail, Notice, Origin, Tools};

/// The most operations that are remembered as under way.
const MAX_OPEN: usize = 1 << 16;
/// More than the lines that end an operation or a source take.
const CLOSING_BYTES: u64 = 512;

pub(super) struct Timeline {
    tools: Tools,
    file: TraceFile,
    line: Line,
    limit: u64,
    /// Whether the file takes no more records.
    is_full: bool,
    is_broken: bool,
    /// By source and id.
    open: BTreeMap<(usize, u64), Opcode>,
    /// The drops that have yet to be drawn, for each source that has been named.
    drops: BTreeMap<usize, u64>,
}

/// The same in every rank's process.
fn id(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

impl Timeline {
    pub(super) fn new(tools: Tools, file: TraceFile, limit: u64) -> Self {
        let (line, is_full, is_broken, open, drops) = Default::default();
        Self { tools, file, line, limit, is_full, is_broken, open, drops }
    }

    /// The drops came after the records.
    pub(super) fn draw(&mut self, source: usize, records: &[Record], mut dropped: u64) {
        if records.is_empty() && dropped == 0 {
            return;
        }
        if !self.drops.contains_key(&source) {
            self.name_source(source);
        }
        for record in records {
            self.check_limit(source, record.time);
            if !self.draw_record(source, record) {
                dropped += record.events();
            }
            if self.file.is_due() {
                self.flush();
            }
        }
        let time = records.last().map_or_else(|| self.tools.now(), |last| last.time.max(last.end));
        self.check_limit(source, time);
        *self.drops.entry(source).or_default() += dropped;
        if !self.is_full {
            self.draw_drops(source, time);
        }
        self.flush();
    }

    pub(super) fn finish(mut self) {
        let now = self.tools.now();
        while let Some((key, operation)) = self.open.pop_first() {
            self.close(key, operation, now, "unfinished");
        }
        let sources: Vec<_> = self.drops.keys().copied().collect();
        sources.into_iter().for_each(|source| self.draw_drops(source, now));
        self.flush();
    }

    fn check_limit(&mut self, source: usize, time: u64) {
        let reserve = (self.open.len() + self.drops.len() + 16) as u64 * CLOSING_BYTES;
        if !self.is_full && self.file.len() + reserve > self.limit {
            self.is_full = true;
            self.event(source, time, "i", "trace_limit", |line| line.raw(",\"s\":\"p\""));
        }
    }

    /// False if it is left out.
    fn draw_record(&mut self, source: usize, record: &Record) -> bool {
        let (Record { detail, time, number, end }, me) = (record, self.tools.rank());
        let (time, name) = (*time, detail.event_type().name);
        match *detail {
            Detail::Completion { id, failed, .. } => {
                let Some(operation) = self.open.remove(&(source, id)) else { return false };
                self.close((source, id), operation, time, if failed { "failed" } else { "" });
            }
            _ if self.is_full => return false,
            Detail::Post { id: serial, operation, rank, tag, target, context, .. } => {
                if *end != 0 {
                    self.slice(source, time, end - time, operation.name(), detail);
                } else {
                    self.open((source, serial), operation, time, detail);
                }
                if let (1.., Some(context), Some(rank), Some(target)) =
                    (number, context, rank, target)
                {
                    if *end == 0 {
                        self.slice(source, time, 0, name, detail);
                    }
                    // A slot is told the signal's value, not the operation's tag.
                    let is_signal = matches!(operation, Opcode::PutSignal | Opcode::GetSignal);
                    let arrow =
                        id((me, context, rank, target, number, (!is_signal).then_some(tag)));
                    self.event(source, time, "s", "notify", |line| line.id("arrow", arrow));
                }
            }
            Detail::Notification { notice, rank, tag, target, context, .. } => {
                self.slice(source, time, 0, name, detail);
                if *number != 0 {
                    let tag = (notice != Notice::Signal).then_some(tag);
                    let arrow = id((rank, context, me, target, number, tag));
                    self.event(source, time, "f", "notify", |line| {
                        line.id("arrow", arrow).raw(",\"bp\":\"e\"")
                    });
                }
            }
            Detail::Stall { duration: Some(duration), .. } => {
                let began = time.saturating_sub(duration.as_nanos() as u64);
                let pair = id((me, source, self.file.len()));
                self.event(source, began, "b", name, |line| line.id(name, pair).fields(detail, 1));
                self.event(source, time, "e", name, |line| line.id(name, pair));
            }
            _ => self.event(source, time, "i", name, |line| line.fields(detail, record.events())),
        }
        true
    }

    fn slice(&mut self, source: usize, time: u64, duration: u64, name: &str, detail: &Detail) {
        self.event(source, time, "X", name, |line| line.duration(duration).fields(detail, 1));
    }

    fn open(&mut self, key: (usize, u64), operation: Opcode, time: u64, detail: &Detail) {
        if self.open.len() == MAX_OPEN
            && let Some((key, operation)) = self.open.pop_first()
        {
            self.close(key, operation, time, "unfinished");
        }
        self.open.insert(key, operation);
        let pair = id((self.tools.rank(), key));
        self.event(key.0, time, "b", operation.name(), |line| {
            line.id("operation", pair).fields(detail, 1)
        });
    }

    fn close(&mut self, key: (usize, u64), operation: Opcode, time: u64, flag: &str) {
        let pair = id((self.tools.rank(), key));
        self.event(key.0, time, "e", operation.name(), |line| match flag {
            "" => line.id("operation", pair),
            _ => line.id("operation", pair).raw(",\"args\":{\"").raw(flag).raw("\":true}"),
        });
    }

    fn name_source(&mut self, source: usize) {
        self.drops.insert(source, 0);
        let (Ok(info), false) = (self.tools.source(source), self.is_full) else { return };
        let name = match info.origin {
            Origin::Inbox(number) => format!("inbox {number}"),
            Origin::Context => format!("context (source {source})"),
            origin => origin.name().into(),
        };
        let args = format!(r#","args":{{"name":"{name}"}}"#);
        self.event(source, 0, "M", "thread_name", |line| line.raw(&args));
    }

    fn draw_drops(&mut self, source: usize, time: u64) {
        if let Some(count @ 1..) = self.drops.insert(source, 0) {
            self.event(source, time, "i", "dropped", |line| {
                line.raw(",\"args\":{\"count\":").number(count).raw("}")
            });
        }
    }

    #[inline]
    fn event(
        &mut self,
        source: usize,
        time: u64,
        phase: &str,
        name: &str,
        rest: impl FnOnce(&mut Line) -> &mut Line,
    ) {
        if !self.is_broken {
            self.line.begin(time, phase, name, (self.tools.rank(), source));
            self.file.push(rest(&mut self.line).end());
        }
    }

    /// The program goes on without its trace.
    fn flush(&mut self) {
        if let Err(error) = self.file.flush() {
            (self.is_full, self.is_broken) = (true, true);
            let path = self.file.path.display();
            crate::profile::print(&format!("tagwire: the trace {path} ends early: {error}\n"));
        }
    }
}
