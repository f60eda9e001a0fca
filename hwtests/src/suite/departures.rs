//! Ranks that die, end the job, or leave.

use std::time::{Duration, Instant};

use tagwire::{Atomic, Compare, Error, Get, Put, Rank, Signal};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, Need, SERVICE_COPY, SHALLOW, SLEEP};
use crate::child::{self, kill_self};
use crate::guest;
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, pattern, random};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let both_services = "cross_process_copy=false,nic_atomics=false";
    let in_guests = |case: Case| case.needs(Need::TwoNodes).needs(Need::Guest);
    vec![
        Case::new(a_leaf_is_killed).ranks(4).killing(3).under(&[DEFAULTS, both_services]),
        Case::new(the_root_is_killed).ranks(4).killing(0).under(&[DEFAULTS, SLEEP]),
        Case::new(operations_under_way_end_once)
            .ranks(2)
            .killing(1)
            .under(&[DEFAULTS, SERVICE_COPY]),
        // QEMU halts a guest that sends much to a port that is down.
        in_guests(Case::new(a_port_goes_down)).needs(Need::Full).under(&[SHALLOW]),
        in_guests(Case::new(the_link_is_cut)).once(),
        Case::new(ending_the_job).ranks(4).once(),
        Case::new(leaving_early).ranks(2).once(),
        Case::new(results_outlast_their_owner).ranks(2).under(&[DEFAULTS, CPU_ATOMICS]),
        Case::new(signalling_last_and_leaving).ranks(4).slow().under(&[DEFAULTS, CPU_ATOMICS]),
    ]
}

pub const DEATH_IS_KNOWN_WITHIN: Duration = Duration::from_secs(10);

/// Long enough for the others to be past the last barrier and at their work.
const PAUSE: Duration = Duration::from_millis(300);

pub fn die() -> Outcome {
    std::thread::sleep(PAUSE);
    kill_self()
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

enum Cut {
    PortOfNode1,
    Wire,
}

fn a_port_goes_down(run: &Run) -> Outcome {
    lose_the_other_node(run, Cut::PortOfNode1)
}

fn the_link_is_cut(run: &Run) -> Outcome {
    lose_the_other_node(run, Cut::Wire)
}

/// No socket closes, so only the silence tells. One rank only waits, one is in a barrier, and the
/// second of each node streams across the link. Afterwards each goes on with its neighbour.
fn lose_the_other_node(run: &Run, cut: Cut) -> Outcome {
    const LENGTH: usize = 5000;
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 16 + LENGTH)?;
    let (neighbour, opposite) = (job.rank ^ 1, job.rank ^ 2);
    let (near, far, lost) =
        (&remotes[neighbour], &remotes[opposite], [opposite & !1, opposite | 1]);
    let loses_port = matches!(cut, Cut::PortOfNode1) && run.node == Some(1);
    job.context.connect(opposite)?;
    job.barrier()?;
    if run.is_first_on_node() {
        std::thread::sleep(PAUSE);
        match cut {
            Cut::Wire => guest::impair_link("loss 100%")?,
            _ if loses_port => guest::change("ip link set eth0 down", "ip link set eth0 up")?,
            _ => {}
        }
    }
    // A stream stalls at the cut, so its rank keeps the time for both of its node.
    let mut last_accepted = None;
    let outcome = match job.rank {
        0 => job.inbox.counter(0)?.wait(1, ()).map(|_| ()),
        2 => job.barrier(),
        _ => std::iter::repeat_with(|| job.context.put(far.at(8), &[1; 8]))
            .try_for_each(|posted| posted.map(|()| last_accepted = Some(Instant::now()))),
    };
    // The device may give up before the heartbeats are missed.
    assert_fails!(
        outcome,
        Error::PeerDead { rank } | Error::ConnectionFailed { rank, .. } if lost.contains(rank),
    );
    while job.engine.acknowledge_deaths().len() < lost.len() {
        std::thread::sleep(Duration::from_millis(10));
    }
    for rank in lost {
        assert_eq!(job.context.put(remotes[rank].at(8), &[1]), Err(Error::PeerDead { rank }));
    }

    // An add goes through the owner's port, even within a node.
    let signal = if loses_port { Signal::set } else { Signal::add };
    job.context.put_signal(near.at(16), &pattern(job.rank, LENGTH), signal(near.at(0), 1))?;
    region.wait_until(0, Compare::Equal, 1, &mut job.context)?;
    assert_holds(&region, 16, &pattern(neighbour, LENGTH), neighbour);
    if !run.is_first_on_node() {
        let taken = last_accepted.ok_or("the stream never ran")?.elapsed();
        assert!(taken < DEATH_IS_KNOWN_WITHIN, "told after {taken:?}");
        // The other node must find out by itself, not from a socket once the link is back.
        std::thread::sleep(DEATH_IS_KNOWN_WITHIN - taken);
    }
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
            std::thread::sleep(PAUSE);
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

/// None of them asks for a completion, and the flush comes only when the owner has left.
fn results_outlast_their_owner(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let ((region, remotes), results) = (job.expose(Memory::Vec, 24)?, job.engine.allocate(24)?);
    region.write(0, &[7; 24])?;
    job.barrier()?;
    let old = u64::from_ne_bytes([7; 8]);
    if job.rank == 1 {
        region.wait_until(16, Compare::Equal, old + 1, ())?;
        // So that the answers are on their way.
        std::thread::sleep(PAUSE);
        return Ok(());
    }
    let far = &remotes[1];
    job.context.post(Get::new(far.at(0), results.slice(0, 8)))?;
    job.context.post(Atomic::fetch_add(far.at(8).of::<u32>(), 1).result_to(&results, 8))?;
    job.context.post(Atomic::fetch_add(far.at(16), 1).result_to(&results, 16))?;
    assert_fails!(results.wait_until(0, Compare::Equal, 1, ()), Error::PeerLeft { rank: 1 });
    job.context.flush()?;
    assert_holds(&results, 0, &[&[7; 12][..], &[0; 4], &[7; 8]].concat(), "the results");
    Ok(())
}

/// Each round is a job of new processes, with no flush or barrier at its end.
fn signalling_last_and_leaving(run: &Run) -> Outcome {
    for round in 0..run.repeats("jobs") {
        let status = child::wait_for(child::spawn(|| signal_and_leave(run, round)))?;
        assert_eq!(status.exit_status(), Some(0), "round {round}");
    }
    Ok(())
}

fn signal_and_leave(run: &Run, round: usize) -> Outcome {
    const LENGTH: usize = 20_000;
    let mut job = Job::start(run)?;
    let (Peers { to, from }, arrivals) = (job.ring(), job.inbox.counter(0)?);
    let (region, remotes) = job.expose(Memory::BOTH_PATHS[round / 3 % 2], 8 + LENGTH)?;
    let rank = job.rank;
    let dawdle =
        |step| std::thread::sleep(Duration::from_micros(random((rank, round, step)) % 3000));
    let (word, bytes) = (remotes[to].at(0), pattern((job.rank, round), LENGTH));
    let signal = [Signal::set(word, 1), Signal::add(word, 1), Signal::add_to_slot(0, 1)][round % 3];
    dawdle(0);
    job.context.post(Put::new(remotes[to].at(8), &bytes).signal(signal))?;
    match round % 3 {
        2 => arrivals.wait(1, &mut job.context)?,
        _ => region.wait_until(0, Compare::Equal, 1, &mut job.context)?,
    };
    assert_holds(&region, 8, &pattern((from, round), LENGTH), round);
    dawdle(1);
    Ok(())
}
