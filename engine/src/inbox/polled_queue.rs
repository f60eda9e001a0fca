//! What a binding needs to poll an inbox's queue with no context.

use super::{IdleCache, Inbox};
use crate::{Event, Queue, Result, Target};

/// A queue, and the inbox that feeds it.
pub struct PolledQueue {
    /// For waits.
    pub queue: Queue,
    inbox: Inbox,
    idle: IdleCache,
}

impl PolledQueue {
    /// As [`Inbox::queue`].
    pub fn new(inbox: Inbox, target: Target, capacity: usize) -> Result<Self> {
        Ok(Self { queue: inbox.queue(target, capacity)?, inbox, idle: IdleCache::default() })
    }

    /// Whether [`Self::poll`] would give `None`. It says so only where that is quick to tell.
    #[inline(always)]
    pub fn finds_nothing(&mut self) -> bool {
        let core = &*self.inbox.core;
        self.idle.holds() && self.queue.is_empty() && !core.hub.is_watched() && core.is_calm()
    }

    /// [`Inbox::progress`], and then [`Queue::pop`].
    #[inline]
    pub fn poll(&mut self) -> Result<Option<Event>> {
        self.inbox.progress_by(|state, core| state.drain_into(core, &mut self.idle))?;
        Ok(self.queue.pop())
    }
}
