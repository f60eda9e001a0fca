//! Transfers in several pieces.

use std::borrow::Cow;

use crate::memory::{Exposed, Readable};

/// Blocks of one size at regular steps. All figures are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stride {
    /// The size of each block.
    pub block: usize,
    /// The number of blocks.
    pub count: usize,
    /// From the start of one block to the start of the next, at the peer.
    pub remote_step: usize,
    /// The same, in the local buffer.
    pub local_step: usize,
}

/// One piece of a vector transfer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Piece {
    /// Its offset from the transfer's place at the peer.
    pub remote: usize,
    /// Its offset in the local buffer.
    pub local: usize,
    /// Its size in bytes.
    pub length: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Layout<'a> {
    Strided(Stride),
    Vector(&'a [Piece]),
}

/// The pieces that are still to be moved.
#[derive(Clone)]
pub(crate) enum Pieces<'a> {
    /// The next block, and how many are left with it.
    Strided(Piece, Stride),
    Vector(Cow<'a, [Piece]>, usize),
}

impl<'a> Layout<'a> {
    /// How far it reaches on each side, and its total length. Sums that overflow fit nothing.
    #[inline]
    pub(crate) fn extent(self) -> Piece {
        match self {
            Self::Strided(Stride { count: 0, .. }) => Piece::default(),
            Self::Strided(Stride { block, count, remote_step, local_step }) => {
                let end = |step: usize| step.saturating_mul(count - 1).saturating_add(block);
                Piece {
                    remote: end(remote_step),
                    local: end(local_step),
                    length: block.saturating_mul(count),
                }
            }
            Self::Vector(pieces) => pieces.iter().fold(Piece::default(), |all, piece| Piece {
                remote: all.remote.max(piece.remote.saturating_add(piece.length)),
                local: all.local.max(piece.local.saturating_add(piece.length)),
                length: all.length.saturating_add(piece.length),
            }),
        }
    }

    /// Between two sides that hold its extent, which is not empty.
    #[inline]
    pub(crate) fn copy(self, to: Exposed<'_>, from: Readable<'_>, is_get: bool) {
        let sides = |remote, local| if is_get { [local, remote] } else { [remote, local] };
        match self.pieces() {
            Pieces::Strided(_, Stride { block, count, remote_step, local_step }) => to
                .copy_blocks(from, (block, count), sides(remote_step, local_step))
                .expect("the extents were checked"),
            pieces => pieces.for_each(|Piece { remote, local, length }| {
                let [to_offset, from_offset] = sides(remote, local);
                to.part(to_offset, length).copy_from(from.part(from_offset, length));
            }),
        }
    }

    /// Of a layout whose extent has been checked, and is not empty.
    #[inline]
    pub(crate) fn pieces(self) -> Pieces<'a> {
        match self {
            Self::Strided(stride)
                if [stride.remote_step, stride.local_step] == [stride.block; 2] =>
            {
                Pieces::whole(stride.block * stride.count)
            }
            Self::Strided(stride) => {
                Pieces::Strided(Piece { length: stride.block, ..Piece::default() }, stride)
            }
            Self::Vector(pieces) => Pieces::Vector(pieces.into(), 0),
        }
    }
}

impl Pieces<'_> {
    #[inline(always)]
    pub(crate) fn whole(length: usize) -> Self {
        let stride = Stride { block: length, count: 1, remote_step: 0, local_step: 0 };
        Self::Strided(Piece { length, ..Piece::default() }, stride)
    }

    /// Takes all the blocks of a stride that are left. A vector has none.
    #[inline]
    pub(crate) fn take_blocks(&mut self) -> Stride {
        match self {
            Self::Strided(_, stride) => std::mem::replace(stride, Stride { count: 0, ..*stride }),
            Self::Vector(..) => Stride { block: 0, count: 0, remote_step: 0, local_step: 0 },
        }
    }

    pub(crate) fn into_owned(self) -> Pieces<'static> {
        match self {
            Self::Strided(next, stride) => Pieces::Strided(next, stride),
            Self::Vector(pieces, next) => Pieces::Vector(pieces[next..].to_vec().into(), 0),
        }
    }
}

/// It skips empty pieces.
impl Iterator for Pieces<'_> {
    type Item = Piece;

    #[inline(always)]
    fn next(&mut self) -> Option<Piece> {
        match self {
            Self::Strided(next, stride) => {
                stride.count = stride.count.checked_sub(1)?;
                let piece = *next;
                next.remote = next.remote.wrapping_add(stride.remote_step);
                next.local = next.local.wrapping_add(stride.local_step);
                Some(piece)
            }
            Self::Vector(pieces, next) => {
                *next += pieces[*next..].iter().position(|piece| piece.length > 0)? + 1;
                Some(pieces[*next - 1])
            }
        }
    }
}
