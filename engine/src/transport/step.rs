//! What a link is asked to do, as plain data that has passed its checks.

use std::sync::Arc;

use super::verbs::Pinned;
use super::{Extent, Far, Layout};
use crate::memory::{Exposed, Readable};
use crate::wire::{Record, Width, WordOp};
use crate::{Error, Target};

/// An operation, or as much of one as a link can take at once: bytes, then a word or a notification.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub transfer: Option<Transfer<'a>>,
    pub then: Then<'a>,
    pub done: Option<Done>,
}

/// A write or a read. Each side is as long as the extent says.
#[derive(Clone, Copy)]
pub(crate) struct Transfer<'a> {
    pub far: Far<'a>,
    pub buffer: Buffer<'a>,
    /// None for one piece.
    pub layout: Option<Layout<'a>>,
    pub extent: Extent,
}

/// The local side of a transfer.
#[derive(Clone, Copy)]
pub(crate) enum Buffer<'a> {
    From(Source<'a>),
    Into(Destination<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub bytes: Readable<'a>,
    /// The region that they lie in. Without one they are copied during the step.
    pub region: Option<&'a Arc<Pinned>>,
}

/// Where a result goes, perhaps after the step.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    bytes: Exposed<'a>,
    /// The region that they lie in. None for the buffer of a call that waits.
    region: Option<&'a Arc<Pinned>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Then<'a> {
    Nothing,
    Word(WordStep<'a>),
    /// With its payload.
    Notify(Record, &'a [u8]),
}

/// An atomic, or the change that a signal makes to its word.
#[derive(Clone, Copy)]
pub(crate) struct WordStep<'a> {
    /// Aligned.
    pub far: Far<'a>,
    pub op: WordOp,
    pub width: Width,
    pub result: Option<Destination<'a>>,
    /// Whether the step's completion carries the old value.
    pub reports_value: bool,
}

/// The local completion that an operation has asked for.
#[derive(Clone, Copy)]
pub(crate) struct Done {
    pub target: Target,
    pub user_data: u64,
    pub tag: u64,
    pub length: usize,
}

/// How an operation has ended: with an atomic's old value or zero, or in an error.
pub(crate) type Outcome<'a> = Result<u64, &'a Error>;

impl Step<'_> {
    /// What its completion carries, if its word held `old`.
    #[inline(always)]
    pub(crate) fn value(&self, old: u64) -> u64 {
        if matches!(self.then, Then::Word(WordStep { reports_value: true, .. })) { old } else { 0 }
    }
}

impl<'a> Transfer<'a> {
    #[inline(always)]
    pub(crate) fn is_read(&self) -> bool {
        matches!(self.buffer, Buffer::Into(_))
    }

    /// The bytes from these offsets on, in a layout that lies inside this one.
    #[inline(always)]
    pub(crate) fn part(
        self,
        [remote, local]: [usize; 2],
        layout: Option<Layout<'a>>,
        extent: Extent,
    ) -> Self {
        let buffer = match self.buffer {
            Buffer::From(source) => Buffer::From(source.part(local, extent.local)),
            Buffer::Into(destination) => Buffer::Into(destination.part(local, extent.local)),
        };
        Self { far: self.far.part(remote, extent.remote), buffer, layout, extent }
    }
}

impl<'a> Buffer<'a> {
    #[inline(always)]
    pub(crate) fn bytes(self) -> Readable<'a> {
        match self {
            Self::From(source) => source.bytes,
            Self::Into(destination) => destination.bytes.into(),
        }
    }

    #[inline(always)]
    pub(crate) fn region(self) -> Option<&'a Arc<Pinned>> {
        match self {
            Self::From(Source { region, .. }) | Self::Into(Destination { region, .. }) => region,
        }
    }
}

impl<'a> Source<'a> {
    #[inline(always)]
    pub(crate) fn in_region(region: &'a Arc<Pinned>, offset: usize, length: usize) -> Option<Self> {
        Some(Self { bytes: region.range(offset, length)?.into(), region: Some(region) })
    }

    #[inline(always)]
    pub(crate) fn part(self, offset: usize, length: usize) -> Self {
        Self { bytes: self.bytes.part(offset, length), ..self }
    }
}

#[allow(unsafe_code)]
impl<'a> Destination<'a> {
    #[inline(always)]
    pub(crate) fn in_region(region: &'a Arc<Pinned>, offset: usize, length: usize) -> Option<Self> {
        Some(Self { bytes: region.range(offset, length)?, region: Some(region) })
    }

    /// # Safety
    /// By the end of `'a`, each link that was given it has delivered the result, or has been told to
    /// forget its caller.
    #[inline(always)]
    pub(crate) unsafe fn of_caller(bytes: Exposed<'a>) -> Self {
        Self { bytes, region: None }
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> Exposed<'a> {
        self.bytes
    }

    #[inline(always)]
    pub(crate) fn region(self) -> Option<&'a Arc<Pinned>> {
        self.region
    }

    #[inline(always)]
    pub(crate) fn part(self, offset: usize, length: usize) -> Self {
        Self { bytes: self.bytes.part(offset, length), ..self }
    }

    /// For a link to write later.
    #[inline(always)]
    pub(super) fn keep(self) -> Kept {
        // SAFETY: `Kept` holds the region, and `of_caller`'s caller vouches for other bytes.
        let bytes = unsafe { Exposed::new(self.bytes.start(), self.bytes.len()) };
        Kept { bytes, region: self.region.cloned() }
    }

    /// As [`Self::keep`], without the cost of holding the region.
    ///
    /// # Safety
    /// Something else holds it for as long as the result is used.
    #[inline(always)]
    pub(super) unsafe fn keep_unheld(self) -> Exposed<'static> {
        // SAFETY: the caller vouches for a region, and `of_caller`'s caller for other bytes.
        unsafe { Exposed::new(self.bytes.start(), self.bytes.len()) }
    }
}

/// A [`Destination`] that outlasts its step.
pub(super) struct Kept {
    bytes: Exposed<'static>,
    region: Option<Arc<Pinned>>,
}

impl Kept {
    pub(super) fn bytes(&self) -> Exposed<'_> {
        self.bytes
    }

    pub(super) fn is_callers(&self) -> bool {
        self.region.is_none()
    }
}
