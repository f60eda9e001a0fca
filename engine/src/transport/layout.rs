//! Transfers in several pieces.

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

/// What a layout covers. Sums that overflow fit nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    /// How far it reaches on each side.
    pub remote: usize,
    pub local: usize,
    /// Of all pieces.
    pub length: usize,
    pub longest_piece: usize,
    /// Those that are not empty, unless all are.
    pub pieces: usize,
}

impl Extent {
    #[inline(always)]
    pub(crate) fn of_one_piece(length: usize) -> Self {
        Self { remote: length, local: length, length, longest_piece: length, pieces: 1 }
    }
}

impl<'a> Layout<'a> {
    #[inline(always)]
    pub(crate) fn extent(self) -> Extent {
        match self {
            Self::Strided(Stride { count: 0, .. }) => Extent::default(),
            Self::Strided(Stride { block, count, remote_step, local_step }) => {
                let end = |step: usize| step.saturating_mul(count - 1).saturating_add(block);
                Extent {
                    remote: end(remote_step),
                    local: end(local_step),
                    length: block.saturating_mul(count),
                    longest_piece: block,
                    pieces: count,
                }
            }
            Self::Vector(pieces) => pieces.iter().fold(Extent::default(), |all, piece| Extent {
                remote: all.remote.max(piece.remote.saturating_add(piece.length)),
                local: all.local.max(piece.local.saturating_add(piece.length)),
                length: all.length.saturating_add(piece.length),
                longest_piece: all.longest_piece.max(piece.length),
                pieces: all.pieces + usize::from(piece.length > 0),
            }),
        }
    }

    /// Whether its blocks follow each other on both sides.
    #[inline(always)]
    pub(crate) fn is_one_piece(self) -> bool {
        matches!(self, Self::Strided(Stride { block, remote_step, local_step, .. })
            if remote_step == block && local_step == block)
    }

    /// Empty pieces included.
    #[inline(always)]
    pub(crate) fn count(self) -> usize {
        match self {
            Self::Strided(stride) => stride.count,
            Self::Vector(pieces) => pieces.len(),
        }
    }

    /// Of a layout whose extent has been checked, as are the next two.
    #[inline(always)]
    pub(crate) fn piece(self, index: usize) -> Piece {
        match self {
            Self::Strided(Stride { block, remote_step, local_step, .. }) => {
                Piece { remote: index * remote_step, local: index * local_step, length: block }
            }
            Self::Vector(pieces) => pieces[index],
        }
    }

    #[inline(always)]
    pub(crate) fn of_one_piece(length: usize) -> Self {
        Self::Strided(Stride { block: length, count: 1, remote_step: 0, local_step: 0 })
    }

    /// Those that are not empty.
    #[inline(always)]
    pub(crate) fn pieces(self) -> impl Iterator<Item = Piece> + use<'a> {
        (0..self.count()).map(move |index| self.piece(index)).filter(|piece| piece.length > 0)
    }

    /// `count` pieces from `first` on, and the remote and the local offset from which those count.
    pub(crate) fn run(self, first: usize, count: usize) -> (Self, [usize; 2]) {
        match self {
            Self::Strided(stride) => {
                let Piece { remote, local, .. } = self.piece(first);
                (Self::Strided(Stride { count, ..stride }), [remote, local])
            }
            Self::Vector(pieces) => (Self::Vector(&pieces[first..][..count]), [0, 0]),
        }
    }
}
