//! Local completion: a context's own targets, and its requests.

use std::collections::VecDeque;

use super::awaited::Awaited;
use crate::completion::{Handler, Sink, Targets};
use crate::request::{Failure, REQUEST, Table};
use crate::transport::{Done, Outcome};
use crate::{Error, Event, Rank, Result, Target};

/// Posts are held up once this many handler calls are due.
const MOST_CALLS_DUE: usize = 256;

#[derive(Default)]
pub(super) struct LocalTargets {
    targets: Targets,
    /// Handlers run only inside progress, never inside the post that completed.
    calls: VecDeque<(Target, Event)>,
    overflowing: Vec<Target>,
    pub requests: Table,
    pub awaited: Awaited,
}

impl LocalTargets {
    pub(super) fn insert(&mut self, target: Target, sink: Sink) -> Result<()> {
        if matches!(sink, Sink::Handler(_)) {
            self.calls.reserve(2 * MOST_CALLS_DUE);
        }
        self.targets.insert(target, sink)
    }

    /// None if there is no such target.
    #[inline(always)]
    pub(super) fn has_room(&mut self, target: Target) -> Option<bool> {
        if target == REQUEST {
            return Some(true);
        }
        Some(match self.targets.get(target)? {
            Sink::Counter(_) => true,
            Sink::Queue(queue) => queue.has_room(),
            Sink::Handler(_) => self.calls.len() < MOST_CALLS_DUE,
        })
    }

    /// Reports the end of an operation towards `rank`.
    #[inline(always)]
    pub(super) fn end(&mut self, rank: Rank, done: Done, outcome: Outcome<'_>) {
        match outcome {
            Ok(value) if done.target == REQUEST => self.requests.succeed(done.user_data, value),
            Ok(value) => self.deliver(
                done.target,
                #[inline(always)]
                || event(rank, done, value),
            ),
            Err(error) => self.fail(rank, done, error),
        }
    }

    #[inline(always)]
    fn deliver(&mut self, target: Target, event: impl FnOnce() -> Event) {
        match self.targets.get(target) {
            Some(Sink::Counter(counter)) => counter.add(1),
            Some(Sink::Queue(queue)) => {
                let began_overflow = queue.push(event());
                if began_overflow {
                    self.overflowing.push(target);
                }
            }
            Some(Sink::Handler(_)) => self.calls.push_back((target, event())),
            // The post checked that it exists.
            None => {}
        }
    }

    #[cold]
    fn fail(&mut self, rank: Rank, done: Done, error: &Error) {
        if done.target == REQUEST {
            return self.requests.end(done.user_data, Some(Failure::new(error.clone())));
        }
        if let Some(Sink::Counter(counter)) = self.targets.get(done.target) {
            counter.fail(error);
        }
        self.deliver(done.target, || event(rank, done, 0).failed(error));
    }

    #[inline(always)]
    pub(super) fn has_work(&self) -> bool {
        self.work() != 0 || self.requests.has_returned()
    }

    /// Zero if there is none, apart from requests that have been dropped lately. It takes no branch.
    #[inline(always)]
    pub(super) fn work(&self) -> usize {
        self.calls.len() | self.overflowing.len() | self.awaited.work() | self.requests.orphans()
    }

    #[inline(always)]
    pub(super) fn has_request_work(&self) -> bool {
        self.awaited.work() | self.requests.orphans() != 0 || self.requests.has_returned()
    }

    pub(super) fn drain_overflows(&mut self) {
        self.overflowing.retain(|&target| match self.targets.get(target) {
            Some(Sink::Queue(queue)) => queue.drain_overflow(),
            _ => false,
        });
    }

    pub(super) fn calls_due(&self) -> usize {
        self.calls.len()
    }

    /// Lends the handler out, so that it can be given the whole context.
    pub(super) fn begin_call(&mut self) -> Option<(Handler, Target, Event)> {
        let (target, event) = self.calls.pop_front()?;
        let Sink::Handler(handler) = self.targets.get(target)? else { return None };
        Some((handler.take()?, target, event))
    }

    pub(super) fn end_call(&mut self, target: Target, handler: Handler) {
        if let Some(sink) = self.targets.get(target) {
            *sink = Sink::Handler(Some(handler));
        }
    }
}

#[inline(always)]
fn event(rank: Rank, done: Done, value: u64) -> Event {
    let mut event = Event::new(rank, done.tag, done.length);
    (event.user_data, event.value) = (done.user_data, value);
    event
}
