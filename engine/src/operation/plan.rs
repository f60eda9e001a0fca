//! An operation that has passed its checks, as the steps that are still to be taken.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Action, Bytes, Description, Labels, SignalKind, WordOp};
use crate::memory::{Exposed, Readable, View};
use crate::transport::Record;
use crate::transport::verbs::{Pinned, RemoteAddress};
use crate::{Error, Event, Place, Rank, Remote, Result, Rights, Slice, TARGETS, Target};

/// It borrows what it uses while the caller waits, and owns it once it is left with the context.
pub(crate) struct Plan<'a> {
    pub rank: Rank,
    /// None if there are no bytes to move.
    pub transfer: Option<Transfer<'a>>,
    pub word: Option<WordStep<'a>>,
    pub notice: Option<Record>,
    pub completion: Option<Ending>,
    /// Asks for the device's completion even without a target, since no flush will follow.
    pub is_unattended: bool,
    pub progress: Progress,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    /// The steps taken. With none, the operation can still be refused.
    pub steps: usize,
    /// The connection's count of failures at the first step.
    pub failures: u64,
    /// What must have taken effect before the signal goes.
    pub signal_after: Marks,
}

/// Positions in a connection's two asynchronous paths.
#[derive(Clone, Copy, Default)]
pub(crate) struct Marks {
    pub nic: u64,
    pub service: u64,
}

pub(crate) struct Transfer<'a> {
    pub far: Far<'a>,
    pub near: Near<'a>,
    pub length: usize,
    pub done: usize,
}

pub(crate) struct WordStep<'a> {
    pub far: Far<'a>,
    pub op: WordOp,
    pub result: Option<Landing<'a>>,
    /// Whether anyone looks at the old value.
    pub is_fetching: bool,
}

pub(crate) struct Far<'a> {
    pub remote: Cow<'a, Remote>,
    pub offset: usize,
}

/// The local side of a transfer.
pub(crate) enum Near<'a> {
    FromBytes(Cow<'a, [u8]>),
    FromRegion(Held<'a>),
    Into(Landing<'a>),
}

/// Where a result goes.
#[derive(Clone)]
pub(crate) enum Landing<'a> {
    Region(Held<'a>),
    /// The buffer of a call that waits for it.
    Caller(View),
}

/// Keeps a region registered.
#[derive(Clone)]
pub(crate) struct Held<'a> {
    pub pinned: Cow<'a, Arc<Pinned>>,
    pub offset: usize,
    pub length: usize,
}

/// The event to deliver when the operation ends.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    pub target: Target,
    pub event: Event,
}

impl Ending {
    #[inline(always)]
    pub(crate) fn new(labels: Labels, rank: Rank, length: usize) -> Option<Self> {
        let (target, user_data) = labels.completion?;
        let mut event = Event::new(rank, labels.tag, length);
        event.user_data = user_data;
        Some(Self { target, event })
    }
}

impl<'a> Plan<'a> {
    #[inline]
    fn empty(rank: Rank) -> Self {
        let (transfer, word, notice, completion, progress) = Default::default();
        Self { rank, transfer, word, notice, completion, is_unattended: false, progress }
    }

    /// Makes every check that needs no connection.
    #[inline(always)]
    pub(crate) fn new(description: &Description<'a>, engine: u64) -> Result<Self> {
        let Description { place, ref action, labels } = *description;
        let mut plan = Self::empty(place.remote.rank);
        let length = match *action {
            Action::Put { from, signal } => {
                let (near, length) = match from {
                    Bytes::Borrowed(bytes) => (Near::FromBytes(bytes.into()), bytes.len()),
                    Bytes::Region(slice) => (
                        Near::FromRegion(slice.check(engine).map(|()| slice.into())?),
                        slice.length,
                    ),
                };
                plan.set_transfer(place, near, length, engine)?;
                signal.map_or(Ok(()), |signal| plan.set_signal(place, signal, length, engine))?;
                length
            }
            Action::Get { into } => {
                into.check(engine)?;
                plan.set_transfer(
                    place,
                    Near::Into(Landing::Region(into.into())),
                    into.length,
                    engine,
                )?;
                into.length
            }
            Action::Atomic { op, result } => {
                result.map_or(Ok(()), |result| result.check_word(engine))?;
                let result = result.map(|result| Landing::Region(result.into()));
                plan.set_word(place, op, result, labels.completion.is_some(), engine)?;
                8
            }
        };
        plan.completion = Ending::new(labels, plan.rank, length);
        Ok(plan)
    }

    /// A get, or with `op` an atomic, whose result goes into the caller's buffer.
    pub(crate) fn into_caller(
        place: Place<'a>,
        op: Option<WordOp>,
        buffer: View,
        engine: u64,
    ) -> Result<Self> {
        let (mut plan, length) = (Self::empty(place.remote.rank), buffer.bytes().len());
        match op {
            Some(op) => plan.set_word(place, op, Some(Landing::Caller(buffer)), true, engine)?,
            None => {
                plan.set_transfer(place, Near::Into(Landing::Caller(buffer)), length, engine)?
            }
        }
        Ok(plan)
    }

    #[inline(always)]
    fn set_transfer(
        &mut self,
        place: Place<'a>,
        near: Near<'a>,
        length: usize,
        engine: u64,
    ) -> Result<()> {
        place.check(
            engine,
            length,
            if matches!(near, Near::Into(_)) { Rights::READ } else { Rights::WRITE },
        )?;
        if length > 0 {
            self.transfer = Some(Transfer { far: place.into(), near, length, done: 0 });
        }
        Ok(())
    }

    #[inline(always)]
    fn set_word(
        &mut self,
        place: Place<'a>,
        op: WordOp,
        result: Option<Landing<'a>>,
        has_event: bool,
        engine: u64,
    ) -> Result<()> {
        place.check_word(engine, op.right())?;
        self.word = Some(WordStep {
            far: place.into(),
            op,
            is_fetching: has_event || result.is_some(),
            result,
        });
        Ok(())
    }

    #[inline(always)]
    fn set_signal(
        &mut self,
        data: Place<'a>,
        signal: SignalKind<'a>,
        length: usize,
        engine: u64,
    ) -> Result<()> {
        match signal {
            SignalKind::Notice(Record { target, .. }) if target >= TARGETS => {
                Err(Error::UnknownTarget { rank: self.rank, target })
            }
            SignalKind::Notice(record) => {
                self.notice = Some(Record { length: length as u64, ..record });
                Ok(())
            }
            SignalKind::Word(word, _) if word.remote.rank != self.rank => {
                Err(Error::Misuse("a signal word must be at the rank that gets the data"))
            }
            SignalKind::Word(word, _) if word.remote.relaxed || data.remote.relaxed => {
                Err(Error::RelaxedRegion)
            }
            SignalKind::Word(word, op) => self.set_word(word, op, None, false, engine),
        }
    }

    /// The borrowed bytes that [`Self::into_owned`] would copy.
    #[inline]
    pub(crate) fn borrowed_length(&self) -> usize {
        match &self.transfer {
            Some(Transfer { near: Near::FromBytes(bytes), .. }) => bytes.len(),
            _ => 0,
        }
    }

    pub(crate) fn into_owned(self) -> Plan<'static> {
        let transfer = self.transfer.map(|Transfer { far, near, length, done }| {
            let near = match near {
                Near::FromBytes(bytes) => Near::FromBytes(bytes.into_owned().into()),
                Near::FromRegion(held) => Near::FromRegion(held.into_owned()),
                Near::Into(landing) => Near::Into(landing.into_owned()),
            };
            Transfer { far: far.into_owned(), near, length, done }
        });
        let word = self.word.map(|WordStep { far, op, result, is_fetching }| WordStep {
            far: far.into_owned(),
            op,
            result: result.map(Landing::into_owned),
            is_fetching,
        });
        let Self { rank, notice, completion, is_unattended, progress, .. } = self;
        Plan { rank, transfer, word, notice, completion, is_unattended, progress }
    }
}

impl Transfer<'_> {
    /// The next `length` bytes to write, or None for a get.
    pub(crate) fn source(&self, length: usize) -> Option<Readable<'_>> {
        let all = match &self.near {
            Near::FromBytes(bytes) => bytes[..].into(),
            Near::FromRegion(held) => Readable::from(held.bytes()),
            Near::Into(_) => return None,
        };
        Some(all.part(self.done, length))
    }

    /// Where the next `length` bytes of a get go.
    pub(crate) fn landing(&self, length: usize) -> Option<Landing<'_>> {
        match &self.near {
            Near::Into(Landing::Region(held)) => Some(Landing::Region(Held {
                pinned: Cow::Borrowed(&held.pinned),
                offset: held.offset + self.done,
                length,
            })),
            Near::Into(Landing::Caller(view)) => view.range(self.done, length).map(Landing::Caller),
            _ => None,
        }
    }

    pub(crate) fn address(&self) -> RemoteAddress {
        self.far.address().offset(self.done)
    }
}

impl Far<'_> {
    pub(crate) fn address(&self) -> RemoteAddress {
        self.remote.start.offset(self.offset)
    }

    fn into_owned(self) -> Far<'static> {
        Far { remote: Cow::Owned(self.remote.into_owned()), offset: self.offset }
    }
}

impl Landing<'_> {
    pub(crate) fn bytes(&self) -> Exposed<'_> {
        match self {
            Self::Region(held) => held.bytes(),
            Self::Caller(view) => view.bytes(),
        }
    }

    pub(crate) fn into_owned(self) -> Landing<'static> {
        match self {
            Self::Region(held) => Landing::Region(held.into_owned()),
            Self::Caller(view) => Landing::Caller(view),
        }
    }
}

impl Held<'_> {
    fn bytes(&self) -> Exposed<'_> {
        self.pinned.memory.bytes().part(self.offset, self.length)
    }

    fn into_owned(self) -> Held<'static> {
        Held {
            pinned: Cow::Owned(self.pinned.into_owned()),
            offset: self.offset,
            length: self.length,
        }
    }
}

impl<'a> From<Place<'a>> for Far<'a> {
    #[inline(always)]
    fn from(place: Place<'a>) -> Self {
        Self { remote: Cow::Borrowed(place.remote), offset: place.offset }
    }
}

impl<'a> From<Slice<'a>> for Held<'a> {
    #[inline(always)]
    fn from(slice: Slice<'a>) -> Self {
        Self {
            pinned: Cow::Borrowed(&slice.region.pinned),
            offset: slice.offset,
            length: slice.length,
        }
    }
}
