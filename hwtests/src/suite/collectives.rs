//! Barrier and allgather.

use std::time::Duration;

use tagwire::{Compare, Error, Result};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, NO_INLINE, OUT_OF_ORDER, SHALLOW};
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_same, pattern, random};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let of_size = |size| Case::new(barriers_and_allgathers).ranks(size);
    vec![
        [1, 2, 5].map(of_size).into(),
        of_size(3).under(&[DEFAULTS, NO_INLINE, SHALLOW, CPU_ATOMICS, OUT_OF_ORDER]),
        Case::new(resuming_after_a_timeout).ranks(3).once(),
    ]
}

fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match attempt() {
            Err(Error::WouldBlock) => std::thread::yield_now(),
            outcome => return outcome,
        }
    }
}

fn barriers_and_allgathers(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    let longest = run.count("bytes in the longest part", 100_003, 1_000_003);
    let lengths = [0, 1, 8, 1000, 16 << 10, longest];
    for round in 0..run.count("rounds", 6, 12) {
        let (engine, is_blocking) = (&job.engine, random(round).is_multiple_of(2));
        // One rank is late, and nobody may leave the barrier before it has counted itself.
        if round % job.size == job.rank {
            std::thread::sleep(Duration::from_millis(5));
        }
        remotes.iter().try_for_each(|remote| job.context.add(remote.at(0), 1))?;
        job.context.flush()?;
        if is_blocking {
            engine.barrier(())?
        } else {
            retry(|| engine.try_barrier())?
        }
        assert_eq!(region.load(0)?, ((round + 1) * job.size) as u64);

        let part = |rank: usize| pattern((rank, round), lengths[(rank + round) % lengths.len()]);
        let ours = part(job.rank);
        let all = if is_blocking {
            engine.allgather(&ours, ())?
        } else {
            retry(|| engine.try_allgather(&ours))?
        };
        assert_eq!(all.len(), job.size);
        for (rank, found) in all.iter().enumerate() {
            assert_same(found, &part(rank), (rank, round));
        }
    }
    Ok(())
}

fn resuming_after_a_timeout(run: &Run) -> Outcome {
    const BRIEF: Duration = Duration::from_millis(20);
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    let (engine, late, ours) = (&job.engine, job.size - 1, [job.rank as u8]);
    // The late rank comes only once every other has timed out.
    let mut meet = |time: u64| match job.rank == late {
        true => region.wait_until(0, Compare::AtLeast, time * late as u64, ()).map(|_| ()),
        false => job.context.add(remotes[late].at(0), 1).and_then(|()| job.context.flush()),
    };
    if job.rank != late {
        assert_fails!(engine.barrier(BRIEF), Error::TimedOut);
        assert_fails!(engine.try_barrier(), Error::WouldBlock);
        assert_fails!(engine.allgather(&ours, BRIEF), Error::Misuse(_));
    }
    meet(1)?;
    engine.barrier(())?;
    if job.rank != late {
        assert_fails!(engine.allgather(&ours, BRIEF), Error::TimedOut);
        assert_fails!(engine.try_allgather(&ours), Error::WouldBlock);
        assert_fails!(engine.barrier(BRIEF), Error::Misuse(_));
    }
    meet(2)?;
    assert_eq!(engine.allgather(&ours, ())?, [[0], [1], [2]]);
    Ok(job.settle()?)
}
