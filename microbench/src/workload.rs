//! Chooses the loop that a rank runs in one trial of a case.

use tagwire::{Compare, Context, Queue, Result};

use crate::latency::{LastByte, ping_pong, round_trips};
use crate::layout::COUNTER;
use crate::payload::{Ends, Payload, Registered, Word};
use crate::transfer::{FetchAdd, Get, Put, PutSignal, TaggedPut, Transfer};
use crate::{Case, Layout, Meter, Mode, Op, rate};

pub(crate) struct Workload<'a> {
    pub case: Case,
    pub iterations: u64,
    pub leads: bool,
    pub ends: Ends<'a>,
    pub context: &'a mut Context,
    pub arrivals: &'a mut Queue,
}

impl Workload<'_> {
    /// True if all that this rank saw along the way was right.
    pub fn run(self, meter: &mut impl Meter) -> Result<bool> {
        if self.case.size == size_of::<u64>() {
            self.run_with(Word, meter)
        } else {
            let layout = Layout::of(self.case);
            self.run_with(Registered(layout), meter)
        }
    }

    fn run_with(self, payload: impl Payload, meter: &mut impl Meter) -> Result<bool> {
        match (self.case.mode, self.case.op) {
            _ if self.case.is_ping_pong() => meter.measure(|_| self.ping_pong(payload)),
            (Mode::Rate, Op::TaggedPut) if !self.leads => {
                rate::drain(self.arrivals, self.iterations, self.case.size)
            }
            _ if !self.leads => Ok(true),
            (Mode::Latency, _) => meter.measure(|_| self.round_trips(payload)),
            (Mode::Rate, Op::Put) => self.bursts(Put(payload), meter),
            (Mode::Rate, Op::Get) => self.bursts(Get(payload), meter),
            (Mode::Rate, Op::TaggedPut) => self.bursts(TaggedPut(payload), meter),
            (Mode::Rate, Op::PutSignal) => self.bursts(PutSignal(payload), meter),
            (Mode::Rate, Op::FetchAdd) => self.bursts(FetchAdd, meter),
        }
    }

    fn bursts(self, transfer: impl Transfer, meter: &mut impl Meter) -> Result<bool> {
        let Self { case, iterations, ends, context, .. } = self;
        meter.measure(|meter| match case.batched {
            true => rate::send::<true>(transfer, context, ends, iterations, meter),
            false => rate::send::<false>(transfer, context, ends, iterations, meter),
        })?;
        Ok(true)
    }

    fn ping_pong(self, payload: impl Payload) -> Result<bool> {
        let Self { case, iterations: rounds, leads, ends, context, arrivals } = self;
        match case.op {
            Op::TaggedPut => ping_pong(TaggedPut(payload), context, ends, rounds, leads, |_| {
                arrivals.wait(()).map(|event| (event.tag, event.length) == (0, case.size))
            }),
            Op::PutSignal => ping_pong(PutSignal(payload), context, ends, rounds, leads, |round| {
                Ok(ends.local.wait_until(COUNTER, Compare::Greater, round, ())? == round + 1)
            }),
            _ => {
                let mut last_byte = LastByte::new(ends, payload.layout());
                ping_pong(Put(payload), context, ends, rounds, leads, |round| last_byte.wait(round))
            }
        }
    }

    fn round_trips(self, payload: impl Payload) -> Result<bool> {
        let Self { case, iterations: rounds, ends, context, .. } = self;
        match case.op {
            Op::Get => round_trips(rounds, |_| payload.get_now(ends, context).map(|()| true)),
            Op::FetchAdd => round_trips(rounds, |round| {
                Ok(context.fetch_add(ends.remote.at(COUNTER), 1)? == round)
            }),
            _ => round_trips(rounds, |_| {
                Put(payload).post(context, ends, 0, 0)?;
                context.flush().map(|()| true)
            }),
        }
    }
}
