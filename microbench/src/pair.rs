//! The two ranks of a benchmark, and what they tell each other between trials.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tagwire::{Context, Engine, Error, Queue, Rank, Target};

use crate::transfer::ARRIVALS;
use crate::{BURST, Bench, Case};

/// How long a rank with nothing to do sleeps between looks.
const NAP: Duration = Duration::from_millis(2);

/// One rank's side of a job of two. Either may lead, as long as the other follows.
pub struct Pair {
    pub(crate) context: Context,
    pub(crate) arrivals: Queue,
    pub(crate) engine: Engine,
    /// Targets last as long as the engine, so each handler takes a new one.
    last_target: Target,
}

impl Pair {
    /// Both ranks call this.
    pub fn new(engine: Engine) -> Result<Self> {
        ensure!(engine.size() == 2, "a benchmark needs 2 ranks, not {}", engine.size());
        let arrivals = engine.inbox(0)?.queue(ARRIVALS, 4 * BURST)?;
        Ok(Self { context: engine.context()?, arrivals, engine, last_target: ARRIVALS })
    }

    /// The engine that is measured.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Leads: has both ranks set up `case`.
    pub fn propose(&mut self, case: Case) -> Result<Bench<'_>> {
        self.tell(&Some(case))?;
        Bench::new(self, case, true)
    }

    /// Leads: lets the follower go.
    pub fn finish(self) -> Result<()> {
        self.tell(&None::<Case>)
    }

    /// Follows: waits for the leader's next case, which [`Bench::set_up`] then takes.
    pub fn next_case(&self) -> Result<Option<Case>> {
        self.listen()
    }

    /// Follows until the leader finishes. True if every trial was verified.
    pub fn follow(mut self) -> Result<bool> {
        let mut verified = true;
        while let Some(case) = self.next_case()? {
            verified &= Bench::set_up(&mut self, case)?.follow()?;
        }
        Ok(verified)
    }

    pub(crate) fn peer(&self) -> Rank {
        1 - self.engine.rank()
    }

    pub(crate) fn next_target(&mut self) -> Target {
        self.last_target += 1;
        self.last_target
    }

    pub(crate) fn tell(&self, message: &impl Serialize) -> Result<()> {
        self.swap(message)
    }

    pub(crate) fn listen<T: DeserializeOwned>(&self) -> Result<T> {
        self.swap(&())
    }

    pub(crate) fn swap<T: DeserializeOwned>(&self, mine: &impl Serialize) -> Result<T> {
        let all = self.engine.allgather(&serde_json::to_vec(mine)?, ())?;
        serde_json::from_slice(&all[self.peer()])
            .context("cannot understand the other side; are both the same version of tagwire?")
    }

    /// A barrier that neither rank leaves asleep: one may have dozed off in the first.
    pub(crate) fn line_up(&self) -> tagwire::Result<()> {
        self.engine.barrier(())?;
        self.engine.barrier(())
    }

    /// A barrier that leaves the CPU to the rank that is still being measured.
    pub(crate) fn doze_in_barrier(&self) -> tagwire::Result<()> {
        loop {
            match self.engine.try_barrier() {
                Err(Error::WouldBlock) => std::thread::sleep(NAP),
                outcome => return outcome,
            }
        }
    }
}
