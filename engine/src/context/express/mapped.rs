//! Express operations on mapped regions: loads and stores.

use super::{may_signal, require};
use crate::context::connection::Connection;
use crate::memory::{Exposed, Readable};
use crate::operation::{Extras, SignalKind, Width, WordOp};
use crate::transport::Record;
use crate::{Context, Place, Rank};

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

impl Context {
    /// A put's or a get's copy, and then its signal. `far` is the side that is at the peer.
    #[inline(always)]
    pub(super) fn copy_mapped(
        &mut self,
        far: Place<'_>,
        (to, from): (Exposed<'_>, Readable<'_>),
        extras: &Extras<'_>,
        gate: u64,
    ) -> Option<()> {
        match extras.signal {
            None => to.copy_from(from),
            Some(SignalKind::Word(place, op)) => {
                may_signal(far, place)?;
                let passes = place.remote.by_cpu;
                require(
                    gate == if matches!(op, WordOp::Set(_)) { passes.write } else { passes.atomic },
                )?;
                let word = place.remote.mapped()?.word(place.offset)?;
                to.copy_from(from);
                op.apply(word);
            }
            Some(SignalKind::Notice(record)) => {
                let record = Record { length: from.len() as u64, ..record };
                self.notify_mapped(far.remote.rank, record, extras.metadata, || {
                    to.copy_from(from)
                })?;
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
