//! A sliding window: an operation is posted as soon as an earlier one is known to have ended.
//!
//! There is one copy of this loop, which calls out to make each operation. It also serves batches of
//! those operations that have no batched loop of their own.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tagwire::{Batch, Context, Counter, Queue, Request, Result};

use super::pace::bursts;
use super::poll_until;
use super::transfer::{ENDINGS, Post, Reportable, Turn};
use crate::{Case, Completion};

/// Posts the operation of a turn.
pub(super) type Make<'a> = &'a dyn Fn(&mut Issuer<'_, '_>, Turn) -> Result<()>;

/// One context's way to learn that its operations have ended.
pub(crate) struct Window {
    endings: Endings,
    /// Since the context was made, as are the counts in `endings`.
    posted: u64,
}

enum Endings {
    Flush,
    Counter(Counter),
    Queue {
        events: Box<Queue>,
        taken: u64,
    },
    Handler(Arc<AtomicU64>),
    /// One for each place in the window.
    Requests {
        requests: Vec<Request>,
        are_persistent: bool,
    },
}

pub(super) struct Issuer<'a, 'b> {
    via: Via<'a, 'b>,
    endings: &'a mut Endings,
    index: usize,
}

enum Via<'a, 'b> {
    Context(&'a mut Context),
    Batch(&'a mut Batch<'b>),
}

impl Window {
    pub fn new(context: &mut Context, completion: Completion, depth: usize) -> Result<Self> {
        let endings = match completion {
            Completion::Flush => Endings::Flush,
            Completion::Counter => Endings::Counter(context.counter(ENDINGS)?),
            Completion::Queue => {
                Endings::Queue { events: Box::new(context.queue(ENDINGS, depth)?), taken: 0 }
            }
            Completion::Handler => {
                let count = Arc::<AtomicU64>::default();
                let calls = count.clone();
                // It runs in the context's own thread. A failure shows in the next flush.
                context
                    .handler(ENDINGS, move |_, _| calls.store(calls.load(Relaxed) + 1, Relaxed))?;
                Endings::Handler(count)
            }
            Completion::Request | Completion::Persistent => Endings::Requests {
                requests: (0..depth).map(|_| Request::default()).collect(),
                are_persistent: completion == Completion::Persistent,
            },
        };
        Ok(Self { endings, posted: 0 })
    }

    /// Drops the persistent requests of a case, which hold its regions.
    pub fn clear(&mut self) {
        if let Endings::Requests { requests, .. } = &mut self.endings {
            requests.fill_with(Request::default);
        }
    }

    /// Makes the persistent requests of a case, if they are wanted and have not been made.
    pub(super) fn prepare(
        &mut self,
        context: &mut Context,
        case: Case,
        make: Make<'_>,
    ) -> Result<()> {
        let Endings::Requests { requests, are_persistent: true } = &self.endings else {
            return Ok(());
        };
        let count = if requests[0].is_null() { case.depth() } else { 0 };
        let mut issuer =
            Issuer { via: Via::Context(context), endings: &mut self.endings, index: 0 };
        (0..count).try_for_each(|index| issuer.make(make, Turn::in_burst(0, index)))
    }

    /// Leaves the window full.
    #[inline(never)]
    pub(super) fn send(
        &mut self,
        context: &mut Context,
        case: Case,
        make: Make<'_>,
        numbers: Range<u64>,
    ) -> Result<()> {
        let (depth, batch) = (case.depth(), case.batch());
        let is_flushed = matches!(self.endings, Endings::Flush);
        for (first, count) in bursts(numbers, depth) {
            for indices in (0..count).step_by(batch).map(|start| start..count.min(start + batch)) {
                self.make_room(context, indices.clone(), depth)?;
                self.posted += indices.len() as u64;
                match batch {
                    1 => self.post(Via::Context(context), make, first, indices)?,
                    _ => {
                        context.batch(|batch| self.post(Via::Batch(batch), make, first, indices))?
                    }
                }
            }
            if is_flushed {
                context.flush()?;
            }
        }
        // With one at a time, an operation's end belongs to its own sample.
        if depth == 1 { self.make_room(context, 0..1, 1) } else { Ok(()) }
    }

    /// Waits until all that was sent has ended and arrived.
    pub(super) fn drain(&mut self, context: &mut Context, depth: usize) -> Result<()> {
        self.make_room(context, 0..depth, depth)?;
        context.flush()
    }

    /// Waits until these places in the window are free.
    #[inline(always)]
    fn make_room(
        &mut self,
        context: &mut Context,
        places: Range<usize>,
        depth: usize,
    ) -> Result<()> {
        let ended = (self.posted + places.len() as u64).saturating_sub(depth as u64);
        match &mut self.endings {
            Endings::Flush => {}
            Endings::Counter(counter) if counter.value() >= ended => {}
            Endings::Counter(counter) => _ = counter.wait(ended, context)?,
            Endings::Queue { events, taken } => {
                while *taken < ended {
                    events.pop().map_or_else(|| events.wait(&mut *context), Ok)?.result()?;
                    *taken += 1;
                }
            }
            Endings::Handler(count) => {
                poll_until(|| count.load(Relaxed) >= ended, || context.progress())?;
            }
            Endings::Requests { requests, .. } => {
                for request in requests[places].iter_mut().filter(|request| request.is_active()) {
                    request.wait(&mut *context)?.result()?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn post(
        &mut self,
        mut via: Via<'_, '_>,
        make: Make<'_>,
        first: u64,
        mut indices: Range<usize>,
    ) -> Result<()> {
        if let Endings::Requests { requests, are_persistent: true } = &mut self.endings {
            return requests[indices].iter_mut().try_for_each(|request| match &mut via {
                Via::Context(context) => context.start(request),
                Via::Batch(batch) => batch.start(request),
            });
        }
        let mut issuer = Issuer { via, endings: &mut self.endings, index: 0 };
        indices.try_for_each(|index| issuer.make(make, Turn::in_burst(first, index)))
    }
}

impl Issuer<'_, '_> {
    #[inline(always)]
    fn make(&mut self, make: Make<'_>, turn: Turn) -> Result<()> {
        self.index = turn.index;
        make(self, turn)
    }
}

impl Post for Issuer<'_, '_> {
    /// There is one copy for each of the engine's four types of operation.
    #[inline(never)]
    fn post(&mut self, operation: impl Reportable) -> Result<()> {
        if let Endings::Requests { requests, are_persistent } = self.endings {
            requests[self.index] = match &mut self.via {
                Via::Context(context) if *are_persistent => context.persistent(operation),
                Via::Context(context) => context.request(operation),
                Via::Batch(batch) => batch.request(operation),
            }?;
            return Ok(());
        }
        let is_flushed = matches!(self.endings, Endings::Flush);
        let operation = if is_flushed { operation } else { operation.reported() };
        match &mut self.via {
            Via::Context(context) => context.post(operation),
            Via::Batch(batch) => batch.post(operation),
        }
    }
}
