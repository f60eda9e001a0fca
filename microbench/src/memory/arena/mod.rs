//! One end of the memory between a sending thread and its target: how it is prepared, and what it
//! must hold afterwards.

use std::collections::BTreeMap;
use std::ops::Range;

use tagwire::{Engine, Rank, Region, Result};

use super::plain::Plain;
use super::{COUNTER, FETCHED, Findings, Pattern, READY, SENT};
use crate::case::{Kind, Notice};
use crate::team::Part;
use crate::{Case, Layout, Op};

pub(crate) struct Arena {
    pub region: Region,
    /// For unregistered buffers: stands in for the outgoing areas, or in a get for the incoming one.
    pub plain: Plain,
    pub rank: Rank,
    pub peer: Rank,
    pub layout: Layout,
    case: Case,
    part: Part,
}

impl Arena {
    pub fn new(engine: &Engine, case: Case, part: Part, peer: Rank) -> Result<Self> {
        let (layout, rank) = (Layout::of(case), engine.rank());
        let region = engine.allocate_with(layout.length(), case.shape.region_options())?;
        let plain = match case.uses_plain_memory() && part.sends {
            true => Plain::new(layout.versions * layout.area(), case.shape.offset),
            false => Plain::default(),
        };
        let mut arena = Self { region, plain, rank, peer, layout, case, part };
        for version in 0..layout.versions {
            arena.offer(Pattern::sent_by(rank, version), version, 0..layout.area())?;
        }
        Ok(arena)
    }

    /// Fills part of what the peer is to get or be sent.
    fn offer(&mut self, pattern: Pattern, version: usize, range: Range<usize>) -> Result<()> {
        if self.has_plain() && !self.gets_to_plain() {
            pattern.fill(range.start, &mut self.plain[version * self.layout.area()..][range]);
            return Ok(());
        }
        pattern.write(&self.region, self.layout.outgoing(version), range)
    }

    fn has_plain(&self) -> bool {
        !self.plain.is_empty()
    }

    fn gets_to_plain(&self) -> bool {
        self.has_plain() && self.case.op.kind() == Kind::Get
    }

    /// Whether bytes come into this end's incoming area, and whether they leave from this end.
    fn flow(&self) -> (bool, bool) {
        let Part { sends, receives } = self.part;
        match self.case.op.kind() {
            Kind::Put => (receives, sends),
            Kind::Get => (sends, receives),
            Kind::Message => (false, sends),
            _ => (receives && self.case.op == Op::FirstContact, false),
        }
    }

    /// Removes every trace of the last trial.
    pub fn reset(&mut self) -> Result<()> {
        self.region.store(COUNTER, self.word_after(0))?;
        [READY, SENT].into_iter().try_for_each(|word| self.region.store(word, 0))?;
        self.forget_fetches()?;
        if self.gets_to_plain() {
            Pattern::BLANK.fill(0, &mut self.plain);
        }
        Pattern::BLANK.write(&self.region, self.layout.incoming(), 0..self.layout.area())
    }

    fn forget_fetches(&self) -> Result<()> {
        let count = if self.case.op.fetches() { self.case.depth() } else { 0 };
        (0..count).try_for_each(|index| self.region.store(FETCHED + 8 * index, u64::MAX))
    }

    /// Prepares a burst of `count` transfers whose every byte is to be checked.
    pub fn refill(&mut self, pattern: Pattern, count: usize) -> Result<()> {
        let (layout, (_, gives)) = (self.layout, self.flow());
        for slot in (0..if gives { count } else { 0 }).map(|index| layout.slot(index)) {
            self.offer(pattern, 0, slot..slot + layout.extent())?;
        }
        self.forget_fetches()
    }

    /// Checks what the operations of a burst have left here, given the peer's pattern for it.
    pub fn check_burst(
        &self,
        sent: Pattern,
        burst: Range<u64>,
        found: &mut Findings,
    ) -> Result<()> {
        let (Self { region, layout, .. }, (takes, _)) = (self, self.flow());
        if self.gets_to_plain() {
            region.write(layout.incoming(), &self.plain[..layout.area()])?;
        }
        for (slot, number) in self.last_uses(if takes { burst.clone() } else { 0..0 }) {
            for block in layout.filled(slot) {
                if let Some(mismatch) = sent.mismatch_in(region, layout.incoming(), block)? {
                    found.note_in(number, mismatch.within(slot));
                }
            }
        }
        self.check_words(burst, found)
    }

    /// Checks that the region holds exactly what a trial should have left in it.
    pub fn check_trial(&self, iterations: u64, found: &mut Findings) -> Result<()> {
        let depth = self.case.depth() as u64;
        if !self.case.shape.verify {
            let version = (iterations - 1) as usize % self.layout.versions;
            let last = iterations.saturating_sub(depth)..iterations;
            self.check_burst(Pattern::sent_by(self.peer, version), last, found)?;
        }
        self.check_gaps(if self.flow().0 { iterations.min(depth) } else { 0 }, found)
    }

    /// Nothing has been written outside the blocks of the first `used` operations.
    fn check_gaps(&self, used: u64, found: &mut Findings) -> Result<()> {
        let Self { region, layout, .. } = self;
        let blocks = self.last_uses(0..used).into_keys().flat_map(|slot| layout.filled(slot));
        let mut checked = 0;
        for block in blocks.chain(std::iter::once(layout.area()..layout.area())) {
            let gap = std::mem::replace(&mut checked, block.end)..block.start;
            if let Some(mismatch) = Pattern::BLANK.mismatch_in(region, layout.incoming(), gap)? {
                found.note(format_args!("outside every transfer, {mismatch}"));
            }
        }
        Ok(())
    }

    /// The word that operations change, and the old values that they left in the array.
    fn check_words(&self, burst: Range<u64>, found: &mut Findings) -> Result<()> {
        let Case { op, size, .. } = self.case;
        let (word, expected) = (self.region.load(COUNTER)?, self.word_after(burst.end));
        if word != expected {
            found.note_in(burst.end - 1, format_args!("the word holds {word}, not {expected}"));
        }
        // A blocking call returns the old value instead.
        let has_array = self.part.sends && op.fetches() && !self.case.blocks();
        for number in burst.filter(|_| has_array) {
            // The rest of a narrow word is as it was before.
            let expected = op.word_after(number) | !(u64::MAX >> (64 - 8 * size));
            let old = self.region.load(FETCHED + 8 * self.index(number))?;
            if old != expected {
                found.note_in(number, format_args!("fetched {old:#x}, not {expected:#x}"));
            }
        }
        Ok(())
    }

    fn word_after(&self, count: u64) -> u64 {
        let op = self.case.op;
        let has_word = op.kind() == Kind::Atomic || op.notice() == Some(Notice::Word);
        if has_word && self.part.receives { op.word_after(count) } else { 0 }
    }

    /// Each slot that these operations use, with the last of them to do so.
    fn last_uses(&self, numbers: Range<u64>) -> BTreeMap<usize, u64> {
        numbers.map(|number| (self.layout.slot(self.index(number)), number)).collect()
    }

    fn index(&self, number: u64) -> usize {
        (number % self.case.depth() as u64) as usize
    }
}

#[cfg(test)]
mod tests;
