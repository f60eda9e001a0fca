//! Get into a region.

use super::{Action, Description, Labels, Operation, Postable, label_methods};
use crate::{Context, Place, Slice};

/// Reads bytes of a peer's region into one of ours. They are there at the get's completion or the
/// next flush. [`Context::get`] reads into any buffer, and waits.
#[derive(Clone, Copy, Debug)]
#[must_use = "an operation does nothing until it is posted"]
pub struct Get<'a> {
    from: Place<'a>,
    into: Slice<'a>,
    labels: Labels,
}

impl<'a> Get<'a> {
    /// Fills all of `into` from `from`.
    #[inline(always)]
    pub fn new(from: Place<'a>, into: impl Into<Slice<'a>>) -> Self {
        Self { from, into: into.into(), labels: Labels::default() }
    }

    label_methods!();
}

impl Operation for Get<'_> {}

impl Postable for Get<'_> {
    #[inline(always)]
    fn express<const BATCH: bool>(&self, context: &mut Context) -> bool {
        context.express_get::<BATCH>(self.from, self.into, self.labels).is_some()
    }

    #[inline(always)]
    fn describe(&self) -> Description<'_> {
        Description {
            place: self.from,
            action: Action::Get { into: self.into },
            labels: self.labels,
        }
    }
}
