//! The one way in which every operation reaches a transport.

use super::{Buffer, Destination, Done, Far, Layout, Source, Step, Then, WordStep};
use crate::wire::Record;

/// How a step reaches a region. It is chosen when the region is imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Path {
    /// Our loads and stores.
    Mapped,
    /// Our system call.
    Copy,
    /// A work request.
    Nic,
    /// A request to the owner's CPU.
    Served,
}

/// A transport, for the length of one step. The calls after `reserve` are those that the step names, in
/// its order, and none can fail.
pub(crate) trait Link<'a> {
    /// Whether there is room for the whole step. It has no effect if not.
    fn reserve(&mut self, step: &Step<'a>) -> bool;
    fn write(&mut self, to: Far<'a>, from: Source<'a>, layout: Option<Layout<'a>>);
    fn read(&mut self, from: Far<'a>, into: Destination<'a>, layout: Option<Layout<'a>>);
    fn word(&mut self, word: WordStep<'a>);
    fn notify(&mut self, record: Record, payload: &'a [u8]);
    fn commit(self, done: Option<Done>) -> Issued;
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(crate) enum Issued {
    /// Nothing has been done.
    NoRoom,
    /// It has taken effect, with this old value if it changed a word. Its completion is the caller's to deliver.
    Done(u64),
    /// The link delivers its completion once it has ended.
    InFlight,
    /// As that, but the device has refused it, so the connection must be closed.
    Refused,
}

#[inline(always)]
pub(crate) fn issue<'a>(mut link: impl Link<'a>, step: &Step<'a>) -> Issued {
    if !link.reserve(step) {
        std::hint::cold_path();
        return Issued::NoRoom;
    }
    if let Some(transfer) = step.transfer {
        match transfer.buffer {
            Buffer::From(source) => link.write(transfer.far, source, transfer.layout),
            Buffer::Into(destination) => link.read(transfer.far, destination, transfer.layout),
        }
    }
    match step.then {
        Then::Nothing => {}
        Then::Word(word) => link.word(word),
        Then::Notify(record, payload) => link.notify(record, payload),
    }
    link.commit(step.done)
}
