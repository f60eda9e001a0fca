//! The engine's side: what it counts, who listens, and raising events.

mod gauge;
mod source;
mod span;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwapOption;
pub(super) use gauge::Mark;
pub(crate) use gauge::{Gauge, Gauges, Share};
pub(crate) use source::{Count, EventSource, Tally};
pub use source::{Origin, SourceInfo};
pub(crate) use span::Span;

use super::catalog::EVENT_TYPES;
use super::registration::{Entry, Raised};
use super::{Detail, EventType, Moment, Safety};
use crate::completion::refuse_in_handler;
use crate::engine::Core;
use crate::process::lock;
use crate::{Error, Request, Result};

/// The most registrations for one type of event.
const MAX_REGISTRATIONS: usize = 1024;

pub(crate) struct Hub {
    pub gauges: Gauges,
    /// It only grows, so that a signal handler can add up the tallies.
    sources: boxcar::Vec<Arc<EventSource>>,
    /// The sources of contexts that are gone. Its lock also keeps indices in step.
    spare: Mutex<Vec<Arc<EventSource>>>,
    /// By event type. An event goes to the list as it was when the event was raised.
    registrations: [ArcSwapOption<Vec<Entry>>; EVENT_TYPES.len()],
    /// A bit for each event type that someone listens to.
    wanted: AtomicU32,
    /// Whether the hooks in the data path are on. Contexts have a copy in their gates.
    is_watched: AtomicBool,
    control: Mutex<Control>,
    /// A blocking barrier or allgather, which may take several calls.
    collective: Mutex<Option<Span>>,
}

#[derive(Default)]
struct Control {
    watchers: usize,
    is_closed: bool,
}

impl Hub {
    pub(crate) fn new(inboxes: usize, pinned_bytes: Arc<Gauge>) -> Self {
        let (spare, registrations, wanted, is_watched, control, collective) = Default::default();
        let fixed = [Origin::Engine, Origin::Service].into_iter();
        let origins = fixed.chain((0..inboxes).map(Origin::Inbox)).enumerate();
        Self {
            gauges: Gauges::new(pinned_bytes),
            sources: origins.map(|(index, origin)| EventSource::new(index, origin)).collect(),
            spare,
            registrations,
            wanted,
            is_watched,
            control,
            collective,
        }
    }

    pub(crate) fn engine_source(&self) -> &EventSource {
        &self.sources[0]
    }

    pub(crate) fn service_source(&self) -> &EventSource {
        &self.sources[1]
    }

    pub(crate) fn inbox_source(&self, inbox: usize) -> &EventSource {
        &self.sources[2 + inbox]
    }

    pub(crate) fn take_context_source(&self) -> Arc<EventSource> {
        let mut spare = lock(&self.spare);
        spare.pop().unwrap_or_else(|| {
            let source = EventSource::new(self.sources.count(), Origin::Context);
            self.sources.push(source.clone());
            source
        })
    }

    pub(crate) fn give_back(&self, source: Arc<EventSource>) {
        lock(&self.spare).push(source);
    }

    pub(super) fn source_count(&self) -> usize {
        self.sources.count()
    }

    pub(super) fn source(&self, index: usize) -> Option<&EventSource> {
        self.sources.get(index).map(|source| &**source)
    }

    pub(super) fn sum(&self, count: fn(&Tally) -> &Count) -> u64 {
        let counts = self.sources.iter().map(|(_, source)| count(&source.tally).get());
        counts.fold(0, u64::wrapping_add)
    }

    #[inline(always)]
    pub(crate) fn is_watched(&self) -> bool {
        self.is_watched.load(Relaxed)
    }

    #[inline]
    fn wants(&self, event_type: &EventType) -> bool {
        self.wanted.load(Relaxed) >> event_type.index & 1 != 0
    }
}

impl Core {
    #[inline]
    pub(crate) fn ticks(&self) -> u64 {
        let now = self.clock.now();
        now.as_secs() * SourceInfo::TICKS_PER_SECOND + u64::from(now.subsec_nanos())
    }

    /// Raises an event from inside a post or progress, or from one of the engine's threads.
    #[inline]
    pub(crate) fn raise(&self, source: &EventSource, detail: Detail) {
        if self.hub.wants(detail.event_type()) {
            self.deliver(source, &detail, self.ticks(), Safety::Restricted, None);
        }
    }

    /// Raises an event from a call that holds none of the engine's locks.
    pub(crate) fn raise_at_set_up(&self, detail: Detail) {
        if self.hub.wants(detail.event_type()) {
            let least = if refuse_in_handler().is_ok() { Safety::None } else { Safety::Restricted };
            self.deliver(self.hub.engine_source(), &detail, self.ticks(), least, None);
        }
    }

    fn deliver(
        &self,
        source: &EventSource,
        detail: &Detail,
        timestamp: u64,
        least: Safety,
        request: Option<&mut Request>,
    ) {
        if self.require_unforked().is_err() {
            return;
        }
        let safety = match Moment::now() {
            Moment { level: Some(_), .. } => None,
            Moment { is_engine_thread: true, .. } => Some(Safety::ThreadSafe),
            _ => Some(least),
        };
        let timestamp = source.keep_order(timestamp);
        let mut raised = Raised { detail, timestamp, source: source.index, safety, request };
        let list = self.hub.registrations[detail.event_type().index].load();
        for entry in list.iter().flat_map(|list| list.iter()).filter(|entry| entry.is_listening()) {
            entry.deliver(&mut raised);
        }
        // If the list has been replaced meanwhile, letting go of it drops the tool's callbacks.
        let _ = crate::completion::run_guarded(|| Safety::ThreadSafe.within(|| drop(list)));
    }

    pub(super) fn change_registrations(
        &self,
        event_type: &EventType,
        change: impl FnOnce(&mut Vec<Entry>) -> Result<()>,
    ) -> Result<()> {
        let (hub, slot) = (&self.hub, &self.hub.registrations[event_type.index]);
        // Dropped after the lock is free, since that may run the tool's code.
        let old;
        let mut control = lock(&hub.control);
        if control.is_closed {
            return Err(Self::CLOSED);
        }
        old = slot.load_full();
        let mut list = old.as_deref().cloned().unwrap_or_default();
        change(&mut list)?;
        let what = "the number of registrations for one event type";
        Error::check_limit(what, list.len(), MAX_REGISTRATIONS)?;
        let is_wanted = list.iter().any(Entry::is_listening);
        slot.store(Some(Arc::new(list)));
        if is_wanted != hub.wants(event_type) {
            hub.wanted.fetch_xor(1 << event_type.index, Relaxed);
            if event_type.needs_watch() {
                self.count_watcher_in(&mut control, is_wanted);
            }
        }
        Ok(())
    }

    pub(super) fn count_watcher(&self, is_new: bool) {
        self.count_watcher_in(&mut lock(&self.hub.control), is_new);
    }

    fn count_watcher_in(&self, control: &mut Control, is_new: bool) {
        control.watchers = if is_new { control.watchers + 1 } else { control.watchers - 1 };
        let is_watched = control.watchers > 0;
        if self.hub.is_watched.swap(is_watched, Relaxed) != is_watched {
            *lock(&self.hub.collective) = None;
            self.gates.watch(is_watched);
        }
    }

    /// Raises the last event, and lets go of the registrations, which hold the engine.
    pub(crate) fn dismiss_tools(&self, failed: bool) {
        lock(&self.hub.control).is_closed = true;
        let leave = Detail::Leave { failed };
        self.hub.wanted.fetch_and(1 << leave.event_type().index, Relaxed);
        self.raise_at_set_up(leave);
        self.hub.wanted.store(0, Relaxed);
        self.hub.registrations.iter().for_each(|list| list.store(None));
    }
}
