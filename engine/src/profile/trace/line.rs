//! One event as a line of JSON. Its strings are the engine's own names, which need no escapes.

use std::io::Write;

use crate::Rank;
use crate::tool::{Detail, Value};

#[derive(Default)]
pub(super) struct Line(Vec<u8>);

impl Line {
    /// The time comes first, where `tagwire trace merge` looks for it.
    pub(super) fn begin(&mut self, time: u64, phase: &str, name: &str, track: (Rank, usize)) {
        self.0.clear();
        self.raw(",\n{\"ts\":").microseconds(time);
        self.raw(",\"ph\":\"").raw(phase).raw("\",\"name\":\"").raw(name);
        // Viewers take thread 0 for the idle task.
        self.raw("\",\"pid\":").number(track.0 as u64).raw(",\"tid\":").number(track.1 as u64 + 1);
    }

    #[inline]
    pub(super) fn raw(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub(super) fn number(&mut self, number: u64) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    fn microseconds(&mut self, nanoseconds: u64) -> &mut Self {
        let digit = |place: u64| b'0' + (nanoseconds / place % 10) as u8;
        self.number(nanoseconds / 1000).0.extend([b'.', digit(100), digit(10), digit(1)]);
        self
    }

    pub(super) fn duration(&mut self, nanoseconds: u64) -> &mut Self {
        // An arrow needs a slice that encloses its end.
        self.raw(",\"dur\":").microseconds(nanoseconds.max(1))
    }

    /// Pairs it with the other event of this category and id.
    pub(super) fn id(&mut self, category: &str, id: u64) -> &mut Self {
        self.raw(",\"cat\":\"").raw(category).raw("\",\"id\":");
        let _ = write!(self.0, "\"{id:#x}\"");
        self
    }

    /// The event's fields that apply, and a count if it stands for several events.
    pub(super) fn fields(&mut self, detail: &Detail, count: u64) -> &mut Self {
        self.raw(",\"args\":{");
        for (index, field) in detail.event_type().fields.iter().enumerate() {
            let value = detail.field(index).unwrap_or(Value::None);
            if value == Value::None || matches!(field.name, "id" | "operation" | "duration") {
                continue;
            }
            self.raw("\"").raw(field.name).raw("\":");
            match value {
                // Viewers read numbers as doubles.
                Value::Number(number) if number < 1 << 53 => _ = self.number(number),
                Value::Switch(is_on) => _ = write!(self.0, "{is_on}"),
                _ => _ = write!(self.0, "\"{value}\""),
            }
            self.raw(",");
        }
        if count > 1 {
            self.raw("\"count\":").number(count);
        }
        self.0.pop_if(|last| *last == b',');
        self.raw("}")
    }

    pub(super) fn end(&mut self) -> &[u8] {
        &self.raw("}").0
    }
}
