//! Inboxes: where notifications arrive and reach their completion targets.

mod delivery;
mod idle_cache;
mod listener;
mod polled_queue;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, MutexGuard};

use delivery::{ToTargets, deliver};
pub(crate) use idle_cache::IdleCache;
use idle_cache::Tickets;
pub use listener::Listener;
pub use polled_queue::PolledQueue;

use crate::clock::turn;
use crate::completion::{Feed, Handler, Sink, TargetSet, Targets, refuse_in_handler};
use crate::engine::Core;
use crate::memory::Word;
use crate::process::{Waker, lock, try_lock};
use crate::tool::{Detail, Notice};

use crate::transport::{Arrivals, Door, NO_TICKET, Record, RecordKind, Sender};
use crate::{Context, Counter, Event, Poster, Queue, Result, Target};

/// Holds the completion targets that peers name in tagged puts and gets, messages and slot signals.
///
/// Create a target before a peer uses it, such as before a barrier: a sender that names a missing
/// one gets [`Error::UnknownTarget`](crate::Error::UnknownTarget). Targets last as long as the
/// engine.
#[derive(Clone)]
pub struct Inbox {
    core: Arc<Core>,
    number: usize,
}

impl Inbox {
    pub(crate) fn new(core: &Arc<Core>, number: usize) -> Result<Self> {
        core.inbox(number).map(|_| Self { core: core.clone(), number })
    }

    /// Makes `target` a counter: each tag or message adds one, and slot signals set it or add to it.
    pub fn counter(&self, target: Target) -> Result<Counter> {
        let (counter, sink) = Counter::new(self.feed());
        self.insert(target, sink).map(|()| counter)
    }

    /// Makes `target` a queue with room for at least `capacity` events.
    pub fn queue(&self, target: Target, capacity: usize) -> Result<Queue> {
        let (queue, sink) = Queue::new(self.feed(), capacity)?;
        self.insert(target, sink).map(|()| queue)
    }

    /// Makes `target` a handler, which runs on whichever thread drains the inbox. It may post and
    /// deregister, but not block.
    ///
    /// A handler that owns an [`Engine`](crate::Engine) or a [`Context`] keeps the rank from ever
    /// leaving the job. Regions, remotes and inboxes are fine.
    pub fn handler(
        &self,
        target: Target,
        handler: impl FnMut(&mut Poster<'_>, Event) + Send + 'static,
    ) -> Result<()> {
        self.insert(target, Sink::Handler(Some(Handler::new(handler))))
    }

    /// As [`Self::handler`], with a third argument: a message's bytes where they arrived, or the metadata
    /// of a tagged put or get.
    pub fn message_handler(
        &self,
        target: Target,
        handler: impl FnMut(&mut Poster<'_>, Event, &[u8]) + Send + 'static,
    ) -> Result<()> {
        self.insert(target, Sink::Handler(Some(Handler::with_bytes(handler))))
    }

    /// Delivers what has arrived, unless another thread is doing so, and returns how much.
    ///
    /// It fails as [`Context::progress`] does.
    #[inline]
    pub fn progress(&self) -> Result<usize> {
        self.progress_by(InboxState::drain)
    }

    #[inline(always)]
    fn progress_by(&self, drain: impl FnOnce(&InboxState, &Core) -> usize) -> Result<usize> {
        self.core.require_unforked()?;
        refuse_in_handler()?;
        let count = drain(self.state(), &self.core);
        self.core.serve_requests();
        turn::after_poll(count > 0);
        self.core.job.take_alarm().map(|()| count)
    }

    /// A descriptor for the host's own event loop. An inbox has one listener at a time, and none
    /// while a progress thread drains it.
    pub fn listen(&self) -> Result<Listener> {
        Listener::new(self)
    }

    #[inline]
    fn state(&self) -> &InboxState {
        &self.core.inboxes[self.number]
    }

    fn feed(&self) -> Feed {
        Feed { core: self.core.clone(), inbox: Some(self.number) }
    }

    fn insert(&self, target: Target, sink: Sink) -> Result<()> {
        self.core.require_unforked()?;
        refuse_in_handler()?;
        let state = self.state();
        let mut drainer = state.lock_drainer();
        let drainer = drainer.as_mut().ok_or(Core::CLOSED)?;
        if matches!(sink, Sink::Handler(_)) && drainer.context.is_none() {
            drainer.context = Some(Context::for_user(&self.core, self.number)?);
        }
        drainer.targets.insert(target, sink)?;
        drainer.targets.get(target).inspect(|sink| lock(&state.published).insert(target, sink));
        state.has_targets.store(true, Release);
        Ok(())
    }
}

/// The engine's side of an inbox.
pub(crate) struct InboxState {
    pub door: Arc<Door>,
    published: Mutex<TargetSet>,
    /// Until then nothing can arrive, and draining needs no lock.
    has_targets: AtomicBool,
    has_listener: AtomicBool,
    /// That of the idle caches which hold. Issued under the drainer's lock.
    ticket: Word,
    /// None once the engine is closed.
    drainer: Mutex<Option<Drainer>>,
}

struct Drainer {
    number: usize,
    arrivals: Arrivals,
    targets: Targets,
    /// Where handlers post.
    context: Option<Context>,
    /// A running count, by which a listener learns of other threads' drains.
    delivered: usize,
    /// That count when the service thread last looked.
    delivered_before: usize,
    tickets: Tickets,
}

impl InboxState {
    /// A fork must wipe `ticket`.
    pub(crate) fn new(number: usize, waker: Arc<Waker>, ticket: Word) -> Self {
        let door = Arc::new(Door::new(waker).with_ticket(ticket.clone()));
        let drainer = Drainer {
            number,
            arrivals: Arrivals::new(door.clone()),
            targets: Targets::default(),
            context: None,
            delivered: 0,
            delivered_before: 0,
            tickets: Tickets::default(),
        };
        Self {
            door,
            published: Mutex::default(),
            has_targets: AtomicBool::new(false),
            has_listener: AtomicBool::new(false),
            ticket,
            drainer: Mutex::new(Some(drainer)),
        }
    }

    pub(crate) fn targets(&self) -> Box<TargetSet> {
        Box::new(lock(&self.published).clone())
    }

    #[inline]
    pub(crate) fn has_targets(&self) -> bool {
        self.has_targets.load(Acquire)
    }

    #[inline]
    pub(crate) fn drain(&self, core: &Core) -> usize {
        if self.has_targets() {
            self.with_drainer(|drainer| drainer.drain(core)).unwrap_or(0)
        } else {
            0
        }
    }

    /// Drains once more, after asking to be woken. Returns whether the caller may then sleep until
    /// it is woken, or must keep polling.
    pub(crate) fn prepare_to_sleep(&self, core: &Core) -> (usize, bool) {
        let prepare = |drainer: &mut Drainer| {
            drainer.arrivals.arm();
            let count = drainer.drain(core);
            let is_sending = drainer.context.as_ref().is_some_and(Context::awaits_anything);
            (
                count,
                !(is_sending || drainer.arrivals.needs_polling() || drainer.arrivals.has_more()),
            )
        };
        self.with_drainer(prepare).unwrap_or((0, false))
    }

    pub(crate) fn wake_listener(&self) {
        // A read-modify-write: a listener that comes later then sees the news.
        if self.has_listener.fetch_or(false, Release) {
            self.door.waker.wake();
        }
    }

    /// Lets go of closed connections without delivering anything, for an inbox that nobody drains.
    pub(crate) fn tidy(&self) {
        self.with_drainer(|drainer| drainer.arrivals.drain(|_, _| false));
    }

    /// Whether anything has been delivered since the last call, or a drain is running.
    pub(crate) fn is_being_drained(&self) -> bool {
        let has_moved = |it: &mut Drainer| {
            std::mem::replace(&mut it.delivered_before, it.delivered) != it.delivered
        };
        self.with_drainer(has_moved).unwrap_or(true)
    }

    #[inline]
    fn with_drainer<T>(&self, work: impl FnOnce(&mut Drainer) -> T) -> Option<T> {
        let mut drainer = try_lock(&self.drainer)?;
        self.ticket.store(NO_TICKET, Relaxed);
        drainer.as_mut().map(work)
    }

    fn lock_drainer(&self) -> MutexGuard<'_, Option<Drainer>> {
        let drainer = lock(&self.drainer);
        self.ticket.store(NO_TICKET, Relaxed);
        drainer
    }

    /// Finishes what handlers have posted.
    pub(crate) fn stop_handlers(&self) {
        let context = self.lock_drainer().as_mut().and_then(|drainer| drainer.context.take());
        drop(context);
    }

    /// Drops the handlers, and with them whatever of the engine they own.
    pub(crate) fn close(&self) {
        let drainer = self.lock_drainer().take();
        drop(drainer);
        self.door.shut();
    }
}

impl Drainer {
    fn drain(&mut self, core: &Core) -> usize {
        let Self { arrivals, targets, context, .. } = self;
        let count = if core.hub.is_watched() {
            self.deliver_watched(core)
        } else {
            arrivals.poll(ToTargets(targets, context))
                + arrivals
                    .deliver(|sender, delivery| deliver(targets, context, sender.rank, delivery))
        };
        let count = count + self.context.as_mut().map_or(0, Context::step_unattended);
        self.delivered = self.delivered.wrapping_add(count);
        count
    }

    #[cold]
    #[inline(never)]
    fn deliver_watched(&mut self, core: &Core) -> usize {
        let Self { number, arrivals, targets, context, .. } = self;
        let source = core.hub.inbox_source(*number);
        let count = arrivals.drain(|Sender { rank, context: sender, .. }, delivery| {
            let Record { kind, target, tag, length, .. } = delivery.record;
            if let Some(Sink::Queue(queue)) = targets.get(target) {
                if !queue.has_room() {
                    return false;
                }
                core.hub.gauges.inbox_queue_depth.observe(|| queue.depth() as u64 + 1);
            }
            let notice = match kind {
                RecordKind::SlotSet | RecordKind::SlotAdd => Notice::Signal,
                RecordKind::Got => Notice::Get,
                RecordKind::Message => Notice::Message,
                _ => Notice::Put,
            };
            // First, so that whoever sees the notification finds it counted.
            source.tally.notifications.add(1);
            let length = length as usize;
            core.raise(
                source,
                Detail::Notification { notice, rank, length, tag, target, context: sender },
            );
            deliver(targets, context, rank, delivery)
        });
        source.tally.inbox_polls.add(1);
        source.tally.inbox_empty_polls.add((count == 0).into());
        count
    }
}
