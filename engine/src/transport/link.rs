//! The one way in which every operation reaches a transport.

use super::{
    Buffer, Destination, Done, Extent, Far, Layout, Source, Step, Then, Transfer, WordStep,
};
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

/// As [`issue`], for a step whose shape is known only at run time. The usual shapes each get a copy of the
/// code that tests for none of the others.
#[inline(always)]
pub(crate) fn issue_any<'a>(link: impl Link<'a>, step: &Step<'a>) -> Issued {
    let done = step.done;
    let whole = |far: Far<'a>, buffer: Buffer<'a>| {
        Some(Transfer {
            far,
            buffer,
            layout: None,
            extent: Extent::of_one_piece(buffer.bytes().len()),
        })
    };
    macro_rules! shaped {
        ($transfer:expr, $then:expr) => {
            issue(link, &Step { transfer: $transfer, then: $then, done })
        };
    }
    match (&step.transfer, &step.then) {
        (None, &Then::Word(word)) => shaped!(None, Then::Word(word)),
        (None, &Then::Notify(record, payload)) => shaped!(None, Then::Notify(record, payload)),
        (&Some(Transfer { far, buffer, layout: None, .. }), Then::Nothing) => match buffer {
            Buffer::From(source) => shaped!(whole(far, Buffer::From(source)), Then::Nothing),
            Buffer::Into(destination) => {
                shaped!(whole(far, Buffer::Into(destination)), Then::Nothing)
            }
        },
        (
            &Some(Transfer { far, buffer: Buffer::From(source), layout: None, .. }),
            &Then::Notify(record, payload),
        ) => {
            shaped!(whole(far, Buffer::From(source)), Then::Notify(record, payload))
        }
        (
            &Some(Transfer {
                far,
                buffer: Buffer::From(source),
                layout: Some(Layout::Strided(stride)),
                extent,
            }),
            Then::Nothing,
        ) => {
            let (buffer, layout) = (Buffer::From(source), Some(Layout::Strided(stride)));
            shaped!(Some(Transfer { far, buffer, layout, extent }), Then::Nothing)
        }
        _ => issue(link, step),
    }
}
