//! Waiting for a condition on a word, and setting it in the same step.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use tagwire::{Compare, Context, Error, Integer, Place, Region, Remote, Result};

use super::departures::{DEATH_IS_KNOWN_WITHIN, die};
use super::typed_atomics::Number;
use crate::case::{CPU_ATOMICS, Case, DEFAULTS, Need, SLEEP};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, assert_same, random};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(comparisons).under(&[DEFAULTS]),
        Case::new(comparisons).needs(Need::Full).under(&[CPU_ATOMICS]),
        Case::new(as_a_lock).ranks(4).under(&[DEFAULTS, CPU_ATOMICS]),
        Case::new(as_a_lock).ranks(4).needs(Need::Full).under(&[SLEEP]),
        Case::new(one_wins_in_order_of_arrival).ranks(4).under(&[DEFAULTS]),
        Case::new(one_wins_in_order_of_arrival).ranks(4).needs(Need::Full).under(&[CPU_ATOMICS]),
        Case::new(the_owner_does_not_jump_the_queue).ranks(2).once(),
        Case::new(while_the_owner_computes).ranks(3).once(),
        Case::new(a_timeout_gives_certainty).ranks(2).under(&[DEFAULTS]),
        Case::new(a_timeout_gives_certainty).ranks(2).needs(Need::Full).under(&[CPU_ATOMICS]),
        Case::new(the_region_is_deregistered).ranks(2).once(),
        Case::new(a_waiter_is_killed).ranks(3).killing(2).once(),
        Case::new(the_owner_is_killed).ranks(2).killing(0).once(),
        Case::new(refused_in_a_handler).once(),
    ]
}

/// A lock's states. It starts closed.
const CLOSED: u64 = 0;
const OPEN: u64 = 1;
const TAKEN: u64 = 2;

/// Nothing tells that a request is parked, so we give it this long to get there.
const PARKING: Duration = Duration::from_millis(250);
/// Long enough for a set that must not happen to happen.
const AFTERMATH: Duration = Duration::from_millis(30);

fn take(context: &mut Context, lock: Place<'_>) -> Result<u64> {
    context.wait_then_set(lock, Compare::Equal, OPEN, TAKEN)
}

fn open(context: &mut Context, lock: Place<'_>) -> Result<()> {
    context.set(lock, OPEN).and_then(|()| context.flush())
}

/// Makes every connection that a wait at this closed lock needs, so that the next parks at once.
fn warm_up(context: &mut Context, lock: Place<'_>) -> Outcome {
    // The first connects where the word is mapped; the second, however long it takes elsewhere.
    context.set_timeout(Some(PARKING));
    assert_eq!(context.wait_then_set(lock, Compare::Less, 0, CLOSED), Err(Error::TimedOut));
    context.set_timeout(None);
    assert_eq!(context.wait_then_set(lock, Compare::Equal, CLOSED, CLOSED)?, CLOSED);
    assert_eq!(context.fetch(lock)?, CLOSED);
    Ok(())
}

fn comparisons(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, 512)?;
        for Peers { to, .. } in job.self_and_ring() {
            compare_as::<u32>(&mut job, &region, &remotes[to])?;
            compare_as::<i32>(&mut job, &region, &remotes[to])?;
            compare_as::<u64>(&mut job, &region, &remotes[to])?;
            compare_as::<i64>(&mut job, &region, &remotes[to])?;
        }
    }
    Ok(())
}

fn compare_as<T: Number + Integer>(job: &mut Job, region: &Region, far: &Remote) -> Outcome {
    use Compare::*;
    // The last two differ only in the sign bit, so signed and unsigned types disagree on them.
    let (negative, new) = (1 << (8 * T::SIZE - 1) | 5, T::of(!6));
    let mut trials = Vec::new();
    for [word, value] in [[negative; 2], [negative, 5], [5, negative]].map(|it| it.map(T::of)) {
        let answers = [
            (Equal, word == value),
            (NotEqual, word != value),
            (Less, word < value),
            (AtMost, word <= value),
            (Greater, word > value),
            (AtLeast, word >= value),
        ];
        trials.extend(answers.map(|(compare, holds)| (word, compare, value, holds)));
    }
    let offsets = (0..).step_by(3 * T::SIZE);
    let mut image = vec![0xa5; region.len()];
    trials.iter().zip(offsets.clone()).for_each(|(it, offset)| it.0.place(&mut image, offset));
    region.write(0, &image)?;
    job.barrier()?;
    for ((word, compare, value, holds), offset) in trials.into_iter().zip(offsets) {
        job.context.set_timeout((!holds).then_some(Duration::from_millis(1)));
        let outcome = job.context.wait_then_set(far.at(offset).of::<T>(), compare, value, new);
        let expected = if holds { Ok(word) } else { Err(Error::TimedOut) };
        assert_eq!(outcome, expected, "{word:?} {compare:?} {value:?}");
        if holds {
            new.place(&mut image, offset);
        }
    }
    job.context.set_timeout(None);
    job.barrier()?;
    assert_holds(region, 0, &image, std::any::type_name::<T>());
    Ok(())
}

fn as_a_lock(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let count = run.count("turns", 8, 200) as u64;
    for memory in Memory::BOTH_PATHS {
        count_under_lock::<u64>(&mut job, memory, count)?;
        count_under_lock::<u32>(&mut job, memory, count)?;
    }
    Ok(())
}

fn count_under_lock<T: Number + Integer>(job: &mut Job, memory: Memory, count: u64) -> Outcome {
    let (region, remotes) = job.expose(memory, 16)?;
    let (lock, guarded) = (remotes[0].at(0).of::<T>(), remotes[0].at(8));
    let (free, ours) = (T::of(0), T::of(job.rank as u64 + 1));
    for turn in 0..count {
        // A compare-swap takes it past the waiters, and races with the owner's set.
        if turn % 2 == 0 || job.context.compare_swap(lock, free, ours)? != free {
            assert_eq!(job.context.wait_then_set(lock, Compare::Equal, free, ours)?, free);
        }
        let mut value = [0; 8];
        job.context.get(guarded, &mut value)?;
        job.context.put(guarded, &(u64::from_ne_bytes(value) + 1).to_ne_bytes())?;
        job.context.fence()?;
        assert_eq!(job.context.swap(lock, free)?, ours);
    }
    job.settle()?;
    if job.rank == 0 {
        assert_eq!((region.load(0)?, region.load(8)?), (0, count * job.size as u64));
    }
    Ok(())
}

/// Rank 3 calls the others to rank 0's lock one by one, then opens it once for each.
fn one_wins_in_order_of_arrival(run: &Run) -> Outcome {
    const CALLED: usize = 8;
    const WINS: usize = 16;
    let mut job = Job::start(run)?;
    for (memory, order) in Memory::BOTH_PATHS.into_iter().zip([[2, 0, 1], [1, 2, 0]]) {
        let (region, remotes) = job.expose(memory, 24)?;
        let lock = remotes[0].at(0);
        warm_up(&mut job.context, lock)?;
        job.barrier()?;
        let context = &mut job.context;
        if job.rank == 3 {
            for (rank, count) in order.into_iter().zip(1..) {
                open(context, remotes[rank].at(CALLED))?;
                region.wait_until(CALLED, Compare::Equal, count, ())?;
                thread::sleep(PARKING);
            }
            for (rank, count) in order.into_iter().zip(1..) {
                open(context, lock)?;
                region.wait_until(WINS, Compare::AtLeast, count, ())?;
                thread::sleep(AFTERMATH);
                let found = (context.fetch(lock)?, region.load(WINS)?);
                assert_eq!(found, (TAKEN + rank as u64, count), "{memory:?}");
            }
        } else {
            region.wait_until(CALLED, Compare::Equal, OPEN, ())?;
            context.fetch_add(remotes[3].at(CALLED), 1)?;
            let ours = TAKEN + job.rank as u64;
            assert_eq!(context.wait_then_set(lock, Compare::Equal, OPEN, ours)?, OPEN);
            context.add(remotes[3].at(WINS), 1)?;
        }
        job.settle()?;
    }
    Ok(())
}

fn the_owner_does_not_jump_the_queue(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    let lock = remotes[0].at(0);
    warm_up(&mut job.context, lock)?;
    job.barrier()?;
    if job.rank == 0 {
        thread::sleep(PARKING);
        open(&mut job.context, lock)?;
        job.context.set_timeout(Some(AFTERMATH));
        assert_fails!(take(&mut job.context, lock), Error::TimedOut);
    } else {
        assert_eq!(take(&mut job.context, lock)?, OPEN);
    }
    Ok(job.barrier()?)
}

/// Ranks 1 and 2 take turns to count a word of rank 0 up.
fn while_the_owner_computes(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let count = run.count("turns", 20, 400) as u64;
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, 8)?;
        if job.rank == 0 {
            // A load drives no progress.
            while region.load(0)? < count {
                std::hint::spin_loop();
            }
        } else {
            for turn in (job.rank as u64 - 1..count).step_by(2) {
                let word = remotes[0].at(0);
                assert_eq!(
                    job.context.wait_then_set(word, Compare::AtLeast, turn, turn + 1)?,
                    turn
                );
            }
        }
        job.barrier()?;
    }
    Ok(())
}

/// Each round has a lock of its own, which stays open after a timeout, so a late set would show.
fn a_timeout_gives_certainty(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let rounds = run.count("rounds", 40, 300);
    for (memory, waiter) in [(Memory::Allocated, 1), (Memory::Vec, 0)] {
        let (region, remotes) = job.expose(memory, 8 + 8 * rounds)?;
        let mut expected = Vec::new();
        for round in 1..=rounds {
            let lock = remotes[0].at(8 * round);
            let moment = Duration::from_micros(random((job.rank, round)) % 4000);
            if job.rank == waiter {
                job.context.fetch_add(remotes[1 - waiter].at(0), 1)?;
                // Some rounds favour each side, whatever the machine's speed.
                job.context.set_timeout((round % 20 != 1).then_some(moment));
                let outcome = take(&mut job.context, lock);
                job.context.set_timeout(None);
                assert!(matches!(outcome, Ok(OPEN) | Err(Error::TimedOut)), "{outcome:?}");
                expected.push(if outcome.is_ok() { TAKEN } else { OPEN });
            } else {
                region.wait_until(0, Compare::Equal, round as u64, ())?;
                thread::sleep(if round % 20 == 2 { 3 * AFTERMATH } else { moment });
                open(&mut job.context, lock)?;
            }
            job.barrier()?;
        }
        if job.rank == waiter {
            assert!(expected.contains(&TAKEN) && expected.contains(&OPEN), "there was no race");
            thread::sleep(AFTERMATH);
            let mut found = vec![0; 8 * rounds];
            job.context.get(remotes[0].at(8), &mut found)?;
            let expected: Vec<_> = expected.into_iter().flat_map(u64::to_ne_bytes).collect();
            assert_same(&found, &expected, memory);
        }
        job.barrier()?;
    }
    Ok(())
}

fn the_region_is_deregistered(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, 8)?;
        let lock = remotes[0].at(0);
        warm_up(&mut job.context, lock)?;
        job.settle()?;
        let ending = thread::spawn(move || {
            thread::sleep(PARKING);
            region.deregister().map_err(Error::from)
        });
        // Parked at first, and then on a handle that is stale already.
        for _ in 0..2 {
            assert_fails!(take(&mut job.context, lock), Error::StaleHandle { rank: 0 });
        }
        let bytes = ending.join().expect("it does not panic")?;
        assert_eq!(bytes, (memory == Memory::Vec).then(|| vec![0; 8]));
    }
    job.greet(0)
}

/// All three are parked. The death withdraws the survivors' requests too.
fn a_waiter_is_killed(run: &Run) -> Outcome {
    const STEP: usize = 8;
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 16)?;
    let lock = remotes[0].at(0);
    warm_up(&mut job.context, lock)?;
    job.barrier()?;
    if job.rank == 2 {
        thread::spawn(die);
    }
    assert_fails!(take(&mut job.context, lock), Error::PeerDead { rank: 2 });
    assert_eq!(job.engine.acknowledge_deaths(), [2]);
    let (context, other) = (&mut job.context, remotes[1 - job.rank].at(STEP));
    if job.rank == 0 {
        region.wait_until(STEP, Compare::Equal, OPEN, ())?;
        open(context, lock)?;
        thread::sleep(AFTERMATH);
        assert_eq!(region.load(0)?, OPEN, "a request was left behind");
        open(context, other)?;
        region.wait_until(STEP, Compare::Equal, TAKEN, ())?;
        assert_eq!(region.load(0)?, TAKEN);
    } else {
        open(context, other)?;
        region.wait_until(STEP, Compare::Equal, OPEN, ())?;
        assert_eq!(take(context, lock)?, OPEN);
        context.add(other, TAKEN - OPEN)?;
    }
    Ok(())
}

fn the_owner_is_killed(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    let lock = remotes[0].at(0);
    warm_up(&mut job.context, lock)?;
    job.barrier()?;
    if job.rank == 0 {
        return die();
    }
    let started = Instant::now();
    assert_fails!(take(&mut job.context, lock), Error::PeerDead { rank: 0 });
    assert!(started.elapsed() < DEATH_IS_KNOWN_WITHIN, "told after {:?}", started.elapsed());
    assert_eq!(job.engine.acknowledge_deaths(), [0]);
    assert_fails!(take(&mut job.context, lock), Error::PeerDead { rank: 0 });
    Ok(())
}

fn refused_in_a_handler(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    region.store(0, OPEN)?;
    // Taken by the first call, since a handler that kept a context would keep the rank in the job.
    let (mut lent, (forward, outcomes)) = (Some(job.engine.context()?), mpsc::channel());
    let peers = job.self_and_ring();
    job.inbox.handler(0, move |_, _| {
        let mut context = lent.take().expect("only one notification");
        let outcomes = peers.map(|Peers { to, .. }| take(&mut context, remotes[to].at(0)));
        forward.send(outcomes).expect("the test is running");
    })?;
    job.barrier()?;
    job.context.send(job.ring().to, 0, &[])?;
    assert_eq!(job.poll_until(|| outcomes.try_recv().ok())?, [const { Err(Error::InHandler) }; 2]);
    job.settle()?;
    assert_eq!(region.load(0)?, OPEN);
    Ok(())
}
