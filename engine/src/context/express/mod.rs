//! The data path of the common cases, inlined into the caller: one copy, or one doorbell.
//!
//! Each function makes all its checks before it does anything, and returns `None` at the first
//! doubt. The general path then finds the cause, so no error is made here. There is no lock,
//! allocation or system call of ours.

mod mapped;
mod nic;

use std::sync::atomic::Ordering::Relaxed;

use super::Context;
use crate::clock::turn;
use crate::memory::Readable;
use crate::operation::plan::Ending;
use crate::operation::{Bytes, Labels, WordOp};
use crate::{Place, Put, Slice};

#[inline(always)]
fn require(condition: bool) -> Option<()> {
    if condition {
        Some(())
    } else {
        std::hint::cold_path();
        None
    }
}

#[inline(always)]
fn may_signal(data: Place<'_>, word: Place<'_>) -> Option<()> {
    require(
        word.remote.rank == data.remote.rank && word.remote.keeps_order && data.remote.keeps_order,
    )
}

impl Context {
    #[inline(always)]
    pub(crate) fn express_put<const BATCH: bool>(&mut self, put: &Put<'_>) -> Option<()> {
        turn::offer();
        let gate = self.gate.load();
        let from: Readable<'_> = match put.from {
            Bytes::Borrowed(bytes) => bytes.into(),
            Bytes::Region(slice) => slice.of_engine(gate)?.into(),
        };
        let ending = self.ending(put.labels, put.to, from.len())?;
        if gate == put.to.remote.by_nic.write {
            return self.put_by_nic::<BATCH>(put, from, gate, ending);
        }
        require(gate == put.to.remote.by_cpu.write)?;
        self.put_mapped(put, from, gate)?;
        self.end_now(ending, 0)
    }

    #[inline(always)]
    pub(crate) fn express_get<const BATCH: bool>(
        &mut self,
        from: Place<'_>,
        into: Slice<'_>,
        labels: Labels,
    ) -> Option<()> {
        turn::offer();
        let gate = self.gate.load();
        let bytes = into.of_engine(gate)?;
        let ending = self.ending(labels, from, into.length)?;
        if gate == from.remote.by_nic.read {
            return self.get_by_nic::<BATCH>(from, into, ending);
        }
        self.get_mapped(from, bytes)?;
        self.end_now(ending, 0)
    }

    #[inline(always)]
    pub(crate) fn express_atomic<const BATCH: bool>(
        &mut self,
        word: Place<'_>,
        op: WordOp,
        result: Option<Slice<'_>>,
        labels: Labels,
    ) -> Option<()> {
        turn::offer();
        let gate = self.gate.load();
        let old = match result {
            Some(slice) => Some(slice.of_engine(gate)?.word(0)?),
            None => None,
        };
        let ending = self.ending(labels, word, 8)?;
        if gate == word.remote.by_nic.atomic {
            return self.atomic_by_nic::<BATCH>(word, op, result, ending);
        }
        let value = op.apply(mapped::word(word, op, gate)?);
        if let Some(old) = old {
            old.store(value, Relaxed);
        }
        self.end_now(ending, value)
    }

    /// The operation's local event, if it has one. That needs a target with room.
    #[inline(always)]
    fn ending(
        &mut self,
        labels: Labels,
        place: Place<'_>,
        length: usize,
    ) -> Option<Option<Ending>> {
        let ending = Ending::new(labels, place.remote.rank, length);
        if let Some(ending) = &ending {
            require(self.resources.local.has_room(ending.target)?)?;
        }
        Some(ending)
    }

    #[inline(always)]
    fn end_now(&mut self, ending: Option<Ending>, value: u64) -> Option<()> {
        turn::note_work();
        if let Some(mut ending) = ending {
            ending.event.value = value;
            self.resources.local.deliver(ending);
        }
        Some(())
    }
}
