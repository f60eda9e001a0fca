//! Inboxes, and making completion targets.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use tagwire::abi::{UserData, give, guard, required, tw_error_t};
use tagwire::{Context, Counter, Engine, Inbox, Poster, Queue};

use crate::arguments::{create, free, unbatched};
use crate::events::tw_event_t;

/// Runs inside progress, for one event at a time. The event and its bytes last until it returns. It
/// may post through `poster`, import and deregister. It may not block or drive progress, and may not
/// use a context, queue or request that its thread is in a call on. A post that waits for room runs
/// handlers too: they may not free or deregister its remote or region, or change its bytes.
pub type tw_handler_t =
    Option<extern "C" fn(poster: &mut Poster<'_>, event: &tw_event_t, data: *mut c_void)>;

/// Opens one of this rank's inboxes. The setting `inboxes` says how many there are, by default one.
/// Make a target before a peer uses it, such as before a barrier. Targets last as long as the engine.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_inbox_open(
    engine: Option<&Engine>,
    number: usize,
    inbox: Option<&mut MaybeUninit<Option<Box<Inbox>>>>,
) -> tw_error_t {
    create(inbox, "inbox", || required(engine, "engine")?.inbox(number))
}

/// Frees the handle. The inbox and its targets stay. Threads: one per handle.
#[unsafe(no_mangle)]
pub extern "C" fn tw_inbox_free(inbox: Option<Box<Inbox>>) {
    free(inbox);
}

/// Delivers what has arrived, unless another thread is doing so. `count` is optional, and gets how
/// much. It fails as `tw_progress` does. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_inbox_progress(
    inbox: Option<&Inbox>,
    count: Option<&mut MaybeUninit<usize>>,
) -> tw_error_t {
    guard(|| required(inbox, "inbox")?.progress().map(|done| give(count, done)))
}

/// Makes `target` a counter: each tag or message adds one, and slot signals set it or add to it.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_inbox_counter(
    inbox: Option<&Inbox>,
    target: u16,
    counter: Option<&mut MaybeUninit<Option<Box<Counter>>>>,
) -> tw_error_t {
    create(counter, "counter", || required(inbox, "inbox")?.counter(target))
}

/// Makes `target` a queue with room for at least `capacity` events. When full it holds up its senders.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_inbox_queue(
    inbox: Option<&Inbox>,
    target: u16,
    capacity: usize,
    queue: Option<&mut MaybeUninit<Option<Box<Queue>>>>,
) -> tw_error_t {
    create(queue, "queue", || required(inbox, "inbox")?.queue(target, capacity))
}

/// Makes `target` a handler, which runs on whichever thread drains the inbox. `data` must stay valid
/// until the rank has left the job. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_inbox_handler(
    inbox: Option<&Inbox>,
    target: u16,
    handler: tw_handler_t,
    data: *mut c_void,
) -> tw_error_t {
    guard(|| {
        let (handler, data) = (required(handler, "handler")?, UserData::new(data));
        required(inbox, "inbox")?.message_handler(target, move |poster, event, bytes| {
            handler(poster, &tw_event_t::new(&event, bytes), data.get());
        })
    })
}

/// Makes `target` a counter of the context's operations that name it as their `completion`.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_context_counter(
    context: Option<&mut Context>,
    target: u16,
    counter: Option<&mut MaybeUninit<Option<Box<Counter>>>>,
) -> tw_error_t {
    create(counter, "counter", || unbatched(context)?.counter(target))
}

/// Makes `target` a queue with room for at least `capacity` ended operations.
/// Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_context_queue(
    context: Option<&mut Context>,
    target: u16,
    capacity: usize,
    queue: Option<&mut MaybeUninit<Option<Box<Queue>>>>,
) -> tw_error_t {
    create(queue, "queue", || unbatched(context)?.queue(target, capacity))
}

/// Makes `target` a handler of ended operations, which runs in the context's progress. `data` must
/// stay valid until the context has been freed. Threads: one per context.
#[unsafe(no_mangle)]
pub extern "C" fn tw_context_handler(
    context: Option<&mut Context>,
    target: u16,
    handler: tw_handler_t,
    data: *mut c_void,
) -> tw_error_t {
    guard(|| {
        let (handler, data) = (required(handler, "handler")?, UserData::new(data));
        unbatched(context)?.handler(target, move |poster, event| {
            handler(poster, &tw_event_t::new(&event, &[]), data.get());
        })
    })
}
