//! Express operations on mapped regions: loads and stores.

use super::{may_signal, require};
use crate::context::connection::Connection;
use crate::memory::{Exposed, Readable};
use crate::operation::{SignalKind, WordOp};
use crate::sync::AtomicU64;
use crate::transport::Record;
use crate::{Context, Place, Put};

#[inline(always)]
pub(super) fn word(word: Place<'_>, op: WordOp, gate: u64) -> Option<&AtomicU64> {
    let passes = word.remote.by_cpu;
    require(gate == if matches!(op, WordOp::Set(_)) { passes.write } else { passes.atomic })?;
    word.remote.mapped()?.word(word.offset)
}

impl Context {
    #[inline(always)]
    pub(super) fn put_mapped(
        &mut self,
        put: &Put<'_>,
        from: Readable<'_>,
        gate: u64,
    ) -> Option<()> {
        let to = put.to.remote.mapped()?.range(put.to.offset, from.len())?;
        match put.resolved_signal() {
            None => to.copy_from(from),
            Some(SignalKind::Word(place, op)) => {
                may_signal(put.to, place)?;
                let word = word(place, op, gate)?;
                to.copy_from(from);
                op.apply(word);
            }
            Some(SignalKind::Notice(record)) => {
                let Connection { main, targets, .. } =
                    self.connections.get_mut(put.to.remote.rank)?.as_deref_mut()?;
                let outlet = main.outlet.as_mut()?;
                require(targets.accepts(record) && outlet.has_credit())?;
                to.copy_from(from);
                if outlet.notify_mapped(Record { length: from.len() as u64, ..record }) {
                    self.resources.unconfirmed.push(put.to.remote.rank);
                }
            }
        }
        Some(())
    }

    #[inline(always)]
    pub(in crate::context) fn get_mapped(&self, from: Place<'_>, into: Exposed<'_>) -> Option<()> {
        require(self.gate.load() == from.remote.by_cpu.read)?;
        into.copy_from(from.remote.mapped()?.range(from.offset, into.len())?.into());
        Some(())
    }

    #[inline(always)]
    pub(in crate::context) fn atomic_mapped(&self, place: Place<'_>, op: WordOp) -> Option<u64> {
        Some(op.apply(word(place, op, self.gate.load())?))
    }
}
