//! The out-of-band channel: ordered between two ranks, and late.

use std::collections::BTreeMap;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use super::agenda::{self, Agenda, Delay};
use super::threads;
use super::world::{SharedWorld, World};
use crate::oob::{Event, IDLE_LIMIT, OutOfBand};
use crate::{Rank, Result};

#[derive(Default)]
struct End {
    node: usize,
    is_isolated: bool,
    is_gone: bool,
    /// By the time of arrival, then of sending.
    incoming: BTreeMap<(Duration, u64), Event>,
    /// When the last message to each rank arrives.
    last_arrivals: BTreeMap<Rank, Duration>,
}

pub(super) struct Links {
    ends: Vec<End>,
    sent: u64,
}

impl Links {
    pub(super) fn new(nodes: &[usize]) -> Self {
        Self { ends: nodes.iter().map(|&node| End { node, ..End::default() }).collect(), sent: 0 }
    }

    /// Only the ranks to which it has a link open see that end.
    pub(super) fn lose(&mut self, rank: Rank, agenda: &mut Agenda) {
        if std::mem::replace(&mut self.ends[rank].is_gone, true) {
            return;
        }
        for (to, last) in self.ends[rank].last_arrivals.clone() {
            if agenda.now() < last + IDLE_LIMIT {
                self.carry(rank, to, Event::Lost(rank), agenda);
            }
        }
    }

    pub(super) fn isolate(&mut self, rank: Rank) {
        let node = self.ends[rank].node;
        self.ends.iter_mut().for_each(|end| end.is_isolated |= end.node == node);
    }

    fn carry(&mut self, from: Rank, to: Rank, event: Event, agenda: &mut Agenda) {
        let (near, far) = (&self.ends[from], &self.ends[to]);
        if near.node != far.node && (near.is_isolated || far.is_isolated) {
            return;
        }
        let (reader, event) = if far.is_gone { (from, Event::Refused(to)) } else { (to, event) };
        let last = self.ends[from].last_arrivals.entry(to).or_default();
        *last = (agenda.now() + agenda.delay(Delay::Message)).max(*last);
        let arrival = *last;
        self.sent += 1;
        self.ends[reader].incoming.insert((arrival, self.sent), event);
        agenda.after(arrival - agenda.now(), agenda::Event::Wake(reader));
    }
}

pub(super) struct Channel {
    pub world: SharedWorld,
    pub rank: Rank,
}

impl OutOfBand for Channel {
    fn contact(&self) -> Vec<u8> {
        Vec::new()
    }

    fn introduce(&mut self, _ranks: &[(&[u8], bool)]) -> Result<()> {
        Ok(())
    }

    fn send(&mut self, to: Rank, message: &[u8], files: Vec<OwnedFd>, _now: Duration) {
        let World { links, agenda, .. } = &mut *self.world.lock();
        if !links.ends[self.rank].is_gone {
            let event = Event::Message { from: self.rank, bytes: message.into(), files };
            links.carry(self.rank, to, event, agenda);
        }
    }

    fn flush(&mut self) {}

    fn poll(&mut self, _now: Duration) -> Vec<Event> {
        let World { links, agenda, .. } = &mut *self.world.lock();
        let arrived = ..=(agenda.now(), u64::MAX);
        let events = links.ends[self.rank].incoming.extract_if(arrived, |_, _| true);
        events.map(|(_, event)| event).collect()
    }

    fn sleep(&mut self, _wakers: &[BorrowedFd<'_>], timeout: Duration) {
        threads::park(timeout);
    }

    fn close(&mut self) -> bool {
        self.world.lock().links.ends[self.rank].is_gone = true;
        true
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        let World { links, agenda, .. } = &mut *self.world.lock();
        links.lose(self.rank, agenda);
        links.ends[self.rank].incoming.clear();
    }
}
