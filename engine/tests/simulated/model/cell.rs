//! The bytes that puts and gets move.

use tagwire::{Piece, Region, Stride};

use super::program::Home;

/// Bytes that each thread has to itself at each rank, and always transfers whole.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub home: Home,
    pub offset: usize,
    /// Without the gaps.
    pub length: usize,
    /// Its blocks, if it has gaps at its owner. A local buffer has none.
    pub stride: Option<Stride>,
}

impl Cell {
    /// With the gaps.
    pub fn extent(&self) -> usize {
        self.stride.map_or(self.length, |stride| stride.count * stride.remote_step)
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Piece> + use<> {
        let whole = Stride { block: self.length, count: 1, remote_step: 0, local_step: 0 };
        let Stride { block, count, remote_step, .. } = self.stride.unwrap_or(whole);
        (0..count).map(move |it| Piece {
            remote: it * remote_step,
            local: it * block,
            length: block,
        })
    }

    /// Pieces that cover it out of order.
    pub fn scrambled(&self) -> Vec<Piece> {
        if self.stride.is_some() {
            return self.blocks().rev().collect();
        }
        let (third, half) = (self.length / 3, self.length / 2);
        let spans = [half..self.length, 0..0, 0..third, third..half];
        spans.map(|span| Piece { remote: span.start, local: span.start, length: span.len() }).into()
    }

    /// `start` is that of a thread's cells.
    pub fn write(&self, region: &Region, start: usize, bytes: &[u8]) {
        for Piece { remote, local, length } in self.blocks() {
            region.write(start + self.offset + remote, &bytes[local..][..length]).unwrap();
        }
    }

    /// Also checks that nothing has been written to the gaps.
    pub fn read(&self, region: &Region, start: usize) -> Vec<u8> {
        let mut all = crate::contents(region, start + self.offset, self.extent());
        let mut bytes = Vec::with_capacity(self.length);
        for Piece { remote, length, .. } in self.blocks() {
            bytes.extend_from_slice(&all[remote..][..length]);
            all[remote..][..length].fill(0);
        }
        assert!(all.iter().all(|&byte| byte == 0), "a gap of {self:?} was written");
        bytes
    }
}
