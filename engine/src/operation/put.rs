//! Put, with or without a signal.

use super::{Action, Description, Labels, Operation, Postable, WordOp, label_methods};
use crate::transport::{Record, RecordKind};
use crate::{Context, Place, Region, Slice, Target};

/// Writes bytes into a peer's region.
///
/// ```
/// # use tagwire::{Engine, Put};
/// # let engine = Engine::start()?;
/// # let (mut context, region) = (engine.context()?, engine.allocate(4096)?);
/// # let peer = engine.import(region.handle())?;
/// # let mut arrivals = engine.inbox(0)?.queue(3, 16)?;
/// let sent = context.counter(0)?;
/// context.post(Put::new(peer.at(2048), region.slice(0, 1024)).tagged(3, 42).on_completion(0, 0))?;
/// sent.wait(1, &mut context)?;
///
/// // At the peer, whose inbox has a queue as target 3:
/// let event = arrivals.wait(())?;
/// assert_eq!((event.tag, event.length), (42, 1024));
/// # Ok::<(), tagwire::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "an operation does nothing until it is posted"]
pub struct Put<'a> {
    pub(crate) to: Place<'a>,
    pub(crate) from: Bytes<'a>,
    signal: Option<SignalKind<'a>>,
    pub(crate) labels: Labels,
}

impl<'a> Put<'a> {
    /// Puts all of `from` at `to`.
    #[inline(always)]
    pub fn new(to: Place<'a>, from: impl Into<Source<'a>>) -> Self {
        Self { to, from: from.into().0, signal: None, labels: Labels::default() }
    }

    /// Signals once, after the last byte is visible, even if there are no bytes. A put has one
    /// signal: this replaces an earlier one.
    #[inline(always)]
    pub fn signal(mut self, signal: Signal<'a>) -> Self {
        self.signal = Some(signal.0);
        self
    }

    /// Sets the tag, and as the put's signal reports it, with this rank and the length, to a target
    /// in the peer's inbox.
    #[inline(always)]
    pub fn tagged(self, target: Target, tag: u64) -> Self {
        self.tag(tag).signal(Signal::notice(RecordKind::Tag, target, tag))
    }

    label_methods!();

    /// The signal, with the tag that was set last.
    #[inline(always)]
    pub(crate) fn resolved_signal(&self) -> Option<SignalKind<'a>> {
        match self.signal {
            Some(SignalKind::Notice(record @ Record { kind: RecordKind::Tag, .. })) => {
                Some(SignalKind::Notice(Record { tag: self.labels.tag, ..record }))
            }
            signal => signal,
        }
    }
}

impl Operation for Put<'_> {}

impl Postable for Put<'_> {
    #[inline(always)]
    fn express<const BATCH: bool>(&self, context: &mut Context) -> bool {
        context.express_put::<BATCH>(self).is_some()
    }

    #[inline(always)]
    fn describe(&self) -> Description<'_> {
        Description {
            place: self.to,
            action: Action::Put { from: self.from, signal: self.resolved_signal() },
            labels: self.labels,
        }
    }

    #[inline(always)]
    fn borrowed_length(&self) -> usize {
        if let Bytes::Borrowed(bytes) = self.from { bytes.len() } else { 0 }
    }
}

/// What a put sends: borrowed bytes, or bytes of a [`Region`].
///
/// Borrowed bytes are copied during the call. A region is sent without a copy, and must not be
/// changed until the put's completion or the next flush.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a>(Bytes<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Bytes<'a> {
    Borrowed(&'a [u8]),
    Region(Slice<'a>),
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Source<'a> {
    #[inline(always)]
    fn from(bytes: &'a T) -> Self {
        Self(Bytes::Borrowed(bytes.as_ref()))
    }
}

impl<'a> From<Slice<'a>> for Source<'a> {
    #[inline(always)]
    fn from(slice: Slice<'a>) -> Self {
        Self(Bytes::Region(slice))
    }
}

impl<'a> From<&'a Region> for Source<'a> {
    #[inline(always)]
    fn from(region: &'a Region) -> Self {
        Slice::from(region).into()
    }
}

/// Tells the peer that a put's data has arrived. It says nothing of other operations.
///
/// A *word* is any aligned `u64` in a region of the same peer; the peer's CPU takes no part. A *slot*
/// is a [`Counter`](crate::Counter) in the peer's inbox; it changes when the inbox is drained.
#[derive(Clone, Copy, Debug)]
pub struct Signal<'a>(SignalKind<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum SignalKind<'a> {
    Word(Place<'a>, WordOp),
    /// Its length is filled in when it is posted.
    Notice(Record),
}

impl<'a> Signal<'a> {
    /// Sets a word. It never tears, but is not atomic against adds.
    #[inline(always)]
    pub fn set(word: Place<'a>, value: u64) -> Self {
        Self(SignalKind::Word(word, WordOp::Set(value)))
    }

    /// Adds to a word atomically.
    #[inline(always)]
    pub fn add(word: Place<'a>, value: u64) -> Self {
        Self(SignalKind::Word(word, WordOp::Add(value)))
    }

    /// Sets a slot.
    #[inline(always)]
    pub fn set_slot(slot: Target, value: u64) -> Self {
        Self::notice(RecordKind::SlotSet, slot, value)
    }

    /// Adds to a slot.
    #[inline(always)]
    pub fn add_to_slot(slot: Target, value: u64) -> Self {
        Self::notice(RecordKind::SlotAdd, slot, value)
    }

    #[inline(always)]
    fn notice(kind: RecordKind, target: Target, tag: u64) -> Self {
        Self(SignalKind::Notice(Record { kind, target, payload: 0, tag, length: 0 }))
    }
}
