//! Put, with or without a signal.

use super::{
    Action, Description, Extras, Labels, Operation, Postable, label_methods, transfer_methods,
};
use crate::{Context, Place, Region, Slice};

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
    pub(crate) extras: Extras<'a>,
    pub(crate) labels: Labels,
}

impl<'a> Put<'a> {
    /// Puts all of `from` at `to`.
    #[inline(always)]
    pub fn new(to: Place<'a>, from: impl Into<Source<'a>>) -> Self {
        Self { to, from: from.into().0, extras: Extras::default(), labels: Labels::default() }
    }

    transfer_methods!(Tag);
    label_methods!();
}

impl Operation for Put<'_> {}

impl Postable for Put<'_> {
    #[inline(always)]
    fn express<const BATCH: bool>(&self, context: &mut Context) -> bool {
        context.express_put::<BATCH, false>(self).is_some()
    }

    #[inline(always)]
    fn describe(&self) -> Description<'_> {
        let extras = self.extras.resolved(self.labels);
        Description {
            action: Action::Put { to: self.to, from: self.from, extras },
            labels: self.labels,
        }
    }

    #[inline(always)]
    fn labels(&mut self) -> &mut Labels {
        &mut self.labels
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
