//! Full send queues, spent credits and full event queues lose and double nothing.

use std::time::Duration;

use tagwire::{Error, Put};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, NO_INLINE, SHALLOW, SLEEP};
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
    Ok(())
}

fn flooding_a_sleeping_target(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let count = run.count("tagged puts from each sender", 1300, 5120);
    let nap = Duration::from_millis(run.count("ms asleep", 200, 2000) as u64);
    let mut queue = job.inbox.queue(0, 8)?;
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
