//! What a notification does to each kind of target.
//!
//! Senders name only targets that exist, so a missing one is a handler of an engine that is closing.

use crate::completion::{CounterCell, Sink, Targets};
use crate::device::Receives;
use crate::transport::ring::Delivery;
use crate::transport::{Record, RecordKind, Run, TakeRuns};
use crate::{Context, Event, Rank};

/// Returns false if the target cannot take it yet.
#[inline(always)]
pub(super) fn deliver(
    targets: &mut Targets,
    context: &mut Option<Context>,
    rank: Rank,
    delivery: &Delivery<'_>,
) -> bool {
    let record = delivery.record;
    let event = Event::notification(rank, record);
    match (targets.get(record.target), context) {
        (Some(Sink::Counter(counter)), _) => count(counter, record),
        (Some(Sink::Queue(queue)), _) => return queue.try_deliver(event, delivery),
        (Some(Sink::Handler(Some(handler))), Some(context)) => {
            handler.run(record.target, event, delivery.bytes(), context)
        }
        _ => {}
    }
    true
}

/// Reads as much of each run as its target can take.
pub(super) struct ToTargets<'a>(pub &'a mut Targets, pub &'a mut Option<Context>);

impl TakeRuns for ToTargets<'_> {
    #[inline(always)]
    fn take<const OF_MESSAGES: bool>(
        &mut self,
        rank: Rank,
        run: &mut Run<'_, impl Receives, OF_MESSAGES>,
    ) {
        let target = run.target();
        match (self.0.get(target), &mut *self.1) {
            (Some(Sink::Counter(counter)), _) => {
                run.read(usize::MAX, |_, delivery| count(counter, delivery.record));
            }
            (Some(Sink::Queue(queue)), _) => queue.fill(rank, run),
            (Some(Sink::Handler(Some(handler))), Some(context)) => {
                run.read(usize::MAX, |_, delivery| {
                    let event = Event::notification(rank, delivery.record);
                    handler.run(target, event, delivery.bytes(), context);
                });
            }
            _ => {}
        }
    }
}

#[inline(always)]
fn count(counter: &CounterCell, record: Record) {
    match record.kind {
        RecordKind::SlotSet => counter.set(record.tag),
        RecordKind::SlotAdd => counter.add(record.tag),
        _ => counter.add(1),
    }
}
