//! One case, set up on the ranks, from its first trial to its measurement.

mod calibration;
mod cast;
mod measurement;
mod samples;
mod summary;
mod trial;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Context as _, Result};
use tagwire::{Handle, Rank};

pub use calibration::{Length, Schedule};
use calibration::{Planner, Purpose, Totals};
use cast::Cast;
pub use measurement::Measurement;
pub(crate) use samples::Samples;

use crate::machine::{self, PortCounters};
use crate::memory::{Arena, Epoch};
use crate::team::{ARRIVALS, Team};
use crate::work::{Link, Receiver, Station};
use crate::{Case, Op, Size};

/// What the leader says before each trial, and after the last.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
enum Order {
    Trial { iterations: u64 },
    End { verified: bool },
}

type Counts = BTreeMap<String, u64>;

/// An error in a row, after which the team can do no more.
#[derive(Debug)]
pub enum Broken {
    /// What had been measured, with the error as its `failure`, and only the leader's port counters.
    Row(Box<Measurement>),
    /// Not even that could be had.
    Other(anyhow::Error),
}

/// A case that is ready to run.
pub struct Bench<'a> {
    team: &'a mut Team,
    case: Case,
    cast: Cast,
    /// One for each thread.
    stations: Vec<Station>,
    samples: Samples,
    counters: PortCounters,
    /// The first that this rank has found, or if it leads, that any has.
    failure: Option<String>,
}

impl<'a> Bench<'a> {
    /// Follows: allocates and exchanges the case's memory. The leader does so in [`Team::propose`].
    pub fn set_up(team: &'a mut Team, case: Case) -> Result<Self> {
        let (rank, leader) = (team.engine.rank(), team.roles.leader());
        let (peers, part) = (team.roles.peers(rank), team.roles.part(rank, case));
        machine::require_memory(case, peers.len() * team.lanes.len())?;
        if case.op == Op::EmptyPoll {
            team.greet()?;
        }
        let target = if case.is_handled() { team.next_target()? } else { ARRIVALS };
        let senders = if part.receives { &peers[..] } else { &[] };
        let mut stations = Vec::new();
        for thread in 0..team.lanes.len() {
            let links = link(team, case, &peers)?;
            let receiver = Receiver::new(case, &team.lanes[thread], senders, target)?;
            let epoch = Epoch { thread, ..Epoch::default() };
            stations.push(Station { case, part, links, receiver, target, epoch });
        }
        let cast = match rank == leader {
            true => Cast::Leading(team.roles.followers(Some(case))),
            false => Cast::Following(leader),
        };
        let (samples, counters) = (Samples::default(), PortCounters::start(&team.engine)?);
        Ok(Self { team, case, cast, stations, samples, counters, failure: None })
    }

    /// Leads: warms up, times the case and ends it. It ends early if data is wrong or lost.
    ///
    /// `watch` is called between trials, outside the timed part, with the fraction of the row that
    /// is done. If it breaks, the row ends with what it has, marked `interrupted`.
    pub fn measure(
        mut self,
        length: Length,
        mut watch: impl FnMut(f64) -> ControlFlow<()>,
    ) -> Result<Measurement, Broken> {
        let (case, has_failed) = (self.case, Cell::new(false));
        let (mut totals, mut outcome) = (Totals::default(), Ok(()));
        let mut trial = |purpose, iterations| {
            let elapsed = self.order(iterations, purpose == Purpose::Samples);
            has_failed.set(self.failure.is_some());
            elapsed.map_err(|error| outcome = Err(error)).ok().flatten()
        };
        let mut watch = |done| if has_failed.get() { ControlFlow::Break(()) } else { watch(done) };
        Planner::new(case.depth()).run(
            length,
            case.shape.warm_up,
            &mut trial,
            &mut watch,
            &mut totals,
        );
        let ending = outcome.and_then(|()| self.end());
        let row =
            self.summary(&totals).map(|row| Measurement { failure: self.failure.clone(), ..row });
        match (ending, row) {
            (Ok((verified, port_counters)), Ok(row)) => {
                let interrupted = totals.is_cut_short && verified;
                Ok(Measurement { verified, interrupted, port_counters, ..row })
            }
            (Err(cause), Ok(mut row)) => {
                let earlier = row.failure.map_or(String::new(), |failure| failure + "; then ");
                row.failure = Some(format!("{earlier}{cause:#}"));
                // They may well say why. If they cannot be read, the cause still matters more.
                row.port_counters = self.counters.changes().unwrap_or_default();
                Err(Broken::Row(Box::new(row)))
            }
            (Err(cause), Err(_)) | (Ok(_), Err(cause)) => Err(Broken::Other(cause)),
        }
    }

    /// Follows until the leader ends the case. True if every trial was verified.
    pub fn follow(mut self) -> Result<bool> {
        loop {
            let none = Order::End { verified: false };
            match self.cast.release(&mut self.team.wire, &none, Duration::ZERO)? {
                Order::Trial { iterations } => self.trial(iterations, false)?,
                Order::End { verified } => return self.gather_counters().map(|_| verified),
            };
        }
    }

    fn order(&mut self, iterations: u64, is_sampled: bool) -> Result<Option<Duration>> {
        let iterations = iterations + if is_sampled { self.case.lead_in() } else { 0 };
        self.cast.release(&mut self.team.wire, &Order::Trial { iterations }, Duration::ZERO)?;
        self.trial(iterations, is_sampled)
    }

    fn end(&mut self) -> Result<(bool, Counts)> {
        let verified = self.failure.is_none();
        self.cast.release(&mut self.team.wire, &Order::End { verified }, Duration::ZERO)?;
        Ok((verified, self.gather_counters()?))
    }

    /// Counts each port once.
    fn gather_counters(&mut self) -> Result<Counts> {
        let Team { wire, sites, engine, .. } = &mut *self.team;
        let (mut counts, mut counted) = (self.counters.changes()?, vec![engine.rank()]);
        for (rank, theirs) in self.cast.gather::<Counts>(wire, &counts, Duration::ZERO)? {
            if !counted.iter().any(|&other| sites[other].shares_port_with(&sites[rank])) {
                counted.push(rank);
                for (name, count) in theirs {
                    *counts.entry(format!("peer_{name}")).or_default() += count;
                }
            }
        }
        Ok(counts)
    }
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        self.team.lanes.iter_mut().for_each(|lane| lane.window.clear());
    }
}

/// Gives one thread memory for each of its peers, and learns of theirs.
fn link(team: &mut Team, case: Case, peers: &[Rank]) -> Result<Vec<Link>> {
    let Team { engine, wire, roles, .. } = team;
    let mut arenas = Vec::new();
    for &peer in peers {
        let arena = Arena::new(engine, case, roles.part(engine.rank(), case), peer)
            .with_context(|| format!("cannot allocate for a size of {}", Size(case.size)))?;
        wire.tell(&[peer], &arena.region.handle().to_bytes())?;
        arenas.push(arena);
    }
    let link = |arena: Arena| {
        let handle = Handle::from_bytes(&wire.hear::<Vec<u8>>(arena.peer)?)?;
        Ok(Link { remote: engine.import(handle)?, arena })
    };
    arenas.into_iter().map(link).collect()
}
