//! Reading counters and queues.

use std::ffi::c_void;
use std::mem::{ManuallyDrop, MaybeUninit};

use tagwire::abi::{give, guard, guard_or, required, tw_error_t};
use tagwire::{Arrival, Counter, Error, Event, Queue, Received};

use crate::arguments::{free, query, ready};
use crate::wait::{comparison, tw_wait_t, waiting};

/// What an event is about.
#[repr(C)]
pub enum tw_arrival_t {
    /// An operation of this rank has ended.
    TW_ARRIVAL_NONE = 0,
    /// A tagged put has arrived.
    TW_ARRIVAL_PUT = 1,
    /// A tagged get has read our bytes, which may be changed again.
    TW_ARRIVAL_GET = 2,
    /// A message.
    TW_ARRIVAL_MESSAGE = 3,
}

/// A notification that arrived, or an operation of this rank that ended.
#[repr(C)]
pub struct tw_event_t {
    /// Whether the operation succeeded. A notification always has.
    pub error: tw_error_t,
    /// What it is about.
    pub arrival: tw_arrival_t,
    /// The sender of a notification, or the peer of an operation.
    pub rank: usize,
    /// The operation's tag.
    pub tag: u64,
    /// The total length of the transfer in bytes.
    pub length: usize,
    /// The operation's `user_data`. Zero in a notification.
    pub user_data: u64,
    /// For an atomic, the bits that the word held before.
    pub value: u64,
    /// A message, or the metadata of a tagged put or get. It may be unaligned.
    pub payload: *const c_void,
    /// Its length in bytes.
    pub payload_length: usize,
}

#[cold]
#[inline(never)]
fn number_of(error: Error) -> tw_error_t {
    tw_error_t::of(&error)
}

impl tw_event_t {
    #[inline(always)]
    pub(crate) fn new(event: &Event, payload: &[u8]) -> Self {
        let error = event.result().map_or_else(number_of, |()| tw_error_t::TW_OK);
        Self { error, ..Self::succeeded(event, payload) }
    }

    #[inline(always)]
    fn succeeded(event: &Event, payload: &[u8]) -> Self {
        Self {
            error: tw_error_t::TW_OK,
            arrival: match event.arrival() {
                Some(Arrival::Put) => tw_arrival_t::TW_ARRIVAL_PUT,
                Some(Arrival::Get) => tw_arrival_t::TW_ARRIVAL_GET,
                Some(_) => tw_arrival_t::TW_ARRIVAL_MESSAGE,
                None => tw_arrival_t::TW_ARRIVAL_NONE,
            },
            rank: event.rank,
            tag: event.tag,
            length: event.length,
            user_data: event.user_data,
            value: event.value,
            payload: payload.as_ptr().cast(),
            payload_length: payload.len(),
        }
    }

    /// The payload stays lent until [`Queue::release`].
    #[inline(always)]
    fn lend(received: Received<'_>, into: &mut MaybeUninit<Self>) {
        let received = ManuallyDrop::new(received);
        let written = into.write(Self::succeeded(&received, received.bytes()));
        // Last, so that no field must outlast the call.
        if let Err(error) = received.result() {
            written.error = number_of(error);
        }
    }
}

/// The count so far, failed operations included, or 0 for null. It drives no progress. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_counter_value(counter: Option<&Counter>) -> u64 {
    query(counter, 0, Counter::value)
}

/// Waits until the count compares (a `tw_compare_t`) with `value`. `count` is optional. A wait on an
/// inbox's counter drains that inbox. One on a context's must drive the context, and fails for good
/// once an operation that it counts has failed. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_counter_wait(
    counter: Option<&Counter>,
    compare: u32,
    value: u64,
    wait: *const tw_wait_t,
    count: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let wait = unsafe { waiting(wait) }?;
        let counter = required(counter, "counter")?;
        counter.wait_until(comparison(compare)?, value, wait).map(|found| give(count, found))
    })
}

/// Frees the handle. The target stays, and goes on counting. Threads: one per counter.
#[unsafe(no_mangle)]
pub extern "C" fn tw_counter_free(counter: Option<Box<Counter>>) {
    free(counter);
}

/// Takes the oldest event, or gives `TW_WOULD_BLOCK`. It drives no progress. The payload is valid
/// until the next call on the queue. Threads: one per queue.
#[unsafe(no_mangle)]
pub extern "C" fn tw_queue_pop(
    queue: Option<&mut Queue>,
    event: Option<&mut MaybeUninit<tw_event_t>>,
) -> tw_error_t {
    guard(|| ready(take(required(queue, "queue")?, required(event, "event")?)))
}

#[inline(always)]
fn take(queue: &mut Queue, event: &mut MaybeUninit<tw_event_t>) -> Option<()> {
    queue.release();
    tw_event_t::lend(queue.try_receive()?, event);
    Some(())
}

/// The same, but waits for one. A wait on an inbox's queue drains that inbox; one on a context's must
/// drive the context. Threads: one per queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_queue_wait(
    queue: Option<&mut Queue>,
    wait: *const tw_wait_t,
    event: Option<&mut MaybeUninit<tw_event_t>>,
) -> tw_error_t {
    /// Apart, so that the usual call builds no `Wait` for an event that is there.
    #[inline(never)]
    unsafe extern "C" fn with_wait(
        queue: Option<&mut Queue>,
        wait: *const tw_wait_t,
        event: Option<&mut MaybeUninit<tw_event_t>>,
    ) -> tw_error_t {
        guard(|| {
            let (queue, event) = (required(queue, "queue")?, required(event, "event")?);
            queue.release();
            // SAFETY: the header's contract.
            tw_event_t::lend(queue.receive(unsafe { waiting(wait) }?)?, event);
            Ok(())
        })
    }

    let (mut queue, mut event) = (queue, event);
    if wait.is_null()
        && let (Some(queue), Some(event)) = (queue.as_deref_mut(), event.as_deref_mut())
        && let Some(outcome) = guard_or(
            Some(tw_error_t::TW_PANICKED),
            #[inline(always)]
            || take(queue, event).map(|()| tw_error_t::TW_OK),
        )
    {
        return outcome;
    }
    // SAFETY: the header's contract.
    unsafe { with_wait(queue, wait, event) }
}

/// Gives up the last event's payload before the next call would. One of more than 64 bytes may lie in
/// its sender's ring, and hold that up. Threads: one per queue.
#[unsafe(no_mangle)]
pub extern "C" fn tw_queue_release(queue: Option<&mut Queue>) -> tw_error_t {
    guard(|| required(queue, "queue").map(Queue::release))
}

/// Frees the queue. The target stays, and discards its events. Threads: one per queue.
#[unsafe(no_mangle)]
pub extern "C" fn tw_queue_free(queue: Option<Box<Queue>>) {
    free(queue);
}
