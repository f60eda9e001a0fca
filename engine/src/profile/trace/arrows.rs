//! Which post a notification belongs to.
//!
//! Notifications from one context to one target arrive in order, so both ends can number them alike.
//! They are numbered before a full buffer drops them, which keeps later arrows true.

use std::collections::BTreeMap;

use crate::{Rank, Target};

/// The most streams that a source follows. Further ones get no arrows.
const MAX_STREAMS: usize = 1 << 16;

/// The sender's context, the rank at the other end, and the target.
pub(super) type Stream = (u64, Rank, Target);

#[derive(Default)]
pub(super) struct Arrows {
    /// The last number given out, or None once the two ends may disagree.
    counts: BTreeMap<Stream, Option<u64>>,
    last_post: Option<(u64, Stream)>,
    is_blind: bool,
}

impl Arrows {
    /// From 1. Zero means no arrow.
    #[inline]
    pub(super) fn next(&mut self, stream: Stream) -> u64 {
        match self.counts.get_mut(&stream) {
            Some(Some(count)) => {
                *count += 1;
                *count
            }
            Some(None) => 0,
            None => self.open(stream),
        }
    }

    #[cold]
    fn open(&mut self, stream: Stream) -> u64 {
        if self.is_blind || self.counts.len() == MAX_STREAMS {
            return 0;
        }
        self.counts.insert(stream, Some(1));
        1
    }

    #[inline]
    pub(super) fn next_post(&mut self, id: u64, stream: Stream) -> u64 {
        // A new context has taken the source over.
        if self.last_post.replace((id, stream)).is_some_and(|(_, last)| last.0 != stream.0) {
            self.counts.clear();
        }
        self.next(stream)
    }

    /// A post that ends in an error, such as a timeout, has sent nothing.
    pub(super) fn take_back(&mut self, failed: u64) {
        if let Some((id, stream)) = self.last_post
            && id == failed
            && let Some(Some(count)) = self.counts.get_mut(&stream)
        {
            *count -= 1;
        }
    }

    /// Nobody knows how many notifications a broken connection has lost.
    pub(super) fn lose(&mut self, rank: Rank) {
        let streams = self.counts.iter_mut().filter(|(stream, _)| stream.1 == rank);
        streams.for_each(|(_, count)| *count = None);
    }

    /// For a source that has missed an event of an unknown stream.
    pub(super) fn lose_all(&mut self) {
        *self = Self { is_blind: true, ..Self::default() };
    }
}
