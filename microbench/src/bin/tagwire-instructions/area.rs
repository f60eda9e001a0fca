//! The memory of a burst, and what it must hold afterwards.

use anyhow::{Result, ensure};
use tagwire::{Region, Stride};

use crate::meter::BURST;

pub const SIGNAL: usize = 0;
const FIRST: usize = 64;
/// There are gaps between the slots, so that nothing can merge them.
const STEP: usize = 256;
pub const SIZE: usize = FIRST + BURST * STEP;

pub const OPERAND: u64 = 3;
pub const STRIDE: Stride = Stride { block: 8, count: 8, remote_step: 16, local_step: 8 };
const FAR_BYTE: u8 = 0x55;
const FAR_WORD: u64 = u64::from_ne_bytes([FAR_BYTE; 8]);

/// Where an operation of a burst reads and writes, on both sides. It is also its tag.
#[inline(always)]
pub const fn slot(index: usize) -> usize {
    FIRST + index * STEP
}

/// What is sent. Each near slot starts with the same.
pub fn source() -> [u8; STEP] {
    std::array::from_fn(|at| (at + 1) as u8)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Nothing,
    Writes,
    Strides,
    Signals,
    Tags,
    Sends,
    Reads,
    ReadsAndTags,
    FetchAdds,
    Swaps,
    Xors,
}

impl Effect {
    pub fn notifies(self) -> bool {
        matches!(self, Self::Tags | Self::Sends | Self::ReadsAndTags)
    }

    pub fn check_near(self, region: &Region, size: usize) -> Result<()> {
        let mut slot = source();
        if matches!(self, Self::Reads | Self::ReadsAndTags | Self::FetchAdds | Self::Swaps) {
            slot[..size].fill(FAR_BYTE);
        }
        check(region, &slot)
    }

    pub fn check_far(self, region: &Region, size: usize) -> Result<()> {
        let (mut slot, source) = ([FAR_BYTE; STEP], source());
        let mut set = |at: usize, bytes: &[u8]| slot[at..at + bytes.len()].copy_from_slice(bytes);
        match self {
            Self::Writes | Self::Signals | Self::Tags => set(0, &source[..size]),
            Self::Strides => {
                for (index, block) in source[..size].chunks(STRIDE.block).enumerate() {
                    set(index * STRIDE.remote_step, block);
                }
            }
            Self::FetchAdds => set(0, &(FAR_WORD + OPERAND).to_le_bytes()[..size]),
            Self::Swaps => set(0, &OPERAND.to_le_bytes()),
            Self::Xors => set(0, &(FAR_WORD ^ OPERAND).to_le_bytes()),
            Self::Nothing | Self::Sends | Self::Reads | Self::ReadsAndTags => {}
        }
        let signals = if self == Self::Signals { BURST as u64 } else { 0 };
        ensure!(region.load(SIGNAL)? == signals, "the signal word is wrong");
        check(region, &slot)
    }
}

pub fn fill_near(region: &Region) -> Result<()> {
    Ok(region.write(FIRST, &source().repeat(BURST))?)
}

pub fn fill_far(region: &Region) -> Result<()> {
    region.store(SIGNAL, 0)?;
    Ok(region.write(FIRST, &[FAR_BYTE; BURST * STEP])?)
}

fn check(region: &Region, slot: &[u8; STEP]) -> Result<()> {
    let mut slots = [0; BURST * STEP];
    region.read(FIRST, &mut slots)?;
    ensure!(slots.chunks(STEP).all(|found| found == slot), "the wrong data arrived");
    Ok(())
}
