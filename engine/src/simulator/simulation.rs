//! Describing a simulated job, and starting its ranks.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::agenda::Agenda;
use super::channel::{Channel, Links};
use super::fabric::{Fabric, SimulatedNic};
use super::threads::{self, Pause, Runner, Threads, VirtualClock};
use super::world::{SharedWorld, World};
use super::{Cause, Failure, Profile};
use crate::engine::{Seams, Site};
use crate::{Engine, Rank, Result, Settings, Transport};

/// A job to simulate.
#[derive(Clone, Debug)]
#[must_use = "a simulation does nothing until it is run"]
pub struct Simulation {
    ranks: usize,
    seed: u64,
    ranks_per_node: usize,
    profiles: Vec<Profile>,
    settings: Settings,
    time_limit: Duration,
}

impl Simulation {
    /// The most ranks in a simulation, whose memory grows with their square.
    pub const MAX_RANKS: usize = 8192;

    /// A job with each rank on a node of its own, on [`Profile::MLX5`]. Its settings are the defaults
    /// with the transport `verbs` and no huge pages; the environment does not change them.
    ///
    /// # Panics
    /// If `ranks` is zero or past [`Self::MAX_RANKS`].
    pub fn new(ranks: usize, seed: u64) -> Self {
        assert!(
            (1..=Self::MAX_RANKS).contains(&ranks),
            "a simulation has 1 to {} ranks",
            Self::MAX_RANKS
        );
        let settings =
            Settings { transport: Transport::Verbs, huge_pages: false, ..Settings::default() };
        let (profiles, time_limit) = (vec![Profile::MLX5], Duration::from_secs(60));
        Self { ranks, seed, ranks_per_node: 1, profiles, settings, time_limit }
    }

    /// Puts this many ranks on each node. They share its NIC and, unless the transport is `verbs`, memory.
    ///
    /// # Panics
    /// If it is zero.
    pub fn ranks_per_node(self, ranks_per_node: usize) -> Self {
        assert!(ranks_per_node > 0, "a node has at least one rank");
        Self { ranks_per_node: ranks_per_node.min(self.ranks), ..self }
    }

    /// Gives the nodes these NICs, in turn.
    ///
    /// # Panics
    /// If there is none.
    pub fn profiles(self, profiles: impl Into<Vec<Profile>>) -> Self {
        let profiles = profiles.into();
        assert!(!profiles.is_empty(), "a simulation needs a profile");
        Self { profiles, ..self }
    }

    /// Changes every rank's settings. With `out_of_order`, the fabric does place writes out of order.
    pub fn configure(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// The virtual time after which an unfinished rank counts as hung. It is 60 s by default.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Runs `program` on every rank. Returns their results in rank order, with none for a killed rank.
    ///
    /// Engines and contexts must not outlive it.
    pub fn run<T>(&self, program: impl Fn(Engine) -> Result<T>) -> Result<Vec<Option<T>>, Failure> {
        let nodes: Vec<_> = (0..self.ranks).map(|rank| rank / self.ranks_per_node).collect();
        let mut agenda = Agenda::new(self.seed);
        let salt = agenda.rng.u64(..);
        let world = SharedWorld::new(World {
            agenda,
            threads: Threads::new(self.ranks, self.ranks_per_node),
            fabric: Fabric::new(&nodes, &self.profiles, self.settings.out_of_order),
            links: Links::new(&nodes),
        });
        let exchanges = [(); 2].map(|()| Exchange::new(self.ranks));
        let results: Vec<_> = (0..self.ranks).map(|_| Cell::new(None)).collect();
        Runner::run(&world, self.time_limit, &|rank| {
            let seams = Seams {
                provider: Box::new(SimulatedNic { world: world.clone(), rank }),
                clock: Arc::new(VirtualClock(world.clone())),
                oob: Box::new(Channel { world: world.clone(), rank }),
                site: Site::of_simulated_node(nodes[rank]),
                home: None,
                salt,
            };
            let mut exchanges = exchanges.iter();
            let allgather =
                |mine| Ok(exchanges.next().expect("start-up has two").gather(rank, mine));
            let started = self
                .settings
                .validate()
                .and_then(|()| Engine::join_through(seams, rank, self.settings.clone(), allgather));
            match started.and_then(&program) {
                Ok(result) => results[rank].set(Some(result)),
                Err(error) => world.lock().agenda.fail(rank, Cause::Error(error)),
            }
        });
        let failure = world.lock().agenda.failure.take();
        failure.map_or_else(|| Ok(results.into_iter().map(Cell::into_inner).collect()), Err)
    }
}

/// One allgather of start-up, whose result all ranks share.
struct Exchange {
    parts: RefCell<Vec<Vec<u8>>>,
    missing: Cell<usize>,
    all: OnceCell<Rc<[Vec<u8>]>>,
}

impl Exchange {
    fn new(ranks: usize) -> Self {
        Self { parts: vec![Vec::new(); ranks].into(), missing: ranks.into(), all: OnceCell::new() }
    }

    fn gather(&self, rank: Rank, mine: Vec<u8>) -> Rc<[Vec<u8>]> {
        self.parts.borrow_mut()[rank] = mine;
        self.missing.update(|missing| missing - 1);
        while self.missing.get() > 0 {
            threads::switch(Pause::Idle);
        }
        self.all.get_or_init(|| self.parts.take().into()).clone()
    }
}
