//! Each operation as a type, so that every timed loop is compiled for one operation alone.

use tagwire::{Arrival, Atomic, Batch, Context, Event, Operation, Result, Signal, Stride, Target};

use crate::layout::{BLOCKS, COUNTER, FETCHED};
use crate::letters::Letters;
use crate::payload::{Ends, Payload};
use crate::{BURST, Layout};

/// The queue that tags and messages go to.
pub(crate) const ARRIVALS: Target = 0;

/// Which operation of a trial this is.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    /// From the start of the trial.
    pub number: u64,
    /// From the start of its burst. It chooses the slot, and is the tag.
    pub index: usize,
    /// The outgoing area that it sends from.
    pub version: usize,
}

impl Turn {
    #[inline(always)]
    pub fn in_burst(number: u64) -> Self {
        Self { number, index: number as usize % BURST, version: 0 }
    }

    #[inline(always)]
    pub fn alone(number: u64) -> Self {
        Self { number, index: 0, version: 0 }
    }

    #[inline(always)]
    pub fn in_ping_pong(number: u64) -> Self {
        Self { number, index: 0, version: number as usize % 2 }
    }

    #[inline(always)]
    pub fn is_reported_by(self, event: &Event, arrival: Arrival, size: usize) -> bool {
        (event.arrival(), event.tag, event.length) == (Some(arrival), self.tag(), size)
    }

    #[inline(always)]
    fn tag(self) -> u64 {
        self.index as u64
    }
}

/// A context or a batch.
pub(crate) trait Post {
    fn post(&mut self, operation: impl Operation) -> Result<()>;
}

impl Post for Context {
    #[inline(always)]
    fn post(&mut self, operation: impl Operation) -> Result<()> {
        Context::post(self, operation)
    }
}

impl Post for Batch<'_> {
    #[inline(always)]
    fn post(&mut self, operation: impl Operation) -> Result<()> {
        Batch::post(self, operation)
    }
}

pub(crate) trait Transfer: Copy {
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()>;
}

#[derive(Clone, Copy)]
pub(crate) struct Put<P>(pub P);

impl<P: Payload> Transfer for Put<P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        self.0.with_put(ends, turn, |put| on.post(put))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct TaggedPut<P>(pub P);

impl<P: Payload> Transfer for TaggedPut<P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        self.0.with_put(ends, turn, |put| on.post(put.tagged(ARRIVALS, turn.tag())))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct PutSignal<P>(pub P);

impl<P: Payload> Transfer for PutSignal<P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        let signal = Signal::add(ends.remote.at(COUNTER), 1);
        self.0.with_put(ends, turn, |put| on.post(put.signal(signal)))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct StridedPut(pub Layout);

impl Transfer for StridedPut {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        let (layout, slot) = (self.0, self.0.slot(turn.index));
        let block = layout.size / BLOCKS;
        let stride = Stride { block, count: BLOCKS, remote_step: 2 * block, local_step: 2 * block };
        let from = ends.local.slice(layout.outgoing(turn.version) + slot, 2 * layout.size);
        on.post(tagwire::Put::new(ends.remote.at(layout.incoming() + slot), from).strided(stride))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Get<P>(pub P);

impl<P: Payload> Transfer for Get<P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        on.post(self.0.get(ends, turn.index))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct TaggedGet<P>(pub P);

impl<P: Payload> Transfer for TaggedGet<P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        on.post(self.0.get(ends, turn.index).tagged(ARRIVALS, turn.tag()))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Message<'a, P>(pub &'a Letters<P>, pub Target);

impl<P: Payload> Transfer for Message<'_, P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        on.post(tagwire::Message::new(ends.remote.rank(), self.1, self.0.of(turn)).tag(turn.tag()))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct FetchAdd;

impl Transfer for FetchAdd {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        post_fetching(on, ends, turn, Atomic::fetch_add(ends.remote.at(COUNTER), 1))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct FetchAdd32;

impl Transfer for FetchAdd32 {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        post_fetching(on, ends, turn, Atomic::fetch_add(ends.remote.at(COUNTER).of::<u32>(), 1))
    }
}

/// It counts the word up, so it is checked as a fetch-add is.
#[derive(Clone, Copy)]
pub(crate) struct Swap;

impl Transfer for Swap {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        post_fetching(on, ends, turn, Atomic::swap(ends.remote.at(COUNTER), turn.number + 1))
    }
}

#[inline(always)]
fn post_fetching(on: &mut impl Post, ends: Ends<'_>, turn: Turn, atomic: Atomic<'_>) -> Result<()> {
    on.post(atomic.result_to(ends.local, FETCHED + turn.index * 8))
}
