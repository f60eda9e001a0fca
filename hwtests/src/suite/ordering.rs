//! Fence, flush, and timeouts that cancel nothing.

use std::time::Duration;

use tagwire::{Atomic, Compare, Error, Get, Put, Signal, Wait};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, OUT_OF_ORDER, SERVICE_COPY, SHALLOW};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, assert_same, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let paths = [DEFAULTS, SHALLOW, CPU_ATOMICS, OUT_OF_ORDER, SERVICE_COPY];
    vec![
        Case::new(fence_orders_puts_across_paths).under(&paths),
        Case::new(a_fenced_operation_needs_no_later_post).ranks(2).once(),
        Case::new(fence_orders_gets_and_atomics).under(&paths),
        Case::new(flush_shows_data_to_a_third_rank).ranks(4).under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(flushes_overlap).under(&[DEFAULTS, SHALLOW, SERVICE_COPY]),
        Case::new(timeouts_cancel_nothing).under(&[DEFAULTS, SERVICE_COPY]),
    ]
}

const LENGTH: usize = 40_000;

fn fence_orders_puts_across_paths(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (rounds, source) = (run.count("rounds", 3, 18) as u64, job.engine.allocate(LENGTH)?);
    for memories @ (memory, flag_memory) in Memory::pairs_of_paths() {
        let ((region, data), (flag, flags)) =
            (job.expose(memory, LENGTH)?, job.expose(flag_memory, 8)?);
        let mut raised = 0;
        for round in 0..rounds {
            for (turn, Peers { to, from }) in job.turns().into_iter().enumerate() {
                let bytes = pattern((memories, round, turn), LENGTH);
                if let Some(to) = to {
                    source.write(0, &bytes)?;
                    job.insist(Put::new(data[to].at(0), &source))?;
                    job.context.fence()?;
                    let (flag, next) = (flags[to].at(0), 2 * round + 1 + u64::from(turn == 2));
                    match round % 3 {
                        0 => job.context.put(flag, &next.to_ne_bytes())?,
                        1 => job.context.add(flag, 1)?,
                        _ => job.context.put_signal(flag, &[], Signal::set(flag, next))?,
                    }
                }
                if from.is_some() {
                    raised += 1;
                    flag.wait_until(0, Compare::Equal, raised, &mut job.context)?;
                    assert_holds(&region, 0, &bytes, (memories, round, from));
                }
                job.settle()?;
            }
        }
    }
    Ok(())
}

fn fence_orders_gets_and_atomics(run: &Run) -> Outcome {
    const WORD: usize = LENGTH - 8;
    let mut job = Job::start(run)?;
    let (rounds, near) = (run.count("rounds", 2, 20), job.engine.allocate(LENGTH + 8)?);
    for memory in Memory::BOTH_PATHS {
        let (_region, remotes) = job.expose(memory, LENGTH)?;
        for Peers { to, .. } in job.self_and_ring() {
            let (context, start, word) =
                (&mut job.context, remotes[to].at(0), remotes[to].at(WORD));
            for round in 0..rounds {
                let mut bytes = pattern((to, round), LENGTH);
                // Each step touches the last word, so any swap of two shows in a result.
                context.put(start, &bytes)?;
                context.fence()?;
                context.post(Get::new(start, near.slice(0, LENGTH)))?;
                context.fence()?;
                context.put(word, &10_u64.to_ne_bytes())?;
                context.fence()?;
                context.post(Atomic::fetch_add(word, 1).result_to(&near, LENGTH))?;
                context.fence()?;
                context.put(word, &20_u64.to_ne_bytes())?;
                context.fence()?;
                context.add(word, 2)?;
                context.fence()?;
                let mut last = [0; 8];
                context.get(word, &mut last)?;
                context.flush()?;
                bytes.extend(10_u64.to_ne_bytes());
                assert_holds(&near, 0, &bytes, (memory, to, round));
                assert_eq!(u64::from_ne_bytes(last), 22, "{memory:?} at {to}");
            }
            job.barrier()?;
        }
    }
    Ok(())
}

fn flush_shows_data_to_a_third_rank(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let rounds = run.count("rounds", 4, 50) as u64;
    for memory in Memory::BOTH_PATHS {
        // Across two nodes, first the put and then the get crosses between them.
        for [writer, owner, reader] in [[0, 2, 3], [0, 1, 2]] {
            let ((_region, data), (flag, flags)) =
                (job.expose(memory, LENGTH)?, job.expose(Memory::Allocated, 8)?);
            let tell = |job: &mut Job, rank: usize| job.context.add(flags[rank].at(0), 1);
            for round in 1..=rounds {
                let bytes = pattern(round, LENGTH);
                if job.rank == writer {
                    job.context.put(data[owner].at(0), &bytes)?;
                    job.context.flush()?;
                    tell(&mut job, reader)?;
                    flag.wait_until(0, Compare::Equal, round, &mut job.context)?;
                } else if job.rank == reader {
                    let mut found = vec![0; LENGTH];
                    flag.wait_until(0, Compare::Equal, round, &mut job.context)?;
                    job.context.get(data[owner].at(0), &mut found)?;
                    assert_same(&found, &bytes, (memory, owner, round));
                    tell(&mut job, writer)?;
                }
            }
            job.settle()?;
        }
    }
    Ok(())
}

fn flushes_overlap(run: &Run) -> Outcome {
    const PARTS: usize = 4;
    let mut job = Job::start(run)?;
    let to = job.ring().to;
    for memory in Memory::BOTH_PATHS {
        let ((region, remotes), near) =
            (job.expose(memory, LENGTH)?, job.engine.allocate(PARTS * LENGTH)?);
        region.write(0, &pattern(job.rank, LENGTH))?;
        job.barrier()?;
        let mut flushes = Vec::new();
        for offset in (0..near.len()).step_by(LENGTH) {
            job.insist(Get::new(remotes[to].at(0), near.slice(offset, LENGTH)))?;
            flushes.push((offset, job.context.start_flush()));
        }
        for &(offset, flush) in &flushes {
            while !job.context.test_flush(flush)? {
                std::thread::yield_now();
            }
            assert_holds(&near, offset, &pattern(to, LENGTH), (memory, offset));
        }
        assert!(job.context.test_flush(flushes[0].1)?, "a finished flush stays finished");
        job.barrier()?;
    }
    Ok(())
}

fn timeouts_cancel_nothing(run: &Run) -> Outcome {
    const BRIEF: Duration = Duration::from_millis(10);
    const LONG: usize = 1 << 20;
    let mut job = Job::start(run)?;
    let Peers { to, from } = job.ring();
    let (counter, mut queue) = (job.inbox.counter(0)?, job.inbox.queue(1, 4)?);
    let ((region, remotes), source) =
        (job.expose(Memory::Vec, LONG + 8)?, job.engine.allocate(LONG)?);
    let wait = Wait::default().driving(&mut job.context).timeout(BRIEF);
    assert_fails!(region.wait_until(LONG, Compare::Equal, 1, wait), Error::TimedOut);
    assert_fails!(counter.wait(1, BRIEF), Error::TimedOut);
    assert_fails!(queue.wait(BRIEF), Error::TimedOut);
    job.barrier()?;

    source.write(0, &pattern(job.rank, LONG))?;
    let far = &remotes[to];
    job.insist(Put::new(far.at(0), &source).signal(Signal::set(far.at(LONG), 1)))?;
    job.context.set_timeout(Some(Duration::ZERO));
    while let Err(error) = job.context.flush() {
        assert_eq!(error, Error::TimedOut);
        std::thread::yield_now();
    }
    job.context.set_timeout(None);
    job.context.tagged_put(far.at(0), &[], 0, 0)?;
    job.context.tagged_put(far.at(0), &[], 1, 9)?;
    job.settle()?;
    region.wait_until(LONG, Compare::Equal, 1, ())?;
    assert_holds(&region, 0, &pattern(from, LONG), from);
    assert_eq!((counter.wait(1, ())?, queue.wait(())?.tag), (1, 9));
    Ok(())
}

/// The fence races with the reply that it waits for, and nothing is posted behind it.
fn a_fenced_operation_needs_no_later_post(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    let word = remotes[job.ring().to].at(0);
    for round in 1..=run.count("rounds", 500, 20_000) as u64 {
        job.context.add(word, 1)?;
        job.context.fence()?;
        (0..round % 600).for_each(|_| std::hint::spin_loop());
        let mut seen = [0; 8];
        job.context.get(word, &mut seen)?;
        assert_eq!(u64::from_ne_bytes(seen), round);
    }
    Ok(job.barrier()?)
}
