//! The link to a mapped region: loads and stores, which have taken effect when they return.

use super::{
    Destination, Done, Far, Issued, Layout, Link, Outlet, Source, Step, Stride, Then, WordStep,
};
use crate::Rank;
use crate::memory::{Exposed, Readable};
use crate::wire::Record;

/// The way to a peer's inbox.
pub(crate) struct Notifier<'c> {
    pub outlet: &'c mut Outlet,
    pub rank: Rank,
    /// The ranks whose outlets need [`Outlet::confirm`].
    pub unconfirmed: &'c mut Vec<Rank>,
}

pub(crate) struct ShmLink<'a, 'c> {
    notifier: Option<Notifier<'c>>,
    /// The far sides, as `reserve` found them. A region that goes after that stays mapped.
    data: Exposed<'a>,
    word: Exposed<'a>,
    value: u64,
}

impl<'c> ShmLink<'_, 'c> {
    /// Only a step that notifies needs the notifier.
    #[inline(always)]
    pub(crate) fn new(notifier: Option<Notifier<'c>>) -> Self {
        Self { notifier, data: Exposed::EMPTY, word: Exposed::EMPTY, value: 0 }
    }
}

impl<'a> Link<'a> for ShmLink<'a, '_> {
    /// A stale region has no room.
    #[inline(always)]
    fn reserve(&mut self, step: &Step<'a>) -> bool {
        if let Some(transfer) = step.transfer {
            let Some(data) = transfer.far.mapped() else { return false };
            self.data = data;
        }
        match (step.then, &mut self.notifier) {
            (Then::Nothing, _) => true,
            (Then::Word(word), _) => word.far.mapped().map(|word| self.word = word).is_some(),
            (Then::Notify(_, payload), Some(Notifier { outlet, .. })) => {
                outlet.has_credit(payload.len())
            }
            (Then::Notify(..), None) => false,
        }
    }

    #[inline(always)]
    fn write(&mut self, _: Far<'a>, from: Source<'a>, layout: Option<Layout<'a>>) {
        copy(self.data, from.bytes, layout, |remote, local| [remote, local]);
    }

    #[inline(always)]
    fn read(&mut self, _: Far<'a>, into: Destination<'a>, layout: Option<Layout<'a>>) {
        copy(into.bytes(), self.data.into(), layout, |remote, local| [local, remote]);
    }

    #[inline(always)]
    fn word(&mut self, WordStep { op, width, result, .. }: WordStep<'a>) {
        let old = op.apply_at(self.word, 0, width).unwrap_or_default();
        if let Some(result) = result {
            result.bytes().set_to(old);
        }
        self.value = old;
    }

    #[inline(always)]
    fn notify(&mut self, record: Record, payload: &'a [u8]) {
        if let Some(Notifier { outlet, rank, unconfirmed }) = &mut self.notifier
            && outlet.notify_mapped(record, payload)
        {
            unconfirmed.push(*rank);
        }
    }

    #[inline(always)]
    fn commit(self, _: Option<Done>) -> Issued {
        Issued::Done(self.value)
    }
}

/// `sides` puts a remote and a local figure in the order of `to` and `from`.
#[inline(always)]
fn copy(
    to: Exposed<'_>,
    from: Readable<'_>,
    layout: Option<Layout<'_>>,
    sides: impl Fn(usize, usize) -> [usize; 2],
) {
    match layout {
        None => to.copy_from(from),
        Some(Layout::Strided(Stride { block, count, remote_step, local_step })) => to
            .copy_blocks(from, (block, count), sides(remote_step, local_step))
            .expect("the extents were checked"),
        Some(vector) => vector.pieces().for_each(|piece| {
            let [to_offset, from_offset] = sides(piece.remote, piece.local);
            to.part(to_offset, piece.length).copy_from(from.part(from_offset, piece.length));
        }),
    }
}
