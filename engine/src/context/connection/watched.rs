//! What tools learn of a connection: which way an operation takes, what holds it up, and its end.
//!
//! Watching asks the device for no extra completion. An operation has ended once a later one has.

use super::Connection;
use super::lane::{Lane, PROBE};
use crate::context::resources::Resources;
use crate::operation::plan::{Marks, Near, Plan};
use crate::operation::{Action, Bytes, Description, Width};
use crate::region::Path;
use crate::tool::{Cause, Span};
use crate::transport::ring;
use crate::transport::verbs::SendQueue;
use crate::{Rank, Remote};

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
    /// For a put, the length of its first piece.
    written: Option<usize>,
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
    Posted {
        nic: u64,
        service: u64,
    },
    Refused,
}

impl Connection {
    #[inline(always)]
    pub(in crate::context) fn way(&self, plan: &Plan<'_>) -> Way {
        let paths = self.paths(plan);
        let transfer = plan.transfer.as_ref().zip(paths[0]).map(|(transfer, path)| {
            let written = (!transfer.is_get()).then_some(transfer.piece.length);
            (path, Buffer { written, is_registered: !matches!(transfer.near, Near::FromBytes(_)) })
        });
        Way {
            rank: self.rank,
            uses_nic: paths.contains(&Some(Path::Nic)),
            uses_service: paths.contains(&Some(Path::Service)) || paths.contains(&Some(Path::Copy)),
            notifies: plan.notice.is_some(),
            transfer,
        }
    }

    /// For an operation that the express path has taken: one copy or one request, all by one path.
    #[inline(always)]
    pub(in crate::context) fn express_way(&self, description: &Description<'_>) -> Way {
        let buffer = |written, is_registered| Some(Buffer { written, is_registered });
        let (path, buffer) = match description.action {
            Action::Put { to, from: Bytes::Borrowed(bytes), .. } => (
                to.remote.data_path,
                buffer(Some(bytes.len()), false).filter(|_| !bytes.is_empty()),
            ),
            Action::Put { to, from: Bytes::Region(from), .. } => {
                (to.remote.data_path, buffer(Some(from.length), true).filter(|_| from.length > 0))
            }
            Action::Get { from, into, .. } => {
                (from.remote.data_path, buffer(None, true).filter(|_| into.length > 0))
            }
            Action::Atomic { word, width: Width::Wide, .. } => (word.remote.atomic_path, None),
            Action::Atomic { .. } => (Path::Mapped, None),
            Action::Message { .. } => (self.notice_path(), None),
        };
        Way {
            rank: self.rank,
            uses_nic: path == Path::Nic,
            uses_service: false,
            notifies: description.target().is_some(),
            transfer: buffer.map(|buffer| (path, buffer)),
        }
    }

    /// Why the plan's next step cannot be taken.
    pub(in crate::context) fn obstacle(
        &mut self,
        plan: &Plan<'_>,
        resources: &mut Resources,
    ) -> Cause {
        let way = self.way(plan);
        let queue = self.main.queue.as_ref().filter(|queue| queue.retired() >= PROBE);
        let lacks_ring = |lane: &Lane| lane.outlet.is_none();
        let needs_pool = way.transfer.is_some_and(|(path, _)| path == Path::Nic);
        if way.uses_nic && queue.is_none()
            || way.uses_service && lacks_ring(&self.service)
            || plan
                .notice
                .is_some_and(|record| lacks_ring(&self.main) || !self.targets.accepts(record))
        {
            Cause::Connecting
        } else if way.notifies
            && self
                .main
                .outlet
                .as_ref()
                .is_some_and(|outlet| outlet.ring.room() < ring::units(plan.payload.len()))
        {
            Cause::Credit
        } else if way.uses_nic && queue.is_some_and(|queue| queue.room() < 2) {
            Cause::SendQueue
        } else if needs_pool && resources.existing_pool().is_some_and(|pool| pool.is_empty()) {
            Cause::Pool
        } else if way.uses_service && !self.service.pending.is_empty() {
            Cause::Service
        } else {
            Cause::Order
        }
    }

    pub(in crate::context) fn count_blocking_get(
        &self,
        remote: &Remote,
        length: usize,
        resources: &Resources,
    ) {
        // A word lands in the send queue's own memory.
        let buffer = Buffer { written: None, is_registered: length == 8 };
        self.count_transfer(self.data_path(remote), buffer, resources);
    }

    #[inline(always)]
    fn count_transfer(&self, path: Path, buffer: Buffer, resources: &Resources) {
        let tally = &resources.source.tally;
        let inline_limit = || resources.core.nic.as_ref().map_or(0, |nic| nic.info.inline_limit);
        let count = match path {
            Path::Mapped => &tally.mapped_transfers,
            Path::Copy if self.pid.is_some() => &tally.system_call_transfers,
            Path::Copy | Path::Service => &tally.service_transfers,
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
        way.transfer.inspect(|&(path, buffer)| self.count_transfer(path, buffer, resources));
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
        let Marks { nic, service } = self.marks();
        End::Posted {
            nic: if way.uses_nic { nic } else { 0 },
            service: if way.uses_service { service } else { 0 },
        }
    }

    /// Whether it failed, once it has ended.
    #[inline(always)]
    fn outcome(&self, end: End) -> Option<bool> {
        let retired = self.main.queue.as_ref().map_or(0, SendQueue::retired);
        match end {
            End::Queued(_) => None,
            End::Posted { nic, service } => {
                (retired >= nic && self.answered >= service).then_some(false)
            }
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
