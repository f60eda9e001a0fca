//! Completion targets: counters, queues and handlers. Inboxes and contexts hold the same kinds.

mod counter;
mod event;
mod handler;
mod payloads;
mod queue;
mod target_set;

use std::sync::Arc;

pub(crate) use counter::Cell as CounterCell;
pub use counter::Counter;
pub use event::{Arrival, Event};
pub(crate) use handler::{
    Handler, has_handlers, refuse_in_handler, replace_in_handler, run_guarded,
};
pub use queue::{Queue, Received};
pub(crate) use target_set::TargetSet;

use crate::engine::Core;
use crate::wait::Poll;
use crate::{Error, Result, TARGETS, Target, Wait};

/// The receiving side of a target. Only one thread at a time feeds it.
// A tag of its own is one comparison; a niche takes seven instructions to decode.
#[repr(u8)]
pub(crate) enum Sink {
    Counter(Arc<counter::Cell>),
    Queue(queue::Producer),
    /// Empty while it runs.
    Handler(Option<Handler>),
}

/// Targets by number. They last as long as their holder.
#[derive(Default)]
pub(crate) struct Targets(Vec<Option<Sink>>);

impl Targets {
    pub(crate) fn insert(&mut self, target: Target, sink: Sink) -> Result<()> {
        let index = usize::from(target);
        Error::check_limit("the target's number", index, usize::from(TARGETS) - 1)?;
        self.0.resize_with(self.0.len().max(index + 1), || None);
        if self.0[index].is_some() {
            return Err(Error::TargetTaken(target));
        }
        self.0[index] = Some(sink);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn get(&mut self, target: Target) -> Option<&mut Sink> {
        self.0.get_mut(usize::from(target))?.as_mut()
    }
}

/// Where a counter's or a queue's events come from, so that a wait can make them come.
pub(crate) struct Feed {
    pub core: Arc<Core>,
    /// None for a context's target.
    pub inbox: Option<usize>,
}

impl Feed {
    #[inline]
    fn wait<T>(&self, mut wait: Wait<'_>, mut look: impl FnMut() -> Option<T>) -> Result<T> {
        if let Some(value) = look() {
            return Ok(value);
        }
        wait.until(&self.core, || {
            let drained = self.inbox.map_or(0, |inbox| self.core.drain_for_caller(inbox));
            Ok(look().map_or(if drained > 0 { Poll::Advanced } else { Poll::Idle }, Poll::Ready))
        })
    }
}
