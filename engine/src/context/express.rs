//! The data path of the common cases, inlined into the caller.
//!
//! Each function makes all its checks before it does anything, and returns `None` at the first
//! doubt. The general path then finds the cause, so no error is made here. There is no lock,
//! allocation or system call of ours.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Context;
use super::connection::Connection;
use crate::memory::{Exposed, Readable};
use crate::operation::{Bytes, SignalKind, WordOp};
use crate::transport::Record;
use crate::transport::verbs::{Local, Verb, Work};
use crate::{Place, Put, Rank, Slice};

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
fn mapped_word(word: Place<'_>, op: WordOp, gate: u64) -> Option<&AtomicU64> {
    let passes = word.remote.by_cpu;
    require(gate == if matches!(op, WordOp::Set(_)) { passes.write } else { passes.atomic })?;
    word.remote.mapped()?.word(word.offset)
}

#[inline(always)]
fn may_signal(data: Place<'_>, word: Place<'_>) -> Option<()> {
    require(
        word.remote.rank == data.remote.rank && word.remote.keeps_order && data.remote.keeps_order,
    )
}

impl Context {
    #[inline(always)]
    fn existing(&mut self, rank: Rank) -> Option<&mut Connection> {
        self.connections.get_mut(rank)?.as_deref_mut()
    }

    #[inline(always)]
    pub(crate) fn express_put<const BATCH: bool>(&mut self, put: &Put<'_>) -> Option<()> {
        let gate = self.gate.load();
        let from = match put.from {
            Bytes::Borrowed(bytes) => bytes.into(),
            Bytes::Region(slice) => slice.of_engine(gate)?.into(),
        };
        if gate == put.to.remote.by_nic.write {
            self.put_by_nic::<BATCH>(put, from, gate)
        } else {
            require(gate == put.to.remote.by_cpu.write)?;
            self.put_by_cpu(put, from, gate)
        }
    }

    #[inline(always)]
    fn put_by_cpu(&mut self, put: &Put<'_>, from: Readable<'_>, gate: u64) -> Option<()> {
        let to = put.to.remote.mapped()?.range(put.to.offset, from.len())?;
        match put.resolved_signal() {
            None => to.copy_from(from),
            Some(SignalKind::Word(place, op)) => {
                may_signal(put.to, place)?;
                let word = mapped_word(place, op, gate)?;
                to.copy_from(from);
                op.apply(word);
            }
            Some(SignalKind::Notice(record)) => {
                let Connection { main, targets, .. } = self.existing(put.to.remote.rank)?;
                let outlet = main.outlet.as_mut()?;
                require(targets.accepts(record) && outlet.has_credit())?;
                to.copy_from(from);
                outlet.notify_mapped(Record { length: from.len() as u64, ..record });
            }
        }
        Some(())
    }

    #[inline(always)]
    fn put_by_nic<const BATCH: bool>(
        &mut self,
        put: &Put<'_>,
        from: Readable<'_>,
        gate: u64,
    ) -> Option<()> {
        let remote = put.to.registered(from.len())?;
        let Connection { main, targets, holds, .. } = self.existing(put.to.remote.rank)?;
        let queue = main.queue.as_mut()?;
        let signal = put.resolved_signal();
        let has_word = matches!(signal, Some(SignalKind::Word(..)));
        require(queue.is_open(1 + u64::from(has_word)) && (from.len() > 0 || has_word))?;
        let (local, held) = match put.from {
            _ if from.len() <= queue.inline_limit() => (Local::Inline(from), None),
            Bytes::Region(slice) if from.len() <= queue.max_chunk() => {
                (slice.registered(), Some(slice))
            }
            _ => return require(false),
        };
        let data = Work { verb: Verb::Write, local, remote };
        let is_posted = match signal {
            None => queue.send::<BATCH>(None, data, false),
            Some(SignalKind::Notice(record)) => {
                let (outlet, immediate) = (main.outlet.as_mut()?, record.to_immediate()?);
                require(targets.accepts(record) && outlet.has_credit())?;
                outlet.ring.skip();
                queue.send::<BATCH>(None, Work { verb: Verb::Notify(immediate), ..data }, false)
            }
            Some(SignalKind::Word(place, op)) => {
                may_signal(put.to, place)?;
                let value;
                let local = if let WordOp::Set(word) = op {
                    require(gate == place.remote.by_nic.write && queue.inline_limit() >= 8)?;
                    value = word.to_ne_bytes();
                    Local::Inline(value[..].into())
                } else {
                    require(gate == place.remote.by_nic.atomic)?;
                    queue.discard()
                };
                let word = Work { verb: op.verb(), local, remote: place.registered_word()? };
                match from.len() {
                    0 => queue.send::<BATCH>(None, word, false),
                    _ => queue.send::<BATCH>(Some(data), word, false),
                }
            }
        };
        if let Some(slice) = held {
            holds.keep(&slice.region.pinned, queue.posted());
        }
        require(is_posted)
    }

    #[inline(always)]
    pub(crate) fn express_get<const BATCH: bool>(
        &mut self,
        from: Place<'_>,
        into: Slice<'_>,
    ) -> Option<()> {
        let gate = self.gate.load();
        let bytes = into.of_engine(gate)?;
        if gate != from.remote.by_nic.read {
            return self.express_copy(from, bytes);
        }
        let work = Work {
            verb: Verb::Read,
            local: into.registered(),
            remote: from.registered(into.length)?,
        };
        self.fetch_by_nic::<BATCH>(from.remote.rank, work, into)
    }

    /// A get from a mapped region.
    #[inline(always)]
    pub(super) fn express_copy(&self, from: Place<'_>, into: Exposed<'_>) -> Option<()> {
        require(self.gate.load() == from.remote.by_cpu.read)?;
        into.copy_from(from.remote.mapped()?.range(from.offset, into.len())?.into());
        Some(())
    }

    /// An atomic on a mapped region.
    #[inline(always)]
    pub(super) fn express_word(&self, word: Place<'_>, op: WordOp) -> Option<u64> {
        Some(op.apply(mapped_word(word, op, self.gate.load())?))
    }

    #[inline(always)]
    pub(crate) fn express_atomic<const BATCH: bool>(
        &mut self,
        word: Place<'_>,
        op: WordOp,
        result: Option<Slice<'_>>,
    ) -> Option<()> {
        let gate = self.gate.load();
        let old = match result {
            Some(slice) => Some(slice.of_engine(gate)?.word(0)?),
            None => None,
        };
        if gate != word.remote.by_nic.atomic {
            let value = op.apply(mapped_word(word, op, gate)?);
            old.inspect(|old| old.store(value, Relaxed));
            return Some(());
        }
        let (rank, verb, remote) = (word.remote.rank, op.verb(), word.registered_word()?);
        if let Some(slice) = result {
            return self.fetch_by_nic::<BATCH>(
                rank,
                Work { verb, local: slice.registered(), remote },
                slice,
            );
        }
        let queue = self.existing(rank)?.main.queue.as_mut()?;
        require(queue.is_open(1))?;
        require(queue.send::<BATCH>(None, Work { verb, local: queue.discard(), remote }, false))
    }

    /// Always signalled, so that a result is known to have come even if the peer then leaves.
    #[inline(always)]
    fn fetch_by_nic<const BATCH: bool>(
        &mut self,
        rank: Rank,
        work: Work<'_>,
        into: Slice<'_>,
    ) -> Option<()> {
        let Connection { main, holds, last_result, .. } = self.existing(rank)?;
        let queue = main.queue.as_mut()?;
        require(queue.is_open(1) && (1..=queue.max_chunk()).contains(&into.length))?;
        *last_result = queue.posted() + 1;
        holds.keep(&into.region.pinned, *last_result);
        require(queue.send::<BATCH>(None, work, true))
    }
}
