//! Ending a blocked wait from another thread, or from a signal handler.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tagwire::{Compare, Error, Request, Result, Wait, WaitSet, Wakeup};

use crate::case::{Case, Need};
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::run::{REDUCED, Run};

pub fn cases() -> Vec<Vec<Case>> {
    vec![vec![
        Case::new(every_wait_can_be_woken).ranks(2),
        Case::new(a_contexts_calls_can_be_woken).ranks(2),
        Case::new(a_get_and_a_flush_can_be_woken).ranks(2).needs(Need::Device).needs(Need::OneNode),
        Case::new(a_wake_ends_one_wait_that_would_block).ranks(1),
        Case::new(a_signal_handler_can_wake).ranks(1),
        Case::new(the_time_to_wake).ranks(1),
    ]]
}

/// Long enough for a wait to have gone from spinning to sleeping.
const PAUSE: Duration = Duration::from_millis(20);

/// With a wake from before the wait, and with one in the middle of it.
#[track_caller]
fn assert_wakes<T>(wakeup: &Wakeup, mut wait: impl FnMut() -> Result<T>) {
    wakeup.wake();
    assert_eq!(wait().err(), Some(Error::Woken));
    std::thread::scope(|threads| {
        let began = Instant::now();
        threads.spawn(|| {
            std::thread::sleep(PAUSE);
            wakeup.wake();
        });
        assert_eq!(wait().err(), Some(Error::Woken));
        assert!(began.elapsed() >= PAUSE);
    });
}

fn every_wait_can_be_woken(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (counter, mut queue) = (job.inbox.counter(0)?, job.inbox.queue(1, 4)?);
    let (region, remotes) = job.expose(Memory::Allocated, 64)?;
    let (engine, context, wakeup) = (&job.engine, &mut job.context, &Wakeup::new());
    if job.rank == 0 {
        let set = WaitSet::new(&region, 0, 8, Compare::Equal, 1_u64)?;
        assert_wakes(wakeup, || region.wait_until(0, Compare::Equal, 1, wakeup));
        assert_wakes(wakeup, || set.wait_all(wakeup));
        assert_wakes(wakeup, || set.wait_any(wakeup));
        assert_wakes(wakeup, || set.wait_some(&mut [0; 8], wakeup));
        assert_wakes(wakeup, || counter.wait(1, wakeup));
        assert_wakes(wakeup, || queue.wait(wakeup));
    }
    // Rank 1 enters each collective only when told to. Each then ends as if it had not been woken.
    let go_on = |context: &mut tagwire::Context, step| match job.rank {
        0 => context.set(remotes[1].at(0), step).and_then(|()| context.flush()),
        _ => region.wait_until(0, Compare::Equal, step, context).map(drop),
    };
    if job.rank == 0 {
        assert_wakes(wakeup, || engine.barrier(wakeup));
    }
    go_on(context, 1)?;
    engine.barrier(&mut *context)?;
    if job.rank == 0 {
        assert_wakes(wakeup, || engine.allgather(&[0], wakeup));
    }
    go_on(context, 2)?;
    assert_eq!(engine.allgather(&[job.rank as u8], &mut *context)?, [[0], [1]]);
    let mut requests = Vec::new();
    if job.rank == 0 {
        requests.push(engine.request_barrier(context)?);
        assert_wakes(wakeup, || requests[0].wait(Wait::from(&mut *context).woken_by(wakeup)));
        assert_wakes(wakeup, || Request::wait_any(&mut requests, wakeup));
        assert_wakes(wakeup, || Request::wait_all(&mut requests, wakeup, |_, _| Ok(())));
        assert_wakes(wakeup, || Request::wait_some(&mut requests, wakeup, |_, _| Ok(())));
    }
    go_on(context, 3)?;
    if job.rank == 1 {
        requests.push(engine.request_barrier(context)?);
    }
    requests[0].wait(context)?.result()?;
    Ok(job.settle()?)
}

fn a_contexts_calls_can_be_woken(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (counter, wakeup) = (job.inbox.counter(0)?, Wakeup::new());
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    let mut sent = 0;
    if job.rank == 0 {
        job.context.send(1, 0, &[])?;
        sent += 1;
        job.context.set_wakeup(Some(wakeup.clone()));
        let context = &mut job.context;
        assert_wakes(&wakeup, || context.wait_then_set(remotes[1].at(0), Compare::Equal, 1, 2));
        // Rank 1 does not drain, so the credit runs out.
        assert_wakes(&wakeup, || -> Result<()> {
            loop {
                context.send(1, 0, &[7; 2000])?;
                sent += 1;
            }
        });
    }
    let sent = job.gather(sent)?[0];
    job.settle()?;
    if job.rank == 1 {
        // What was accepted arrives, and nothing else. The wait-then-set has been withdrawn.
        assert_eq!(counter.wait(sent, ())?, sent);
        job.context.set(remotes[1].at(0), 1)?;
        job.context.flush()?;
        std::thread::sleep(PAUSE);
        assert_eq!(region.load(0)?, 1);
    }
    Ok(job.settle()?)
}

/// Each needs a round trip: a new context's get to connect, and a flush for its read.
fn a_get_and_a_flush_can_be_woken(run: &Run) -> Outcome {
    const LENGTH: usize = 1 << 20;
    let mut job = Job::start(run)?;
    let ((region, remotes), wakeup) = (job.expose(Memory::Allocated, 2 * LENGTH)?, Wakeup::new());
    let (peer, mut context) = (&remotes[job.ring().to], job.engine.context()?);
    context.set_wakeup(Some(wakeup.clone()));
    wakeup.wake();
    assert_fails!(context.get(peer.at(0), &mut [0; 8]), Error::Woken);
    context.get(peer.at(0), &mut [0; 8])?;

    region.store(LENGTH - 8, 7)?;
    context.put(peer.at(LENGTH), region.slice(0, LENGTH))?;
    wakeup.wake();
    // A quick device may finish first, and then the wake stays.
    assert_eq!(context.flush(), if wakeup.take() { Ok(()) } else { Err(Error::Woken) });
    context.flush()?;
    job.barrier()?;
    assert_eq!(region.load(2 * LENGTH - 8)?, 7);
    Ok(job.barrier()?)
}

fn a_wake_ends_one_wait_that_would_block(run: &Run) -> Outcome {
    let job = Job::start(run)?;
    let (region, wakeup) = (job.engine.allocate(8)?, Wakeup::new());
    let wait = |value, timeout| {
        region.wait_until(0, Compare::Equal, value, Wait::from(&wakeup).timeout(timeout))
    };
    wakeup.wake();
    wakeup.clone().wake();
    assert_eq!(wait(0, Duration::MAX), Ok(0));
    assert_eq!(wait(1, Duration::ZERO), Err(Error::TimedOut));
    assert_eq!(wait(1, Duration::MAX), Err(Error::Woken));
    assert_eq!(wait(1, PAUSE), Err(Error::TimedOut));
    wakeup.wake();
    assert_eq!([wakeup.take(), wakeup.take()], [true, false]);
    Ok(())
}

#[allow(unsafe_code)]
fn a_signal_handler_can_wake(run: &Run) -> Outcome {
    static WAKEUP: OnceLock<Wakeup> = OnceLock::new();
    extern "C" fn wake(_: i32) {
        WAKEUP.get().inspect(|wakeup| wakeup.wake());
    }
    let job = Job::start(run)?;
    let (region, wakeup) = (job.engine.allocate(8)?, WAKEUP.get_or_init(Wakeup::new));
    // SAFETY: the handler is async-signal-safe, and nothing else here uses this signal.
    unsafe {
        libc::signal(libc::SIGALRM, wake as extern "C" fn(i32) as libc::sighandler_t);
        libc::alarm(1);
    }
    assert_fails!(region.wait_until(0, Compare::Equal, 1, wakeup), Error::Woken);
    Ok(())
}

/// Of a wait that has begun to sleep. It reports, and sets no limit.
fn the_time_to_wake(run: &Run) -> Outcome {
    let job = Job::start(run)?;
    let (region, wakeup) = (job.engine.allocate(8)?, Wakeup::new());
    let mut times = [(); 25].map(|()| {
        std::thread::scope(|threads| {
            let waker = threads.spawn(|| {
                std::thread::sleep(2 * PAUSE);
                (Instant::now(), wakeup.wake()).0
            });
            assert_fails!(region.wait_until(0, Compare::Equal, 1, &wakeup), Error::Woken);
            Instant::now() - waker.join().expect("it does not panic")
        })
    });
    times.sort();
    println!("{REDUCED}woken in a median of {:?}", times[times.len() / 2]);
    Ok(())
}
