//! Sleeping on an inbox's descriptor.

use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::time::{ClockId, clock_gettime};
use tagwire::{Error, Listener, Message};

use crate::case::{Case, DEFAULTS, Need, SPIN, TWO_INBOXES};
use crate::child;
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::run::{REDUCED, Run};
use crate::suite::departures::die;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(no_wake_up_is_lost).under(&[DEFAULTS, TWO_INBOXES]),
        Case::new(a_progress_thread_allows_no_listener).ranks(1).under(&[SPIN]),
        vec![
            Case::new(earlier_and_later_senders_wake_it).ranks(2),
            Case::new(an_idle_host_sleeps).ranks(2),
            Case::new(another_threads_drain_is_not_missed).ranks(1),
            Case::new(held_up_work_goes_on).ranks(2),
            Case::new(a_death_wakes_it).ranks(2).killing(1),
            Case::new(the_end_of_the_job_wakes_it).ranks(2),
            Case::new(misuse_is_refused).ranks(1),
            Case::new(the_time_to_wake).ranks(2).needs(Need::OneNode),
        ],
    ]
}

/// Long enough for the other rank to be asleep, with no timer running.
const PAUSE: Duration = Duration::from_millis(50);

fn is_readable_within(listener: &Listener, timeout: Duration) -> Outcome<bool> {
    Ok(poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&timeout.try_into()?))? > 0)
}

/// A host's loop. A lost wake-up fails it.
fn sleep_until<T>(
    listener: &mut Listener,
    mut look: impl FnMut() -> Option<T>,
) -> tagwire::Result<T> {
    loop {
        if let Some(found) = look() {
            return Ok(found);
        }
        if listener.arm()? {
            let is_woken = is_readable_within(listener, Duration::from_secs(20));
            assert!(matches!(is_woken, Ok(true)), "nothing woke the listener");
        }
    }
}

/// Arms it until its timer has run out.
fn settle(listener: &mut Listener) -> Outcome {
    while !listener.arm()? || is_readable_within(listener, PAUSE / 2)? {}
    Ok(())
}

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().expect("it is not negative")
}

/// A token goes round with no flush, at times that straddle its receiver's falling asleep.
fn no_wake_up_is_lost(run: &Run) -> Outcome {
    let rounds = if run.uses_device() { 300 } else { 20_000 } * if run.full { 20 } else { 1 };
    let mut job = Job::start(run)?;
    let (mut queue, mut listener) = (job.inbox.queue(0, 4)?, job.inbox.listen()?);
    let Peers { to, from } = job.ring();
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    for round in 0..rounds {
        for sends in [job.rank == 0, job.rank != 0] {
            if sends {
                (0..round % 97).for_each(|_| std::hint::spin_loop());
                job.context.tagged_put(remotes[to].at(0), &[1], 0, round)?;
            } else {
                let event = sleep_until(&mut listener, || queue.pop())?;
                assert_eq!((event.rank, event.tag), (from, round));
            }
        }
    }
    Ok(job.settle()?)
}

fn earlier_and_later_senders_wake_it(run: &Run) -> Outcome {
    const EARLY: u64 = 3;
    const LATE: u64 = 3;
    let mut job = Job::start(run)?;
    let counter = job.inbox.counter(0)?;
    job.barrier()?;
    let mut senders = Vec::new();
    let mut send = |job: &Job, index: u64| -> Outcome {
        if senders.len() == index as usize {
            senders.push(job.engine.context()?);
        }
        Ok(senders[index as usize].send(0, 0, b"hello")?)
    };
    if job.rank == 1 {
        (0..EARLY).try_for_each(|index| send(&job, index))?;
        job.barrier()?;
        for index in 0..EARLY + LATE {
            std::thread::sleep(PAUSE);
            send(&job, index)?;
            job.barrier()?;
        }
    } else {
        counter.wait(EARLY, ())?;
        // Polling lets go of the idle rings.
        (0..2000).try_for_each(|_| job.inbox.progress().map(drop))?;
        let mut listener = job.inbox.listen()?;
        job.engine.barrier(())?;
        for count in EARLY + 1..=2 * EARLY + LATE {
            sleep_until(&mut listener, || (counter.value() == count).then_some(()))?;
            job.engine.barrier(())?;
        }
    }
    Ok(job.settle()?)
}

fn an_idle_host_sleeps(run: &Run) -> Outcome {
    const IDLE: Duration = Duration::from_secs(2);
    let mut job = Job::start(run)?;
    let (counter, mut listener) = (job.inbox.counter(0)?, job.inbox.listen()?);
    job.barrier()?;
    job.context.send(job.ring().to, 0, b"hello")?;
    sleep_until(&mut listener, || (counter.value() == 1).then_some(()))?;
    job.settle()?;
    settle(&mut listener)?;
    let before = read(ClockId::ProcessCPUTime);
    assert!(!is_readable_within(&listener, IDLE)?);
    let share = (read(ClockId::ProcessCPUTime) - before).div_duration_f64(IDLE);
    println!("{REDUCED}idle for {IDLE:?}, the process took {:.3}% of a core", share * 100.0);
    assert!(share < if crate::guest::is_here() { 0.05 } else { 0.01 });
    Ok(job.barrier()?)
}

fn another_threads_drain_is_not_missed(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (counter, mut listener) = (job.inbox.counter(0)?, job.inbox.listen()?);
    let mut deliver = |count| -> Outcome {
        job.context.send(0, 0, b"hello")?;
        counter.wait(count, ())?;
        Ok(())
    };
    deliver(1)?;
    settle(&mut listener)?;
    // While the host sleeps.
    deliver(2)?;
    assert!(is_readable_within(&listener, Duration::from_secs(5))?);
    assert!(!listener.arm()?);
    // Between its look and its sleep.
    deliver(3)?;
    assert!(!listener.arm()?);
    settle(&mut listener)
}

/// A worker frees room in a full queue, and a handler's replies need a new connection. No sender
/// announces either.
fn held_up_work_goes_on(run: &Run) -> Outcome {
    const COUNT: u64 = 40;
    let mut job = Job::start(run)?;
    let (mut queue, replies) = (job.inbox.queue(0, 2)?, job.inbox.counter(1)?);
    job.inbox.handler(2, |poster, event| {
        poster.post(Message::new(event.rank, 1, b"reply")).expect("a handler's post is queued");
    })?;
    let (last, mut listener) = (job.inbox.counter(3)?, job.inbox.listen()?);
    job.barrier()?;
    if job.rank == 1 {
        (0..COUNT).try_for_each(|_| job.context.send(0, 0, &[7; 4000]))?;
        job.context.send(0, 2, b"request")?;
        replies.wait(1, &mut job.context)?;
        job.context.send(0, 3, b"done")?;
    } else {
        std::thread::scope(|threads| {
            threads.spawn(|| {
                for _ in 0..COUNT {
                    while queue.pop().is_none() {
                        std::thread::sleep(Duration::from_millis(3));
                    }
                }
            });
            sleep_until(&mut listener, || (last.value() == 1).then_some(()))
        })?;
    }
    Ok(job.settle()?)
}

fn a_death_wakes_it(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let mut listener = job.inbox.listen()?;
    job.barrier()?;
    if job.rank == 1 {
        return die();
    }
    assert_fails!(sleep_until(&mut listener, || None::<()>), Error::PeerDead { rank: 1 });
    job.engine.acknowledge_deaths();
    settle(&mut listener)
}

fn the_end_of_the_job_wakes_it(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let mut listener = job.inbox.listen()?;
    job.barrier()?;
    if job.rank == 1 {
        std::thread::sleep(10 * PAUSE);
        job.engine.end_job(3)?;
    }
    assert_fails!(sleep_until(&mut listener, || None::<()>), Error::JobEnded { status: 3, .. });
    Ok(())
}

fn misuse_is_refused(run: &Run) -> Outcome {
    let job = Job::start(run)?;
    let first = job.inbox.listen()?;
    assert_fails!(job.inbox.listen(), Error::Misuse(_));
    drop(first);
    let mut listener = job.inbox.listen()?;
    let forked = child::spawn(|| {
        assert_fails!(listener.arm(), Error::Forked);
        Ok(())
    });
    assert_eq!(child::wait_for(forked)?.exit_status(), Some(0));
    settle(&mut listener)?;
    drop(job);
    assert!(is_readable_within(&listener, Duration::ZERO)?);
    assert_fails!(listener.arm(), Error::Misuse(_));
    Ok(())
}

fn a_progress_thread_allows_no_listener(run: &Run) -> Outcome {
    assert_fails!(Job::start(run)?.inbox.listen(), Error::Misuse(_));
    Ok(())
}

/// From just before a send until a sleeping host has the message. It reports, and sets no limit.
fn the_time_to_wake(run: &Run) -> Outcome {
    const COUNT: usize = 200;
    let mut job = Job::start(run)?;
    let (mut queue, mut listener) = (job.inbox.queue(0, COUNT)?, job.inbox.listen()?);
    let now = || read(ClockId::Monotonic).as_nanos() as u64;
    job.barrier()?;
    let mut times = Vec::new();
    for _ in 0..COUNT {
        if job.rank == 1 {
            std::thread::sleep(Duration::from_millis(3));
            job.context.send(0, 0, &now().to_ne_bytes())?;
        } else {
            let sent = sleep_until(&mut listener, || queue.try_receive()?.bytes().try_into().ok())?;
            times.push(Duration::from_nanos(now() - u64::from_ne_bytes(sent)));
        }
    }
    times.sort();
    times.get(COUNT / 2).inspect(|median| println!("{REDUCED}woken in a median of {median:?}"));
    Ok(job.settle()?)
}
