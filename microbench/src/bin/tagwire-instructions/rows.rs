//! The loops that are counted.

use std::hint::black_box;
use std::time::Duration;

use tagwire::{
    Atomic, Context, Get, Message, Operation, Put, Region, Remote, Request, Result, Signal, Target,
};

use crate::area::Effect::{self, *};
use crate::area::{OPERAND, SIGNAL, STRIDE, slot, source};
use crate::meter::{BURST, await_device, uncounted};
use crate::pair::{ARRIVALS, Pair};

const ENDINGS: Target = 0;

pub fn count(pair: &mut Pair<'_>, near: &Region, far: &Remote) -> anyhow::Result<()> {
    // The compiler knows a word's length, and nothing else of what is sent.
    let source = black_box(source());
    let word: &[u8; 8] = source.first_chunk().expect("the source is longer");
    let peer = far.rank();
    let put = |at| Put::new(far.at(at), word);
    let tagged_put = |at| put(at).tagged(ARRIVALS, at as u64);
    let message = |at| Message::new(peer, ARRIVALS, word).tag(at as u64);
    let get = |at| Get::new(far.at(at), near.slice(at, 8));
    let fetch_add = |at| Atomic::fetch_add(far.at(at), OPERAND).result_to(near, at);
    // So that an empty poll has a connection to look at.
    pair.context.connect(peer)?;

    pair.row("put/8", (Writes, 8), &mut |on| post::<BURST, _>(on, put))?;
    for size in black_box([1, 3, 24, 100, 220]) {
        let put = |at| Put::new(far.at(at), &source[..size]);
        pair.row(&format!("put/{size}"), (Writes, size), &mut |on| post::<BURST, _>(on, put))?;
    }
    let from_region = |at| Put::new(far.at(at), near.slice(at, 8));
    pair.row("put-region/8", (Writes, 8), &mut |on| post::<BURST, _>(on, from_region))?;
    pair.row("put-batched/8", (Writes, 8), &mut |on| post_batch(on, put))?;
    pair.row("tagged-put/8", (Tags, 8), &mut |on| post::<BURST, _>(on, tagged_put))?;
    let put_signal = |at| put(at).signal(Signal::add(far.at(SIGNAL), 1));
    pair.row("put-signal/8", (Signals, 8), &mut |on| post::<32, _>(on, put_signal))?;
    let strided = |at| Put::new(far.at(at), &source[..64]).strided(STRIDE);
    pair.row("strided-put/8x8", (Strides, 64), &mut |on| post::<8, _>(on, strided))?;
    pair.row("message/8", (Sends, 8), &mut |on| post::<BURST, _>(on, message))?;
    pair.row("message-batched/8", (Sends, 8), &mut |on| post_batch(on, message))?;
    pair.row("get/8", (Reads, 8), &mut |on| post::<BURST, _>(on, get))?;
    let tagged_get = |at| get(at).tagged(ARRIVALS, at as u64);
    pair.row("tagged-get/8", (ReadsAndTags, 8), &mut |on| post::<32, _>(on, tagged_get))?;

    pair.row("fetch-add/8", (FetchAdds, 8), &mut |on| post::<BURST, _>(on, fetch_add))?;
    let add_32 = |at| Atomic::fetch_add(far.at(at).of::<u32>(), OPERAND as u32).result_to(near, at);
    pair.row("fetch-add/4", (FetchAdds, 4), &mut |on| {
        post_each::<32, _>(on, add_32, await_service_thread)?;
        flush(on, await_service_thread)
    })?;
    let swap = |at| Atomic::swap(far.at(at), OPERAND).result_to(near, at);
    pair.row("swap/8", (Swaps, 8), &mut |on| post::<BURST, _>(on, swap))?;
    let xor = |at| Atomic::fetch_xor(far.at(at), OPERAND);
    pair.row("xor/8", (Xors, 8), &mut |on| post::<BURST, _>(on, xor))?;

    let (endings, mut ended) = (pair.context.counter(ENDINGS)?, 0);
    pair.row("put/8/counter", (Writes, 8), &mut |on| {
        post::<BURST, _>(on, |at| put(at).on_completion(ENDINGS, 0))?;
        ended += BURST as u64;
        endings.wait(ended, on).map(drop)
    })?;
    with_requests(pair, "put/8", Writes, put)?;
    with_requests(pair, "get/8", Reads, get)?;
    with_requests(pair, "fetch-add/8", FetchAdds, fetch_add)?;

    pair.row("empty-poll", (Nothing, 0), &mut |on| {
        (0..BURST).try_for_each(|_| on.progress().map(drop))
    })?;
    pair.row("receive-tag/8", (Tags, 8), &mut |on| post::<BURST, _>(on, tagged_put))?;
    pair.row("receive-message/8", (Sends, 8), &mut |on| post::<BURST, _>(on, message))
}

/// A burst and its flush.
#[inline(always)]
fn post<const AT_ONCE: usize, O: Operation>(
    context: &mut Context,
    make: impl Fn(usize) -> O,
) -> Result<()> {
    post_each::<AT_ONCE, O>(context, make, await_device)?;
    flush(context, await_device)
}

/// Pauses after each `AT_ONCE`, so that no post spins on a full send queue.
#[inline(always)]
fn post_each<const AT_ONCE: usize, O: Operation>(
    context: &mut Context,
    make: impl Fn(usize) -> O,
    pause: fn(),
) -> Result<()> {
    for first in (0..BURST).step_by(AT_ONCE) {
        if first > 0 {
            uncounted(pause);
        }
        for index in first..first + AT_ONCE {
            context.post(make(slot(index)))?;
        }
    }
    Ok(())
}

#[inline(always)]
fn post_batch<O: Operation>(context: &mut Context, make: impl Fn(usize) -> O) -> Result<()> {
    context.batch(|batch| (0..BURST).try_for_each(|index| batch.post(make(slot(index)))))?;
    flush(context, await_device)
}

/// Each count runs from the post to the end of the wait for its request.
fn with_requests<O: Operation>(
    pair: &mut Pair<'_>,
    name: &str,
    effect: Effect,
    make: impl Fn(usize) -> O,
) -> anyhow::Result<()> {
    let mut requests: [Request; BURST] = std::array::from_fn(|_| Request::default());
    pair.row(&format!("{name}/request"), (effect, 8), &mut |context| {
        for (index, request) in requests.iter_mut().enumerate() {
            *request = context.request(make(slot(index)))?;
        }
        finish(context, &mut requests)
    })?;
    for (index, request) in requests.iter_mut().enumerate() {
        *request = pair.context.persistent(make(slot(index)))?;
    }
    pair.row(&format!("{name}/persistent"), (effect, 8), &mut |context| {
        requests.iter_mut().try_for_each(|request| context.start(request))?;
        finish(context, &mut requests)
    })
}

fn finish(context: &mut Context, requests: &mut [Request]) -> Result<()> {
    flush(context, await_device)?;
    requests.iter_mut().try_for_each(|request| request.wait(&mut *context)?.result())
}

/// Polls only after `pause`, so that every completion is counted and no empty poll is.
fn flush(context: &mut Context, pause: fn()) -> Result<()> {
    let flush = context.start_flush();
    loop {
        uncounted(pause);
        if context.test_flush(flush)? {
            return Ok(());
        }
    }
}

/// The peer's service thread may have to do a 32-bit atomic, and the model cannot tell when it has.
fn await_service_thread() {
    await_device();
    std::thread::sleep(Duration::from_millis(20));
    await_device();
}
