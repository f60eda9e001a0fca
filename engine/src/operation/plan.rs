//! An operation that has passed its checks, as the steps that are still to be taken.

use std::borrow::Cow;
use std::sync::Arc;

use super::{
    Action, Bytes, Description, Extras, Labels, Layout, Piece, Pieces, SignalKind, Width, WordOp,
};
use crate::memory::{Exposed, Readable, View};
use crate::region::Path;
use crate::transport::Record;
use crate::transport::verbs::{Pinned, RemoteAddress};
use crate::{
    Error, Event, MAX_MESSAGE, MAX_METADATA, Place, Rank, Remote, Result, Rights, Slice, TARGETS,
    Target,
};

/// It borrows what it uses while the caller waits, and owns it once it is left with the context.
pub(crate) struct Plan<'a> {
    pub rank: Rank,
    /// None if there are no bytes to move.
    pub transfer: Option<Transfer<'a>>,
    pub word: Option<WordStep<'a>>,
    pub notice: Option<Record>,
    /// The notice's.
    pub payload: Cow<'a, [u8]>,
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
    /// In a loop of compare-swaps: the number of the last one, and what it expected.
    pub trial: Option<(u64, u64)>,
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
    /// Of all pieces.
    pub length: usize,
    /// What is left of the current piece.
    pub piece: Piece,
    pub later: Pieces<'a>,
}

pub(crate) struct WordStep<'a> {
    pub far: Far<'a>,
    pub op: WordOp,
    pub width: Width,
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
    #[inline(always)]
    pub(crate) fn empty(rank: Rank) -> Self {
        let (transfer, word, notice, payload, completion, progress) = Default::default();
        Self { rank, transfer, word, notice, payload, completion, is_unattended: false, progress }
    }

    /// Makes every check that needs no connection.
    pub(crate) fn new(description: &Description<'a>, engine: u64) -> Result<Self> {
        let mut plan = Self::empty(description.rank());
        plan.fill(description, engine).map(|()| plan)
    }

    /// As [`Self::new`], in an empty plan. It is large, so a post does not move it.
    #[inline(always)]
    pub(crate) fn fill(&mut self, description: &Description<'a>, engine: u64) -> Result<()> {
        let Description { ref action, labels } = *description;
        let length = match *action {
            Action::Put { to, from: Bytes::Borrowed(bytes), ref extras } => {
                self.set_transfer(to, Near::FromBytes(bytes.into()), bytes.len(), extras, engine)?
            }
            Action::Put { to, from: Bytes::Region(slice), ref extras } => {
                slice.check(engine)?;
                self.set_transfer(to, Near::FromRegion(slice.into()), slice.length, extras, engine)?
            }
            Action::Get { from, into, ref extras } => {
                into.check(engine)?;
                let near = Near::Into(Landing::Region(into.into()));
                self.set_transfer(from, near, into.length, extras, engine)?
            }
            Action::Atomic { word, op, width, result } => {
                result.map_or(Ok(()), |result| result.check_word(engine, width))?;
                let result = result.map(|result| Landing::Region(result.into()));
                self.set_word(word, (op, width), result, labels.completion.is_some(), engine)?;
                width as usize
            }
            Action::Message { record, bytes, .. } => {
                Error::check_limit("the size of the message", bytes.len(), MAX_MESSAGE)?;
                self.set_notice(record, bytes)?;
                bytes.len()
            }
        };
        self.completion = Ending::new(labels, self.rank, length);
        Ok(())
    }

    /// A get, or with `op` an atomic, whose result goes into the caller's buffer.
    pub(crate) fn into_caller(
        place: Place<'a>,
        op: Option<(WordOp, Width)>,
        (buffer, layout): (View, Option<Layout<'a>>),
        engine: u64,
    ) -> Result<Self> {
        let (mut plan, length) = (Self::empty(place.remote.rank), buffer.bytes().len());
        let landing = Landing::Caller(buffer);
        match op {
            Some(op) => plan.set_word(place, op, Some(landing), true, engine)?,
            None => {
                _ = plan.set_transfer(
                    place,
                    Near::Into(landing),
                    length,
                    &Extras { layout, ..Extras::default() },
                    engine,
                )?
            }
        }
        Ok(plan)
    }

    /// `size` is that of the local buffer. Returns the length of all pieces.
    #[inline(always)]
    fn set_transfer(
        &mut self,
        place: Place<'a>,
        near: Near<'a>,
        size: usize,
        extras: &Extras<'a>,
        engine: u64,
    ) -> Result<usize> {
        let whole = Piece { remote: size, local: size, length: size };
        let Piece { remote, local, length } = extras.layout.map_or(whole, Layout::extent);
        let right = if matches!(near, Near::Into(_)) { Rights::READ } else { Rights::WRITE };
        place.check(engine, remote, right)?;
        Error::check_range(0, local, size)?;
        Error::check_limit("the length of the transfer", length, isize::MAX as usize)?;
        if length > 0 {
            let mut later = extras.layout.map_or(Pieces::whole(size), Layout::pieces);
            self.transfer = later.next().map(|piece| Transfer {
                far: place.into(),
                near,
                length,
                piece,
                later,
            });
        }
        if !extras.metadata.is_empty() {
            Error::check_limit("the size of the metadata", extras.metadata.len(), MAX_METADATA)?;
            if !extras.is_tagged() {
                return Err(Error::Misuse("metadata needs a tagged put or get to carry it"));
            }
        }
        match extras.signal {
            None => {}
            Some(SignalKind::Notice(record)) => {
                self.set_notice(Record { length: length as u64, ..record }, extras.metadata)?;
            }
            Some(SignalKind::Word(word, _)) if word.remote.rank != self.rank => {
                return Err(Error::Misuse("a signal word must be at the rank that has the data"));
            }
            Some(SignalKind::Word(word, _)) if word.remote.relaxed || place.remote.relaxed => {
                return Err(Error::RelaxedRegion);
            }
            Some(SignalKind::Word(word, op)) => {
                self.set_word(word, (op, Width::Wide), None, false, engine)?
            }
        }
        Ok(length)
    }

    #[inline(always)]
    fn set_word(
        &mut self,
        place: Place<'a>,
        (op, width): (WordOp, Width),
        result: Option<Landing<'a>>,
        has_event: bool,
        engine: u64,
    ) -> Result<()> {
        place.check_word(engine, width, op.right())?;
        let is_fetching = has_event || result.is_some();
        self.word = Some(WordStep { far: place.into(), op, width, is_fetching, result });
        Ok(())
    }

    #[inline(always)]
    fn set_notice(&mut self, record: Record, payload: &'a [u8]) -> Result<()> {
        if record.target >= TARGETS {
            return Err(Error::UnknownTarget { rank: self.rank, target: record.target });
        }
        (self.notice, self.payload) = (Some(record), payload.into());
        Ok(())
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
        let transfer = self.transfer.map(|Transfer { far, near, length, piece, later }| {
            let near = match near {
                Near::FromBytes(bytes) => Near::FromBytes(bytes.into_owned().into()),
                Near::FromRegion(held) => Near::FromRegion(held.into_owned()),
                Near::Into(landing) => Near::Into(landing.into_owned()),
            };
            Transfer { far: far.into_owned(), near, length, piece, later: later.into_owned() }
        });
        let word = self.word.map(|WordStep { far, op, width, result, is_fetching }| WordStep {
            far: far.into_owned(),
            op,
            width,
            result: result.map(Landing::into_owned),
            is_fetching,
        });
        let Self { rank, notice, completion, is_unattended, progress, .. } = self;
        let payload = self.payload.into_owned().into();
        Plan { rank, transfer, word, notice, payload, completion, is_unattended, progress }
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
        Some(all.part(self.piece.local, length))
    }

    /// Where the next `length` bytes of a get go.
    pub(crate) fn landing(&self, length: usize) -> Option<Landing<'_>> {
        match &self.near {
            Near::Into(Landing::Region(held)) => Some(Landing::Region(Held {
                pinned: Cow::Borrowed(&held.pinned),
                offset: held.offset + self.piece.local,
                length,
            })),
            Near::Into(Landing::Caller(view)) => {
                view.range(self.piece.local, length).map(Landing::Caller)
            }
            _ => None,
        }
    }

    pub(crate) fn address(&self) -> RemoteAddress {
        self.far.address().offset(self.piece.remote)
    }

    #[inline(always)]
    pub(crate) fn is_get(&self) -> bool {
        matches!(self.near, Near::Into(_))
    }

    /// Notes that `length` more bytes have been moved. True if that was all.
    #[inline(always)]
    pub(crate) fn advance(&mut self, length: usize) -> bool {
        let Piece { remote, local, length: left } = self.piece;
        if length < left {
            self.piece =
                Piece { remote: remote + length, local: local + length, length: left - length };
            return false;
        }
        self.later.next().map(|next| self.piece = next).is_none()
    }
}

impl WordStep<'_> {
    #[inline]
    pub(crate) fn path(&self) -> Path {
        let remote = &self.far.remote;
        match (self.op, self.width) {
            (WordOp::Set(_), _) => remote.set_path,
            (_, Width::Wide) => remote.atomic_path,
            (_, Width::Narrow) => remote.narrow_atomic_path,
        }
    }

    pub(crate) fn give_result(&self, old: u64) {
        self.result
            .iter()
            .for_each(|result| result.bytes().copy_from(old.to_ne_bytes()[..].into()));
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
