//! Levels, and the watermarks that follow them. Each handle has a mark of its own.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use arc_swap::ArcSwapOption;

use crate::transport::ring;

/// The table of performance variables describes these. Those of single connections and queues are
/// only observed, and stay at the level of an idle one.
#[derive(Default)]
pub(crate) struct Gauges {
    pub send_queue_depth: Arc<Gauge>,
    pub backlog_depth: Arc<Gauge>,
    pub inbox_queue_depth: Arc<Gauge>,
    pub credits: Arc<Gauge>,
    pub connections: Arc<Gauge>,
    pub region_bytes: Arc<Gauge>,
    pub pinned_bytes: Arc<Gauge>,
}

impl Gauges {
    pub(super) fn new(pinned_bytes: Arc<Gauge>) -> Self {
        let credits = Arc::new(Gauge { level: ring::CREDITS.into(), ..Gauge::default() });
        Self { credits, pinned_bytes, ..Self::default() }
    }
}

#[derive(Default)]
pub(crate) struct Gauge {
    level: AtomicU64,
    /// Of running handles.
    marks: ArcSwapOption<Vec<Arc<Mark>>>,
    mark_count: AtomicUsize,
}

/// A part of a gauge's level, until it is dropped.
pub(crate) struct Share(Arc<Gauge>, u64);

pub(in crate::tool) struct Mark {
    is_high: bool,
    value: AtomicU64,
}

impl Gauge {
    pub(in crate::tool) fn level(&self) -> u64 {
        self.level.load(Relaxed)
    }

    pub(crate) fn share(self: &Arc<Self>, amount: u64) -> Share {
        let level = self.level.fetch_add(amount, Relaxed) + amount;
        self.observe(|| level);
        Share(self.clone(), amount)
    }

    #[inline]
    pub(crate) fn observe(&self, level: impl FnOnce() -> u64) {
        if self.mark_count.load(Relaxed) > 0 {
            let (marks, level) = (self.marks.load(), level());
            marks.iter().flat_map(|marks| marks.iter()).for_each(|mark| mark.observe(level));
        }
    }

    pub(in crate::tool) fn mark(&self, is_high: bool) -> Arc<Mark> {
        Arc::new(Mark { is_high, value: self.level().into() })
    }

    pub(in crate::tool) fn follow(&self, mark: &Arc<Mark>, is_on: bool) {
        self.marks.rcu(|marks| {
            let all = marks.iter().flat_map(|marks| marks.iter());
            let others = all.filter(|other| !Arc::ptr_eq(other, mark));
            Some(Arc::new(others.chain(is_on.then_some(mark)).cloned().collect()))
        });
        self.mark_count.fetch_add(if is_on { 1 } else { usize::MAX }, Relaxed);
        mark.observe(self.level());
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.level.fetch_sub(self.1, Relaxed);
    }
}

impl Mark {
    #[inline]
    fn observe(&self, level: u64) {
        let is_beyond = |mark| if self.is_high { level > mark } else { level < mark };
        let _ = self.value.fetch_update(Relaxed, Relaxed, |mark| is_beyond(mark).then_some(level));
    }

    pub(in crate::tool) fn value(&self) -> u64 {
        self.value.load(Relaxed)
    }

    /// Returns the value before.
    pub(in crate::tool) fn restart(&self, gauge: &Gauge) -> u64 {
        self.value.swap(gauge.level(), Relaxed)
    }
}
