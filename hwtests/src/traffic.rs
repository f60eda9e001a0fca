//! Verified traffic between all pairs of ranks, for tests that vary what lies beneath it.

use tagwire::{Atomic, Get, Put, Rank, TARGETS};

use crate::job::{Job, Memory};
use crate::outcome::Outcome;
use crate::pattern::{assert_holds, pattern};

const ARRIVALS: tagwire::Target = TARGETS - 1;

/// For each length, each rank sends to every rank a put, a tagged put and a fetch-add. Then it gets
/// all its bytes back. A job can do this once.
pub fn all_to_all(job: &mut Job, lengths: &[usize]) -> Outcome {
    let (rank, size, rounds) = (job.rank, job.size, lengths.len());
    // A region holds the ticket word, then a share for each sender with two pieces for each round.
    let starts: Vec<usize> = (0..=rounds).map(|n| 2 * lengths[..n].iter().sum::<usize>()).collect();
    let share = starts[rounds];
    let place = |sender: Rank, round: usize| 8 + sender * share + starts[round];
    let pieces = |from: Rank, to: Rank, round| pattern((from, to, round), 2 * lengths[round]);
    // Every third tag is too wide for the immediate.
    let tag = |round: usize| (round as u64) << if round % 3 == 2 { 40 } else { 0 };

    let mut arrivals = job.inbox.queue(ARRIVALS, size * rounds + 1)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8 + size * share)?;
    let tickets = job.engine.allocate(8 * size * rounds)?;
    for (round, &length) in lengths.iter().enumerate() {
        for to in (rank..size).chain(0..rank) {
            let (far, start, bytes) = (&remotes[to], place(rank, round), pieces(rank, to, round));
            let (plain, tagged) = bytes.split_at(length);
            job.context.put(far.at(start), plain)?;
            job.context
                .post(Put::new(far.at(start + length), tagged).tagged(ARRIVALS, tag(round)))?;
            let ticket = 8 * (to * rounds + round);
            job.context.post(Atomic::fetch_add(far.at(0), 1).result_to(&tickets, ticket))?;
        }
    }
    let mut next = vec![0; size];
    for _ in 0..size * rounds {
        let event = arrivals.wait(&mut job.context)?;
        let (from, round) = (event.rank, next[event.rank]);
        assert_eq!((event.tag, event.length), (tag(round), lengths[round]), "from {from}");
        let tagged = &pieces(from, rank, round)[event.length..];
        assert_holds(&region, place(from, round) + event.length, tagged, (from, round));
        next[from] += 1;
    }
    job.settle()?;

    let copies = job.engine.allocate(region.len())?;
    for (peer, far) in remotes.iter().enumerate() {
        job.context.post(Get::new(far.at(place(rank, 0)), copies.slice(place(peer, 0), share)))?;
    }
    job.settle()?;
    for (peer, round) in (0..size).flat_map(|peer| (0..rounds).map(move |round| (peer, round))) {
        let start = place(peer, round);
        assert_holds(&region, start, &pieces(peer, rank, round), ("put", peer, round));
        assert_holds(&copies, start, &pieces(rank, peer, round), ("get", peer, round));
    }
    job.poll()?;
    assert_eq!((arrivals.pop(), region.load(0)?), (None, (size * rounds) as u64));

    let mut drawn = vec![0; tickets.len()];
    tickets.read(0, &mut drawn)?;
    let drawn = job.engine.allgather(&drawn, &mut job.context)?;
    let from_us = drawn.iter().flat_map(|all| &all.as_chunks().0[rank * rounds..][..rounds]);
    let mut given: Vec<_> = from_us.copied().map(u64::from_ne_bytes).collect();
    given.sort();
    assert!(given.into_iter().eq(0..(size * rounds) as u64), "a ticket was lost or given twice");
    Ok(())
}
