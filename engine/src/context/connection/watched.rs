//! What tools learn of a connection: which way an operation takes, what holds it up, and its end.
//!
//! Watching asks the device for no extra completion. An operation has ended once a later one has.

use super::Connection;
use super::lane::{Lane, PROBE};
use super::order::Marks;
use crate::Rank;
use crate::context::check::Checked;
use crate::context::resources::Resources;
use crate::tool::{Cause, Span};
use crate::transport::verbs::Pool;
use crate::transport::{Path, Then, ring};

#[derive(Clone, Copy)]
pub(in crate::context) struct Way {
    pub rank: Rank,
    pub uses_nic: bool,
    uses_service: bool,
    notifies: bool,
    transfer: Option<(Path, Buffer)>,
}

/// The local side of a transfer.
#[derive(Clone, Copy)]
struct Buffer {
    /// For a put, the length of its longest piece.
    written: Option<usize>,
    /// Or short enough for the send queue's own memory.
    is_registered: bool,
}

pub(super) struct Watched {
    span: Span,
    way: Way,
    failures: u64,
    end: End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    /// It has been posted once this many entries have left the backlog.
    Queued(u64),
    Posted(Marks),
    Refused,
}

impl Connection {
    #[inline(always)]
    pub(in crate::context) fn way(&self, op: &Checked<'_>) -> Way {
        let paths = [self.data_path(op), self.signal_path(op)];
        let transfer = op.step.transfer.zip(paths[0]).map(|(transfer, path)| {
            let longest = transfer.extent.longest_piece;
            let is_registered =
                transfer.buffer.region().is_some() || transfer.is_read() && longest <= 8;
            (path, Buffer { written: (!transfer.is_read()).then_some(longest), is_registered })
        });
        Way {
            rank: self.rank,
            uses_nic: paths.contains(&Some(Path::Nic)) && !self.carries_data(op),
            uses_service: paths.contains(&Some(Path::Served)) || paths.contains(&Some(Path::Copy)),
            notifies: matches!(op.step.then, Then::Notify(..)),
            transfer,
        }
    }

    /// Why the operation's next step cannot be taken.
    pub(in crate::context) fn obstacle(
        &mut self,
        op: &Checked<'_>,
        resources: &Resources,
    ) -> Cause {
        let way = self.way(op);
        let notice = if let Then::Notify(record, _) = op.step.then { Some(record) } else { None };
        let queue = self.main.queue.as_ref().filter(|queue| queue.retired() >= PROBE);
        let lacks_ring = |lane: &Lane| lane.outlet.is_none();
        let needs_pool = way.transfer.is_some_and(|(path, _)| path == Path::Nic);
        if way.uses_nic && queue.is_none()
            || way.uses_service && lacks_ring(&self.service)
            || notice.is_some_and(|record| lacks_ring(&self.main) || !self.targets.accepts(record))
        {
            Cause::Connecting
        } else if notice.zip(self.main.outlet.as_ref()).is_some_and(|(record, outlet)| {
            outlet.ring.room() < ring::units(record.payload as usize)
        }) {
            Cause::Credit
        } else if way.uses_nic && queue.is_some_and(|queue| queue.room() < 2) {
            Cause::SendQueue
        } else if needs_pool && resources.pool.as_ref().is_some_and(Pool::is_empty) {
            Cause::Pool
        } else if way.uses_service && !self.unanswered.is_empty() {
            Cause::Service
        } else {
            Cause::Order
        }
    }

    #[inline(always)]
    pub(in crate::context) fn count_transfer(&self, way: Way, resources: &Resources) {
        let Some((path, buffer)) = way.transfer else { return };
        let tally = &resources.source.tally;
        let inline_limit = || resources.core.nic.as_ref().map_or(0, |nic| nic.info.inline_limit);
        let count = match path {
            Path::Mapped => &tally.mapped_transfers,
            Path::Copy if self.pid.is_some() => &tally.system_call_transfers,
            Path::Copy | Path::Served => &tally.service_transfers,
            _ if buffer.written.is_some_and(|length| length <= inline_limit()) => {
                &tally.inline_transfers
            }
            _ if buffer.is_registered => &tally.direct_transfers,
            _ => &tally.pooled_transfers,
        };
        count.add(1);
    }

    /// For an operation that has just been accepted. True if it is the only one that is under way.
    #[inline(always)]
    pub(in crate::context) fn watch(
        &mut self,
        span: &Span,
        way: Way,
        resources: &Resources,
    ) -> bool {
        self.count_transfer(way, resources);
        let gauges = &resources.core.hub.gauges;
        if let Some(queue) = &self.main.queue {
            gauges.send_queue_depth.observe(|| queue.posted() - queue.retired());
        }
        if let (true, Some(outlet)) = (way.notifies, &self.main.outlet) {
            gauges.credits.observe(|| {
                ring::CREDITS.saturating_sub(outlet.ring.position() - outlet.ring.credit())
            });
        }
        let end = if self.backlog.is_empty() {
            self.posted_end(way)
        } else {
            gauges.backlog_depth.observe(|| self.backlog.len() as u64);
            End::Queued(self.dequeued + self.backlog.len() as u64)
        };

        // It was lost at once if the device refused it.
        match self.failures.is_unreported().then_some(true).or_else(|| self.outcome(end)) {
            Some(failed) => resources.core.finish(&resources.source, span, failed),
            None => {
                self.watched.push_back(Watched {
                    span: *span,
                    way,
                    failures: self.failures.count,
                    end,
                });
                return self.watched.len() == 1;
            }
        }
        false
    }

    #[inline(always)]
    fn posted_end(&self, way: Way) -> End {
        let Marks { nic, service, loops } = self.marks();
        let (nic, loops) = if way.uses_nic { (nic, loops) } else { (0, 0) };
        End::Posted(Marks { nic, service: if way.uses_service { service } else { 0 }, loops })
    }

    /// Whether it failed, once it has ended.
    #[inline(always)]
    fn outcome(&self, end: End) -> Option<bool> {
        match end {
            End::Queued(_) => None,
            End::Posted(marks) => self.has_retired(marks).then_some(false),
            End::Refused => Some(true),
        }
    }

    /// The backlog's first entry is leaving it.
    #[inline]
    pub(super) fn note_dequeued(&mut self, is_refused: bool) {
        self.dequeued += 1;
        // A failure empties the backlog.
        let mut index = self.watched.partition_point(|watched| {
            !matches!(watched.end, End::Queued(_)) || watched.failures != self.failures.count
        });
        while self.watched.get(index).is_some_and(|next| next.end == End::Queued(self.dequeued)) {
            let way = self.watched[index].way;
            self.watched[index].end = if is_refused { End::Refused } else { self.posted_end(way) };
            index += 1;
        }
    }

    /// In the order of their posts. Returns whether any is still under way.
    pub(in crate::context) fn report_endings(&mut self, finish: impl Fn(&Span, bool)) -> bool {
        while let Some(first) = self.watched.front() {
            let outcome = match self.failures.count == first.failures {
                true => self.outcome(first.end),
                false => Some(self.failures.has_lost_since(first.failures)),
            };
            let Some(failed) = outcome else { return true };
            finish(&first.span, failed);
            self.watched.pop_front();
        }
        false
    }

    pub(in crate::context) fn forget_watched(&mut self) {
        self.watched = Default::default();
    }
}
