//! The ranks of a benchmark.

mod lane;
mod roles;
mod site;
mod watchdog;
mod wire;

use std::time::Duration;

use anyhow::{Result, ensure};
use tagwire::{Engine, Rank, Target};

pub(crate) use lane::{ARRIVALS, Lane, SLOT};
pub(crate) use roles::Part;
pub use roles::Roles;
pub(crate) use site::Sites;
pub(crate) use watchdog::{Patience, Watchdog};
pub(crate) use wire::Wire;

use crate::{Bench, Case, Shape, machine};

/// How long an idle rank sleeps between looks for a case.
const IDLE_NAP: Duration = Duration::from_millis(100);

/// One rank's side of a benchmark. Dropping it before the leader has finished ends the job, so that no
/// rank waits for one that has failed.
pub struct Team {
    pub(crate) lanes: Vec<Lane>,
    pub(crate) wire: Wire,
    pub(crate) engine: Engine,
    pub(crate) roles: Roles,
    pub(crate) sites: Sites,
    pub(crate) watchdog: Watchdog,
    shape: Shape,
    /// Targets last as long as the engine, so each handler takes a new one.
    last_target: Target,
    has_greeted: bool,
    is_finished: bool,
}

impl Team {
    /// The most cases of one team that can be [handled](Case::is_handled).
    pub const MAX_HANDLED: usize = (tagwire::TARGETS - SLOT - 1) as usize;

    /// All ranks call this, with settings that [fit](Shape::fit) the shape. See [`Roles`] for `leader`.
    /// It pins the calling thread, unless this rank is idle.
    pub fn new(engine: Engine, leader: Rank, shape: Shape) -> Result<Self> {
        let (rank, roles) = (engine.rank(), Roles::new(engine.size(), leader, shape.senders)?);
        let lanes =
            (0..shape.threads).map(|thread| Lane::new(&engine, shape, thread, rank == leader));
        let mut lanes = lanes.collect::<tagwire::Result<Vec<_>>>()?;
        let wire = Wire::new(&engine, shape.threads)?;
        // After this every rank's targets exist.
        let sites = Sites::gather(&engine, &roles)?;
        let seats = sites.seats(&roles, rank, shape.threads);
        lanes.iter_mut().zip(seats).for_each(|(lane, core)| lane.core = Some(core));
        let watchdog = Watchdog::start(lanes.iter().map(|lane| lane.wakeup.clone()).collect())?;
        machine::pin(lanes[0].core)?;
        let (last_target, has_greeted, is_finished) = (SLOT, false, false);
        let mut team = Self {
            lanes,
            wire,
            engine,
            roles,
            sites,
            watchdog,
            shape,
            last_target,
            has_greeted,
            is_finished,
        };
        if team.roles.ranks > 2 {
            team.greet()?;
        }
        Ok(team)
    }

    /// The engine that is measured.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Changes how long this rank waits for an arrival before it takes that for lost.
    pub fn set_patience(&mut self, limit: Duration) {
        self.watchdog.limit = limit;
    }

    /// What carries the leader's operations, as this rank sees it.
    pub fn transport(&self) -> Result<tagwire::Transport> {
        let is_target = self.engine.rank() == self.roles.target;
        let far = if is_target { self.roles.leader() } else { self.roles.target };
        Ok(self.engine.transport_to(far)?)
    }

    /// Refuses a case that the ranks on this rank's machine have no memory for.
    pub fn require_memory(&self, case: Case) -> Result<()> {
        let here = self.sites.beside(&self.roles, self.engine.rank());
        let links: usize = here.map(|rank| self.roles.peers(rank).len()).sum();
        machine::require_memory(case, links * self.shape.threads)
    }

    /// Leads: has the ranks set up `case`, in the team's shape.
    pub fn propose(&mut self, case: Case) -> Result<Bench<'_>> {
        let case = case.shaped(self.shape);
        self.sites.require_one_transport(&self.roles)?;
        case.objection().map_or(Ok(()), |objection| Err(anyhow::Error::msg(objection)))?;
        self.wire.tell(&self.roles.followers(Some(case)), &Some(case))?;
        Bench::set_up(self, case)
    }

    /// Leads: lets the others go.
    pub fn finish(mut self) -> Result<()> {
        self.wire.tell(&self.roles.followers(None), &None::<Case>)?;
        self.part()
    }

    /// Follows: waits for the leader's next case, which [`Bench::set_up`] then takes.
    pub fn next_case(&mut self) -> Result<Option<Case>> {
        let nap = if self.roles.is_active(self.engine.rank()) { Duration::ZERO } else { IDLE_NAP };
        let case: Option<Case> = self.wire.doze(self.roles.leader(), nap)?;
        if case.is_none() {
            self.part()?;
        }
        Ok(case)
    }

    /// Follows until the leader finishes. True if every trial was verified.
    pub fn follow(mut self) -> Result<bool> {
        let mut verified = true;
        while let Some(case) = self.next_case()? {
            verified &= Bench::set_up(&mut self, case)?.follow()?;
        }
        Ok(verified)
    }

    /// No rank leaves while another still flushes to it.
    fn part(&mut self) -> Result<()> {
        self.engine.barrier(())?;
        self.is_finished = true;
        Ok(())
    }

    /// Connects the leader's and the target's threads with those of every rank, once.
    pub(crate) fn greet(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_greeted, true) {
            return Ok(());
        }
        let (rank, hubs) = (self.engine.rank(), [self.roles.leader(), self.roles.target]);
        let is_linked =
            |&other: &Rank| other != rank && (hubs.contains(&rank) || hubs.contains(&other));
        let others: Vec<_> = (0..self.roles.ranks).filter(is_linked).collect();
        Ok(self.lanes.iter_mut().try_for_each(|lane| lane.greet(&others))?)
    }

    pub(crate) fn next_target(&mut self) -> Result<Target> {
        self.last_target += 1;
        ensure!(self.last_target < tagwire::TARGETS, "too many rows have had a handler");
        Ok(self.last_target)
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = self.engine.end_job(1);
        }
    }
}
