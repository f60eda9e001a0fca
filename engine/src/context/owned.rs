//! An operation that outlasts its post: in a backlog, or as a persistent request.

use std::sync::Arc;

use super::check::Checked;
use crate::Piece;
use crate::transport::verbs::Pinned;
use crate::transport::{
    Buffer, Destination, Far, Layout, RemoteMemory, Source, Step, Then, Transfer, WordStep,
};

/// What it borrowed: copies of its bytes, and holds on its regions.
#[derive(Default)]
struct Borrowed {
    data: Option<RemoteMemory>,
    word: Option<RemoteMemory>,
    region: Option<Arc<Pinned>>,
    bytes: Box<[u8]>,
    payload: Box<[u8]>,
    pieces: Box<[Piece]>,
}

self_cell::self_cell!(
    struct Cell {
        owner: Borrowed,
        #[covariant]
        dependent: Checked,
    }
);

pub(super) struct OwnedOp(Cell);

impl OwnedOp {
    /// Not for one whose result goes into the buffer of a call.
    pub(super) fn new(op: &Checked<'_>) -> Self {
        Self(Cell::new(Borrowed::by(&op.step), |borrowed| {
            let Checked { rank, data_path, word_path, .. } = *op;
            let step = borrowed.lend_to(&op.step).expect("it holds what the step borrowed");
            Checked { rank, step, data_path, word_path }
        }))
    }

    #[inline(always)]
    pub(super) fn get(&self) -> &Checked<'_> {
        self.0.borrow_dependent()
    }
}

impl Borrowed {
    fn by(step: &Step<'_>) -> Self {
        let mut borrowed = Self::default();
        if let Some(Transfer { far, buffer, layout, .. }) = step.transfer {
            (borrowed.data, borrowed.region) =
                (Some(far.memory().clone()), buffer.region().cloned());
            if buffer.region().is_none() {
                borrowed.bytes = buffer.bytes().to_vec().into();
            }
            if let Some(Layout::Vector(pieces)) = layout {
                borrowed.pieces = pieces.into();
            }
        }
        match step.then {
            Then::Nothing => {}
            Then::Word(WordStep { far, result, .. }) => {
                borrowed.word = Some(far.memory().clone());
                // An atomic has no transfer.
                borrowed.region = result.and_then(Destination::region).cloned().or(borrowed.region);
            }
            Then::Notify(_, payload) => borrowed.payload = payload.into(),
        }
        borrowed
    }

    /// The same step, borrowing from us.
    fn lend_to(&self, step: &Step<'_>) -> Option<Step<'_>> {
        fn same<'a>(far: Far<'_>, memory: &'a Option<RemoteMemory>) -> Option<Far<'a>> {
            memory.as_ref()?.range(far.offset(), far.len())
        }

        let destination = |old: Destination<'_>| {
            let region = self.region.as_ref()?;
            Destination::in_region(region, region.offset_of(old.bytes().into()), old.bytes().len())
        };
        let transfer = match step.transfer {
            None => None,
            Some(Transfer { far, buffer, layout, extent }) => {
                let buffer = match (buffer, &self.region) {
                    (Buffer::Into(into), _) => Buffer::Into(destination(into)?),
                    (Buffer::From(Source { bytes, .. }), Some(region)) => Buffer::From(
                        Source::in_region(region, region.offset_of(bytes), bytes.len())?,
                    ),
                    (Buffer::From(_), None) => {
                        Buffer::From(Source { bytes: self.bytes[..].into(), region: None })
                    }
                };
                let layout = layout.map(|layout| match layout {
                    Layout::Strided(stride) => Layout::Strided(stride),
                    Layout::Vector(_) => Layout::Vector(&self.pieces),
                });
                Some(Transfer { far: same(far, &self.data)?, buffer, layout, extent })
            }
        };
        let then = match step.then {
            Then::Nothing => Then::Nothing,
            Then::Word(WordStep { far, op, width, result, reports_value }) => {
                let result = result.map_or(Some(None), |result| destination(result).map(Some))?;
                Then::Word(WordStep {
                    far: same(far, &self.word)?,
                    op,
                    width,
                    result,
                    reports_value,
                })
            }
            Then::Notify(record, _) => Then::Notify(record, &self.payload),
        };
        Some(Step { transfer, then, done: step.done })
    }
}
