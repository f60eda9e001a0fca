//! What a binding to another language needs, where there are no closures and nothing is inlined.

use std::mem::ManuallyDrop;

use super::express::{give_result, mapped_target};
use super::{Batch, Context};

use crate::{Atomic, Operation, Place, Put, Signal, Slice};

impl Context {
    /// Opens a batch, as [`Self::batch`] does for the length of its closure.
    ///
    /// # Safety
    /// Until [`Self::end_batch`], the context may be used only through [`Self::open_batch`] and
    /// the `at_once` methods, and may not be dropped. Another request would pass those that are
    /// held, and its completion would release their buffers.
    #[allow(unsafe_code)]
    #[inline]
    pub unsafe fn begin_batch(&mut self) {
        self.is_batching = true;
    }

    /// The batch that [`Self::begin_batch`] opened, if it has not been ended.
    #[inline(always)]
    pub fn open_batch(&mut self) -> Option<ManuallyDrop<Batch<'_>>> {
        self.is_batching.then(|| ManuallyDrop::new(Batch(self)))
    }

    /// Ends any batch that is open, and posts what it holds.
    #[inline]
    pub fn end_batch(&mut self) {
        self.is_batching = false;
        if self.attend().is_ok() {
            self.ring_all();
        }
    }

    /// Posts an operation, in the open batch if there is one, if that takes one copy or one doorbell.
    /// Otherwise it returns false, and [`Self::post`] must be called instead.
    #[inline(always)]
    pub fn post_at_once(&mut self, operation: impl Operation) -> bool {
        if self.is_batching {
            operation.express::<true>(self)
        } else {
            operation.express::<false>(self)
        }
    }

    /// As [`Self::post_at_once`], in fewer instructions, but on verbs only for bytes that go inline.
    /// If the device refuses a put that has no local completion, it counts as accepted and lost,
    /// as in a batch: the next flush fails.
    #[inline(always)]
    pub fn put_at_once(&mut self, put: Put<'_>) -> bool {
        if self.is_batching {
            self.express_put::<true, true>(&put).is_some()
        } else {
            self.express_put::<false, true>(&put).is_some()
        }
    }

    /// Does as [`Self::put`] if that takes only stores. Otherwise it returns false, having done nothing.
    #[inline(always)]
    pub fn store_at_once(&self, to: Place<'_>, from: &[u8]) -> bool {
        let target = mapped_target(to, from.len(), self.gate.load());
        target.map(|target| target.copy_from(from.into())).is_some()
    }

    /// As [`Self::store_at_once`], from a region.
    #[inline(always)]
    pub fn store_region_at_once(&self, to: Place<'_>, from: Slice<'_>) -> bool {
        let gate = self.gate.load();
        let sides = || Some((from.of_engine(gate)?, mapped_target(to, from.length, gate)?));
        sides().map(|(from, to)| to.copy_from(from.into())).is_some()
    }

    /// As [`Self::store_at_once`], for a put with a signal.
    #[inline(always)]
    pub fn store_signal_at_once(&mut self, to: Place<'_>, from: &[u8], signal: Signal<'_>) -> bool {
        let (gate, extras) = (self.gate.load(), Put::new(to, from).signal(signal).extras);
        let Some(target) = mapped_target(to, from.len(), gate) else { return false };
        self.copy_mapped(
            (to, from.len()),
            &extras,
            gate,
            #[inline(always)]
            || target.copy_from(from.into()),
        )
        .is_some()
    }

    /// As [`Self::get_at_once`], into a region.
    #[inline(always)]
    pub fn get_region_at_once(&self, from: Place<'_>, into: Slice<'_>) -> bool {
        into.of_engine(self.gate.load()).and_then(|into| self.get_mapped(from, into)).is_some()
    }

    /// Does as [`Self::get`] if that takes only loads. Otherwise it returns false, having done nothing.
    #[inline(always)]
    pub fn get_at_once(&self, from: Place<'_>, into: &mut [u8]) -> bool {
        self.get_mapped(from, into.into()).is_some()
    }

    /// Does an atomic if that takes only one instruction, and returns the word's old bits. For one with
    /// a local completion it does nothing.
    #[inline(always)]
    pub fn fetch_at_once(&self, atomic: Atomic<'_>) -> Option<u64> {
        atomic.labels.completion.is_none().then_some(())?;
        let old = atomic.result_bytes(self.gate.load())?;
        self.atomic_mapped(atomic.word, atomic.op, atomic.width)
            .inspect(|&value| give_result(old, value))
    }
}
