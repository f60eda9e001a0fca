//! Notifications that are read straight from the device's completions, without passing their ring.

use super::{Immediate, Record};
use crate::device::work::{Completion, status};

/// A run of notifications of one kind, from one sender to one target. Each that is read is delivered.
pub(crate) struct Immediates<'a> {
    /// All but its tag and length hold for the whole run.
    pub first: Record,
    id: u64,
    immediate: Immediate,
    /// Those that have not been read, of this run and of later ones.
    pub(super) left: &'a [Completion],
}

impl<'a> Immediates<'a> {
    /// None unless the first completion is a notification.
    #[inline(always)]
    pub(super) fn leading(left: &'a [Completion]) -> Option<Self> {
        let completion = left.first().filter(|first| first.status == status::SUCCESS)?;
        let (id, immediate) = (completion.id, completion.immediate());
        let first = immediate.to_notification(completion.length)?;
        completion.is_receive().then_some(Self { first, id, immediate, left })
    }
}

impl Iterator for Immediates<'_> {
    type Item = Record;

    #[inline(always)]
    fn next(&mut self) -> Option<Record> {
        let (completion, rest) = self.left.split_first()?;
        if completion.id != self.id || completion.status != status::SUCCESS {
            return None;
        }
        let tag = completion.immediate().tag_if_like(self.immediate)?;
        self.left = rest;
        Some(Record { tag, length: completion.length.into(), ..self.first })
    }
}
