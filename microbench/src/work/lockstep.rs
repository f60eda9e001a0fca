//! `--verify`: sender and target go burst by burst, so that each can be filled afresh and checked.
//!
//! The bursts themselves are sent and received by the loops that are otherwise timed. Where an
//! operation has a signal, the target looks as soon as that has come, and waits for no flush.

use std::ops::Range;

use tagwire::{Compare, Result, Wait};

use super::pace::bursts;
use super::{Pace, Station, Work};
use crate::case::Notice;
use crate::memory::{COUNTER, Epoch, Pattern, READY, SENT};

impl Work<'_> {
    pub(super) fn in_lockstep(&mut self, numbers: Range<u64>) -> Result<()> {
        let depth = self.station.case.depth();
        bursts(numbers, depth).try_for_each(|(first, count)| {
            let epoch = Epoch { burst: first / depth as u64, ..self.station.epoch };
            self.checked_burst(epoch, first..first + count as u64)
        })
    }

    fn checked_burst(&mut self, epoch: Epoch, numbers: Range<u64>) -> Result<()> {
        let Station { case, part, .. } = *self.station;
        let notice = case.op.notice();
        for arena in self.station.links.iter_mut().map(|link| &mut link.arena) {
            arena.refill(Pattern::fresh(arena.rank, epoch), numbers.clone().count())?;
        }
        if part.receives {
            self.count_up(READY)?;
        }
        if part.sends {
            self.wait_for(READY, epoch.burst + 1)?;
            self.send(&mut Pace::whole(numbers.clone()))?;
            if notice.is_none() {
                self.count_up(SENT)?;
            }
        }
        match notice {
            _ if !part.receives => {}
            None => self.wait_for(SENT, epoch.burst + 1)?,
            Some(Notice::Word) => self.wait_for(COUNTER, numbers.end)?,
            Some(_) => {
                self.station.receiver.take(self.lane, numbers.end, self.patience, self.findings)?
            }
        }
        self.station.links.iter().map(|link| &link.arena).try_for_each(|arena| {
            arena.check_burst(Pattern::fresh(arena.peer, epoch), numbers.clone(), self.findings)
        })
    }

    /// Adds one to a word of each peer's.
    fn count_up(&mut self, word: usize) -> Result<()> {
        let context = &mut self.lane.context;
        self.station.links.iter().try_for_each(|link| context.add(link.remote.at(word), 1))?;
        context.flush()
    }

    /// Waits until each peer has brought a word of ours to `count`.
    fn wait_for(&mut self, word: usize, count: u64) -> Result<()> {
        let what = if word == COUNTER { "signals" } else { "bursts" };
        for region in self.station.links.iter().map(|link| &link.arena.region) {
            loop {
                let wait = Wait::from(&self.patience.wakeup).driving(&mut self.lane.context);
                let Err(error) = region.wait_until(word, Compare::Greater, count - 1, wait) else {
                    break;
                };
                self.patience.endure(error, region.load(word)?, count, what)?;
            }
        }
        Ok(())
    }
}
