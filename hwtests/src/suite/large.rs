//! Transfers that are too long for one work request, or for 32 bits.

use tagwire::{Get, Put, Region};

use crate::case::{Case, Need};
use crate::job::{Job, Memory};
use crate::outcome::Outcome;
use crate::pattern::{assert_same, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let pair = |case: Case| case.ranks(2).slow();
    vec![
        pair(Case::new(around_max_message))
            .needs(Need::Device)
            .needs(Need::FullIfMessagesAreLong)
            .once(),
        pair(Case::new(beyond_2_gib)).needs(Need::Full).once(),
        pair(Case::new(beyond_4_gib)).needs(Need::Full).once(),
        pair(Case::new(user_memory_in_several_system_calls))
            .needs(Need::SharedMemory)
            .needs(Need::OneNode)
            .once(),
    ]
}

fn around_max_message(run: &Run) -> Outcome {
    let job = Job::start(run)?;
    let own = job.engine.nic().ok_or("no device")?.port.max_message;
    let limit = job.gather(own as u64)?[0] as usize;
    there_and_back(job, Memory::Allocated, &[limit - 1, limit, limit + 1])
}

fn beyond_2_gib(run: &Run) -> Outcome {
    there_and_back(Job::start(run)?, Memory::Allocated, &[(2 << 30) + 1])
}

fn beyond_4_gib(run: &Run) -> Outcome {
    there_and_back(Job::start(run)?, Memory::Allocated, &[(4 << 30) + 1])
}

fn user_memory_in_several_system_calls(run: &Run) -> Outcome {
    there_and_back(Job::start(run)?, Memory::Vec, &[(64 << 20) + 1])
}

/// Rank 0 puts each of the rising lengths to rank 1, then gets other bytes back. Each rank has one
/// region, to fit a guest's memory.
fn there_and_back(mut job: Job, memory: Memory, lengths: &[usize]) -> Outcome {
    const TAG: u64 = 7;
    let (mut arrived, mut ended) = (job.inbox.queue(0, 4)?, job.context.queue(0, 4)?);
    let (region, remotes) = job.expose(memory, lengths.iter().max().ok_or("no lengths")? + 1)?;
    let summary = |event: tagwire::Event| (event.result(), event.rank, event.tag, event.length);
    for &length in lengths {
        let (there, back) = (Tiles::new(length, 0), Tiles::new(length, 1));
        let (near, far) = (region.slice(0, length), remotes[1].at(0));
        if job.rank == 0 {
            there.fill(&region)?;
            job.insist(Put::new(far, near).tagged(0, TAG).on_completion(0, 0))?;
            assert_eq!(summary(ended.wait(&mut job.context)?), (Ok(()), 1, TAG, length));
            job.barrier()?;
            job.insist(Get::new(far, near).tag(TAG).on_completion(0, 0))?;
            assert_eq!(summary(ended.wait(&mut job.context)?), (Ok(()), 1, TAG, length));
            back.check(&region)?;
        } else {
            assert_eq!(summary(arrived.wait(())?), (Ok(()), 0, TAG, length));
            there.check(&region)?;
            back.fill(&region)?;
            job.barrier()?;
        }
        job.settle()?;
        job.poll()?;
        assert_eq!((arrived.pop(), ended.pop()), (None, None));
    }
    Ok(())
}

/// A pattern as fast as a copy. The tile's length is prime, so no power of two maps it to itself.
struct Tiles {
    tile: Vec<u8>,
    length: usize,
}

impl Tiles {
    const TILE: usize = 65_521;

    fn new(length: usize, seed: u8) -> Self {
        Self { tile: pattern((length, seed), Self::TILE), length }
    }

    /// From the end, where a signal that came too early would show.
    fn places(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let offsets = (0..self.length).step_by(Self::TILE).rev();
        offsets.map(|offset| (offset, &self.tile[..Self::TILE.min(self.length - offset)]))
    }

    fn fill(&self, region: &Region) -> tagwire::Result<()> {
        self.places().try_for_each(|(offset, tile)| region.write(offset, tile))
    }

    fn check(&self, region: &Region) -> Outcome {
        let mut found = vec![0; Self::TILE];
        for (offset, tile) in self.places().chain([(self.length, &[0][..])]) {
            region.read(offset, &mut found[..tile.len()])?;
            assert_same(&found[..tile.len()], tile, (self.length, offset));
        }
        Ok(())
    }
}
