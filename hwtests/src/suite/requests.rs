//! Requests: their kinds, sets, persistence, attributes and failures.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use tagwire::{
    Atomic, Class, Compare, Context, Error, Fields, Get, Key, Message, Opcode, Operation, Put,
    Region, Remote, Request, Signal, Status, Stride, Target, Wait,
};

use super::departures::die;
use crate::case::{
    CPU_ATOMICS, Case, DEFAULTS, NIC_SETS, NO_INLINE, OUT_OF_ORDER, SERVICE_COPY, SHALLOW, SPIN,
};
use crate::child;
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, clear, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let settings = [DEFAULTS, NO_INLINE, CPU_ATOMICS, SERVICE_COPY, NIC_SETS[0], OUT_OF_ORDER];
    vec![
        Case::new(every_operation_fresh_and_persistent).under(&settings),
        Case::new(many_at_once).under(&[DEFAULTS, SHALLOW]),
        Case::new(sets_skip_and_time_out).ranks(2).once(),
        Case::new(any_is_fair).under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(barriers_keep_their_order).ranks(3).once(),
        Case::new(destructors_run_once).once(),
        Case::new(destructors_wait_for_the_end).ranks(2).once(),
        Case::new(a_destructor_panics_or_blocks).once(),
        Case::new(other_threads_and_handlers).under(&[SPIN]),
        Case::new(misuse_is_refused).once(),
        Case::new(stale_handles_are_reported).under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(a_death_ends_requests).ranks(2).killing(1).under(&[DEFAULTS, SERVICE_COPY]),
    ]
}

const ARRIVALS: Target = 0;
const SLOT: Target = 1;

const WORD: usize = 0;
const SIGNAL: usize = 8;
const LONG: usize = 20_001;
const PUT_AREA: usize = 64;
const GET_AREA: usize = PUT_AREA + LONG;
const LENGTH: usize = GET_AREA + LONG;

/// A destructor's value, and the result in its status if it got one.
type Destroyed = (u32, Option<tagwire::Result<()>>);

struct Log(Receiver<Destroyed>);

impl Log {
    fn new() -> (Key<u32>, Self) {
        let (log, logged) = channel();
        let note = move |value, status: Option<&Status>| {
            log.send((value, status.map(Status::result))).expect("the test is running")
        };
        (Key::new(note), Self(logged))
    }

    fn take(&self) -> Vec<Destroyed> {
        self.0.try_iter().collect()
    }
}

fn succeeded(_: usize, status: Status) -> tagwire::Result<()> {
    status.result()
}

/// Does each operation three times: with fresh requests, or with one that is started in each way.
struct Thrice<'a> {
    context: &'a mut Context,
    is_persistent: bool,
    rank: usize,
}

impl Thrice<'_> {
    /// Returns the statuses' values.
    fn run(
        &mut self,
        operation: impl Operation + Copy,
        (opcode, class, length): (Opcode, Class, usize),
    ) -> Outcome<Vec<u64>> {
        let Self { ref mut context, is_persistent, rank } = *self;
        let mut request =
            if is_persistent { context.persistent(operation)? } else { Request::default() };
        assert!(!request.is_active());
        let mut values = Vec::new();
        for round in 0..3 {
            match (is_persistent, round) {
                (true, 2) => context.batch(|batch| batch.start(&mut request))?,
                (true, _) => context.start(&mut request)?,
                (false, 2) => request = context.batch(|batch| batch.request(operation))?,
                (false, _) => request = context.request(operation)?,
            }
            let kind = request.kind().ok_or("null")?;
            assert_eq!((kind.opcode(), kind.class()), (opcode, class));
            assert_eq!((kind.is_persistent(), request.is_active()), (is_persistent, true));
            let status = request.wait(&mut **context)?;
            assert_eq!((request.is_null(), request.is_active()), (!is_persistent, false));
            assert_eq!((status.result(), status.kind()), (Ok(()), kind));
            assert_eq!(
                (status.rank(), status.tag(), status.length()),
                (Some(rank), Some(7), Some(length))
            );
            assert_eq!(status.fields().contains(Fields::VALUE), class == Class::Atomic);
            values.extend(status.value());
        }
        Ok(values)
    }

    fn run_all(&mut self, far: &Remote, near: &Region, bytes: &[u8]) -> Outcome {
        use {Class::Rma, Opcode as Op};
        let (to, signal) = (far.at(PUT_AREA), far.at(SIGNAL));
        for length in [0, 8, 1000, LONG] {
            let put = Put::new(to, near.slice(PUT_AREA, length)).tag(7);
            let get = Get::new(far.at(GET_AREA), near.slice(GET_AREA, length)).tag(7);
            self.run(Put::new(to, &bytes[..length]).tag(7), (Op::Put, Rma, length))?;
            self.run(put, (Op::Put, Rma, length))?;
            self.run(put.tagged(ARRIVALS, 7), (Op::TaggedPut, Rma, length))?;
            self.run(put.tagged(ARRIVALS, 7).metadata(b"tile"), (Op::TaggedPut, Rma, length))?;
            self.run(put.signal(Signal::add(signal, 1)), (Op::PutSignal, Rma, length))?;
            self.run(put.signal(Signal::set(far.at(16), 9)), (Op::PutSignal, Rma, length))?;
            self.run(put.signal(Signal::add_to_slot(SLOT, 1)), (Op::PutSignal, Rma, length))?;
            self.run(get, (Op::Get, Rma, length))?;
            self.run(get.tagged(ARRIVALS, 7), (Op::TaggedGet, Rma, length))?;
            self.run(get.signal(Signal::add(signal, 1)), (Op::GetSignal, Rma, length))?;
        }
        let stride = Stride { block: 8, count: 2, remote_step: 16, local_step: 8 };
        self.run(Put::new(far.at(24), &[5; 16]).strided(stride).tag(7), (Op::Put, Rma, 16))?;
        let message = Message::new(self.rank, ARRIVALS, b"hello").tag(7);
        self.run(message, (Op::Message, Class::Message, 5))?;
        let (word, half) = (far.at(WORD), far.at(48).of::<u32>());
        for (atomic, opcode, length, values) in [
            (Atomic::fetch_add(word, 2), Op::FetchAdd, 8, [0, 2, 4]),
            (Atomic::compare_swap(word, 6, 12), Op::CompareSwap, 8, [6, 12, 12]),
            (Atomic::fetch_xor(word, 1), Op::FetchXor, 8, [12, 13, 12]),
            (Atomic::fetch_and(word, 5), Op::FetchAnd, 8, [13, 5, 5]),
            (Atomic::fetch_or(word, 2), Op::FetchOr, 8, [5, 7, 7]),
            (Atomic::swap(word, 50), Op::Swap, 8, [7, 50, 50]),
            (Atomic::fetch(word).result_to(near, WORD), Op::Fetch, 8, [50; 3]),
            (Atomic::fetch_add(half, 1).result_to(near, 8), Op::FetchAdd, 4, [0, 1, 2]),
        ] {
            assert_eq!(self.run(atomic.tag(7), (opcode, Class::Atomic, length))?, values);
        }
        Ok(())
    }
}

fn every_operation_fresh_and_persistent(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (arrivals, slot) = (job.inbox.counter(ARRIVALS)?, job.inbox.counter(SLOT)?);
    let (Peers { to, from }, mut rounds) = (job.ring(), 0);
    for memory in Memory::BOTH_PATHS {
        let ((region, remotes), near) = (job.expose(memory, LENGTH)?, job.region(memory, LENGTH)?);
        for is_persistent in [false, true] {
            let bytes = pattern((job.rank, is_persistent), LONG);
            clear(&region);
            clear(&near);
            near.write(PUT_AREA, &bytes)?;
            region.write(GET_AREA, &pattern(job.rank, LONG))?;
            job.barrier()?;
            let mut thrice = Thrice { context: &mut job.context, is_persistent, rank: to };
            thrice.run_all(&remotes[to], &near, &bytes)?;
            // With no flush, the results are here.
            assert_holds(&near, GET_AREA, &pattern(to, LONG), memory);
            assert_eq!((near.load(WORD)?, near.load(8)?), (50, 2));

            let flushed = job.context.request_flush().wait(&mut job.context)?;
            assert_eq!(
                (flushed.result(), flushed.kind().class()),
                (Ok(()), Class::Synchronisation)
            );
            assert_eq!((flushed.fields(), flushed.rank()), (Fields::empty(), None));
            job.barrier()?;
            rounds += 1;
            assert_holds(&region, PUT_AREA, &pattern((from, is_persistent), LONG), memory);
            assert_holds(&region, 24, &[[5; 8], [0; 8], [5; 8]].concat(), memory);
            assert_eq!([SIGNAL, 16, 48].map(|word| region.load(word)), [24, 9, 3].map(Ok));
            assert_eq!(arrivals.wait(39 * rounds, ())?, 39 * rounds);
            assert_eq!(slot.wait(12 * rounds, ())?, 12 * rounds);
        }
    }
    Ok(job.barrier()?)
}

/// More than a send queue holds, some of them dropped or forgotten.
fn many_at_once(run: &Run) -> Outcome {
    const COUNT: usize = 300;
    let mut job = Job::start(run)?;
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, 8)?;
        let (word, mut requests) = (remotes[job.ring().to].at(0), Vec::new());
        while requests.len() < COUNT {
            let add = Atomic::fetch_add(word, 1).tag(requests.len() as u64);
            match job.context.try_request(add) {
                Err(Error::WouldBlock) => job.poll()?,
                Ok(request) if requests.len() % 10 == 3 => {
                    if requests.len() % 20 == 3 {
                        drop(request)
                    } else {
                        std::mem::forget(request)
                    }
                    requests.push(Request::default());
                }
                request => requests.push(request?),
            }
        }
        let mut values = Vec::new();
        let mut note = |index: usize, status: Status| {
            assert_eq!(status.tag(), Some(index as u64));
            values.extend(status.value());
            status.result()
        };
        while Request::wait_some(&mut requests, &mut job.context, &mut note)? > 0 {}
        values.sort_unstable();
        values.dedup();
        assert_eq!(values.len(), COUNT - COUNT / 10);
        job.settle()?;
        assert_eq!(region.load(0)?, COUNT as u64);
    }
    Ok(())
}

/// On rank 0, `body` gets a barrier that stays under way until it calls the function that it is given.
fn with_a_stuck_barrier(
    run: &Run,
    body: impl FnOnce(&mut Job, Request, &dyn Fn(&mut Job) -> tagwire::Result<()>) -> Outcome,
) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    if job.rank == 0 {
        let barrier = job.engine.request_barrier(&mut job.context)?;
        body(&mut job, barrier, &|job| job.context.add(remotes[1].at(0), 1))?;
    } else {
        region.wait_until(0, Compare::Equal, 1, ())?;
        job.barrier()?;
    }
    Ok(job.settle()?)
}

fn sets_skip_and_time_out(run: &Run) -> Outcome {
    with_a_stuck_barrier(run, |job, barrier, release| {
        fn briefly(job: &mut Job) -> Wait<'_> {
            Wait::from(Duration::from_millis(5)).driving(&mut job.context)
        }
        let unexpected = |index, _| panic!("request {index} was retired");
        let mut idle = [Request::default(), job.context.persistent_flush()];
        assert_eq!(Request::wait_any(&mut idle, ())?, None);
        assert_eq!(Request::wait_some(&mut idle, (), unexpected)?, 0);
        assert!(Request::test_all(&mut idle, (), unexpected)?);

        let [null, flush] = idle;
        let mut set = [null, barrier, flush];
        assert_eq!(set[1].test(&mut job.context)?, None);
        assert_eq!(Request::test_any(&mut set, &mut job.context)?, None);
        assert_eq!(Request::test_some(&mut set, &mut job.context, unexpected)?, 0);
        assert_fails!(set[1].wait(briefly(job)), Error::TimedOut);
        assert_fails!(Request::wait_any(&mut set, briefly(job)), Error::TimedOut);
        assert_fails!(Request::wait_some(&mut set, briefly(job), unexpected), Error::TimedOut);

        job.context.start(&mut set[2])?;
        assert!(!Request::test_all(&mut set, &mut job.context, unexpected)?);
        assert_fails!(Request::wait_all(&mut set, briefly(job), unexpected), Error::TimedOut);
        let (index, status) = Request::wait_any(&mut set, &mut job.context)?.ok_or("none")?;
        assert_eq!((index, Some(status.kind())), (2, set[2].kind()));

        release(job)?;
        job.context.start(&mut set[2])?;
        let mut retired = Vec::new();
        let refusal = Request::wait_all(&mut set, &mut job.context, |index, status| {
            retired.push((index, status.kind().opcode(), status.result()));
            Err(Error::Misuse("the caller's own"))
        });
        assert_eq!(refusal, Err(Error::Misuse("the caller's own")));
        assert_eq!(retired, [(1, Opcode::Barrier, Ok(())), (2, Opcode::Flush, Ok(()))]);
        Ok(())
    })
}

/// Requests that are ready again at once starve neither each other nor one that needs progress.
fn any_is_fair(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let ((_region, remotes), near) = (job.expose(Memory::Vec, 8)?, job.engine.allocate(8)?);
    let far = remotes[job.ring().to].at(0);
    let (instant, slow) = (Put::new(far, &[]), Get::new(far, &near));
    let mut set = [instant; 3].map(|put| job.context.request(put).unwrap_or_default());
    let mut turns = [0; 3];
    for _ in 0..30 {
        let (index, _) = Request::wait_any(&mut set, &mut job.context)?.ok_or("none")?;
        turns[index] += 1;
        set[index] = job.context.request(instant)?;
    }
    assert_eq!(turns, [10; 3]);
    set[2] = job.context.request(slow)?;
    while let (index @ ..2, _) = Request::wait_any(&mut set, &mut job.context)?.ok_or("none")? {
        set[index] = job.context.request(instant)?;
        std::thread::yield_now();
    }
    Ok(job.settle()?)
}

fn barriers_keep_their_order(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    let mut barrier = job.engine.persistent_barrier(&mut job.context);
    for round in 1..=10 {
        remotes.iter().try_for_each(|far| job.context.add(far.at(0), 1))?;
        job.context.flush()?;
        job.context.start(&mut barrier)?;
        barrier.wait(&mut job.context)?.result()?;
        assert_eq!(region.load(0)?, 3 * round);
        // A request, a dropped one and a blocking call match each other, and precede the allgather.
        let mut later = Vec::new();
        for turn in 0..3 {
            match (job.rank + turn + round as usize) % 3 {
                0 => later.push(job.engine.request_barrier(&mut job.context)?),
                1 => drop(job.engine.request_barrier(&mut job.context)?),
                _ => job.barrier()?,
            }
        }
        assert_eq!(job.gather(round + job.rank as u64)?, [round, round + 1, round + 2]);
        assert!(Request::test_all(&mut later, &mut job.context, succeeded)?);
    }
    Ok(())
}

fn destructors_run_once(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let ((_region, remotes), near) = (job.expose(Memory::Vec, LONG)?, job.engine.allocate(LONG)?);
    let put = Put::new(remotes[job.ring().to].at(0), &near);
    let ((key, log), (other, other_log), context) = (Log::new(), Log::new(), &mut job.context);
    let ended = |value| [(value, Some(Ok(())))];

    let mut request = context.request(put)?;
    request.set_attribute(&key, 1)?;
    request.set_attribute(&other, 2)?;
    drop(other);
    context.flush()?;
    assert_eq!((request.attribute(&key.clone()), log.take()), (Some(&1), vec![]));
    request.set_attribute(&key, 3)?;
    assert_eq!((request.attribute(&key), log.take()), (Some(&3), vec![(1, None)]));
    assert!(request.delete_attribute(&key) && !request.delete_attribute(&key));
    assert_eq!((request.attribute(&key), log.take()), (None, vec![(3, None)]));
    request.test(())?.ok_or("not ended")?.result()?;
    assert_eq!(other_log.take(), ended(2));
    assert_eq!(request.set_attribute(&key, 4).map_err(|refused| refused.value), Err(4));

    let mut persistent = context.persistent(put)?;
    persistent.set_attribute(&key, 5)?;
    for _ in 0..2 {
        context.start(&mut persistent)?;
        persistent.wait(&mut *context)?.result()?;
        assert_eq!((persistent.attribute(&key), log.take()), (Some(&5), vec![]));
    }
    drop(persistent);
    assert_eq!(log.take(), [(5, None)]);

    let mut dropped = context.request(put)?;
    assert_eq!(dropped.attribute(&key), None);
    dropped.set_attribute(&key, 6)?;
    drop(dropped);
    context.flush()?;
    assert_eq!(log.take(), ended(6));

    let mut brief = job.engine.context()?;
    let mut requests = [brief.request(put)?, brief.request(put)?, brief.request(put)?];
    for (request, value) in requests.iter_mut().zip(7..) {
        request.set_attribute(&key, value)?;
    }
    let [before, mut waited_for, after] = requests;
    drop((before, brief));
    assert_eq!(log.take(), ended(7));
    waited_for.wait(())?.result()?;
    assert_eq!(log.take(), ended(8));
    let mut after = Some(after);
    let forked = child::spawn(|| {
        drop(after.take());
        assert_eq!(log.take(), [], "a forked child ran its parent's destructor");
        Ok(())
    });
    assert_eq!(child::wait_for(forked)?.exit_status(), Some(0));
    drop(after);
    assert_eq!(log.take(), ended(9));
    assert!(near.deregister().is_ok() && other_log.take().is_empty());
    Ok(job.settle()?)
}

fn destructors_wait_for_the_end(run: &Run) -> Outcome {
    with_a_stuck_barrier(run, |job, mut barrier, release| {
        let (key, log) = Log::new();
        barrier.set_attribute(&key, 1)?;
        barrier.set_attribute(&key, 2)?;
        assert!(barrier.delete_attribute(&key));
        assert_eq!(barrier.attribute(&key), None);
        barrier.set_attribute(&key, 3)?;
        drop(barrier);
        job.context.flush()?;
        assert_eq!(log.take(), []);
        release(job)?;
        let first = job.poll_until(|| log.0.try_recv().ok())?;
        assert_eq!(
            [vec![first], log.take()].concat(),
            [1, 2, 3].map(|value| (value, Some(Ok(()))))
        );
        Ok(())
    })
}

fn a_destructor_panics_or_blocks(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (key, log) = Log::new();
    let blocking = Key::new(|engine: tagwire::Engine, _| panic!("{:?}", engine.barrier(())));
    let mut request = job.context.request_flush();
    request.set_attribute(&blocking, job.engine.clone())?;
    request.set_attribute(&key, 1)?;
    request.wait(&mut job.context)?.result()?;
    assert_eq!(log.take(), [(1, Some(Ok(())))]);
    let message = "Err(InHandler)".into();
    assert_eq!(job.context.progress(), Err(Error::DestructorPanicked { message }));
    job.greet(0)
}

fn other_threads_and_handlers(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Vec, 8)?;
    let (far, (pass_on, passed)) = (remotes[job.ring().to].clone(), channel());
    let mut context = job.engine.context()?;
    context.handler(0, move |poster, _| {
        _ = pass_on.send(poster.request(Atomic::fetch_add(far.at(0), 1)));
    })?;
    let (shared, word) = (job.engine.share(context)?, remotes[job.ring().to].at(0));
    for round in 0..20 {
        shared.lock()?.post(Put::new(word, &[]).on_completion(0, 0))?;
        // Only the progress thread drives the context.
        assert_eq!(passed.recv()??.wait(())?.value(), Some(round));
    }
    let mut barrier = job.engine.request_barrier(&mut *shared.lock()?)?;
    barrier.wait(())?.result()?;
    assert_eq!(region.load(0)?, 20);
    Ok(())
}

fn misuse_is_refused(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let ((_region, remotes), near) = (job.expose(Memory::Allocated, 8)?, job.engine.allocate(8)?);
    let (far, context) = (&remotes[job.ring().to], &mut job.context);
    let (put, beyond) = (Put::new(far.at(0), &near), Put::new(far.at(1), &near));
    assert_fails!(context.request(beyond), Error::OutOfRange { .. });
    assert_fails!(context.persistent(beyond), Error::OutOfRange { .. });
    assert_fails!(context.persistent(Message::new(job.size, 0, &[])), Error::UnknownRank { .. });
    assert_fails!(context.request(put.on_completion(0, 0)), Error::Misuse(_));
    // No target's number leads to a request.
    for target in Target::MAX - 3..=Target::MAX {
        assert_fails!(context.post(put.on_completion(target, 0)), Error::UnknownTarget { .. });
    }
    assert_fails!(Request::default().wait(()), Error::Misuse(_));
    let mut fresh = context.request(put)?;
    assert_fails!(context.start(&mut fresh), Error::Misuse(_));

    let mut unheard = context.persistent(put.tagged(9, 0))?;
    assert_fails!(context.start(&mut unheard), Error::UnknownTarget { target: 9, .. });
    assert_fails!(unheard.test(()), Error::Misuse(_));
    let mut persistent = context.persistent(put)?;
    assert_fails!(job.engine.context()?.start(&mut persistent), Error::Misuse(_));
    context.start(&mut persistent)?;
    assert_fails!(context.try_start(&mut persistent), Error::Misuse(_));
    context.flush()?;

    let refused = near.deregister().err().ok_or("a persistent request holds the region")?;
    assert_eq!(refused.error, Error::WouldBlock);
    drop((unheard, persistent));
    refused.value.deregister()?;
    Ok(job.settle()?)
}

fn stale_handles_are_reported(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (to, near, (key, log)) = (job.ring().to, job.engine.allocate(8)?, Log::new());
    let stale = Err(Error::StaleHandle { rank: to });
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, 8)?;
        let get = Get::new(remotes[to].at(0), &near);
        let mut persistent = job.context.persistent(get)?;
        job.context.start(&mut persistent)?;
        persistent.wait(&mut job.context)?.result()?;
        job.barrier()?;
        region.deregister()?;
        job.barrier()?;
        let context = &mut job.context;
        if let Err(error) = context.start(&mut persistent) {
            // The CPU's paths know at the post.
            assert_eq!((Err(error), persistent.is_active()), (stale.clone(), false));
            assert_eq!(context.request(get).map(drop), stale);
            continue;
        }
        assert_eq!(persistent.wait(&mut *context)?.result(), stale);
        // A flush's request takes the failure away only if someone looks at it.
        drop(context.request_flush());
        assert_eq!(context.flush(), stale);

        let mut request = context.request(Atomic::fetch(remotes[to].at(0)))?;
        request.set_attribute(&key, 1)?;
        let status = request.wait(&mut *context)?;
        assert_eq!(
            (status.result(), status.rank(), status.value()),
            (stale.clone(), Some(to), None)
        );
        assert_eq!(log.take(), [(1, Some(stale.clone()))]);
        assert_eq!(context.request_flush().wait(&mut *context)?.result(), stale);
        context.flush()?;
    }
    job.greet(0)
}

fn a_death_ends_requests(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let ((_region, remotes), near) = (job.expose(Memory::Vec, LONG)?, job.engine.allocate(LONG)?);
    if job.rank == 1 {
        return die();
    }
    let ((key, log), dead) = (Log::new(), Error::PeerDead { rank: 1 });
    let mut requests = vec![job.engine.request_barrier(&mut job.context)?];
    let refusal = loop {
        match job.context.request(Get::new(remotes[1].at(0), &near)) {
            Ok(request) => requests.push(request),
            Err(error) => break error,
        }
        std::thread::sleep(Duration::from_millis(1));
    };
    for (request, value) in requests.iter_mut().zip(0..) {
        request.set_attribute(&key, value)?;
    }
    // The connection may break before the death is known.
    let is_caused =
        |error: &Error| *error == dead || matches!(error, Error::ConnectionFailed { .. });
    assert!(is_caused(&refusal), "{refusal}");
    while job.engine.acknowledge_deaths().is_empty() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let mut results = Vec::new();
    Request::wait_all(&mut requests, &mut job.context, |index, status| {
        results.push((index as u32, Some(status.result())));
        status.result().or_else(|error| if is_caused(&error) { Ok(()) } else { Err(error) })
    })?;
    assert_eq!((results.len(), &results[0].1), (requests.len(), &Some(Err(dead.clone()))));
    assert_eq!(log.take(), results);
    Ok(())
}
