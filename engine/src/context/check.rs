//! Every check of an operation that needs no connection. A bad request would break both ends' queue
//! pairs, so the initiator refuses it.

use crate::operation::{Action, Bytes, Op, Options, ResultPlace, SignalKind};
use crate::region::RemoteAccess as Access;
use crate::transport::{
    Buffer, Destination, Done, Extent, Path, Source, Step, Then, Transfer, WordStep,
};
use crate::wire::{Record, RecordKind, Width, WordOp};
use crate::{
    Error, MAX_MESSAGE, MAX_METADATA, Place, Rank, Remote, Result, Slice, TARGETS, Target,
};

/// An operation that has passed.
#[derive(Clone, Copy)]
pub(crate) struct Checked<'a> {
    pub rank: Rank,
    pub step: Step<'a>,
    /// Those of its transfer and its word, where it has them.
    pub data_path: Path,
    pub word_path: Path,
}

impl Checked<'_> {
    /// For a get or an atomic with nothing more: whether it is only our own loads and stores.
    #[inline]
    pub(super) fn is_mapped(&self) -> bool {
        (if self.step.transfer.is_some() { self.data_path } else { self.word_path }) == Path::Mapped
    }
}

/// What an operation reaches at its peer.
#[derive(Clone, Copy)]
pub(super) enum Reach<'a> {
    Region(&'a Remote, Access),
    /// Only for a message: another notification goes the way of its data.
    Inbox(Rank),
}

impl<'a> Reach<'a> {
    /// Apart from a signal's word.
    #[inline(always)]
    pub(super) fn of(op: &Op<'a>) -> Self {
        match op.action {
            Action::Put { to, .. } => Self::Region(to.remote, Access::Write),
            Action::Get { from, .. } => Self::Region(from.remote, Access::Read),
            Action::Atomic { word, op, width, .. } => {
                Self::Region(word.remote, Access::of_word(op, width))
            }
            Action::Message { rank, .. } => Self::Inbox(rank),
        }
    }
}

/// Which part of an operation is wrong. [`explain`] finds out how.
#[derive(Clone, Copy)]
// As a byte, it would split the word that shares its place in a result.
#[repr(usize)]
pub(super) enum Fault {
    Remote,
    Buffer,
    Length,
    Metadata,
    Target,
    SignalWord,
}

#[inline(always)]
fn require(condition: bool, fault: Fault) -> Result<(), Fault> {
    if !condition {
        std::hint::cold_path();
        return Err(fault);
    }
    Ok(())
}

/// `engine` is the key of the posting context's, and `allows` says what the caller lets it reach.
#[inline(always)]
pub(super) fn check<'a>(
    op: &Op<'a>,
    engine: u64,
    allows: impl Fn(Reach<'_>) -> bool,
) -> Result<Checked<'a>, Fault> {
    let options = op.options;
    let (mut data_path, mut word_path) = (Path::Nic, Path::Nic);
    let (transfer, then, length) = match op.action {
        Action::Put { to: far, .. } | Action::Get { from: far, .. } => {
            let access =
                if matches!(op.action, Action::Put { .. }) { Access::Write } else { Access::Read };
            // Not cold: the caller may have another path to try.
            allows(Reach::Region(far.remote, access)).then_some(()).ok_or(Fault::Remote)?;
            data_path = far.remote.path(access);
            let transfer = check_transfer(op, far, engine)?;
            require(options.metadata.is_empty() || options.is_tagged(), Fault::Metadata)?;
            let then = match options.signal {
                None => Then::Nothing,
                Some(SignalKind::Notice { kind, target, value }) => {
                    require(options.metadata.len() <= MAX_METADATA, Fault::Metadata)?;
                    let tag = if kind.is_tagged() { options.tag } else { value };
                    notify((kind, target, tag), transfer.extent.length, options.metadata)?
                }
                Some(SignalKind::Word(word, op)) => {
                    let access = Access::of_word(op, Width::Wide);
                    let is_ordered = word.remote.rank == far.remote.rank
                        && !word.remote.relaxed
                        && !far.remote.relaxed;
                    require(
                        is_ordered && allows(Reach::Region(word.remote, access)),
                        Fault::SignalWord,
                    )?;
                    word_path = word.remote.path(access);
                    Then::Word(check_word(word, op, Width::Wide).ok_or(Fault::SignalWord)?)
                }
            };
            (Some(transfer), then, transfer.extent.length)
        }
        Action::Atomic { word, op, width, result } => {
            let access = Access::of_word(op, width);
            allows(Reach::Region(word.remote, access)).then_some(()).ok_or(Fault::Remote)?;
            word_path = word.remote.path(access);
            let step = check_word(word, op, width).ok_or(Fault::Remote)?;
            let result = match result {
                None => None,
                Some(ResultPlace::Caller(buffer)) => Some(buffer),
                Some(ResultPlace::Region(slice)) => {
                    let result = destination(slice, engine)?;
                    require(width.aligns(result.bytes().address()), Fault::Buffer)?;
                    Some(result)
                }
            };
            let reports_value = options.completion.is_some();
            (None, Then::Word(WordStep { result, reports_value, ..step }), width as usize)
        }
        Action::Message { rank, target, bytes } => {
            allows(Reach::Inbox(rank)).then_some(()).ok_or(Fault::Remote)?;
            require(bytes.len() <= MAX_MESSAGE, Fault::Length)?;
            (
                None,
                notify((RecordKind::Message, target, options.tag), bytes.len(), bytes)?,
                bytes.len(),
            )
        }
    };
    let done = options.completion.map(|(target, user_data)| Done {
        target,
        user_data,
        tag: options.tag,
        length,
    });
    Ok(Checked { rank: op.rank(), step: Step { transfer, then, done }, data_path, word_path })
}

#[inline(always)]
fn check_transfer<'a>(op: &Op<'a>, far: Place<'a>, engine: u64) -> Result<Transfer<'a>, Fault> {
    let buffer = match op.action {
        Action::Put { from: Bytes::Region(Slice { region, offset, length }), .. } => {
            require(region.engine == engine, Fault::Buffer)?;
            Buffer::From(Source::in_region(&region.pinned, offset, length).ok_or(Fault::Buffer)?)
        }
        Action::Put { from: Bytes::Borrowed(bytes), .. } => {
            Buffer::From(Source { bytes: bytes.into(), region: None })
        }
        Action::Get { into: ResultPlace::Region(slice), .. } => {
            Buffer::Into(destination(slice, engine)?)
        }
        Action::Get { into: ResultPlace::Caller(buffer), .. } => Buffer::Into(buffer),
        Action::Atomic { .. } | Action::Message { .. } => return Err(Fault::Buffer),
    };
    let size = buffer.bytes().len();
    let Some(layout) = op.options.layout else {
        let far = far.remote.memory.range(far.offset, size).ok_or(Fault::Remote)?;
        return Ok(Transfer { far, buffer, layout: None, extent: Extent::of_one_piece(size) });
    };
    let extent = layout.extent();
    let far = far.remote.memory.range(far.offset, extent.remote).ok_or(Fault::Remote)?;
    require(extent.local <= size, Fault::Buffer)?;
    require(extent.length <= isize::MAX as usize, Fault::Length)?;
    let all = Transfer { far, buffer, layout: Some(layout), extent };
    Ok(match extent.length == 0 || layout.is_one_piece() {
        true => all.part([0, 0], None, Extent::of_one_piece(extent.length)),
        false => all,
    })
}

#[inline(always)]
fn destination(
    Slice { region, offset, length }: Slice<'_>,
    engine: u64,
) -> Result<Destination<'_>, Fault> {
    require(region.engine == engine, Fault::Buffer)?;
    Destination::in_region(&region.pinned, offset, length).ok_or(Fault::Buffer)
}

#[inline(always)]
fn check_word(word: Place<'_>, op: WordOp, width: Width) -> Option<WordStep<'_>> {
    let far = word.remote.memory.range(word.offset, width as usize)?;
    require(width.aligns(far.address().address), Fault::Remote).ok()?;
    Some(WordStep { far, op, width, result: None, reports_value: false })
}

#[inline(always)]
fn notify(
    (kind, target, tag): (RecordKind, Target, u64),
    length: usize,
    payload: &[u8],
) -> Result<Then<'_>, Fault> {
    require(target < TARGETS, Fault::Target)?;
    Ok(Then::Notify(
        Record { kind, target, payload: payload.len() as u32, tag, length: length as u64 },
        payload,
    ))
}

/// With the error for its caller, and on whichever paths.
#[inline(always)]
pub(super) fn check_fully<'a>(op: &Op<'a>, engine: u64) -> Result<Checked<'a>> {
    let allows = |reach: Reach<'_>| match reach {
        Reach::Region(remote, access) => remote.allows(engine, access),
        Reach::Inbox(_) => true,
    };
    check(op, engine, allows).map_err(|fault| explain(fault, op, engine))
}

#[cold]
fn explain(fault: Fault, op: &Op<'_>, engine: u64) -> Error {
    let Options { signal, metadata, layout, .. } = op.options;
    let extent = layout.map_or(Extent::of_one_piece(op.size()), |layout| layout.extent());
    let check_word = |word: Place<'_>, op, width| {
        word.check_word(engine, width, Access::of_word(op, width).right())
    };
    let found = match (fault, op.action, signal) {
        (Fault::Remote, Action::Put { to, .. }, _) => {
            to.check(engine, extent.remote, Access::Write.right())
        }
        (Fault::Remote, Action::Get { from, .. }, _) => {
            from.check(engine, extent.remote, Access::Read.right())
        }
        (Fault::Remote, Action::Atomic { word, op, width, .. }, _) => check_word(word, op, width),
        (
            Fault::Buffer,
            Action::Atomic { width, result: Some(ResultPlace::Region(slice)), .. },
            _,
        ) => slice.check_word(engine, width),
        (
            Fault::Buffer,
            Action::Put { from: Bytes::Region(slice), .. }
            | Action::Get { into: ResultPlace::Region(slice), .. },
            _,
        ) => slice.check(engine).and_then(|()| Error::check_range(0, extent.local, slice.length)),
        (Fault::Buffer, ..) => Error::check_range(0, extent.local, op.size()),
        (Fault::Length, Action::Message { .. }, _) => {
            Error::check_limit("the size of the message", op.size(), MAX_MESSAGE)
        }
        (Fault::Length, ..) => {
            Error::check_limit("the length of the transfer", extent.length, isize::MAX as usize)
        }
        (Fault::Metadata, ..) => {
            Error::check_limit("the size of the metadata", metadata.len(), MAX_METADATA)
                .and(Err(Error::Misuse("metadata needs a tagged put or get to carry it")))
        }
        (Fault::Target, Action::Message { target, .. }, _)
        | (Fault::Target, _, Some(SignalKind::Notice { target, .. })) => {
            Err(Error::UnknownTarget { rank: op.rank(), target })
        }
        (
            Fault::SignalWord,
            Action::Put { to: far, .. } | Action::Get { from: far, .. },
            Some(SignalKind::Word(word, change)),
        ) => {
            if word.remote.rank != op.rank() {
                Err(Error::Misuse("a signal word must be at the rank that has the data"))
            } else if word.remote.relaxed || far.remote.relaxed {
                Err(Error::RelaxedRegion)
            } else {
                check_word(word, change, Width::Wide)
            }
        }
        _ => Ok(()),
    };
    found.expect_err("`check` has found a fault")
}
