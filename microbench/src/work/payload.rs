//! The ways in which programs hand bytes to the engine: by value, from a region, from plain memory.

use tagwire::{Context, Get, Put, Region, Remote, Result, Source, Target};

use super::transfer::Turn;
use crate::memory::Pattern;
use crate::{Case, Layout};

/// What an operation needs of both ranks' memory.
#[derive(Clone, Copy)]
pub(super) struct Ends<'a> {
    pub local: &'a Region,
    pub plain: &'a [u8],
    pub remote: &'a Remote,
    pub rank: tagwire::Rank,
    /// Where tags and messages go.
    pub target: Target,
}

pub(super) trait Payload: Copy + Send + 'static {
    fn layout(self) -> Layout;

    /// Calls `post` with the bytes of a slot.
    fn with_source<R>(
        self,
        ends: Ends<'_>,
        slot: usize,
        version: usize,
        post: impl FnOnce(Source<'_>) -> R,
    ) -> R;

    /// Gets the first slot, and waits for it.
    fn get_now(self, ends: Ends<'_>, context: &mut Context) -> Result<()>;

    /// Calls `post` with the put of this turn.
    #[inline(always)]
    fn with_put<R>(
        self,
        ends: Ends<'_>,
        Turn { index, version, .. }: Turn,
        post: impl FnOnce(Put<'_>) -> R,
    ) -> R {
        let slot = self.layout().slot(index);
        let to = self.layout().incoming() + slot;
        self.with_source(
            ends,
            slot,
            version,
            #[inline(always)]
            |from| post(Put::new(ends.remote.at(to), from)),
        )
    }

    /// The bytes of this turn in a copy of the outgoing areas.
    #[inline(always)]
    fn within(self, areas: &[u8], turn: Turn) -> &[u8] {
        let layout = self.layout();
        &areas[turn.version * layout.area() + layout.slot(turn.index)..][..layout.size]
    }

    /// The get that is `index`th in its burst.
    #[inline(always)]
    fn get(self, ends: Ends<'_>, index: usize) -> Get<'_> {
        let layout = self.layout();
        let slot = layout.slot(index);
        let into = ends.local.slice(layout.incoming() + slot, layout.extent());
        Get::new(ends.remote.at(layout.outgoing(0) + slot), into)
    }
}

/// Eight bytes in a variable.
#[derive(Clone, Copy)]
pub(super) struct Word<const ADJACENT: bool>;

impl<const ADJACENT: bool> Payload for Word<ADJACENT> {
    /// A latency case uses only its first slot, and its areas lie at the same places.
    #[inline(always)]
    fn layout(self) -> Layout {
        let size = size_of::<u64>();
        if ADJACENT { Layout::adjacent(size) } else { Layout::scattered(size) }
    }

    #[inline(always)]
    fn with_source<R>(
        self,
        ends: Ends<'_>,
        slot: usize,
        version: usize,
        post: impl FnOnce(Source<'_>) -> R,
    ) -> R {
        post((&Pattern::sent_by(ends.rank, version).word(slot)).into())
    }

    #[inline(always)]
    fn get_now(self, ends: Ends<'_>, context: &mut Context) -> Result<()> {
        let mut word = [0; 8];
        context.get(ends.remote.at(self.layout().outgoing(0)), &mut word)?;
        ends.local.write(self.layout().incoming(), &word)
    }
}

/// Any number of bytes: in a region, which the engine need not copy, or in plain memory.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    pub layout: Layout,
    is_plain: bool,
}

impl Slots {
    pub fn of(case: Case) -> Self {
        Self { layout: Layout::of(case), is_plain: case.uses_plain_memory() }
    }
}

impl Payload for Slots {
    #[inline(always)]
    fn layout(self) -> Layout {
        self.layout
    }

    #[inline(always)]
    fn with_source<R>(
        self,
        ends: Ends<'_>,
        slot: usize,
        version: usize,
        post: impl FnOnce(Source<'_>) -> R,
    ) -> R {
        let (layout, length) = (self.layout, self.layout.extent());
        post(match self.is_plain {
            true => (&ends.plain[version * layout.area() + slot..][..length]).into(),
            false => ends.local.slice(layout.outgoing(version) + slot, length).into(),
        })
    }

    #[inline(always)]
    fn get_now(self, ends: Ends<'_>, context: &mut Context) -> Result<()> {
        context.post(self.get(ends, 0))?;
        context.flush()
    }
}
