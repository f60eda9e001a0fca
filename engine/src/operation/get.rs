//! Get into a region.

use super::{
    Action, Description, Extras, Labels, Operation, Postable, label_methods, transfer_methods,
};
use crate::{Context, Place, Slice};

/// Reads bytes of a peer's region into one of ours. They are there at the get's completion or the
/// next flush. [`Context::get`] reads into any buffer, and waits.
///
/// With a tag or a signal, it tells the owner that its bytes have been read and may be changed again.
#[derive(Clone, Copy, Debug)]
#[must_use = "an operation does nothing until it is posted"]
pub struct Get<'a> {
    pub(crate) from: Place<'a>,
    pub(crate) into: Slice<'a>,
    pub(crate) extras: Extras<'a>,
    pub(crate) labels: Labels,
}

impl<'a> Get<'a> {
    /// Fills all of `into` from `from`.
    #[inline(always)]
    pub fn new(from: Place<'a>, into: impl Into<Slice<'a>>) -> Self {
        Self { from, into: into.into(), extras: Extras::default(), labels: Labels::default() }
    }

    transfer_methods!(Got);
    label_methods!();
}

impl Operation for Get<'_> {}

impl Postable for Get<'_> {
    #[inline(always)]
    fn express<const BATCH: bool>(&self, context: &mut Context) -> bool {
        context.express_get::<BATCH>(self).is_some()
    }

    #[inline(always)]
    fn describe(&self) -> Description<'_> {
        let extras = self.extras.resolved(self.labels);
        Description {
            action: Action::Get { from: self.from, into: self.into, extras },
            labels: self.labels,
        }
    }

    #[inline(always)]
    fn labels(&mut self) -> &mut Labels {
        &mut self.labels
    }
}
