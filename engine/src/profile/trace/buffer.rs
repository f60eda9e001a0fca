//! One source's events on their way to the writer. This is all that a posting thread runs.

use super::arrows::Arrows;
use crate::tool::Detail;

/// The records at which posts, notifications and stalls are dropped.
const ROOM: usize = 1 << 16;
/// The rest is for the ends of operations that were kept, and for rare events.
const CAPACITY: usize = ROOM + (1 << 14);

pub(super) struct Record {
    pub detail: Detail,
    pub time: u64,
    /// For a post or a notification, its arrow's number or 0. For a refusal, its repeats.
    pub number: u64,
    /// For a post whose success was the source's next event, the time of that. Otherwise 0.
    pub end: u64,
}

#[derive(Default)]
pub(super) struct Buffer {
    records: Vec<Record>,
    arrows: Arrows,
    dropped: u64,
    /// One past the id of the last post that was kept.
    kept_posts: u64,
}

impl Buffer {
    #[inline]
    pub(super) fn record(&mut self, detail: &Detail, time: u64) {
        let has_room = self.records.len() < ROOM;
        let (is_kept, number) = match *detail {
            Detail::Post { id, rank, target, context, .. } => {
                if has_room {
                    self.kept_posts = id + 1;
                }
                let (Some(context), Some(rank), Some(target)) = (context, rank, target) else {
                    return self.push(has_room, detail, time, 0);
                };
                (has_room, self.arrows.next_post(id, (context, rank, target)))
            }
            Detail::Completion { id, failed, .. } => {
                if failed {
                    self.arrows.take_back(id);
                } else if let Some(last) = self.records.last_mut()
                    && matches!(last.detail, Detail::Post { id: posted, .. } if posted == id)
                {
                    last.end = time;
                    return;
                }
                (id < self.kept_posts, 0)
            }
            Detail::Notification { rank, target, context, .. } => {
                (has_room, self.arrows.next((context, rank, target)))
            }
            Detail::Stall { refused, .. } => {
                // A caller that spins on a refusal would fill the trace with it.
                if let Some(last) = self.records.last_mut()
                    && refused
                    && last.detail == *detail
                {
                    last.number += 1;
                    return;
                }
                (has_room, 0)
            }
            Detail::PeerFailure { rank, .. } => {
                self.arrows.lose(rank);
                (true, 0)
            }
            _ => (true, 0),
        };
        self.push(is_kept, detail, time, number);
    }

    #[inline]
    fn push(&mut self, is_kept: bool, detail: &Detail, time: u64, number: u64) {
        if !is_kept || self.records.len() == CAPACITY {
            self.dropped += 1;
            return;
        }
        if self.records.capacity() == 0 {
            // Once, so that no post pays for a copy. Pages that stay unused cost nothing.
            self.records.reserve_exact(CAPACITY);
        }
        self.records.push(Record { detail: *detail, time, number, end: 0 });
    }

    /// Counts events that the engine could not deliver.
    pub(super) fn miss(&mut self, count: u64, may_be_arrows: bool) {
        self.dropped += count;
        if may_be_arrows {
            self.arrows.lose_all();
        }
    }

    /// Trades its records for an empty list. Returns how many events it dropped since the last time.
    pub(super) fn take(&mut self, empty: &mut Vec<Record>) -> u64 {
        if !self.records.is_empty() {
            std::mem::swap(&mut self.records, empty);
        }
        std::mem::take(&mut self.dropped)
    }
}

impl Record {
    /// How many events it stands for.
    pub(super) fn events(&self) -> u64 {
        match self.detail {
            Detail::Stall { .. } => 1 + self.number,
            _ => 1 + u64::from(self.end != 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tool::Notice;

    #[test]
    fn drops_are_counted_and_shift_no_later_arrow() {
        let (notice, rank, length, tag, target, context) = (Notice::Put, 1, 8, 0, 0, 0);
        let notification = Detail::Notification { notice, rank, length, tag, target, context };
        let (mut buffer, mut records) = (Buffer::default(), Vec::new());
        (0..ROOM + 5).for_each(|_| buffer.record(&notification, 1));
        assert_eq!((buffer.take(&mut records), records.len()), (5, ROOM));
        records.clear();
        buffer.record(&notification, 2);
        assert_eq!((buffer.take(&mut records), records[0].number), (0, ROOM as u64 + 6));
    }
}
