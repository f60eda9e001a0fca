//! The link for what only the owner's CPU can do. A step is one request in a ring of its own, and the
//! reply overwrites it.

use std::collections::VecDeque;

use super::step::Kept;
use super::verbs::SendQueue;
use super::{
    Destination, Done, Far, Issued, Layout, Link, Outcome, Outlet, Source, Step, Then, WordStep,
    ring,
};
use crate::Error;
use crate::device::Flags;
use crate::memory::{Exposed, Readable};
use crate::wire::{Record, RecordKind};

/// The most bytes that one request moves.
pub(crate) const LONGEST: usize = ring::MAX_PAYLOAD;
/// In flight at a time. Their room is made once, so that no request allocates.
const MOST_REQUESTS: usize = 128;

struct Request {
    /// In the ring.
    position: u64,
    /// The work request that must retire first. Data that went ahead may be read again until then.
    follows: u64,
    into: Option<Kept>,
    done: Option<Done>,
    reports_value: bool,
}

/// The requests that await their replies, oldest first.
#[derive(Default)]
pub(crate) struct Unanswered {
    requests: VecDeque<Request>,
    /// The position in the ring up to which all have been answered.
    pub answered: u64,
}

impl Unanswered {
    pub(crate) fn make_room(&mut self) {
        self.requests.reserve(MOST_REQUESTS);
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.requests.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// For one more. A word's request takes as little room as one with no payload.
    #[inline]
    pub(crate) fn has_room(&self, outlet: &Outlet, payload: usize) -> bool {
        self.len() < MOST_REQUESTS && outlet.ring.room() >= ring::units(payload)
    }

    /// Whether a reply has yet to be written somewhere.
    pub(crate) fn has_destination(&self) -> bool {
        self.requests.iter().any(|request| request.into.is_some())
    }

    /// Whether anyone wants what a reply holds.
    pub(crate) fn awaits_result(&self) -> bool {
        self.has_destination() || self.requests.iter().any(|request| request.reports_value)
    }

    /// Ends those that have been answered, with `stale` if their region was gone. False if any was.
    pub(crate) fn collect(
        &mut self,
        outlet: &mut Outlet,
        retired: u64,
        stale: &Error,
        mut end: impl FnMut(Done, Outcome<'_>),
    ) -> bool {
        let (credit, mut is_well) = (outlet.ring.credit(), true);
        let has_ended =
            |request: &mut Request| request.position < credit && request.follows <= retired;
        while let Some(request) = self.requests.pop_front_if(has_ended) {
            let outcome = outlet.ring.reply(request.position).map(|reply| request.take(reply));
            is_well &= outcome.is_some();
            request.done.into_iter().for_each(|done| end(done, outcome.ok_or(stale)));
        }
        // Only now: the replies lie in these units.
        let credit = self.requests.front().map_or(credit, |next| credit.min(next.position));
        outlet.ring.reclaim(credit);
        self.answered = self.answered.max(credit);
        is_well
    }

    /// Once the ring has been closed.
    pub(crate) fn end_all(&mut self, outcome: Outcome<'_>, mut end: impl FnMut(Done, Outcome<'_>)) {
        self.requests
            .drain(..)
            .filter_map(|request| request.done)
            .for_each(|done| end(done, outcome));
        self.answered = 0;
    }

    pub(crate) fn forget_caller(&mut self) {
        self.requests
            .iter_mut()
            .for_each(|request| _ = request.into.take_if(|into| into.is_callers()));
    }
}

impl Request {
    /// Returns the value for its completion.
    fn take(&self, reply: Readable<'_>) -> u64 {
        self.into.iter().for_each(|into| into.bytes().copy_from(reply));
        let mut value = [0; 8];
        if self.reports_value {
            Exposed::from(&mut value[..]).copy_from(reply);
        }
        u64::from_ne_bytes(value)
    }
}

pub(crate) struct ServedLink<'c> {
    pub outlet: &'c mut Outlet,
    /// None within a node. Its doorbell is the caller's to ring.
    pub queue: Option<&'c mut SendQueue>,
    pub unanswered: &'c mut Unanswered,
}

impl ServedLink<'_> {
    #[inline(always)]
    fn request(
        &mut self,
        record: Record,
        payload: Readable<'_>,
        into: Option<Destination<'_>>,
        reports_value: bool,
    ) {
        self.unanswered.requests.push_back(Request {
            position: self.outlet.ring.position(),
            follows: self.queue.as_ref().map_or(0, |queue| queue.last_with_cqe()),
            into: into.map(Destination::keep),
            done: None,
            reports_value,
        });
        match &mut self.queue {
            Some(queue) => self.outlet.carry(
                (record, payload),
                queue,
                (false, 0),
                #[inline(always)]
                |queue, work| queue.stage_with(work, Flags::default()),
            ),
            None => self.outlet.request_mapped(record, payload),
        }
    }
}

/// The header of a request about these bytes.
#[inline(always)]
pub(crate) fn record(kind: RecordKind, far: Far<'_>, payload: usize) -> Record {
    Record {
        kind,
        target: 0,
        payload: payload as u32,
        tag: far.memory().id(),
        length: far.address().address,
    }
}

impl<'a> Link<'a> for ServedLink<'_> {
    /// A signal cannot share a step with its data, which may yet be refused.
    #[inline(always)]
    fn reserve(&mut self, step: &Step<'a>) -> bool {
        let payload = match (step.transfer, step.then) {
            (Some(transfer), Then::Nothing) if transfer.layout.is_none() => transfer.far.len(),
            (None, Then::Word(word)) => size_of_val(&word.op.to_request(word.width)),
            (None, Then::Notify(_, payload)) => payload.len(),
            _ => return false,
        };
        payload <= LONGEST
            && self.unanswered.has_room(self.outlet, payload)
            && self.queue.as_ref().is_none_or(|queue| queue.room() > 0)
    }

    fn write(&mut self, to: Far<'a>, from: Source<'a>, _: Option<Layout<'a>>) {
        self.request(record(RecordKind::Write, to, to.len()), from.bytes, None, false);
    }

    fn read(&mut self, from: Far<'a>, into: Destination<'a>, _: Option<Layout<'a>>) {
        self.request(
            record(RecordKind::Read, from, from.len()),
            Exposed::EMPTY.into(),
            Some(into),
            false,
        );
    }

    #[inline(always)]
    fn word(&mut self, WordStep { far, op, width, result, reports_value }: WordStep<'a>) {
        let words = op.to_request(width).map(u64::to_ne_bytes);
        let record = record(RecordKind::Word, far, size_of_val(&words));
        self.request(record, words.as_flattened().into(), result, reports_value);
    }

    fn notify(&mut self, record: Record, payload: &'a [u8]) {
        self.request(record, payload.into(), None, false);
    }

    #[inline(always)]
    fn commit(self, done: Option<Done>) -> Issued {
        if let Some(request) = self.unanswered.requests.back_mut() {
            request.done = done;
            request.reports_value &= done.is_some();
        }
        Issued::InFlight
    }
}
