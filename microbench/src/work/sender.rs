//! Chooses the loop that a sender runs, where the target does not answer.

use std::ops::Range;

use tagwire::{Compare, Context, Error, Result};

use super::atomics::{self, Blind, Fetching};
use super::latency::round_trips;
use super::payload::{Ends, Payload, Slots, Word};
use super::transfer::{
    ADDING, Get, Message, Put, SETTING, SILENT, StridedGet, StridedPut, TAGGED, TO_HANDLER,
    TO_SLOT, Transfer, VectorPut, pieces, stride,
};
use super::window::{Make, Window};
use super::{Link, Pace, Station, Work, rate};
use crate::case::Kind;
use crate::memory::{COUNTER, Findings};
use crate::team::Lane;
use crate::{Case, Completion, Op, Trip};

struct Sender<'a> {
    case: Case,
    ends: Ends<'a>,
    context: &'a mut Context,
    window: &'a mut Window,
    findings: &'a mut Findings,
    pace: &'a mut Pace,
}

impl Work<'_> {
    pub(super) fn send(&mut self, pace: &mut Pace) -> Result<()> {
        let (&Station { case, target, .. }, findings) = (&*self.station, &mut *self.findings);
        let (Lane { context, window, .. }, link) = (&mut *self.lane, &mut self.station.links[0]);
        if case.op.kind() == Kind::Get && case.uses_plain_memory() {
            return pace.run(&mut |numbers| get_to_plain(case.op, link, context, numbers));
        }
        let sender = Sender { case, ends: link.ends(target), context, window, findings, pace };
        match case.op {
            op if op.kind() == Kind::Atomic => sender.atomics(),
            op if op.has_blocks() => sender.blocks(Slots::of(case)),
            Op::PutAdjacent if case.is_of_words() => sender.batches(Put::<_, SILENT>(Word::<true>)),
            _ if case.is_of_words() => sender.transfers(Word::<false>),
            _ => sender.transfers(Slots::of(case)),
        }
    }
}

impl Sender<'_> {
    fn transfers(self, payload: impl Payload) -> Result<()> {
        let (ends, is_batched) = (self.ends, self.case.batch() > 1);
        let is_handled = self.case.is_handled();
        match self.case.op {
            Op::Get if self.case.blocks() => {
                self.calls(move |on, _| payload.get_now(ends, on).map(|()| true))
            }
            Op::Get => self.bursts(Get::<_, SILENT>(payload)),
            Op::TaggedGet if is_handled => self.bursts(Get::<_, TO_HANDLER>(payload)),
            Op::TaggedPut if is_handled => self.bursts(Put::<_, TO_HANDLER>(payload)),
            Op::TaggedGet => self.bursts(Get::<_, TAGGED>(payload)),
            Op::GetSignal => self.bursts(Get::<_, ADDING>(payload)),
            Op::TaggedPut => self.bursts(Put::<_, TAGGED>(payload)),
            Op::PutSignal => self.bursts(Put::<_, ADDING>(payload)),
            Op::PutSignalSet => self.bursts(Put::<_, SETTING>(payload)),
            Op::PutSignalSlot => self.bursts(Put::<_, TO_SLOT>(payload)),
            op if op.kind() == Kind::Message && is_batched => self.batches(Message(payload)),
            op if op.kind() == Kind::Message => self.bursts(Message(payload)),
            _ if is_batched => self.batches(Put::<_, SILENT>(payload)),
            _ => self.bursts(Put::<_, SILENT>(payload)),
        }
    }

    fn blocks(self, slots: Slots) -> Result<()> {
        match self.case.op {
            Op::StridedGet => self.bursts(StridedGet(slots)),
            Op::VectorPut => self.bursts(VectorPut(slots, &pieces(slots.layout))),
            _ => self.bursts(StridedPut(slots)),
        }
    }

    fn atomics(self) -> Result<()> {
        let word = self.ends.remote.at(COUNTER);
        match (self.case.op, self.case.blocks()) {
            (Op::Add, _) => self.bursts(Blind(atomics::add)),
            (Op::Set, _) => self.bursts(Blind(atomics::swap)),
            (Op::FetchAdd, false) => self.bursts(Fetching(atomics::add)),
            (Op::FetchAdd32, false) => self.bursts(Fetching(atomics::add_32)),
            (Op::Swap, false) => self.bursts(Fetching(atomics::swap)),
            (Op::CompareSwap, false) => self.bursts(Fetching(atomics::compare_swap)),
            (Op::Fetch, false) => self.bursts(Fetching(atomics::fetch)),
            (Op::FetchXor, false) => self.bursts(Fetching(atomics::xor)),
            (Op::FetchOrAnd, false) => self.bursts(Fetching(atomics::or_and)),
            (Op::FetchAdd, _) => self.calls(move |on, n| Ok(on.fetch_add(word, 1)? == n)),
            (Op::FetchAdd32, _) => {
                self.calls(move |on, n| Ok(on.fetch_add(word.of::<u32>(), 1)? == n as u32))
            }
            (Op::Swap, _) => self.calls(move |on, n| Ok(on.swap(word, n + 1)? == n)),
            (Op::CompareSwap, _) => {
                self.calls(move |on, n| Ok(on.compare_swap(word, n, n + 1)? == n))
            }
            (Op::Fetch, _) => {
                self.calls(move |on, n| Ok(on.fetch(word)? == Op::Fetch.word_after(n)))
            }
            (Op::FetchXor, _) => self.calls(move |on, n| Ok(on.fetch_xor(word, n ^ (n + 1))? == n)),
            (Op::FetchOrAnd, _) => {
                self.calls(move |on, n| match Op::FetchOrAnd.word_after(n + 1) {
                    0 => Ok(on.fetch_and(word, 0)? == n),
                    bits => Ok(on.fetch_or(word, bits)? == 0),
                })
            }
            (Op::WaitThenSet, true) => {
                self.calls(move |on, n| Ok(on.wait_then_set(word, Compare::Equal, n, n + 1)? == n))
            }
            _ => Err(Error::Misuse("this is no atomic that can be measured so")),
        }
    }

    /// In latency mode a burst is one operation.
    fn bursts(self, transfer: impl Transfer) -> Result<()> {
        self.in_loop::<false>(transfer)
    }

    fn batches(self, transfer: impl Transfer) -> Result<()> {
        self.in_loop::<true>(transfer)
    }

    fn in_loop<const BATCHED: bool>(self, transfer: impl Transfer) -> Result<()> {
        let Self { case, ends, .. } = self;
        let lengths = (case.depth(), case.batch());
        if case.shape.completion != Completion::Flush || case.batch() > 1 && !BATCHED {
            return self.in_window(&|issuer, turn| transfer.post(issuer, ends, turn));
        }
        self.pace.run(&mut |numbers| {
            rate::send::<BATCHED>(transfer, self.context, ends, numbers, lengths)
        })
    }

    fn in_window(self, make: Make<'_>) -> Result<()> {
        let Self { case, context, window, pace, .. } = self;
        // A mean covers the arrival of all its operations, unless it claims to be local. No sample does.
        let is_drain_timed = pace.sampling.is_none() && case.trip() != Some(Trip::Local);
        window.prepare(context, case, make)?;
        pace.run(&mut |numbers| {
            window.send(context, case, make, numbers)?;
            if is_drain_timed { window.drain(context, case.depth()) } else { Ok(()) }
        })?;
        if is_drain_timed { Ok(()) } else { window.drain(context, case.depth()) }
    }

    /// Times a call that waits for its own end, and says whether it fetched the right value.
    fn calls(self, call: impl Fn(&mut Context, u64) -> Result<bool> + Copy) -> Result<()> {
        let Self { context, pace, findings, .. } = self;
        pace.run(&mut |numbers| round_trips(call, context, numbers, findings))
    }
}

fn get_to_plain(
    op: Op,
    link: &mut Link,
    context: &mut Context,
    mut numbers: Range<u64>,
) -> Result<()> {
    let layout = link.arena.layout;
    let (from, into) =
        (link.remote.at(layout.outgoing(0)), &mut link.arena.plain[..layout.extent()]);
    match op {
        Op::StridedGet => numbers.try_for_each(|_| context.get_strided(from, into, stride(layout))),
        _ => numbers.try_for_each(|_| context.get(from, into)),
    }
}
