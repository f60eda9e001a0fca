//! Contexts: where operations start.
//!
//! Every operation passes one [`check`], and is then issued on the link of its path. [`issue`] tries
//! that at once, inlined into the caller. If that does nothing, [`submit`] goes through the
//! [`connection`], which may connect, split the operation into steps, or keep it in its backlog.

mod atomics;
mod awaited;
mod batch;
mod bindings;
mod check;
mod connection;
mod fetch;
mod flush;
mod gate;
mod issue;
mod local;
mod owned;
mod persistent;
mod poll;
mod post;
mod request;
mod resources;
mod submit;
mod wait_then_set;
mod watch;

use std::sync::Arc;
use std::time::Duration;

pub use batch::{Batch, Poster};
pub use bindings::Binding;
use connection::Connection;
pub use connection::{Cost, TargetCpu};
pub use flush::Flush;
use gate::Gate;
pub(crate) use gate::Gates;
pub(crate) use persistent::Persistent;
use resources::Resources;

use crate::completion::{Feed, Handler, Sink};
use crate::engine::{Core, Membership};
use crate::inbox::IdleCache;
use crate::{Counter, Error, Event, Queue, Rank, Result, Target, Wakeup};

/// Starts operations and learns of their end. One thread uses it at a time; give each its own.
///
/// It connects to a peer on first use. Its data path takes no lock of its own, and allocates nothing once warm. Dropping
/// it flushes, but only [`Self::flush`] can report a failure.
pub struct Context {
    gate: Gate,
    /// By rank.
    connections: Box<[Option<Box<Connection>>]>,
    connected: Vec<Rank>,
    /// The connections that a flush must look at.
    active: Vec<Rank>,
    /// The connections that have work for progress.
    busy: Vec<Rank>,
    flushes: flush::Rounds,
    /// Zero outside a batch. A whole word, so that one test covers it and its neighbours.
    batch: usize,
    is_portable: bool,
    /// Its last handlers are running, and may post no more.
    is_closing: bool,
    /// False for the engine's own, whose operations tools do not see.
    is_visible: bool,
    timeout: Option<Duration>,
    wakeup: Option<Wakeup>,
    watch: watch::Watch,
    idle: IdleCache,
    resources: Resources,
    /// Keeps the rank in the job. None for the engine's own contexts.
    pub(crate) membership: Option<Arc<Membership>>,
}

/// What a connection can take without refusing, from [`Context::room`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Room {
    /// Work requests. A put, get or atomic takes one, and a signal at most one more. A post is
    /// accepted while two are left. `usize::MAX` where the CPU does all the work.
    pub requests: usize,
    /// Tags and slot signals. One with a payload takes more: one for every 64 bytes of that and its
    /// 32-byte header.
    pub notifications: usize,
}

impl Context {
    pub(crate) const DROPPED: Error = Error::Misuse("the context has been dropped");

    /// One of the engine's own, whose operations tools do not see.
    pub(crate) fn new(core: &Arc<Core>, inbox: usize, pool_size: usize) -> Result<Self> {
        Self::create(core, inbox, pool_size, false)
    }

    pub(crate) fn for_user(core: &Arc<Core>, inbox: usize) -> Result<Self> {
        Self::create(core, inbox, core.current.get().pool_size, true)
    }

    fn create(core: &Arc<Core>, inbox: usize, pool_size: usize, is_visible: bool) -> Result<Self> {
        core.require_unforked()?;
        core.inbox(inbox)?;
        let number = core.next_number();
        let is_portable = core.nic.as_ref().is_none_or(|nic| nic.info.direct_path.is_err());
        Ok(Self {
            gate: core.gates.add(number, core.key, is_visible)?,
            connections: std::iter::repeat_with(|| None).take(core.job.size()).collect(),
            connected: Vec::new(),
            active: Vec::new(),
            busy: Vec::new(),
            flushes: flush::Rounds::default(),
            batch: 0,
            is_portable,
            is_closing: false,
            is_visible,
            timeout: None,
            wakeup: None,
            watch: watch::Watch::default(),
            idle: IdleCache::default(),
            resources: Resources::new(core.clone(), number, inbox, pool_size),
            membership: None,
        })
    }

    #[inline(always)]
    fn is_batching(&self) -> bool {
        self.batch != 0
    }

    #[inline(always)]
    pub(crate) fn core(&self) -> &Core {
        &self.resources.core
    }

    /// Makes this context's blocking calls give up with [`Error::TimedOut`]
    /// after `timeout`. By default they wait until they succeed or the peer is gone.
    ///
    /// A timeout cancels nothing. After one, a put may have written some of its bytes but has not
    /// signalled, and a fetching atomic may still take effect.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Makes this context's blocking calls give up with [`Error::Woken`] once `wakeup` is woken. That
    /// leaves the operation as a [timeout](Self::set_timeout) does.
    pub fn set_wakeup(&mut self, wakeup: Option<Wakeup>) {
        self.wakeup = wakeup;
    }

    /// Says that several threads will take turns on it.
    pub(crate) fn share(&mut self) {
        self.resources.is_shared = true;
        self.connections.iter().flatten().for_each(|connection| connection.share());
    }

    /// For a call that was woken and yet has another result: the wake is for the next.
    fn keep_wake(&self, outcome: &Result<()>) {
        if *outcome == Err(Error::Woken) {
            self.wakeup.iter().for_each(Wakeup::wake);
        }
    }

    /// Makes `target` a counter of this context's operations that name it in `on_completion`.
    pub fn counter(&mut self, target: Target) -> Result<Counter> {
        let (counter, sink) = Counter::new(self.feed());
        self.resources.local.insert(target, sink).map(|()| counter)
    }

    /// Makes `target` a queue, with room for at least `capacity` ended operations.
    pub fn queue(&mut self, target: Target, capacity: usize) -> Result<Queue> {
        let (queue, sink) = Queue::new(self.feed(), capacity)?;
        self.resources.local.insert(target, sink).map(|()| queue)
    }

    /// Makes `target` a handler of ended operations. It runs inside this context's progress, and may
    /// post and deregister but not block.
    pub fn handler(
        &mut self,
        target: Target,
        handler: impl FnMut(&mut Poster<'_>, Event) + Send + 'static,
    ) -> Result<()> {
        self.resources.local.insert(target, Sink::Handler(Some(Handler::new(handler))))
    }

    fn feed(&self) -> Feed {
        Feed { core: self.resources.core.clone(), inbox: None }
    }

    /// The room left towards `rank`. It is zero for what is not connected yet.
    pub fn room(&mut self, rank: Rank) -> Result<Room> {
        self.attend()?;
        self.core().job.require_present(rank)?;
        let (connection, resources) = self.connection(rank);
        Ok(connection.room(resources))
    }

    #[inline]
    fn connection(&mut self, rank: Rank) -> (&mut Connection, &mut Resources) {
        let connection = self.connections[rank].get_or_insert_with(|| {
            self.connected.push(rank);
            self.resources.unconfirmed.reserve(self.connected.len());
            self.flushes.make_room(self.connected.len());
            Connection::new(rank, &self.resources)
        });
        (connection, &mut self.resources)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.core().require_unforked().is_err() {
            // The handlers are the parent's business too.
            return std::mem::forget(std::mem::take(&mut self.resources.local));
        }
        if !std::thread::panicking() {
            self.flush_before_drop();
        }
        // What is still under way ends in an error, since another thread may wait for it.
        self.is_closing = true;
        for connection in self.connections.iter_mut().flatten() {
            connection.sever(Self::DROPPED, &mut self.resources);
        }
        if !std::thread::panicking() {
            self.run_handlers();
        }
        self.report_last_endings();
        self.core().gates.remove(self.resources.number);
        self.core().hub.give_back(self.resources.source.clone());
    }
}
