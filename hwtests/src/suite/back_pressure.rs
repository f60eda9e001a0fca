//! Full send queues, spent credits and full event queues lose and double nothing.

use std::time::Duration;

use tagwire::{Atomic, Error, Get, Put, Transport};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, NO_INLINE, Need, SHALLOW, SLEEP};
use crate::job::{Job, Memory, Peers};
use crate::outcome::Outcome;
use crate::pattern::{assert_holds, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(polling_only_when_refused).under(&[SHALLOW, NO_INLINE]),
        Case::new(flooding_a_sleeping_target).ranks(4).under(&[
            DEFAULTS,
            SHALLOW,
            CPU_ATOMICS,
            SLEEP,
        ]),
        Case::new(a_failure_among_full_queues)
            .ranks(4)
            .needs(Need::Device)
            .under(&[SHALLOW, DEFAULTS]),
        Case::new(room_is_never_overstated).under(&[DEFAULTS, SHALLOW]),
        Case::new(a_post_that_times_out_does_not_signal).ranks(2).once(),
    ]
}

fn polling_only_when_refused(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (Peers { to, from }, count) = (job.ring(), run.count("puts", 2000, 100_000));
    let (region, remotes) = job.expose(Memory::Allocated, 8 * (count + 1))?;
    let bytes = pattern(job.rank, region.len());
    for (index, word) in bytes.chunks(8).enumerate() {
        if index == count {
            // The last put is alone, so only the flush can ask for its completion.
            job.context.flush()?;
        }
        job.insist(Put::new(remotes[to].at(8 * index), word))?;
    }
    job.settle()?;
    assert_holds(&region, 0, &pattern(from, region.len()), from);

    // A put that went twice would not show, but an add does.
    let ((sum, sums), adds) = (job.expose(Memory::Allocated, 8)?, count as u64 / 10);
    (0..adds).try_for_each(|_| job.insist(Atomic::fetch_add(sums[to].at(0), 1)))?;
    job.settle()?;
    assert_eq!(sum.load(0)?, adds);
    Ok(())
}

/// A queue pair that fails reports all its requests at once, while the others' are still unpolled.
fn a_failure_among_full_queues(run: &Run) -> Outcome {
    const LENGTH: usize = 4096;
    const MOST: usize = 4096;
    let mut job = Job::start(run)?;
    let (mut ended, near) = (job.context.queue(0, MOST)?, job.engine.allocate(LENGTH)?);
    let (_live, living) = job.expose(Memory::Allocated, LENGTH)?;
    let (gone, stale) = job.expose(Memory::Allocated, LENGTH)?;
    gone.deregister()?;
    let is_far = |&rank: &usize| job.engine.transport_to(rank) == Ok(Transport::Verbs);
    let (peers, failing) = (Vec::from_iter((0..job.size).filter(is_far)), job.rank ^ 2);
    peers.iter().try_for_each(|&peer| job.context.connect(peer))?;
    job.barrier()?;

    let mut accepted = Vec::new();
    let others = peers.into_iter().filter(|&peer| peer != failing);
    for peer in others.chain([failing]) {
        let (depth, before) = (job.context.room(peer)?.requests, accepted.len());
        let first = if peer == failing { &stale[peer] } else { &living[peer] };
        let mut places = std::iter::once(first).chain(std::iter::repeat(&living[peer]));
        // A batch keeps the bad request from the device while the queue fills behind it.
        let refusal = job.context.batch(|batch| {
            places.try_for_each(|far| {
                let get = Get::new(far.at(0), &near).on_completion(0, accepted.len() as u64);
                batch.try_post(get).map(|()| accepted.push(peer))
            })
        });
        assert_eq!(refusal, Err(Error::WouldBlock));
        assert!(accepted.len() - before + 1 >= depth, "refused before the queue was full");
    }
    // Lets every completion arrive before the first poll.
    job.engine.barrier(())?;
    std::thread::sleep(Duration::from_millis(200));
    let mut events = Vec::new();
    for _ in &accepted {
        events.push(ended.wait(&mut job.context)?);
    }
    events.sort_by_key(|event| event.user_data);
    let failure = Err(Error::StaleHandle { rank: failing });
    for ((event, &peer), number) in events.iter().zip(&accepted).zip(0..) {
        let result = if peer == failing { failure.clone() } else { Ok(()) };
        assert_eq!((event.user_data, event.rank, event.result()), (number, peer, result));
    }
    assert_eq!((job.context.flush(), ended.pop()), (failure, None));
    job.context.get(living[failing].at(0), &mut [0; 8])?;
    job.greet(0)
}

fn flooding_a_sleeping_target(run: &Run) -> Outcome {
    const MOST_IN_FLIGHT: usize = 511;
    const CAPACITY: usize = 8;
    let mut job = Job::start(run)?;
    let count = run.count("tagged puts from each sender", 1300, 5120);
    let nap = Duration::from_millis(run.count("ms asleep", 200, 2000) as u64);
    let mut queue = job.inbox.queue(0, CAPACITY)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8 * count * job.size)?;
    let offset = |rank, index| 8 * (rank * count + index);
    // Every seventh tag is too wide for the immediate.
    let tag = |index: usize| (index as u64) << if index.is_multiple_of(7) { 40 } else { 0 };
    if job.rank == 0 {
        job.engine.barrier(())?;
        std::thread::sleep(nap);
        let mut next = vec![0; job.size];
        for _ in 0..(job.size - 1) * count {
            let event = queue.wait(())?;
            let index = next[event.rank];
            assert_eq!((event.tag, event.length), (tag(index), 8), "from {}", event.rank);
            assert_eq!(region.load(offset(event.rank, index))?, !tag(index));
            next[event.rank] += 1;
        }
        assert_eq!(next, [0, count, count, count]);
    } else {
        let (rank, mut was_held_up) = (job.rank, false);
        job.context.connect(0)?;
        for index in 0..count {
            let bytes = (!tag(index)).to_ne_bytes();
            let put = Put::new(remotes[0].at(offset(rank, index)), &bytes).tagged(0, tag(index));
            while let Err(error) = job.context.try_post(put) {
                assert_eq!(error, Error::WouldBlock);
                if !was_held_up && job.context.room(0)?.notifications == 0 {
                    assert!(index <= MOST_IN_FLIGHT + CAPACITY, "{index} were accepted and stored");
                    // Only notifications wait for the target to poll.
                    job.context.fetch_add(remotes[0].at(0), 1)?;
                    job.settle()?;
                    was_held_up = true;
                }
                job.poll()?;
            }
        }
        assert!(was_held_up, "a target that took nothing accepted {count} notifications");
    }
    job.settle()?;
    job.poll()?;
    assert_eq!(queue.pop(), None);
    assert_eq!(region.load(0)?, if job.rank == 0 { 3 } else { 0 });
    Ok(())
}

fn room_is_never_overstated(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (to, arrivals) = (job.ring().to, job.inbox.counter(0)?);
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    assert_eq!(job.context.room(to)?.notifications, 0, "not connected yet");
    job.context.connect(to)?;
    let (put, mut sent) = (Put::new(remotes[to].at(0), &[1; 8]).tagged(0, 0), 0);
    while sent < 1500 {
        let room = job.context.room(to)?;
        if room.requests >= 2 && room.notifications > 0 {
            job.context.try_post(put)?;
            sent += 1;
        } else {
            job.poll()?;
        }
    }
    job.settle()?;
    assert_eq!(arrivals.wait(sent, ())?, sent);
    Ok(())
}

fn a_post_that_times_out_does_not_signal(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let mut queue = job.inbox.queue(0, 1)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    let mut sent = 0_u64;
    if job.rank == 0 {
        job.context.connect(1)?;
        job.context.set_timeout(Some(Duration::from_millis(200)));
        let refusal = loop {
            match job.context.tagged_put(remotes[1].at(0), &[1; 8], 0, sent) {
                Ok(()) => sent += 1,
                Err(error) => break error,
            }
        };
        assert_eq!(refusal, Error::TimedOut);
        job.context.set_timeout(None);
    }
    let sent = job.gather(sent)?[0];
    if job.rank == 0 {
        job.context.tagged_put(remotes[1].at(0), &[], 0, u64::MAX)?;
    } else {
        for tag in (0..sent).chain([u64::MAX]) {
            assert_eq!(queue.wait(())?.tag, tag);
        }
    }
    Ok(job.settle()?)
}
