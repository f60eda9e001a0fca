//! Each operation as a type, so that every timed loop is compiled for one operation alone.

use tagwire::{Atomic, Batch, Context, Operation, Result, Signal, Target};

use crate::layout::{COUNTER, FETCHED};
use crate::payload::{Ends, Payload};

/// The queue that tagged puts report to.
pub(crate) const ARRIVALS: Target = 0;

/// A context or a batch.
pub(crate) trait Post {
    fn post(&mut self, operation: impl Operation) -> Result<()>;
}

impl Post for Context {
    #[inline(always)]
    fn post(&mut self, operation: impl Operation) -> Result<()> {
        Context::post(self, operation)
    }
}

impl Post for Batch<'_> {
    #[inline(always)]
    fn post(&mut self, operation: impl Operation) -> Result<()> {
        Batch::post(self, operation)
    }
}

pub(crate) trait Transfer: Copy {
    /// Posts the operation that is `index`th in its burst. A put sends that `version` of its bytes.
    fn post(self, on: &mut impl Post, ends: Ends<'_>, index: usize, version: usize) -> Result<()>;
}

#[derive(Clone, Copy)]
pub(crate) struct Put<P>(pub P);

impl<P: Payload> Transfer for Put<P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, index: usize, version: usize) -> Result<()> {
        self.0.with_put(ends, index, version, |put| on.post(put))
    }
}

/// Its tag is its index.
#[derive(Clone, Copy)]
pub(crate) struct TaggedPut<P>(pub P);

impl<P: Payload> Transfer for TaggedPut<P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, index: usize, version: usize) -> Result<()> {
        self.0.with_put(ends, index, version, |put| on.post(put.tagged(ARRIVALS, index as u64)))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct PutSignal<P>(pub P);

impl<P: Payload> Transfer for PutSignal<P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, index: usize, version: usize) -> Result<()> {
        let signal = Signal::add(ends.remote.at(COUNTER), 1);
        self.0.with_put(ends, index, version, |put| on.post(put.signal(signal)))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Get<P>(pub P);

impl<P: Payload> Transfer for Get<P> {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, index: usize, _: usize) -> Result<()> {
        on.post(self.0.get(ends, index))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct FetchAdd;

impl Transfer for FetchAdd {
    #[inline(always)]
    fn post(self, on: &mut impl Post, ends: Ends<'_>, index: usize, _: usize) -> Result<()> {
        let add = Atomic::fetch_add(ends.remote.at(COUNTER), 1);
        on.post(add.result_to(ends.local, FETCHED + index * 8))
    }
}
