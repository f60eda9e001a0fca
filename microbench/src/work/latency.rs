//! The loops of latency mode: blocking calls, and ping-pongs, in which each rank answers the other's
//! transfer with its own.

use std::ops::Range;

use tagwire::{Compare, Context, Region, Result, Wakeup};

use super::payload::{Ends, Payload, Slots, Word};
use super::receiver::Sink;
use super::transfer::{ADDING, Message, Put, SETTING, SILENT, TAGGED, TO_SLOT, Transfer, Turn};
use super::{Pace, Station, Work};
use crate::memory::{COUNTER, Findings, Pattern};
use crate::team::{Lane, Patience};
use crate::{Layout, Op};

#[inline(never)]
pub(super) fn round_trips(
    call: impl Fn(&mut Context, u64) -> Result<bool>,
    context: &mut Context,
    numbers: Range<u64>,
    found: &mut Findings,
) -> Result<()> {
    for number in numbers {
        found.expect(call(context, number)?, number, "the wrong old value was fetched");
    }
    Ok(())
}

struct Player<'a> {
    serves: bool,
    ends: Ends<'a>,
    context: &'a mut Context,
    findings: &'a mut Findings,
    patience: &'a mut Patience,
    pace: &'a mut Pace,
}

impl Work<'_> {
    pub(super) fn ping_pong(&mut self, pace: &mut Pace) -> Result<()> {
        match self.station.case.is_of_words() {
            true => self.ping_pong_with(Word::<false>, pace),
            false => self.ping_pong_with(Slots::of(self.station.case), pace),
        }
    }

    fn ping_pong_with(&mut self, payload: impl Payload, pace: &mut Pace) -> Result<()> {
        let Station { case, links, receiver, target, .. } = &mut *self.station;
        let Lane { context, arrivals, slot, serves, wakeup, .. } = &mut *self.lane;
        let (wakeup, patience) = (&*wakeup, &mut *self.patience);
        let (ends, findings) = (links[0].ends(*target), &mut *self.findings);
        let player = Player { serves: *serves, ends, context, findings, patience, pace };
        let signalled = |round, found: &mut Findings| {
            let word = ends.local.wait_until(COUNTER, Compare::Greater, round, wakeup)?;
            found.expect(word == round + 1, round, "the signal word ran ahead");
            Ok(())
        };
        match (case.op, &mut receiver.sink) {
            (Op::Message, Sink::Queue(expected)) => player.play(Message(payload), |_, found| {
                arrivals
                    .receive(wakeup)
                    .map(|letter| expected.take(payload, &letter, letter.bytes(), found))
            }),
            (_, Sink::Queue(expected)) => player.play(Put::<_, TAGGED>(payload), |_, found| {
                arrivals.wait(wakeup).map(|event| expected.take(payload, &event, &[], found))
            }),
            (_, &mut Sink::Slot(start)) => player.play(Put::<_, TO_SLOT>(payload), |round, _| {
                slot.wait(start + round + 1, wakeup).map(|_| ())
            }),
            (Op::PutSignal, _) => player.play(Put::<_, ADDING>(payload), signalled),
            (Op::PutSignalSet, _) => player.play(Put::<_, SETTING>(payload), signalled),
            _ => {
                let mut last_byte = LastByte::new(ends, payload.layout());
                player.play(Put::<_, SILENT>(payload), |round, found| {
                    last_byte.wait(round, wakeup, found)
                })
            }
        }
    }
}

impl Player<'_> {
    /// `arrival` waits for the peer's transfer of a round, and is called again if it was woken.
    #[inline(always)]
    fn play(
        self,
        transfer: impl Transfer,
        mut arrival: impl FnMut(u64, &mut Findings) -> Result<()>,
    ) -> Result<()> {
        let Self { serves, ends, context, findings, patience, pace } = self;
        let due = pace.numbers.end;
        pace.run(&mut |rounds| {
            for round in rounds {
                if serves {
                    transfer.post(context, ends, Turn::in_ping_pong(round))?;
                }
                while let Err(error) = arrival(round, findings) {
                    patience.endure(error, round, due, "transfers")?;
                }
                if !serves {
                    transfer.post(context, ends, Turn::in_ping_pong(round))?;
                }
            }
            Ok(())
        })
    }
}

/// Sees a plain put arrive as perftest does: its last byte changes.
struct LastByte<'a> {
    region: &'a Region,
    word: usize,
    byte: usize,
    seen: [u8; 8],
    by_version: [u8; 2],
}

impl<'a> LastByte<'a> {
    /// The layout's size is not zero. The peer may have sent its first put already.
    fn new(ends: Ends<'a>, layout: Layout) -> Self {
        let last = layout.size - 1;
        let sent = |version| Pattern::sent_by(ends.remote.rank(), version).byte(last);
        Self {
            region: ends.local,
            word: (layout.incoming() + last) & !7,
            byte: (layout.incoming() + last) % 8,
            seen: [Pattern::BLANK.byte(last); 8],
            by_version: [sent(0), sent(1)],
        }
    }

    #[inline(always)]
    fn wait(&mut self, round: u64, wakeup: &Wakeup, found: &mut Findings) -> Result<()> {
        let before = self.seen[self.byte];
        // The word's other bytes may change earlier or later.
        while self.seen[self.byte] == before {
            let seen = u64::from_ne_bytes(self.seen);
            self.seen =
                self.region.wait_until(self.word, Compare::NotEqual, seen, wakeup)?.to_ne_bytes();
        }
        let is_right = self.seen[self.byte] == self.by_version[round as usize % 2];
        found.expect(is_right, round, "the last byte is wrong");
        Ok(())
    }
}
