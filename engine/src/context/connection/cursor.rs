//! How far an operation has come, and cutting its transfer into parts that a link can take.

use super::order::Marks;
use crate::transport::{Extent, Transfer};

#[derive(Clone, Copy, Default)]
pub(in crate::context) struct Cursor {
    /// With none taken, the operation can still be refused.
    pub steps: usize,
    /// The connection's count of failures at the first.
    pub failures: u64,
    /// No flush will follow it.
    pub is_unattended: bool,
    pub(super) position: Position,
    /// Its data has gone down the queue pair of served requests.
    pub(super) is_carried: bool,
    /// What must have taken effect before the signal goes.
    pub(super) signal_after: Marks,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    /// Of all pieces.
    pub moved: usize,
    piece: usize,
    within_piece: usize,
}

/// What one step of a link can move.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// Of a piece that is alone in its step.
    pub longest: usize,
    /// How many pieces can share a step, and how long each may be.
    pub run: usize,
    pub longest_in_run: usize,
}

impl Limits {
    pub(super) const NONE: Self =
        Self { longest: usize::MAX, run: usize::MAX, longest_in_run: usize::MAX };

    pub(super) fn one_piece_of(longest: usize) -> Self {
        Self { longest, run: 0, longest_in_run: 0 }
    }
}

impl Cursor {
    #[inline]
    pub(in crate::context) fn new(is_unattended: bool) -> Self {
        Self { is_unattended, ..Self::default() }
    }

    #[inline]
    pub(in crate::context) fn has_begun(&self) -> bool {
        self.steps > 0
    }
}

impl Position {
    /// Of a transfer that has bytes left: its next part, and the position after that.
    #[inline(always)]
    pub(super) fn next_part<'a>(
        mut self,
        all: &Transfer<'a>,
        limits: Limits,
    ) -> (Transfer<'a>, Self) {
        let (mut start, mut left) = ([self.within_piece; 2], all.extent.length - self.moved);
        if let Some(layout) = all.layout {
            while layout.piece(self.piece).length == 0 {
                self.piece += 1;
            }
            if self.within_piece == 0
                && limits.run > 0
                && all.extent.longest_piece <= limits.longest_in_run
            {
                let count = limits.run.min(layout.count() - self.piece);
                let (run, start) = layout.run(self.piece, count);
                let part = all.part(start, Some(run), run.extent());
                return (
                    part,
                    Self {
                        moved: self.moved + part.extent.length,
                        piece: self.piece + count,
                        ..self
                    },
                );
            }
            let piece = layout.piece(self.piece);
            start = [piece.remote, piece.local].map(|offset| offset + self.within_piece);
            left = piece.length - self.within_piece;
        }
        let length = left.min(limits.longest);
        let (piece, within_piece) = if length == left {
            (self.piece + 1, 0)
        } else {
            (self.piece, self.within_piece + length)
        };
        (
            all.part(start, None, Extent::of_one_piece(length)),
            Self { moved: self.moved + length, piece, within_piece },
        )
    }
}
