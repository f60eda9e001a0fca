//! Local completion: a context's own targets, and its requests.

use std::collections::VecDeque;

use super::awaited::Awaited;
use crate::completion::{Handler, Sink, Targets};
use crate::operation::plan::Ending;
use crate::request::{Failure, REQUEST, Table};
use crate::{Error, Result, Target};

/// Posts are held up once this many handler calls are due.
const MOST_CALLS_DUE: usize = 256;

#[derive(Default)]
pub(super) struct LocalTargets {
    targets: Targets,
    /// Handlers run only inside progress, never inside the post that completed.
    calls: VecDeque<Ending>,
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

    #[inline(always)]
    pub(super) fn deliver(&mut self, ending: &Ending) {
        if ending.target == REQUEST {
            return self.requests.succeed(ending.event.user_data, ending.event.value);
        }
        match self.targets.get(ending.target) {
            Some(Sink::Counter(counter)) => counter.add(1),
            Some(Sink::Queue(queue)) => {
                let began_overflow = queue.push(ending.event);
                if began_overflow {
                    self.overflowing.push(ending.target);
                }
            }
            Some(Sink::Handler(_)) => self.calls.push_back(*ending),
            // The post checked that it exists.
            None => {}
        }
    }

    #[cold]
    pub(super) fn fail(&mut self, ending: Ending, error: &Error) {
        if ending.target == REQUEST {
            return self.requests.end(ending.event.user_data, Some(Failure::new(error.clone())));
        }
        if let Some(Sink::Counter(counter)) = self.targets.get(ending.target) {
            counter.fail(error);
        }
        self.deliver(&Ending { event: ending.event.failed(error), ..ending });
    }

    #[inline(always)]
    pub(super) fn has_work(&self) -> bool {
        !(self.calls.is_empty() && self.overflowing.is_empty()) || self.has_request_work()
    }

    #[inline(always)]
    pub(super) fn has_request_work(&self) -> bool {
        self.requests.is_in_use() && (!self.awaited.is_empty() || self.requests.has_dropped())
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
    pub(super) fn begin_call(&mut self) -> Option<(Handler, Ending)> {
        let ending = self.calls.pop_front()?;
        let Sink::Handler(handler) = self.targets.get(ending.target)? else { return None };
        Some((handler.take()?, ending))
    }

    pub(super) fn end_call(&mut self, target: Target, handler: Handler) {
        if let Some(sink) = self.targets.get(target) {
            *sink = Sink::Handler(Some(handler));
        }
    }
}
