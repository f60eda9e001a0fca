//! What a request adds to an 8-byte operation of a rank on itself.
//!
//! Each count covers a burst's posts, the progress that ends them, and the wait for each request.

use std::ffi::CString;
use std::hint::black_box;

use anyhow::Result;
use tagwire::{Atomic, Context, Engine, Get, Operation, Put, Request, Signal, Target};
use tagwire_microbench::{BURST, Meter};

use crate::{Counter, callgrind};

const BURSTS: usize = 4;
const COUNTER: Target = 900;

pub fn count(engine: &Engine) -> Result<()> {
    let (mut context, region) = (engine.context()?, engine.allocate(4096)?);
    let (_ends, _arrivals) = (context.counter(COUNTER)?, engine.inbox(0)?.counter(COUNTER)?);
    let (far, context) = (engine.import(region.handle())?, &mut context);
    // Offsets and lengths are known only at run time, as they are to a persistent request.
    let (at, length) = black_box((64, 8));
    let put = || Put::new(far.at(at), region.slice(at + 64, length));
    let get = || Get::new(far.at(at), region.slice(at + 64, length));
    each_way("put", context, put, |put| put.on_completion(COUNTER, 0))?;
    each_way("get", context, get, |get| get.on_completion(COUNTER, 0))?;
    let signal = || put().signal(Signal::add(far.at(at + 8), 1));
    each_way("signal", context, signal, |put| put.on_completion(COUNTER, 0))?;
    let add = || Atomic::fetch_add(far.at(at), 1);
    each_way("add", context, add, |add| add.on_completion(COUNTER, 0))
}

/// The ways to learn of an operation's end. As constants, they give each way a loop of its own.
const ALONE: u8 = 0;
const COUNTED: u8 = 1;
const FRESH: u8 = 2;
const STARTED: u8 = 3;

fn each_way<O: Operation>(
    name: &str,
    context: &mut Context,
    make: impl Fn() -> O,
    counted: impl Fn(O) -> O,
) -> Result<()> {
    let mut requests: Vec<_> = (0..BURST).map(|_| Request::default()).collect();
    let ways = [
        ("alone", burst::<ALONE, O, _, _> as Burst<_, _>),
        ("counter", burst::<COUNTED, O, _, _>),
        ("request", burst::<FRESH, O, _, _>),
        ("start", burst::<STARTED, O, _, _>),
    ];
    for (way, burst) in ways {
        if way == "start" {
            requests = (0..BURST).map(|_| context.persistent(make())).collect::<Result<_, _>>()?;
        }
        // The first connects, and fills the context's table of requests.
        for count in [1, BURSTS] {
            Counter.measure(|_| {
                (0..count).try_for_each(|_| burst(context, &mut requests, &make, &counted))
            })?;
        }
        callgrind::dump(&CString::new(format!("{name}/{way} {}", BURSTS * BURST))?);
    }
    Ok(())
}

type Burst<M, C> = fn(&mut Context, &mut [Request], &M, &C) -> tagwire::Result<()>;

#[inline(never)]
fn burst<const WAY: u8, O: Operation, M: Fn() -> O, C: Fn(O) -> O>(
    context: &mut Context,
    requests: &mut [Request],
    make: &M,
    counted: &C,
) -> tagwire::Result<()> {
    for request in &mut *requests {
        match WAY {
            ALONE => context.post(make())?,
            COUNTED => context.post(counted(make()))?,
            FRESH => *request = context.request(make())?,
            _ => context.start(request)?,
        }
    }
    Counter.flush(context)?;
    if matches!(WAY, FRESH | STARTED) {
        for request in requests {
            request.wait(&mut *context)?.result()?;
        }
    }
    Ok(())
}
