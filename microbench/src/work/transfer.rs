//! Each operation as a type, so that a timed loop can be compiled for one operation alone.

use tagwire::{Atomic, Batch, Context, Operation, Piece, Result, Signal, Stride, Target};

use super::payload::{Ends, Payload, Slots};
use crate::Layout;
use crate::memory::{BLOCKS, COUNTER};
use crate::team::{ARRIVALS, SLOT};

/// The target in a context that hears of its operations' ends.
pub(super) const ENDINGS: Target = 0;

/// Which operation of a trial this is.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// From the start of the trial.
    pub number: u64,
    /// From the start of its burst. It chooses the slot, and is the tag.
    pub index: usize,
    /// The outgoing area that it sends from.
    pub version: usize,
}

impl Turn {
    #[inline(always)]
    pub fn in_burst(first: u64, index: usize) -> Self {
        Self { number: first + index as u64, index, version: 0 }
    }

    #[inline(always)]
    pub fn in_ping_pong(number: u64) -> Self {
        Self { number, index: 0, version: number as usize % 2 }
    }

    #[inline(always)]
    pub fn tag(self) -> u64 {
        self.index as u64
    }
}

/// An operation that can report its end to [`ENDINGS`].
pub(super) trait Reportable: Operation + Sized {
    fn reported(self) -> Self;
}

macro_rules! reportable {
    ($($operation:ty),*) => {$(
        impl Reportable for $operation {
            #[inline(always)]
            fn reported(self) -> Self {
                self.on_completion(ENDINGS, 0)
            }
        }
    )*};
}

reportable!(tagwire::Put<'_>, tagwire::Get<'_>, Atomic<'_>, tagwire::Message<'_>);

/// A context, a batch or a window.
pub(super) trait Post {
    fn post(&mut self, operation: impl Reportable) -> Result<()>;
}

impl Post for Context {
    #[inline(always)]
    fn post(&mut self, operation: impl Reportable) -> Result<()> {
        Context::post(self, operation)
    }
}

impl Post for Batch<'_> {
    #[inline(always)]
    fn post(&mut self, operation: impl Reportable) -> Result<()> {
        Batch::post(self, operation)
    }
}

pub(super) trait Transfer: Copy {
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()>;
}

/// The ways to tell the target of a put or get. As constants, they give each a loop of its own.
pub(super) const SILENT: u8 = 0;
pub(super) const TAGGED: u8 = 1;
pub(super) const ADDING: u8 = 2;
pub(super) const SETTING: u8 = 3;
pub(super) const TO_SLOT: u8 = 4;
pub(super) const TO_HANDLER: u8 = 5;

#[derive(Clone, Copy)]
pub(super) struct Put<P, const NOTICE: u8>(pub P);

impl<P: Payload, const NOTICE: u8> Transfer for Put<P, NOTICE> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        let word = ends.remote.at(COUNTER);
        self.0.with_put(
            ends,
            turn,
            #[inline(always)]
            |put| {
                on.post(match NOTICE {
                    TAGGED => put.tagged(ARRIVALS, turn.tag()),
                    TO_HANDLER => put.tagged(ends.target, turn.tag()),
                    ADDING => put.signal(Signal::add(word, 1)),
                    SETTING => put.signal(Signal::set(word, turn.number + 1)),
                    TO_SLOT => put.signal(Signal::add_to_slot(SLOT, 1)),
                    _ => put,
                })
            },
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct Get<P, const NOTICE: u8>(pub P);

impl<P: Payload, const NOTICE: u8> Transfer for Get<P, NOTICE> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        let get = self.0.get(ends, turn.index);
        on.post(match NOTICE {
            TAGGED => get.tagged(ARRIVALS, turn.tag()),
            TO_HANDLER => get.tagged(ends.target, turn.tag()),
            ADDING => get.signal(Signal::add(ends.remote.at(COUNTER), 1)),
            _ => get,
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Message<P>(pub P);

impl<P: Payload> Transfer for Message<P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        let bytes = self.0.within(ends.plain, turn);
        on.post(tagwire::Message::new(ends.remote.rank(), ends.target, bytes).tag(turn.tag()))
    }
}

#[inline(always)]
pub(super) fn stride(layout: Layout) -> Stride {
    let block = layout.size / BLOCKS;
    Stride { block, count: BLOCKS, remote_step: 2 * block, local_step: 2 * block }
}

#[derive(Clone, Copy)]
pub(super) struct StridedPut(pub Slots);

impl Transfer for StridedPut {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        self.0.with_put(
            ends,
            turn,
            #[inline(always)]
            |put| on.post(put.strided(stride(self.0.layout))),
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct StridedGet(pub Slots);

impl Transfer for StridedGet {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        on.post(self.0.get(ends, turn.index).strided(stride(self.0.layout)))
    }
}

/// The same blocks as in a strided put.
pub(super) fn pieces(layout: Layout) -> Vec<Piece> {
    let piece =
        |at: std::ops::Range<_>| Piece { remote: at.start, local: at.start, length: at.len() };
    layout.filled(0).map(piece).collect()
}

#[derive(Clone, Copy)]
pub(super) struct VectorPut<'a>(pub Slots, pub &'a [Piece]);

impl Transfer for VectorPut<'_> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, turn: Turn) -> Result<()> {
        self.0.with_put(
            ends,
            turn,
            #[inline(always)]
            |put| on.post(put.vector(self.1)),
        )
    }
}
