//! What a notification does to each kind of target.
//!
//! Senders name only targets that exist, so a missing one is a handler of an engine that is closing.

use crate::completion::{CounterCell, Sink, Targets};
use crate::transport::ring::Delivery;
use crate::transport::{Immediates, Record, RecordKind};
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

/// Reads as many as the target can take.
#[inline(always)]
pub(super) fn deliver_run(
    targets: &mut Targets,
    context: &mut Option<Context>,
    rank: Rank,
    run: &mut Immediates<'_>,
) {
    let (target, event) = (run.first.target, |record| Event::notification(rank, record));
    match (targets.get(target), context) {
        (Some(Sink::Counter(counter)), _) => run.for_each(|record| count(counter, record)),
        (Some(Sink::Queue(queue)), _) => queue.fill(run.map(event)),
        (Some(Sink::Handler(Some(handler))), Some(context)) => {
            run.for_each(|record| handler.run(target, event(record), &[], context))
        }
        _ => {}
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
