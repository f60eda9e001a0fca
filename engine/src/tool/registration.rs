//! Registrations: a tool's callbacks for one type of event, and their delivery.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

use super::{Call, Detail, Dropped, Event, EventType, Safety, Tools};
use crate::process::{lock, panic_message};
use crate::{Error, Refused, Request, Result};

type Callback = dyn Fn(&mut Event<'_>) + Send + Sync;
type DroppedHandler = dyn Fn(Dropped<'_>) + Send + Sync;
type Farewell = Box<dyn FnOnce() + Send>;

/// Owns a [`Subscription`]. Dropping it frees that, without waiting for callbacks that are running.
#[must_use = "dropping it ends its callbacks; `keep` lets them go on"]
pub struct Registration(Option<Arc<Subscription>>);

/// A registration as its owner and its callbacks both see it. Any thread may change it during
/// traffic; a callback that is running meanwhile runs to its end.
pub struct Subscription {
    tools: Tools,
    event_type: &'static EventType,
    hints: Mutex<BTreeMap<String, String>>,
    /// The counts that have yet to be reported, by source.
    drops: Mutex<BTreeMap<usize, u64>>,
    has_drops: AtomicBool,
    dropped_handler: Mutex<Option<Arc<DroppedHandler>>>,
    farewell: Mutex<Option<Farewell>>,
}

/// A subscription with its callbacks. It is replaced rather than changed, so delivery takes no lock.
#[derive(Clone)]
pub(super) struct Entry {
    callbacks: [Option<Arc<Callback>>; 4],
    is_detached: bool,
    /// Last, so that its farewell finds the callbacks dropped.
    pub subscription: Arc<Subscription>,
}

/// An event on its way to each entry.
pub(super) struct Raised<'a> {
    pub detail: &'a Detail,
    pub timestamp: u64,
    pub source: usize,
    /// None inside another callback, which must not be re-entered.
    pub safety: Option<Safety>,
    pub request: Option<&'a mut Request>,
}

impl Registration {
    pub(super) fn new(tools: Tools, event_type: &'static EventType) -> Result<Self> {
        let (hints, drops, has_drops, dropped_handler, farewell) = Default::default();
        let subscription = Arc::new(Subscription {
            tools,
            event_type,
            hints,
            drops,
            has_drops,
            dropped_handler,
            farewell,
        });
        let entry = Entry {
            callbacks: Default::default(),
            is_detached: false,
            subscription: subscription.clone(),
        };
        subscription.change_list(|list| {
            list.push(entry);
            Ok(())
        })?;
        Ok(Self(Some(subscription)))
    }

    /// Ends its callbacks. Once the last has returned, any drops are reported and then `farewell` is
    /// called: at once, or on the thread of that callback.
    pub fn free(self, farewell: impl FnOnce() + Send + 'static) -> Result<(), Refused<Self>> {
        if let Err(error) = self.tools.permit(Call::Register) {
            return Err(Refused { error, value: self });
        }
        *lock(&self.farewell) = Some(Box::new(farewell));
        Ok(())
    }

    /// Leaves it in place for as long as the engine is in its job.
    pub fn keep(mut self) {
        self.0 = None;
    }

    /// For C, whose handle is one pointer. Only [`Self::from_shared`] can end it then.
    pub(crate) fn into_shared(mut self) -> Arc<Subscription> {
        self.0.take().expect("only its end takes it")
    }

    pub(crate) fn from_shared(subscription: Arc<Subscription>) -> Self {
        Self(Some(subscription))
    }
}

impl Deref for Registration {
    type Target = Subscription;

    fn deref(&self) -> &Subscription {
        self.0.as_ref().expect("only its end takes it")
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let Some(subscription) = self.0.take() else { return };
        if subscription.tools.permit(Call::Register).is_err() {
            return std::mem::forget(subscription);
        }
        // An engine that has left has let go of it already.
        let _ = subscription.change_list(|list| {
            list.retain(|entry| !Arc::ptr_eq(&entry.subscription, &subscription));
            Ok(())
        });
    }
}

impl Subscription {
    /// What it is for.
    pub fn event_type(&self) -> &'static EventType {
        self.event_type
    }

    /// The tool that made it.
    pub fn tools(&self) -> &Tools {
        &self.tools
    }

    /// Sets the callback that is safe at `level`. Each event goes to the least restricted callback
    /// that its moment allows, or counts as dropped. A panic is caught, and reported by the engine's
    /// next wait or progress call.
    ///
    /// A callback that owns an [`Engine`](crate::Engine) keeps the rank in the job.
    pub fn set_callback(
        &self,
        level: Safety,
        callback: impl Fn(&mut Event<'_>) + Send + Sync + 'static,
    ) -> Result<()> {
        self.tools.permit(Call::Register).and_then(|()| {
            let callback: Arc<Callback> = Arc::new(callback);
            self.change(|entry| entry.callbacks[level as usize] = Some(callback.clone()))
        })
    }

    /// Removes the callback of `level`. With none left, it is as if detached.
    pub fn remove_callback(&self, level: Safety) -> Result<()> {
        self.change(|entry| entry.callbacks[level as usize] = None)
    }

    /// Stops its events until [`Self::attach`]. They do not count as dropped.
    pub fn detach(&self) -> Result<()> {
        self.change(|entry| entry.is_detached = true)
    }

    /// Undoes [`Self::detach`].
    pub fn attach(&self) -> Result<()> {
        self.change(|entry| entry.is_detached = false)
    }

    /// Sets what is told of dropped events: just before the next one that their source delivers, in
    /// that event's moment, or when the registration is freed. Until then their counts are kept.
    pub fn set_dropped_handler(
        &self,
        handler: impl Fn(Dropped<'_>) + Send + Sync + 'static,
    ) -> Result<()> {
        self.tools.permit(Call::SetDroppedHandler)?;
        // Dropped once the lock is free, since that runs the tool's code.
        let _replaced = lock(&self.dropped_handler).replace(Arc::new(handler));
        Ok(())
    }

    /// Sets a hint. The engine keeps hints for the tool, and acts on none.
    pub fn set_hint(&self, key: &str, value: &str) -> Result<()> {
        self.tools.permit(Call::SetHints)?;
        lock(&self.hints).insert(key.into(), value.into());
        Ok(())
    }

    /// The hints that have been set.
    pub fn hints(&self) -> Result<BTreeMap<String, String>> {
        self.tools.permit(Call::GetHints).map(|()| lock(&self.hints).clone())
    }

    fn change(&self, change: impl FnOnce(&mut Entry)) -> Result<()> {
        self.tools.permit(Call::Register)?;
        self.change_list(|list| {
            let entry = list.iter_mut().find(|entry| std::ptr::eq(&*entry.subscription, self));
            entry.map(change).ok_or(Error::Misuse("the registration has been freed"))
        })
    }

    fn change_list(&self, change: impl FnOnce(&mut Vec<Entry>) -> Result<()>) -> Result<()> {
        self.tools.core.change_registrations(self.event_type, change)
    }

    #[cold]
    fn count_drop(&self, source: usize) {
        let mut drops = lock(&self.drops);
        *drops.entry(source).or_default() += 1;
        self.has_drops.store(true, Relaxed);
    }

    #[cold]
    fn report_drops(&self, source: usize, safety: Safety) {
        let Some(handler) = lock(&self.dropped_handler).clone() else { return };
        let mut drops = lock(&self.drops);
        let Some(count) = drops.remove(&source) else { return };
        self.has_drops.store(!drops.is_empty(), Relaxed);
        drop(drops);
        self.run(safety, || handler(Dropped { count, registration: self, source, safety }));
    }

    /// Runs the tool's code, held to a level.
    #[inline]
    fn run(&self, safety: Safety, code: impl FnOnce()) {
        if let Err(panic) = safety.within(|| catch_unwind(AssertUnwindSafe(code))) {
            let message = panic_message(&*panic).to_owned();
            self.tools.core.job.notify(Error::ToolPanicked { message });
        }
    }
}

/// Any thread may be the last to let go, so the tool's code must be thread-safe here.
impl Drop for Subscription {
    fn drop(&mut self) {
        let sources: Vec<_> = lock(&self.drops).keys().copied().collect();
        sources.into_iter().for_each(|source| self.report_drops(source, Safety::ThreadSafe));
        let (handler, farewell) = (lock(&self.dropped_handler).take(), lock(&self.farewell).take());
        self.run(Safety::ThreadSafe, || {
            drop(handler);
            farewell.into_iter().for_each(|farewell| farewell());
        });
    }
}

impl Entry {
    pub(super) fn is_listening(&self) -> bool {
        !self.is_detached && self.callbacks.iter().any(Option::is_some)
    }

    #[inline]
    fn callback_for(&self, safety: Safety) -> Option<(Safety, &Callback)> {
        let mut levels = Safety::ALL.into_iter().zip(&self.callbacks).skip(safety as usize);
        levels.find_map(|(level, callback)| Some((level, callback.as_deref()?)))
    }

    #[inline]
    pub(super) fn deliver(&self, raised: &mut Raised<'_>) {
        let Raised { detail, timestamp, source, .. } = *raised;
        let (subscription, is_busy) = (&*self.subscription, &self.subscription.tools.is_busy);
        let Some(mut safety) = raised.safety else { return subscription.count_drop(source) };
        let mut chosen = self.callback_for(safety);
        let mut is_alone = chosen.is_some_and(|(level, _)| level < Safety::ThreadSafe);
        if is_alone && is_busy.swap(true, Acquire) {
            // Waiting for the other thread could deadlock.
            (is_alone, safety) = (false, Safety::ThreadSafe);
            chosen = self.callback_for(safety);
        }
        let Some((_, callback)) = chosen else { return subscription.count_drop(source) };
        if subscription.has_drops.load(Relaxed) {
            subscription.report_drops(source, safety);
        }
        let request = raised.request.as_deref_mut();
        let mut event = Event { detail, timestamp, source, safety, subscription, request };
        subscription.run(safety, || callback(&mut event));
        if is_alone {
            is_busy.store(false, Release);
        }
    }
}
