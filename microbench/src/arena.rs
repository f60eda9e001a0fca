//! A rank's memory for one case: how it is prepared, and what it must hold afterwards.

use tagwire::{Engine, Rank, Region, Result};

use crate::layout::{COUNTER, FETCHED};
use crate::pattern::Pattern;
use crate::{BURST, Case, Layout, Mode, Op};

pub(crate) struct Arena {
    pub region: Region,
    pub rank: Rank,
    pub layout: Layout,
    pub case: Case,
}

impl Arena {
    pub fn new(engine: &Engine, case: Case) -> Result<Self> {
        let (layout, rank) = (Layout::of(case), engine.rank());
        let region = engine.allocate(layout.length())?;
        for version in 0..layout.versions {
            let pattern = Pattern::sent_by(rank, version);
            pattern.write(&region, layout.outgoing(version), 0..layout.area())?;
        }
        Ok(Self { region, rank, layout, case })
    }

    /// Removes every trace of the last trial.
    pub fn reset(&self) -> Result<()> {
        self.region.store(COUNTER, 0)?;
        self.region.write(FETCHED, &[0xff; BURST * 8])?;
        Pattern::BLANK.write(&self.region, self.layout.incoming(), 0..self.layout.area())
    }

    /// Whether the region holds exactly what a trial of `iterations` should have left in it.
    pub fn is_right(&self, iterations: u64, leads: bool) -> Result<bool> {
        let Case { op, mode, size } = self.case;
        let is_target = !leads || self.case.is_ping_pong();
        let is_atomic = matches!(op, Op::FetchAdd | Op::FetchAdd32 | Op::Swap | Op::WaitThenSet);
        let gets_data = match op {
            Op::Get | Op::TaggedGet => leads,
            _ => is_target && !is_atomic && !op.is_message(),
        };
        let is_counted = is_target && (is_atomic || op == Op::PutSignal);
        let has_fetched = leads && is_atomic && mode == Mode::Rate;
        let word = if is_atomic { u64::MAX >> (64 - 8 * size) } else { u64::MAX };
        Ok(self.holds_transfers(if gets_data { iterations } else { 0 })?
            && self.region.load(COUNTER)? == if is_counted { iterations & word } else { 0 }
            && (!has_fetched || self.holds_last_fetches(iterations, word)?))
    }

    /// The peer's bytes in the slots that were used, and nothing anywhere else.
    fn holds_transfers(&self, count: u64) -> Result<bool> {
        let Self { region, layout, .. } = self;
        let version = count.saturating_sub(1) as usize % layout.versions;
        let sent = Pattern::sent_by(1 - self.rank, version);
        let mut slots: Vec<_> =
            (0..count.min(BURST as u64) as usize).map(|index| layout.slot(index)).collect();
        slots.sort_unstable();
        slots.dedup();
        let mut checked = 0;
        for block in slots.into_iter().flat_map(|slot| layout.filled(slot)) {
            let gap = std::mem::replace(&mut checked, block.end)..block.start;
            if !(Pattern::BLANK.is_in(region, layout.incoming(), gap)?
                && sent.is_in(region, layout.incoming(), block)?)
            {
                return Ok(false);
            }
        }
        Pattern::BLANK.is_in(region, layout.incoming(), checked..layout.area())
    }

    /// Only the bits of `word` were fetched; the others are as [`Self::reset`] left them.
    fn holds_last_fetches(&self, iterations: u64, word: u64) -> Result<bool> {
        for old in iterations.saturating_sub(BURST as u64)..iterations {
            if self.region.load(FETCHED + old as usize % BURST * 8)? != old | !word {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use tagwire::{Settings, Solo};

    use super::*;

    fn blank_arena(op: Op, size: usize) -> Arena {
        let engine = Engine::join(&mut Solo, Settings::default()).unwrap();
        let arena = Arena::new(&engine, Case::new(op, Mode::Rate, size)).unwrap();
        arena.reset().unwrap();
        arena
    }

    #[test]
    fn one_wrong_byte_anywhere_fails() {
        let arena = blank_arena(Op::Put, 5);
        let Arena { region, layout, .. } = &arena;
        assert!(!arena.is_right(2, false).unwrap(), "nothing has arrived");
        for slot in [layout.slot(0), layout.slot(1)] {
            Pattern::sent_by(1, 0).write(region, layout.incoming(), slot..slot + 5).unwrap();
        }
        for offset in (layout.incoming()..layout.outgoing(0)).chain([COUNTER]) {
            assert!(arena.is_right(2, false).unwrap());
            let mut byte = [0];
            region.read(offset, &mut byte).unwrap();
            region.write(offset, &[byte[0] ^ 1]).unwrap();
            assert!(!arena.is_right(2, false).unwrap(), "offset {offset}");
            region.write(offset, &byte).unwrap();
        }
    }

    #[test]
    fn a_strided_put_must_leave_its_gaps() {
        let arena = blank_arena(Op::StridedPut, 24);
        let fill =
            |range| Pattern::sent_by(1, 0).write(&arena.region, arena.layout.incoming(), range);
        (0..48).step_by(6).for_each(|start| fill(start..start + 3).unwrap());
        assert!(arena.is_right(1, false).unwrap());
        fill(3..4).unwrap();
        assert!(!arena.is_right(1, false).unwrap());
    }

    #[test]
    fn a_wrong_old_value_fails() {
        let arena = blank_arena(Op::FetchAdd, 8);
        (0..3).for_each(|old| arena.region.store(FETCHED + old * 8, old as u64).unwrap());
        assert!(arena.is_right(3, true).unwrap());
        arena.region.store(FETCHED + 8, 0).unwrap();
        assert!(!arena.is_right(3, true).unwrap());
    }
}
