//! The state of a queue pair, and of the requests in it.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::responder::Incoming;
use crate::Rank;
use crate::device::Verb;
use crate::device::work::Segment;
use crate::device::{Route, Shape};
use crate::simulator::agenda::{Agenda, Delay, Event};
use crate::wire::RemoteAddress;

pub(in crate::simulator) type QueuePairId = usize;

#[derive(Clone, Copy)]
pub(in crate::simulator) enum Stage {
    Transmit,
    Place,
    Complete,
}

pub(super) struct Request {
    pub id: u64,
    pub verb: Verb,
    pub local: Local,
    pub remote: RemoteAddress,
    pub is_signalled: bool,
    pub is_fenced: bool,
    pub state: State,
}

pub(super) enum Local {
    /// Copied in the post. It is empty for a request with no segment.
    Inline(Vec<u8>),
    Registered(Segment),
}

impl Local {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Inline(bytes) => bytes.len(),
            Self::Registered(segment) => segment.length as usize,
        }
    }
}

pub(super) enum State {
    Waiting,
    /// With the reply, which is empty for a write, and what is left of it to land.
    Answered {
        reply: Vec<u8>,
        pieces: Vec<Range<usize>>,
    },
    Failed {
        status: u32,
        at: Duration,
    },
}

/// Where a connected queue pair's packets go.
pub(super) struct Path {
    pub route: Route,
    /// None if the route leads nowhere.
    pub node: Option<usize>,
}

#[derive(Default)]
pub(super) struct SendSide {
    /// Those that have not completed, oldest first.
    pub requests: VecDeque<Request>,
    /// How many of those have been transmitted, and how many of these are reads and atomics.
    pub transmitted: usize,
    pub awaiting_reply: usize,
    /// A request has failed or got lost, so none behind it goes out.
    pub is_halted: bool,
    pub completed: u64,
    /// Slots up to here are free again, as a completion for them has been polled.
    pub freed: u64,
}

#[derive(Default)]
pub(super) struct ReceiveSide {
    /// Runs of posted receives that nothing has claimed: their id, and how many.
    pub posted: VecDeque<(u64, usize)>,
    /// Posted receives whose completion has not been polled.
    pub slots_used: usize,
    /// What has arrived and has yet to take effect, oldest first.
    pub incoming: VecDeque<Incoming>,
}

impl ReceiveSide {
    pub(super) fn claim(&mut self) -> Option<u64> {
        let (id, count) = self.posted.front_mut()?;
        *count -= 1;
        let id = *id;
        self.posted.pop_front_if(|(_, count)| *count == 0);
        Some(id)
    }
}

pub(super) struct QueuePair {
    pub rank: Rank,
    pub node: usize,
    pub number: u32,
    pub shape: Shape,
    pub completion_queue: usize,
    pub path: Option<Path>,
    pub has_failed: bool,
    pub send: SendSide,
    pub receive: ReceiveSide,
    /// Stretches its delays, so that it falls behind other queue pairs.
    pub slowness: u32,
    pub is_scheduled: [bool; 3],
}

impl QueuePair {
    pub(super) fn schedule(&mut self, id: QueuePairId, stage: Stage, agenda: &mut Agenda) {
        let kind = [Delay::Transmit, Delay::Place, Delay::Acknowledge][stage as usize];
        if !self.is_scheduled[stage as usize] {
            let delay = agenda.delay(kind) * self.slowness;
            self.schedule_after(id, stage, delay, agenda);
        }
    }

    pub(super) fn schedule_after(
        &mut self,
        id: QueuePairId,
        stage: Stage,
        delay: Duration,
        agenda: &mut Agenda,
    ) {
        self.is_scheduled[stage as usize] = true;
        agenda.after(delay, Event::Advance(id, stage));
    }

    /// The request of this number, counted from 0, unless it has completed.
    pub(super) fn request(&mut self, number: u64) -> Option<&mut Request> {
        self.send.requests.get_mut(number.checked_sub(self.send.completed)? as usize)
    }

    /// How long it resends before it gives up.
    pub(super) fn patience(&self) -> Duration {
        self.path.as_ref().map_or(Duration::ZERO, |Path { route, .. }| {
            Duration::from_nanos(4096 << route.ack_timeout) * (u32::from(route.retries) + 1)
        })
    }
}
