//! Wide tags and metadata on puts and gets.

use tagwire::{Arrival, Get, MAX_IMMEDIATE_TAG, MAX_METADATA, Put, Rank};

use super::messages::{HANDLER, Listener, QUEUE};
use crate::case::{Case, DEFAULTS, NO_INLINE, Need, SERVICE_COPY, SHALLOW, SLEEP};
use crate::job::{Job, Memory, Peers};
use crate::outcome::Outcome;
use crate::pattern::{assert_holds, clear, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(arrives_with_its_transfer).under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(arrives_with_its_transfer).needs(Need::Full).under(&[NO_INLINE, SHALLOW, SLEEP]),
    ]
}

struct Transfer {
    arrival: Arrival,
    offset: usize,
    length: usize,
    tag: u64,
    metadata: usize,
}

impl Transfer {
    fn all() -> Vec<Self> {
        let shapes = [(8, 5), (0, MAX_IMMEDIATE_TAG), (300, u64::MAX), (9000, 1 << 32)];
        let (mut all, mut offset) = (Vec::new(), 0);
        for metadata in [0, 1, 32, 33, MAX_METADATA] {
            for (length, tag) in shapes {
                for arrival in [Arrival::Put, Arrival::Get] {
                    all.push(Self { arrival, offset, length, tag, metadata });
                    offset += length;
                }
            }
        }
        all
    }

    fn bytes(&self, author: Rank) -> Vec<u8> {
        pattern((author, self.offset), self.length)
    }

    fn metadata(&self, sender: Rank) -> Vec<u8> {
        pattern((sender, self.offset, self.tag), self.metadata)
    }
}

fn arrives_with_its_transfer(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let transfers = Transfer::all();
    let gets = || transfers.iter().filter(|it| it.arrival == Arrival::Get);
    let size = transfers.iter().map(|it| it.length).sum();
    let mut listener = Listener::new(&mut job, transfers.len())?;
    let (near, mut ended) = (job.engine.allocate(size)?, job.context.queue(0, transfers.len())?);
    let rounds = [QUEUE, HANDLER].map(|target| job.self_and_ring().map(|peers| (target, peers)));
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, size)?;
        for (target, Peers { to, from }) in rounds.concat() {
            [&region, &near].into_iter().for_each(clear);
            gets().try_for_each(|it| region.write(it.offset, &it.bytes(job.rank)))?;
            job.barrier()?;
            for it in &transfers {
                let (far, metadata) = (remotes[to].at(it.offset), it.metadata(job.rank));
                if it.arrival == Arrival::Put {
                    let bytes = it.bytes(job.rank);
                    job.insist(Put::new(far, &bytes).tagged(target, it.tag).metadata(&metadata))?;
                } else {
                    let get = Get::new(far, near.slice(it.offset, it.length)).metadata(&metadata);
                    job.insist(get.tagged(target, it.tag).on_completion(0, it.offset as u64))?;
                }
            }
            for it in &transfers {
                let (event, metadata) = job.poll_until(|| listener.take(target))?;
                assert_eq!((event.rank, event.tag, event.length), (from, it.tag, it.length));
                assert_eq!((event.arrival(), metadata), (Some(it.arrival), it.metadata(from)));
                if it.arrival == Arrival::Put {
                    assert_holds(&region, it.offset, &it.bytes(from), (memory, it.offset));
                }
            }
            for _ in gets() {
                let event = ended.wait(&mut job.context)?;
                let ends =
                    |it: &&Transfer| (it.offset as u64, it.tag) == (event.user_data, event.tag);
                let it = gets().find(ends).ok_or("the completion of no get")?;
                assert_eq!((event.rank, event.length, event.arrival()), (to, it.length, None));
                assert_holds(&near, it.offset, &it.bytes(to), (memory, it.offset));
            }
            listener.expect_no_more(&mut job)?;
            assert_eq!(ended.pop(), None);
        }
    }
    Ok(())
}
