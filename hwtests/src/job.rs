//! A rank's view of its test: the engine, one context, and the steps that most tests share.

use std::ptr::NonNull;

use tagwire::{
    Compare, Context, Engine, Error, Inbox, Operation, Rank, Region, RegionOptions, Remote, Result,
    Signal,
};

use crate::outcome::Outcome;
use crate::pattern::{assert_holds, pattern};
use crate::run::Run;

pub struct Job {
    /// It sends to the last inbox, so that a setting of several is put to use.
    pub context: Context,
    pub inbox: Inbox,
    pub engine: Engine,
    pub rank: Rank,
    pub size: usize,
}

/// Where a region's memory comes from, which decides the path to it.
#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Memory {
    Allocated,
    Private,
    Vec,
    Raw,
}

impl Memory {
    pub const ALL: [Self; 4] = [Self::Allocated, Self::Private, Self::Vec, Self::Raw];
    /// One that a peer on this node can map, and one that it cannot.
    pub const BOTH_PATHS: [Self; 2] = [Self::Allocated, Self::Vec];

    pub fn pairs_of_paths() -> impl Iterator<Item = (Self, Self)> {
        Self::BOTH_PATHS.into_iter().flat_map(|first| Self::BOTH_PATHS.map(|other| (first, other)))
    }
}

/// The rank that this one sends to, and the one that sends to it.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Peers<T = Rank> {
    pub to: T,
    pub from: T,
}

impl Job {
    /// Joins the job, and checks that every peer is reached by the transport under test.
    pub fn start(run: &Run) -> Outcome<Self> {
        let engine = Engine::start()?;
        let (rank, size) = (engine.rank(), engine.size());
        for peer in 0..size {
            assert_eq!(engine.transport_to(peer)?, run.transport_between([rank, peer], size));
        }
        Self::of(engine)
    }

    pub fn of(engine: Engine) -> Outcome<Self> {
        let (rank, size) = (engine.rank(), engine.size());
        let last = engine.settings().inboxes - 1;
        let (context, inbox) = (engine.context_for(last)?, engine.inbox(last)?);
        Ok(Self { context, inbox, engine, rank, size })
    }

    /// With two ranks on each node, the ring crosses both transports.
    pub fn ring(&self) -> Peers {
        Peers { to: (self.rank + 1) % self.size, from: (self.rank + self.size - 1) % self.size }
    }

    pub fn self_and_ring(&self) -> [Peers; 2] {
        [Peers { to: self.rank, from: self.rank }, self.ring()]
    }

    /// The same pairs in an even-sized job, arranged so that a receiver is free to watch closely.
    pub fn turns(&self) -> [Peers<Option<Rank>>; 3] {
        let (own, Peers { to, from }) = (Some(self.rank), self.ring());
        let mut turns = [
            Peers { to: Some(to), from: None },
            Peers { to: None, from: Some(from) },
            Peers { to: own, from: own },
        ];
        turns.swap(0, self.rank % 2);
        turns
    }

    /// A zeroed region.
    pub fn region(&self, memory: Memory, length: usize) -> Result<Region> {
        let options = RegionOptions::default();
        match memory {
            Memory::Allocated => self.engine.allocate(length),
            Memory::Private => self.engine.allocate_with(length, options.private()),
            Memory::Vec => Ok(self.engine.register(vec![0; length], options)?),
            // SAFETY: the bytes are never freed, and only the region leads to them.
            #[allow(unsafe_code)]
            Memory::Raw => unsafe {
                self.engine.register_raw(NonNull::from(vec![0; length].leak()), options)
            },
        }
    }

    /// Our new region, and every rank's.
    pub fn expose(&mut self, memory: Memory, length: usize) -> Result<(Region, Vec<Remote>)> {
        let region = self.region(memory, length)?;
        let remotes = self.engine.exchange(&region, &mut self.context)?;
        Ok((region, remotes))
    }

    pub fn barrier(&mut self) -> Result<()> {
        self.engine.barrier(&mut self.context)
    }

    /// Returns once every rank's operations have taken effect.
    pub fn settle(&mut self) -> Result<()> {
        self.context.flush()?;
        self.barrier()
    }

    /// Puts to the next rank by every path, and checks what the previous one put.
    pub fn greet(&mut self, seed: usize) -> Outcome {
        const LENGTH: usize = 1000;
        let Peers { to, from } = self.ring();
        for memory in Memory::BOTH_PATHS {
            let (region, remotes) = self.expose(memory, 8 + LENGTH)?;
            let signal = Signal::add(remotes[to].at(0), 1);
            self.context.put_signal(
                remotes[to].at(8),
                &pattern((self.rank, seed), LENGTH),
                signal,
            )?;
            self.context.connect(to)?;
            region.wait_until(0, Compare::Equal, 1, &mut self.context)?;
            assert_holds(&region, 8, &pattern((from, seed), LENGTH), (memory, seed));
            self.settle()?;
        }
        Ok(())
    }

    /// Every rank's number, in rank order. It drains no inbox.
    pub fn gather(&self, ours: u64) -> Result<Vec<u64>> {
        let all = self.engine.allgather(&ours.to_le_bytes(), ())?.concat();
        Ok(all.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }

    /// Posts without blocking, and polls only when refused.
    pub fn insist(&mut self, operation: impl Operation + Copy) -> Result<()> {
        loop {
            match self.context.try_post(operation) {
                Err(Error::WouldBlock) => self.poll()?,
                outcome => return outcome,
            }
        }
    }

    /// Ranks may outnumber cores, so an empty poll yields.
    pub fn poll(&mut self) -> Result<()> {
        if self.context.progress()? == 0 {
            std::thread::yield_now();
        }
        Ok(())
    }

    pub fn poll_until<T>(&mut self, mut look: impl FnMut() -> Option<T>) -> Result<T> {
        loop {
            match look() {
                Some(found) => return Ok(found),
                None => self.poll()?,
            }
        }
    }
}
