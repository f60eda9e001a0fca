//! A persistent request's plan stays untouched; each start takes the steps of a borrowed copy.

use std::borrow::Cow::Borrowed;

use super::Pieces;
use super::plan::{Far, Held, Landing, Near, Plan, Progress, Transfer, WordStep};

impl Plan<'_> {
    #[inline]
    pub(crate) fn again(&self) -> Plan<'_> {
        let word = self.word.as_ref().map(|step| WordStep {
            far: step.far.again(),
            result: step.result.as_ref().map(Landing::again),
            ..*step
        });
        Plan {
            transfer: self.transfer.as_ref().map(Transfer::again),
            word,
            payload: Borrowed(&self.payload),
            progress: Progress::default(),
            ..*self
        }
    }
}

impl Transfer<'_> {
    #[inline]
    fn again(&self) -> Transfer<'_> {
        let near = match &self.near {
            Near::FromBytes(bytes) => Near::FromBytes(Borrowed(bytes)),
            Near::FromRegion(held) => Near::FromRegion(held.again()),
            Near::Into(landing) => Near::Into(landing.again()),
        };
        let later = match self.later {
            Pieces::Strided(next, stride) => Pieces::Strided(next, stride),
            Pieces::Vector(ref pieces, next) => Pieces::Vector(Borrowed(pieces), next),
        };
        Transfer { far: self.far.again(), near, later, ..*self }
    }
}

impl Far<'_> {
    #[inline]
    fn again(&self) -> Far<'_> {
        Far { remote: Borrowed(&self.remote), ..*self }
    }
}

impl Landing<'_> {
    #[inline]
    fn again(&self) -> Landing<'_> {
        match self {
            Self::Region(held) => Landing::Region(held.again()),
            Self::Caller(view) => Landing::Caller(view.clone()),
        }
    }
}

impl Held<'_> {
    #[inline]
    fn again(&self) -> Held<'_> {
        Held { pinned: Borrowed(&self.pinned), ..*self }
    }
}
