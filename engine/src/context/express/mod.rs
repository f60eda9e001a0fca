//! The data path of the common cases, inlined into the caller: one copy, or one doorbell.
//!
//! Each function makes all its checks before it does anything, and returns `None` at the first
//! doubt. The general path then finds the cause, so no error is made here. There is no lock,
//! allocation or system call of ours.

mod doorbell;
mod mapped;
mod nic;
mod persistent;

use mapped::Near;
pub(super) use mapped::{give_result, target as mapped_target};
pub(super) use persistent::Route;

use super::Context;
use super::connection::{Connection, InPlace, Pending};
use crate::clock::turn;
use crate::memory::Readable;
use crate::operation::plan::Ending;
use crate::operation::{Bytes, Labels, Width};
use crate::transport::verbs::RemoteAddress;
use crate::{Atomic, Get, MAX_MESSAGE, Message, Place, Put, Rank};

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
    /// With `LEAN` it never needs the put again after a call, so its caller saves no registers.
    #[inline(always)]
    pub(crate) fn express_put<const BATCH: bool, const LEAN: bool>(
        &mut self,
        put: &Put<'_>,
    ) -> Option<()> {
        turn::offer();
        let (gate, extras) = (self.gate.load(), put.extras.resolved(put.labels));
        require(extras.is_valid())?;
        let from: Readable<'_> = match put.from {
            Bytes::Borrowed(bytes) => bytes.into(),
            Bytes::Region(slice) => slice.of_engine(gate)?.into(),
        };
        if let Some(layout) = extras.layout {
            return self.copy_pieces(put.to, Near::From(from), (layout, &extras), put.labels);
        }
        let ending = self.ending(put.labels, put.to.remote.rank, from.len())?;
        if gate == put.to.remote.by_nic.write {
            return self.put_by_nic::<BATCH, LEAN>(put, from, extras.signal, gate, ending);
        }
        let to = mapped::target(put.to, from.len(), gate)?;
        self.copy_mapped(
            (put.to, from.len()),
            &extras,
            gate,
            #[inline(always)]
            || to.copy_from(from),
        )?;
        self.end_now(ending, 0)
    }

    #[inline(always)]
    pub(crate) fn express_get<const BATCH: bool>(&mut self, get: &Get<'_>) -> Option<()> {
        turn::offer();
        let (gate, extras, from) = (self.gate.load(), get.extras.resolved(get.labels), get.from);
        require(extras.is_valid())?;
        let into = get.into.of_engine(gate)?;
        if let Some(layout) = extras.layout {
            return self.copy_pieces(from, Near::Into(into), (layout, &extras), get.labels);
        }
        let ending = self.ending(get.labels, from.remote.rank, into.len())?;
        if gate == from.remote.by_nic.read {
            require(extras.signal.is_none())?;
            return self.get_by_nic::<BATCH>(from, get.into, ending);
        }
        let source = mapped::source(from, into.len(), gate)?;
        self.copy_mapped(
            (from, into.len()),
            &extras,
            gate,
            #[inline(always)]
            || into.copy_from(source),
        )?;
        self.end_now(ending, 0)
    }

    #[inline(always)]
    pub(crate) fn express_atomic<const BATCH: bool>(&mut self, atomic: &Atomic<'_>) -> Option<()> {
        turn::offer();
        let (gate, Atomic { word, op, width, result, labels }) = (self.gate.load(), *atomic);
        let old = atomic.result_bytes(gate)?;
        let ending = self.ending(labels, word.remote.rank, width as usize)?;
        if width == Width::Wide && gate == word.remote.by_nic.atomic {
            return self.atomic_by_nic::<BATCH>(word, op, result, ending);
        }
        let value = self.atomic_mapped(word, op, width)?;
        give_result(old, value);
        self.end_now(ending, value)
    }

    #[inline(always)]
    pub(crate) fn express_message<const BATCH: bool>(
        &mut self,
        message: &Message<'_>,
    ) -> Option<()> {
        turn::offer();
        let Message { rank, bytes, labels, .. } = *message;
        require(self.gate.load() == self.resources.key && bytes.len() <= MAX_MESSAGE)?;
        let (record, ending) = (message.record(), self.ending(labels, rank, bytes.len())?);
        let Connection { main, targets, is_near, .. } =
            self.connections.get_mut(rank)?.as_deref_mut()?;
        if *is_near {
            self.notify_mapped(rank, record, bytes, || {})?;
            return self.end_now(ending, 0);
        }
        let (outlet, queue) = (main.outlet.as_mut()?, main.queue.as_mut()?);
        require(targets.accepts(record) && outlet.has_credit(bytes.len()))?;
        if BATCH && ending.is_some() {
            // Its completion needs a work request of its own.
            queue.chain().leave_open(RemoteAddress::default());
        }
        queue.admit(
            1,
            #[inline(always)]
            |queue, is_due| {
                let is_signalled = is_due || ending.is_some();
                require(outlet.notify_mirrored::<BATCH>(record, bytes, queue, is_signalled))
            },
        )?;
        if ending.is_some() {
            main.pending.add(|| Pending { completion: ending, ..Pending::new(queue.posted()) });
        }
        Some(())
    }

    /// The operation's local event, if it has one. That needs a target with room.
    #[inline(always)]
    fn ending(&mut self, labels: Labels, rank: Rank, length: usize) -> Option<Option<Ending>> {
        let ending = Ending::new(labels, rank, length);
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
            self.resources.local.deliver(&ending);
        }
        Some(())
    }
}
