//! Local completion by counter, queue and handler.

use std::sync::mpsc;

use tagwire::{Atomic, Error, Event, Get, Put, Region, Remote, Signal, Target};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, NO_INLINE, SERVICE_COPY, SHALLOW};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, clear, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let settings = [DEFAULTS, NO_INLINE, SHALLOW, CPU_ATOMICS, SERVICE_COPY];
    vec![
        Case::new(every_operation_ends_once).under(&settings),
        Case::new(a_full_queue_loses_nothing).under(&[DEFAULTS, SHALLOW]),
        Case::new(dropping_a_context_finishes_what_its_handlers_post).under(&[DEFAULTS]),
    ]
}

const COUNTER: Target = 0;
const QUEUE: Target = 1;
const HANDLER: Target = 2;

const WORD: usize = 0;
const SIGNAL: usize = 8;
const LONG: usize = 20_001;
const PUT_AREA: usize = 64;
const GET_AREA: usize = PUT_AREA + LONG;
const LENGTH: usize = GET_AREA + LONG;

/// Posts one operation of each kind. Returns the length and value of each, by its user data.
fn post_all(
    job: &mut Job,
    far: &Remote,
    near: &Region,
    target: Target,
) -> Outcome<Vec<(usize, u64)>> {
    let mut expected = Vec::new();
    macro_rules! post {
        ($operation:expr, $length:expr, $value:expr) => {
            let number = expected.len() as u64;
            job.context.post($operation.tag(!number).on_completion(target, number))?;
            expected.push(($length, $value));
        };
    }
    let (bytes, word) = (pattern(job.rank, LONG), far.at(WORD));
    near.write(PUT_AREA, &bytes)?;
    for length in [0, 8, LONG] {
        post!(Put::new(far.at(PUT_AREA), &bytes[..length]), length, 0);
        post!(Get::new(far.at(GET_AREA), near.slice(GET_AREA, length)), length, 0);
    }
    let held = Put::new(far.at(PUT_AREA), near.slice(PUT_AREA, LONG));
    post!(held, LONG, 0);
    post!(held.signal(Signal::add(far.at(SIGNAL), 1)), LONG, 0);
    post!(held.signal(Signal::add(far.at(SIGNAL), 1)), LONG, 0);
    post!(Atomic::fetch_add(word, 2), 8, 40);
    job.context.fence()?;
    post!(Atomic::compare_swap(word, 42, 50), 8, 42);
    job.context.fence()?;
    post!(Atomic::fetch(word).result_to(near, WORD), 8, 50);
    Ok(expected)
}

fn every_operation_ends_once(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (counter, mut queue) = (job.context.counter(COUNTER)?, job.context.queue(QUEUE, 64)?);
    let (forward, handled) = mpsc::channel();
    job.context
        .handler(HANDLER, move |_, event| forward.send(event).expect("the test is running"))?;
    let mut counted = 0;
    for memory in Memory::BOTH_PATHS {
        let ((region, remotes), near) = (job.expose(memory, LENGTH)?, job.region(memory, LENGTH)?);
        for Peers { to, from } in job.self_and_ring() {
            for target in [COUNTER, QUEUE, HANDLER] {
                clear(&region);
                region.store(WORD, 40)?;
                region.write(GET_AREA, &pattern((job.rank, target), LONG))?;
                job.barrier()?;
                let expected = post_all(&mut job, &remotes[to], &near, target)?;
                let mut events = Vec::<Event>::new();
                for _ in &expected {
                    match target {
                        QUEUE => events.push(queue.wait(&mut job.context)?),
                        HANDLER => events.push(job.poll_until(|| handled.try_recv().ok())?),
                        _ => counted += 1,
                    }
                }
                counter.wait(counted, &mut job.context)?;
                events.sort_by_key(|event| event.user_data);
                for ((event, &(length, value)), number) in events.iter().zip(&expected).zip(0..) {
                    assert_eq!((event.result(), event.rank), (Ok(()), to));
                    let found = (event.user_data, event.tag, event.length, event.value);
                    assert_eq!(found, (number, !number, length, value), "{memory:?} at {to}");
                }
                // With no flush, the results are here and the buffers are ours again.
                assert_holds(&near, GET_AREA, &pattern((to, target), LONG), (memory, to));
                assert_eq!(near.load(WORD)?, 50);
                clear(&near);
                job.settle()?;
                assert_holds(&region, PUT_AREA, &pattern(from, LONG), (memory, from));
                assert_eq!((region.load(WORD)?, region.load(SIGNAL)?), (50, 2));
                let extra = (queue.pop(), handled.try_recv().ok(), counter.value() - counted);
                assert_eq!(extra, (None, None, 0));
            }
        }
    }
    Ok(())
}

fn a_full_queue_loses_nothing(run: &Run) -> Outcome {
    const COUNT: u64 = 300;
    let mut job = Job::start(run)?;
    let (to, mut queue) = (job.ring().to, job.context.queue(QUEUE, 4)?);
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    let add = |number| Atomic::fetch_add(remotes[to].at(0), 1).on_completion(QUEUE, number);
    (0..COUNT).try_for_each(|number| job.context.post(add(number)))?;
    job.context.flush()?;
    assert_fails!(job.context.try_post(add(COUNT)), Error::WouldBlock);
    for number in 0..COUNT {
        let event = queue.wait(&mut job.context)?;
        assert_eq!((event.user_data, event.value), (number, number));
    }
    job.settle()?;
    assert_eq!((queue.pop(), region.load(0)?), (None, COUNT));
    Ok(())
}

fn dropping_a_context_finishes_what_its_handlers_post(run: &Run) -> Outcome {
    const LINKS: u64 = 20;
    let mut job = Job::start(run)?;
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, 8)?;
        let far = remotes[(job.rank + 1) % remotes.len()].clone();
        let mut context = job.engine.context()?;
        let theirs = far.clone();
        context.handler(HANDLER, move |poster, event| {
            if event.value + 1 < LINKS {
                let next = Atomic::fetch_add(theirs.at(WORD), 1).on_completion(HANDLER, 0);
                poster.post(next).expect("the context is still flushing");
            }
        })?;
        context.post(Atomic::fetch_add(far.at(WORD), 1).on_completion(HANDLER, 0))?;
        drop(context);
        job.barrier()?;
        assert_eq!(region.load(WORD)?, LINKS);
    }
    Ok(())
}
