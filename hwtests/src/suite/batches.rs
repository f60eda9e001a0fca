//! After a batch, everything is as if posted without one.

use tagwire::{Atomic, Compare, Error, Get, Put, Signal};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, NIC_SETS, NO_INLINE, SERVICE_COPY, SHALLOW};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let settings = [DEFAULTS, NO_INLINE, SHALLOW, CPU_ATOMICS, SERVICE_COPY];
    vec![
        Case::new(mixed_operations_to_several_peers).under(&settings),
        Case::new(its_end_rings_the_doorbell).under(&[NIC_SETS[0]]),
    ]
}

fn mixed_operations_to_several_peers(run: &Run) -> Outcome {
    const COUNT: usize = 100;
    const PIECE: usize = 24;
    const PART: usize = COUNT * PIECE;
    const SUM: usize = 3 * PART;
    let mut job = Job::start(run)?;
    let (peers, mut queue) = (job.self_and_ring(), job.inbox.queue(0, 2 * COUNT)?);
    for memory in Memory::BOTH_PATHS {
        let ((region, remotes), near) =
            (job.expose(memory, SUM + 8)?, job.engine.allocate(2 * PART)?);
        let bytes = pattern(job.rank, PART);
        region.write(2 * PART, &bytes)?;
        job.barrier()?;
        job.context.batch(|batch| -> Outcome {
            for (index, piece) in bytes.chunks(PIECE).enumerate() {
                for (part, Peers { to, .. }) in peers.into_iter().enumerate() {
                    let (far, offset) = (&remotes[to], part * PART + index * PIECE);
                    // One buffer, reused at once: a batch must copy what it holds.
                    let mut buffer = [0; PIECE];
                    buffer.copy_from_slice(piece);
                    batch.put(far.at(offset), &buffer[..8])?;
                    batch
                        .post(Put::new(far.at(offset + 8), &buffer[8..]).tagged(0, index as u64))?;
                    std::hint::black_box(&mut buffer).fill(0);
                    batch.post(Get::new(
                        far.at(2 * PART + index * PIECE),
                        near.slice(offset, PIECE),
                    ))?;
                    batch.post(Atomic::fetch_add(far.at(SUM), 1))?;
                    assert_fails!(batch.put(far.at(SUM + 8), &[1]), Error::OutOfRange { .. });
                }
            }
            Ok(())
        })?;
        job.settle()?;
        let mut next = vec![0; job.size];
        for _ in 0..2 * COUNT {
            let event = queue.wait(())?;
            assert_eq!((event.tag, event.length), (next[event.rank], PIECE - 8));
            next[event.rank] += 1;
        }
        for (part, Peers { to, from }) in peers.into_iter().enumerate() {
            assert_holds(&region, part * PART, &pattern(from, PART), (memory, from));
            assert_holds(&near, part * PART, &pattern(to, PART), (memory, to));
        }
        assert_eq!(region.load(SUM)?, 2 * COUNT as u64);
    }
    Ok(())
}

fn its_end_rings_the_doorbell(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let Peers { to, from } = job.ring();
    let (region, remotes) = job.expose(Memory::Allocated, 16)?;
    let far = &remotes[to];
    job.context.connect(to)?;
    for round in 1..=3 {
        let bytes = pattern((job.rank, round), 8);
        let put = Put::new(far.at(8), &bytes).signal(Signal::set(far.at(0), round));
        job.context.batch(|batch| batch.try_post(put))?;
        // Nobody drives a context until every signal has come.
        region.wait_until(0, Compare::Equal, round, ())?;
        assert_holds(&region, 8, &pattern((from, round), 8), round);
        job.engine.barrier(())?;
    }
    Ok(job.settle()?)
}
