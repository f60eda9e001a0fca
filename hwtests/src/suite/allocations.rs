//! No operation allocates, on verbs or on mapped regions.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};

use tagwire::{Atomic, Context, Get, Message, Piece, Put, Result, Signal, Stride, Target};

use crate::case::{Case, DEFAULTS, NIC_SETS, NO_INLINE, SHALLOW};
use crate::job::{Job, Memory};
use crate::outcome::Outcome;
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![Case::new(none_per_operation).under(&[DEFAULTS, NO_INLINE, SHALLOW, NIC_SETS[0]])]
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    /// By thread, since the service thread's heartbeats are no part of any operation.
    pub(super) static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: every request goes to the system's allocator unchanged.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the ones that it needs.
        unsafe { System.alloc(layout) }
    }

    /// The default would touch every page of a large vector.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as in `alloc`.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: it came from `System` with this layout.
        unsafe { System.dealloc(start, layout) }
    }
}

const COUNTER: Target = 0;
const QUEUE: Target = 1;
const HANDLER: Target = 2;
const POOLED: usize = 1000;

type Post<'a> = &'a dyn Fn(&mut Context) -> Result<()>;

/// Every rank sends and receives, so the count covers both sides.
fn none_per_operation(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let count = run.count("operations of each kind", 40, 600);
    let (_arrivals, mut arrived) =
        (job.inbox.counter(COUNTER)?, job.inbox.queue(QUEUE, 2 * count)?);
    let (_ends, mut ended) = (job.context.counter(COUNTER)?, job.context.queue(QUEUE, count)?);
    job.inbox.handler(HANDLER, |_, _| ())?;
    job.context.handler(HANDLER, |_, _| ())?;
    let ((_region, remotes), near) =
        (job.expose(Memory::Allocated, 8 + POOLED)?, job.engine.allocate(POOLED)?);
    let (word, data) = (remotes[job.ring().to].at(0), remotes[job.ring().to].at(8));
    let (put, get, add) =
        (Put::new(data, &[1; 8]), Get::new(data, &near), Atomic::fetch_add(word, 1));
    let (engine, persistent) = (job.engine.clone(), RefCell::new(job.context.persistent(get)?));
    let (to, narrow) = (job.ring().to, data.of::<u32>());
    let stride = Stride { block: 8, count: 3, remote_step: 16, local_step: 8 };
    let pieces = [0, 1, 2].map(|n| Piece { remote: 16 * n, local: 8 * n, length: 8 });
    let kinds: &[(&str, Post<'_>)] = &[
        ("put", &|context| context.post(put)),
        ("put from a region", &|context| context.put(data, &near)),
        ("pooled put", &|context| context.put(data, &[1; POOLED])),
        ("tagged put to a counter", &|context| context.post(put.tagged(COUNTER, 1))),
        ("tagged put to a queue", &|context| context.post(put.tagged(QUEUE, u64::MAX))),
        ("tagged put to a handler", &|context| context.post(put.tagged(HANDLER, 1))),
        ("signal set", &|context| context.post(put.signal(Signal::set(word, 1)))),
        ("signal add", &|context| context.post(put.signal(Signal::add(word, 1)))),
        ("slot signal", &|context| context.post(put.signal(Signal::add_to_slot(COUNTER, 1)))),
        ("get", &|context| context.post(get)),
        ("blocking get", &|context| context.get(data, &mut [0; POOLED])),
        ("add", &|context| context.post(add)),
        ("fetch-add to a region", &|context| context.post(add.result_to(&near, 0))),
        ("blocking compare-swap", &|context| context.compare_swap(word, 0, 1).map(|_| ())),
        ("metadata", &|context| context.post(put.tagged(QUEUE, 1).metadata(&[1; 64]))),
        ("tagged get", &|context| context.post(get.tagged(HANDLER, 1))),
        ("signalling get", &|context| context.post(get.signal(Signal::add(word, 1)))),
        ("message to a queue", &|context| context.send(to, QUEUE, &[1; 8])),
        ("long message to a handler", &|context| context.send(to, HANDLER, &[1; POOLED])),
        ("packed messages", &|context| {
            context
                .batch(|batch| (0..4).try_for_each(|_| batch.post(Message::new(to, COUNTER, &[1]))))
        }),
        ("merged puts", &|context| {
            context
                .batch(|batch| (1..5).try_for_each(|n| batch.put(remotes[to].at(8 * n), &[1; 8])))
        }),
        ("strided put", &|context| context.post(Put::new(data, &near).strided(stride))),
        ("vector get", &|context| context.post(get.vector(&pieces))),
        ("xor", &|context| context.xor(word, 1)),
        ("swap to a region", &|context| context.post(Atomic::swap(word, 1).result_to(&near, 0))),
        ("32-bit add", &|context| context.add(narrow, 1)),
        ("32-bit or to a region", &|context| {
            context.post(Atomic::fetch_or(narrow, 1).result_to(&near, 0))
        }),
        ("batch", &|context| context.batch(|batch| (0..4).try_for_each(|_| batch.post(put)))),
        ("completion to a counter", &|context| context.post(put.on_completion(COUNTER, 0))),
        ("completion to a queue", &|context| context.post(get.on_completion(QUEUE, 0))),
        ("completion to a handler", &|context| context.post(add.on_completion(HANDLER, 0))),
        ("request", &|context| context.request(get)?.wait(context)?.result()),
        ("dropped request", &|context| context.request(put).map(drop).and(context.flush())),
        ("persistent request", &|context| {
            let mut request = persistent.borrow_mut();
            context.start(&mut request).and_then(|()| request.wait(context)?.result())
        }),
        ("flush request", &|context| context.request_flush().wait(context)?.result()),
        ("barrier request", &|context| engine.request_barrier(context)?.wait(context)?.result()),
        ("fence", &|context| context.post(put).and_then(|()| context.fence())),
        ("flush", &|context| context.post(put).and_then(|()| context.flush())),
    ];
    let mut burst = |post: Post<'_>, count| -> Result<usize> {
        let before = ALLOCATIONS.get();
        (0..count).try_for_each(|_| post(&mut job.context))?;
        job.settle()?;
        while job.context.progress()? > 0 || arrived.pop().or(ended.pop()).is_some() {}
        Ok(ALLOCATIONS.get() - before)
    };
    // A first use may connect, or make the pool.
    let set_up = kinds.iter().map(|(_, post)| burst(post, 1)).sum::<Result<usize>>()?;
    assert!(set_up > 0, "the allocator counts nothing");
    let mut allocating = Vec::new();
    for (name, post) in kinds {
        let allocations = burst(post, count)?;
        allocating.extend((allocations > 0).then_some((name, allocations)));
    }
    assert_eq!(allocating, [], "allocations in {count} operations");
    Ok(job.barrier()?)
}
