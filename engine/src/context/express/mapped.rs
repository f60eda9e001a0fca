//! Express operations on mapped regions: loads and stores.

use std::sync::atomic::Ordering::Relaxed;

use super::{may_signal, require};
use crate::context::connection::Connection;
use crate::memory::{Exposed, Readable};
use crate::operation::{Extras, Labels, Layout, SignalKind, Width, WordOp};
use crate::transport::Record;
use crate::{Atomic, Context, Piece, Place, Rank};

#[inline(always)]
pub(super) fn source(from: Place<'_>, length: usize, gate: u64) -> Option<Readable<'_>> {
    require(gate == from.remote.by_cpu.read)?;
    Some(from.remote.mapped()?.range(from.offset, length)?.into())
}

#[inline(always)]
pub(in crate::context) fn target(to: Place<'_>, length: usize, gate: u64) -> Option<Exposed<'_>> {
    require(gate == to.remote.by_cpu.write)?;
    to.remote.mapped()?.range(to.offset, length)
}

impl<'a> Atomic<'a> {
    /// Where its result goes, if anywhere. None at a doubt.
    #[inline(always)]
    pub(in crate::context) fn result_bytes(&self, gate: u64) -> Option<Option<Exposed<'a>>> {
        let Some(slice) = self.result else { return Some(None) };
        slice.of_engine(gate).filter(|old| self.width.aligns(old.address())).map(Some)
    }
}

#[inline(always)]
pub(in crate::context) fn give_result(result: Option<Exposed<'_>>, value: u64) {
    match result.map(|old| (old, old.word(0))) {
        Some((_, Some(old))) => old.store(value, Relaxed),
        Some((old, None)) => old.copy_from(value.to_ne_bytes()[..].into()),
        None => {}
    }
}

/// The local side of a transfer.
pub(super) enum Near<'a> {
    From(Readable<'a>),
    Into(Exposed<'a>),
}

impl Context {
    /// A whole strided or vector transfer.
    #[inline]
    pub(super) fn copy_pieces(
        &mut self,
        far: Place<'_>,
        near: Near<'_>,
        (layout, extras): (Layout<'_>, &Extras<'_>),
        labels: Labels,
    ) -> Option<()> {
        let (gate, Piece { remote, local, length }) = (self.gate.load(), layout.extent());
        let (to, from, is_get) = match near {
            Near::From(from) => (target(far, remote, gate)?, from, false),
            Near::Into(into) => (into, source(far, remote, gate)?, true),
        };
        require(local <= if is_get { to.len() } else { from.len() })?;
        require((1..=isize::MAX as usize).contains(&length))?;
        let ending = self.ending(labels, far.remote.rank, length)?;
        self.copy_mapped((far, length), extras, gate, || layout.copy(to, from, is_get))?;
        self.end_now(ending, 0)
    }

    /// A put's or a get's copy, and then its signal. `far` is the side that is at the peer.
    #[inline(always)]
    pub(in crate::context) fn copy_mapped(
        &mut self,
        (far, length): (Place<'_>, usize),
        extras: &Extras<'_>,
        gate: u64,
        copy: impl FnOnce(),
    ) -> Option<()> {
        match extras.signal {
            None => copy(),
            Some(SignalKind::Word(place, op)) => {
                may_signal(far, place)?;
                let passes = place.remote.by_cpu;
                require(
                    gate == if matches!(op, WordOp::Set(_)) { passes.write } else { passes.atomic },
                )?;
                let word = place.remote.mapped()?.word(place.offset)?;
                copy();
                op.apply(word);
            }
            Some(SignalKind::Notice(record)) => {
                let record = Record { length: length as u64, ..record };
                self.notify_mapped(far.remote.rank, record, extras.metadata, copy)?;
            }
        }
        Some(())
    }

    /// Calls `move_data` once it is certain that the notification can follow.
    #[inline(always)]
    pub(super) fn notify_mapped(
        &mut self,
        rank: Rank,
        record: Record,
        payload: &[u8],
        move_data: impl FnOnce(),
    ) -> Option<()> {
        let Connection { main, targets, .. } = self.connections.get_mut(rank)?.as_deref_mut()?;
        let outlet = main.outlet.as_mut()?;
        require(targets.accepts(record) && outlet.has_credit(payload.len()))?;
        move_data();
        if outlet.notify_mapped(record, payload) {
            self.resources.unconfirmed.push(rank);
        }
        Some(())
    }

    #[inline(always)]
    pub(in crate::context) fn get_mapped(&self, from: Place<'_>, into: Exposed<'_>) -> Option<()> {
        source(from, into.len(), self.gate.load()).map(|from| into.copy_from(from))
    }

    #[inline(always)]
    pub(in crate::context) fn atomic_mapped(
        &self,
        word: Place<'_>,
        op: WordOp,
        width: Width,
    ) -> Option<u64> {
        let passes = word.remote.by_cpu;
        require(
            self.gate.load()
                == if width == Width::Wide { passes.atomic } else { passes.narrow_atomic },
        )?;
        op.apply_at(word.remote.mapped()?, word.offset, width)
    }
}
