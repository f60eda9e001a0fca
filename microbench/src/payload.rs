//! The two ways in which programs hand bytes to the engine: by value, and from a region.

use tagwire::{Context, Get, Put, Region, Remote, Result, Source};

use crate::Layout;
use crate::pattern::Pattern;
use crate::transfer::Turn;

/// What an operation needs of both ranks' memory.
#[derive(Clone, Copy)]
pub(crate) struct Ends<'a> {
    pub local: &'a Region,
    pub remote: &'a Remote,
    pub rank: tagwire::Rank,
}

pub(crate) trait Payload: Copy + Send + 'static {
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
        self.with_source(ends, slot, version, |from| post(Put::new(ends.remote.at(to), from)))
    }

    /// The get that is `index`th in its burst.
    #[inline(always)]
    fn get(self, ends: Ends<'_>, index: usize) -> Get<'_> {
        let layout = self.layout();
        let slot = layout.slot(index);
        let into = ends.local.slice(layout.incoming() + slot, layout.size);
        Get::new(ends.remote.at(layout.outgoing(0) + slot), into)
    }
}

/// Eight bytes in a variable.
#[derive(Clone, Copy)]
pub(crate) struct Word<const ADJACENT: bool>;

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

/// Any number of bytes in a region, which the engine need not copy.
#[derive(Clone, Copy)]
pub(crate) struct Registered(pub Layout);

impl Payload for Registered {
    #[inline(always)]
    fn layout(self) -> Layout {
        self.0
    }

    #[inline(always)]
    fn with_source<R>(
        self,
        ends: Ends<'_>,
        slot: usize,
        version: usize,
        post: impl FnOnce(Source<'_>) -> R,
    ) -> R {
        post(ends.local.slice(self.0.outgoing(version) + slot, self.0.size).into())
    }

    #[inline(always)]
    fn get_now(self, ends: Ends<'_>, context: &mut Context) -> Result<()> {
        context.post(self.get(ends, 0))?;
        context.flush()
    }
}
