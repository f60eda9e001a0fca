//! Get into a region.

use super::{Action, Op, Operation, Options, ResultPlace, Sealed, label_methods, transfer_methods};
use crate::{Place, Slice};

/// Reads bytes of a peer's region into one of ours. They are there at the get's completion or the
/// next flush. [`Context::get`](crate::Context::get) reads into any buffer, and waits.
///
/// With a tag or a signal, it tells the owner that its bytes have been read and may be changed again.
#[derive(Clone, Copy, Debug)]
#[must_use = "an operation does nothing until it is posted"]
pub struct Get<'a> {
    from: Place<'a>,
    into: Slice<'a>,
    options: Options<'a>,
}

impl<'a> Get<'a> {
    /// Fills all of `into` from `from`.
    #[inline(always)]
    pub fn new(from: Place<'a>, into: impl Into<Slice<'a>>) -> Self {
        Self { from, into: into.into(), options: Options::default() }
    }

    transfer_methods!(Got);
    label_methods!();
}

impl Operation for Get<'_> {}

impl Sealed for Get<'_> {
    #[inline(always)]
    fn op(&self) -> Op<'_> {
        Op {
            action: Action::Get { from: self.from, into: ResultPlace::Region(self.into) },
            options: self.options,
        }
    }
}
