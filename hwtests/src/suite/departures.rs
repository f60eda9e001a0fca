//! Ranks that die, end the job, or leave.

use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{getpid, kill_process};
use tagwire::{Compare, Error, Get, Put, Rank, Signal};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, Need, SERVICE_COPY, SLEEP};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, pattern, random};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let both_services = "cross_process_copy=false,nic_atomics=false";
    vec![
        Case::new(a_leaf_is_killed).ranks(4).killing(3).under(&[DEFAULTS, both_services]),
        Case::new(the_root_is_killed).ranks(4).killing(0).under(&[DEFAULTS, SLEEP]),
        Case::new(operations_under_way_end_once)
            .ranks(2)
            .killing(1)
            .under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(the_link_is_cut).ranks(2).needs(Need::TwoNodes).needs(Need::Guest).once(),
        Case::new(ending_the_job).ranks(4).once(),
        Case::new(leaving_early).ranks(2).once(),
        Case::new(signalling_last_and_leaving).ranks(4).slow().under(&[DEFAULTS, CPU_ATOMICS]),
    ]
}

pub const DEATH_IS_KNOWN_WITHIN: Duration = Duration::from_secs(10);

/// Waits first, so that the others are past the last barrier and at their work.
pub fn die() -> Outcome {
    std::thread::sleep(Duration::from_millis(300));
    kill_process(getpid(), rustix::process::Signal::KILL)?;
    unreachable!("SIGKILL cannot be caught")
}

fn a_leaf_is_killed(run: &Run) -> Outcome {
    outlive(run, 3)
}

fn the_root_is_killed(run: &Run) -> Outcome {
    outlive(run, 0)
}

/// Of the others, one streams to the victim, one only waits, and one is in a barrier.
fn outlive(run: &Run, victim: Rank) -> Outcome {
    const LENGTH: usize = 5000;
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Vec, 16 + LENGTH)?;
    let survivors: Vec<_> = (0..job.size).filter(|&rank| rank != victim).collect();
    let Some(role) = survivors.iter().position(|&rank| rank == job.rank) else { return die() };
    let (started, dead) = (Instant::now(), Error::PeerDead { rank: victim });
    let (far, bytes) = (&remotes[victim], pattern(job.rank, LENGTH));
    let outcome = match role {
        0 => std::iter::repeat_with(|| job.context.put(far.at(16), &bytes)).collect(),
        1 => region.wait_until(8, Compare::NotEqual, 0, ()).map(|_| ()),
        _ => job.barrier(),
    };
    assert_eq!(outcome, Err(dead.clone()));
    assert!(started.elapsed() < DEATH_IS_KNOWN_WITHIN, "told after {:?}", started.elapsed());

    assert_eq!(job.context.progress(), Err(dead.clone()));
    assert_eq!(job.engine.acknowledge_deaths(), [victim]);
    // The stream's last puts may have been accepted and lost.
    if let Err(error) = job.context.flush() {
        assert_eq!((role, error), (0, dead.clone()));
    }
    assert_eq!(job.context.put(far.at(16), &[1]), Err(dead.clone()));
    assert_eq!(job.barrier(), Err(dead));

    let (next, previous) = (&remotes[survivors[(role + 1) % 3]], survivors[(role + 2) % 3]);
    job.context.put_signal(next.at(16), &bytes, Signal::add(next.at(0), 1))?;
    region.wait_until(0, Compare::Equal, 1, &mut job.context)?;
    assert_holds(&region, 16, &pattern(previous, LENGTH), previous);
    Ok(job.context.flush()?)
}

fn operations_under_way_end_once(run: &Run) -> Outcome {
    const LENGTH: usize = 20_000;
    let mut job = Job::start(run)?;
    let ((_region, remotes), near) =
        (job.expose(Memory::Vec, LENGTH)?, job.engine.allocate(LENGTH)?);
    if job.rank == 1 {
        return die();
    }
    let (mut queue, dead) = (job.context.queue(0, 64)?, Error::PeerDead { rank: 1 });
    let (mut accepted, mut ended) = (0, Vec::new());
    let error = loop {
        match job.context.try_post(Get::new(remotes[1].at(0), &near).on_completion(0, accepted)) {
            Ok(()) => accepted += 1,
            Err(Error::WouldBlock) => drop(job.poll()),
            Err(error) => break error,
        }
        ended.extend(std::iter::from_fn(|| queue.pop()));
    };
    assert_eq!((&error, job.engine.acknowledge_deaths()), (&dead, vec![1]));
    while ended.len() < accepted as usize {
        ended.push(queue.wait(&mut job.context)?);
    }
    job.poll()?;
    assert_eq!(queue.pop(), None);
    assert!(
        ended.iter().all(|event| event.result().is_ok() || event.result() == Err(dead.clone()))
    );
    ended.sort_by_key(|event| event.user_data);
    assert!(ended.iter().map(|event| event.user_data).eq(0..accepted));
    near.deregister()?;
    Ok(())
}

/// No socket closes, so only the silence tells.
fn the_link_is_cut(run: &Run) -> Outcome {
    let set_link = |state| -> Outcome {
        assert!(Command::new("ip").args(["link", "set", "eth0", state]).status()?.success());
        Ok(())
    };
    let mut job = Job::start(run)?;
    let (region, _remotes) = job.expose(Memory::Allocated, 8)?;
    job.greet(0)?;
    if job.rank == 1 {
        std::thread::sleep(Duration::from_millis(300));
        set_link("down")?;
    }
    let started = Instant::now();
    let outcome = region.wait_until(0, Compare::Equal, 1, DEATH_IS_KNOWN_WITHIN);
    if job.rank == 1 {
        // Rank 0 must find out by itself, not from a socket that we close.
        std::thread::sleep(DEATH_IS_KNOWN_WITHIN.saturating_sub(started.elapsed()));
        set_link("up")?;
    }
    assert_eq!(outcome, Err(Error::PeerDead { rank: 1 - job.rank }));
    Ok(())
}

fn ending_the_job(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 16)?;
    // Never dropped: a rank that hears the news later would find it stale first.
    let region = std::mem::ManuallyDrop::new(region);
    let ended = Err(Error::JobEnded { rank: 3, status: 42 });
    let outcome = match job.rank {
        0 => job.barrier(),
        1 => region.wait_until(8, Compare::NotEqual, 0, ()).map(|_| ()),
        2 => std::iter::repeat_with(|| job.context.put(remotes[1].at(0), &[1; 8])).collect(),
        _ => {
            std::thread::sleep(Duration::from_millis(300));
            job.engine.end_job(42)?;
            job.barrier()
        }
    };
    assert_eq!(outcome, ended);
    assert_eq!(job.context.put(remotes[job.rank].at(0), &[1]), ended);
    assert_eq!(job.context.flush(), ended);
    Ok(())
}

fn leaving_early(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    if job.rank == 0 {
        assert_fails!(job.barrier(), Error::PeerLeft { rank: 1 });
        assert_fails!(job.context.put(remotes[1].at(0), &[1]), Error::PeerLeft { rank: 1 });
        assert_fails!(region.wait_until(0, Compare::Equal, 1, ()), Error::PeerLeft { rank: 1 });
        assert_eq!(job.engine.acknowledge_deaths(), []);
    }
    Ok(())
}

/// Each round is a job of its own, with no flush or barrier at its end.
fn signalling_last_and_leaving(run: &Run) -> Outcome {
    const LENGTH: usize = 20_000;
    for round in 0..run.repeats("jobs") {
        let mut job = Job::start(run)?;
        let (Peers { to, from }, arrivals) = (job.ring(), job.inbox.counter(0)?);
        let (region, remotes) = job.expose(Memory::BOTH_PATHS[round / 3 % 2], 8 + LENGTH)?;
        let rank = job.rank;
        let dawdle =
            |step| std::thread::sleep(Duration::from_micros(random((rank, round, step)) % 3000));
        let (word, bytes) = (remotes[to].at(0), pattern((job.rank, round), LENGTH));
        let signal =
            [Signal::set(word, 1), Signal::add(word, 1), Signal::add_to_slot(0, 1)][round % 3];
        dawdle(0);
        job.context.post(Put::new(remotes[to].at(8), &bytes).signal(signal))?;
        match round % 3 {
            2 => arrivals.wait(1, &mut job.context)?,
            _ => region.wait_until(0, Compare::Equal, 1, &mut job.context)?,
        };
        assert_holds(&region, 8, &pattern((from, round), LENGTH), round);
        dawdle(1);
    }
    Ok(())
}
