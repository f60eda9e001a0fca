//! Chooses the loop that a rank runs in one trial of a case.

use tagwire::{Arrival, Compare, Context, Error, Queue, Rank, Received, Result, Target};

use crate::latency::{LastByte, flushed, ping_pong, round_trips};
use crate::layout::COUNTER;
use crate::letters::Letters;
use crate::payload::{Ends, Payload, Registered, Word};
use crate::reader::Reader;
use crate::transfer::{
    ARRIVALS, FetchAdd, FetchAdd32, Get, Message, Put, PutSignal, StridedPut, Swap, TaggedGet,
    TaggedPut, Transfer, Turn,
};
use crate::{Case, Layout, Meter, Mode, Op, rate};

pub(crate) struct Workload<'a> {
    pub case: Case,
    pub iterations: u64,
    pub leads: bool,
    pub ends: Ends<'a>,
    pub context: &'a mut Context,
    pub arrivals: &'a mut Queue,
    pub target: Target,
    pub reader: Option<&'a Reader>,
}

impl Workload<'_> {
    /// True if all that this rank saw along the way was right.
    pub fn run(self, meter: &mut impl Meter) -> Result<bool> {
        let layout = Layout::of(self.case);
        match (self.case.op, self.case.size == size_of::<u64>()) {
            (Op::PutAdjacent, true) => self.bursts::<true>(Put(Word::<true>), meter),
            (_, true) => self.run_with(Word::<false>, meter),
            (_, false) => self.run_with(Registered(layout), meter),
        }
    }

    fn run_with(self, payload: impl Payload, meter: &mut impl Meter) -> Result<bool> {
        match self.case.mode {
            _ if self.case.is_ping_pong() => self.ping_pong(payload, meter),
            _ if !self.leads => self.receive(payload),
            Mode::Latency => meter.measure(|_| self.round_trips(payload)),
            Mode::Rate => self.rate(payload, meter),
        }
    }

    fn letters<P: Payload>(&self, rank: Rank, payload: P) -> Letters<P> {
        Letters::sent_by(rank, payload, Layout::of(self.case))
    }

    fn rate(self, payload: impl Payload, meter: &mut impl Meter) -> Result<bool> {
        let (layout, rank, target) = (Layout::of(self.case), self.ends.rank, self.target);
        match self.case.op {
            Op::Put => self.bursts::<false>(Put(payload), meter),
            Op::PutBatched | Op::PutAdjacent => self.bursts::<true>(Put(payload), meter),
            Op::TaggedPut => self.bursts::<false>(TaggedPut(payload), meter),
            Op::PutSignal => self.bursts::<false>(PutSignal(payload), meter),
            Op::StridedPut => self.bursts::<false>(StridedPut(layout), meter),
            Op::Get => self.bursts::<false>(Get(payload), meter),
            Op::TaggedGet => self.bursts::<false>(TaggedGet(payload), meter),
            Op::FetchAdd => self.bursts::<false>(FetchAdd, meter),
            Op::FetchAdd32 => self.bursts::<false>(FetchAdd32, meter),
            Op::Swap => self.bursts::<false>(Swap, meter),
            Op::Message | Op::MessageHandled => {
                let letters = self.letters(rank, payload);
                self.bursts::<false>(Message(&letters, target), meter)
            }
            Op::MessageBatched => {
                let letters = self.letters(rank, payload);
                self.bursts::<true>(Message(&letters, target), meter)
            }
            Op::WaitThenSet => Err(Error::Misuse("a wait-then-set has no rate")),
        }
    }

    fn bursts<const BATCHED: bool>(
        self,
        transfer: impl Transfer,
        meter: &mut impl Meter,
    ) -> Result<bool> {
        let Self { iterations, leads, ends, context, .. } = self;
        if leads {
            meter.measure(|meter| {
                rate::send::<BATCHED>(transfer, context, ends, iterations, meter)
            })?;
        }
        Ok(true)
    }

    /// The follower's part, where it does not answer.
    fn receive(self, payload: impl Payload) -> Result<bool> {
        let Case { op, size, .. } = self.case;
        match op {
            Op::TaggedPut => {
                self.drain(|turn, event| turn.is_reported_by(event, Arrival::Put, size))
            }
            Op::TaggedGet => {
                self.drain(|turn, event| turn.is_reported_by(event, Arrival::Get, size))
            }
            _ if let Some(reader) = self.reader => reader.wait_for(self.iterations).map(|()| true),
            _ if op.is_message() => {
                let letters = self.letters(self.ends.remote.rank(), payload);
                self.drain(|turn, message| letters.is_right(turn, message, message.bytes()))
            }
            _ => Ok(true),
        }
    }

    /// Takes one event for each operation. True if each was right for its turn.
    #[inline(never)]
    fn drain(self, is_expected: impl Fn(Turn, &Received<'_>) -> bool) -> Result<bool> {
        let is_rate = self.case.mode == Mode::Rate;
        let mut is_right = true;
        for number in 0..self.iterations {
            let turn = if is_rate { Turn::in_burst(number) } else { Turn::alone(number) };
            is_right &= is_expected(turn, &self.arrivals.receive(())?);
        }
        Ok(is_right)
    }

    fn ping_pong(self, payload: impl Payload, meter: &mut impl Meter) -> Result<bool> {
        let letters = (self.case.op == Op::Message).then(|| {
            [self.ends.rank, self.ends.remote.rank()].map(|rank| self.letters(rank, payload))
        });
        let Self { case, iterations: rounds, leads, ends, context, arrivals, .. } = self;
        meter.measure(|_| match (case.op, &letters) {
            (_, Some([ours, theirs])) => {
                ping_pong(Message(ours, ARRIVALS), context, ends, rounds, leads, |round| {
                    let message = arrivals.receive(())?;
                    Ok(theirs.is_right(Turn::in_ping_pong(round), &message, message.bytes()))
                })
            }
            (Op::TaggedPut, _) => {
                ping_pong(TaggedPut(payload), context, ends, rounds, leads, |round| {
                    Ok(Turn::in_ping_pong(round).is_reported_by(
                        &arrivals.wait(())?,
                        Arrival::Put,
                        case.size,
                    ))
                })
            }
            (Op::PutSignal, _) => {
                ping_pong(PutSignal(payload), context, ends, rounds, leads, |round| {
                    Ok(ends.local.wait_until(COUNTER, Compare::Greater, round, ())? == round + 1)
                })
            }
            _ => {
                let mut last_byte = LastByte::new(ends, payload.layout());
                ping_pong(Put(payload), context, ends, rounds, leads, |round| last_byte.wait(round))
            }
        })
    }

    fn round_trips(self, payload: impl Payload) -> Result<bool> {
        let Self { case, iterations: rounds, ends, context, .. } = self;
        let word = ends.remote.at(COUNTER);
        match case.op {
            Op::Get => round_trips(rounds, |_| payload.get_now(ends, context).map(|()| true)),
            Op::FetchAdd => round_trips(rounds, |round| Ok(context.fetch_add(word, 1)? == round)),
            Op::FetchAdd32 => round_trips(rounds, |round| {
                Ok(context.fetch_add(word.of::<u32>(), 1)? == round as u32)
            }),
            Op::Swap => round_trips(rounds, |round| Ok(context.swap(word, round + 1)? == round)),
            Op::WaitThenSet => round_trips(rounds, |round| {
                Ok(context.wait_then_set(word, Compare::Equal, round, round + 1)? == round)
            }),
            Op::TaggedGet => flushed(TaggedGet(payload), context, ends, rounds),
            Op::StridedPut => flushed(StridedPut(Layout::of(case)), context, ends, rounds),
            _ => flushed(Put(payload), context, ends, rounds),
        }
    }
}
