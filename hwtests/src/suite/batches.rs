//! After a batch, everything is as if posted without one.

use tagwire::{Arrival, Atomic, Compare, Error, Get, MAX_MESSAGE, Message, Put, Signal};

use super::messages::{HANDLER, Listener};
use crate::case::{CPU_ATOMICS, Case, DEFAULTS, NIC_SETS, NO_INLINE, Need, SERVICE_COPY, SHALLOW};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, assert_same, pattern, random};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let settings = [DEFAULTS, NO_INLINE, SHALLOW, CPU_ATOMICS, SERVICE_COPY];
    vec![
        Case::new(mixed_operations_to_several_peers).under(&settings),
        Case::new(its_end_rings_the_doorbell).under(&[NIC_SETS[0]]),
        Case::new(packed_messages).under(&[DEFAULTS]),
        Case::new(packed_messages).needs(Need::Full).under(&[NO_INLINE, SHALLOW]),
        Case::new(merged_puts).under(&[DEFAULTS]),
        Case::new(merged_puts).needs(Need::Full).under(&[NO_INLINE, SHALLOW]),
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

/// Mostly short messages, which share requests, among long ones and tagged puts, which do not.
fn packed_messages(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (count, peers) = (run.count("messages", 700, 20_000), job.self_and_ring());
    let (mut listener, sent) = (Listener::new(&mut job, 1)?, job.context.counter(0)?);
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    let shape = |index: usize| match random(index) % 100 {
        0 => (Arrival::Message, MAX_MESSAGE - index % 5000),
        1..4 => (Arrival::Put, 0),
        length => (Arrival::Message, length as usize % 40),
    };
    let (rank, mut awaited) = (job.rank, 0);
    for indices in [0..1, 1..3, 3..count] {
        job.context.batch(|batch| -> Outcome {
            for (index, Peers { to, .. }) in indices.clone().flat_map(|it| peers.map(|p| (it, p))) {
                let ((arrival, length), tag) = (shape(index), index as u64);
                let bytes = pattern((rank, index), length);
                let message = Message::new(to, HANDLER, &bytes).tag(tag);
                match arrival {
                    Arrival::Put => {
                        batch.post(Put::new(remotes[to].at(0), &[1]).tagged(HANDLER, tag))?
                    }
                    _ if index % 50 == 49 => {
                        awaited += 1;
                        batch.post(message.on_completion(0, 0))?
                    }
                    _ => batch.post(message)?,
                }
            }
            Ok(())
        })?;
        let mut next = vec![indices.start; job.size];
        for _ in 0..2 * indices.len() {
            let (event, bytes) = job.poll_until(|| listener.take(HANDLER))?;
            let (index, (arrival, length)) = (next[event.rank], shape(next[event.rank]));
            assert_eq!((event.tag, event.arrival()), (index as u64, Some(arrival)));
            assert_same(&bytes, &pattern((event.rank, index), length), (event.rank, index));
            next[event.rank] += 1;
        }
        listener.expect_no_more(&mut job)?;
        assert_eq!(sent.value(), awaited);
    }
    Ok(())
}

/// Runs of adjacent puts, broken by gaps, by long puts, by signals and by a change of region.
fn merged_puts(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (mut puts, mut size, mut which) = (Vec::new(), 8, 0);
    for index in 0..run.count("puts", 400, 10_000) {
        let dice = random(index) % 64;
        size += usize::from(dice == 0);
        which ^= usize::from(dice == 1);
        let length = random(!index) as usize % if dice == 2 { 500 } else { 20 };
        puts.push((which, size..size + length, dice));
        size += length;
    }
    let (bytes, near) = (pattern(job.rank, size), job.engine.allocate(size)?);
    near.write(0, &bytes)?;
    for memory in Memory::BOTH_PATHS {
        let exposed = [job.expose(memory, size)?, job.expose(memory, size)?];
        for Peers { to, from } in job.self_and_ring() {
            let mut images = [0, 1].map(|_| [vec![0; 8], pattern(memory, size - 8)].concat());
            exposed.iter().try_for_each(|(region, _)| region.write(0, &images[0]))?;
            job.barrier()?;
            // A run also goes on from one batch into the next.
            for some in puts.chunks(150) {
                job.context.batch(|batch| -> Outcome {
                    for (which, range, dice) in some.iter().cloned() {
                        let far = &exposed[which].1[to];
                        let (place, piece) = (far.at(range.start), &bytes[range.clone()]);
                        match dice {
                            3 => batch
                                .post(Put::new(place, piece).signal(Signal::add(far.at(0), 1)))?,
                            4..12 => batch.put(place, near.slice(range.start, range.len()))?,
                            _ => batch.put(place, piece)?,
                        }
                        if range.end == size {
                            assert_fails!(batch.put(far.at(size), &[1]), Error::OutOfRange { .. });
                        }
                    }
                    Ok(())
                })?;
            }
            job.settle()?;
            let theirs = pattern(from, size);
            for (which, range, dice) in puts.iter().cloned() {
                images[which][range.clone()].copy_from_slice(&theirs[range]);
                images[which][0] += u8::from(dice == 3);
            }
            for ((region, _), image) in exposed.iter().zip(&images) {
                assert_holds(region, 0, image, (memory, from));
            }
        }
    }
    Ok(())
}
