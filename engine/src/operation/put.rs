//! Put, with or without a signal.

use super::{Action, Bytes, Op, Operation, Options, Sealed, label_methods, transfer_methods};
use crate::{Place, Region, Slice};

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
    to: Place<'a>,
    from: Bytes<'a>,
    options: Options<'a>,
}

impl<'a> Put<'a> {
    /// Puts all of `from` at `to`.
    #[inline(always)]
    pub fn new(to: Place<'a>, from: impl Into<Source<'a>>) -> Self {
        Self { to, from: from.into().0, options: Options::default() }
    }

    transfer_methods!(Tag);
    label_methods!();
}

impl Operation for Put<'_> {}

impl Sealed for Put<'_> {
    #[inline(always)]
    fn op(&self) -> Op<'_> {
        Op { action: Action::Put { to: self.to, from: self.from }, options: self.options }
    }
}

/// What a put sends: borrowed bytes, or bytes of a [`Region`].
///
/// Borrowed bytes are copied during the call. A region is sent without a copy, and must not be
/// changed until the put's completion or the next flush.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a>(Bytes<'a>);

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
