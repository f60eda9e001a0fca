//! Where each rank runs.

use std::collections::HashMap;
use std::ops::Index;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tagwire::{Engine, Progress, Rank};

use super::{Roles, wire};
use crate::Case;
use crate::machine::{self, Core, Seating};

#[derive(Serialize, Deserialize)]
pub(crate) struct Site {
    pub host: Option<String>,
    /// Unlike its name, it is the same in all containers on a machine.
    machine: Option<String>,
    /// Those that it may use.
    cores: Vec<Core>,
    /// That of its progress thread, if that is busy.
    progress: Option<Core>,
    port: Option<(String, u8)>,
    pub mtu: Option<usize>,
}

pub(crate) struct Sites(Vec<Site>);

impl Site {
    fn of(engine: &Engine, is_active: bool) -> Self {
        let (settings, cores) = (engine.settings(), Core::allowed());
        let is_busy = match settings.progress {
            Progress::Caller => false,
            Progress::Sleep => is_active,
            Progress::Spin => true,
        };
        let progress = settings.progress_core.map(Core::numbered).or(cores.last().copied());
        Self {
            host: machine::read("/proc/sys/kernel/hostname"),
            machine: machine::read("/proc/sys/kernel/random/boot_id"),
            cores,
            progress: progress.filter(|_| is_busy),
            port: engine.nic().map(|nic| (nic.device.name.clone(), nic.port.number)),
            mtu: engine.nic().map(|nic| nic.mtu),
        }
    }

    pub fn shares_port_with(&self, other: &Self) -> bool {
        (&self.machine, &self.port) == (&other.machine, &other.port)
    }
}

impl Sites {
    pub fn gather(engine: &Engine, roles: &Roles) -> Result<Self> {
        let mine = serde_json::to_vec(&Site::of(engine, roles.is_active(engine.rank())))?;
        engine
            .allgather(&mine, ())?
            .iter()
            .map(|bytes| wire::parse(bytes))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// The active ranks on the machine of `rank`.
    pub fn beside(&self, roles: &Roles, rank: Rank) -> impl Iterator<Item = Rank> {
        roles.active().filter(move |&other| self[other].machine == self[rank].machine)
    }

    /// The cores that the threads of `rank` are pinned to, if it has several.
    pub fn seats(&self, roles: &Roles, rank: Rank, threads: usize) -> Vec<usize> {
        let mut seating = self.seating(rank);
        let seats = self.beside(roles, rank).map(|it| (it, seating.seat(&self[it].cores, threads)));
        seats.filter(|&(it, _)| it == rank).flat_map(|(_, cores)| cores).collect()
    }

    /// The cores that the measured threads of `rank` can run on.
    pub fn cores(&self, roles: &Roles, rank: Rank, threads: usize) -> Vec<usize> {
        match threads {
            1 => self[rank].cores.iter().map(|core| core.number).collect(),
            _ => self.seats(roles, rank, threads),
        }
    }

    /// Whether the busy threads of some machine cannot each have a physical core.
    pub fn are_crowded(&self, roles: &Roles, case: Case) -> bool {
        let mut cast = roles.followers(Some(case));
        cast.push(roles.leader());
        // Those with the least choice go first.
        cast.sort_by_key(|&rank| self[rank].cores.len());
        let are_crowded = |threads_of: &dyn Fn(Rank) -> usize| {
            let mut machines = HashMap::new();
            cast.iter().any(|&rank| {
                let seating =
                    machines.entry(&self[rank].machine).or_insert_with(|| self.seating(rank));
                seating.seat(&self[rank].cores, threads_of(rank));
                seating.is_crowded()
            })
        };
        let sleeps = |rank| rank == roles.target && !case.keeps_target_busy();
        // Even a target that sleeps has a service thread, which does some operations.
        are_crowded(&|rank| if sleeps(rank) { 0 } else { case.shape.threads })
            || are_crowded(&|_| 1)
    }

    /// The machine of `rank`, with only its progress threads seated.
    fn seating(&self, rank: Rank) -> Seating {
        let mut seating = Seating::default();
        for site in self.0.iter().filter(|site| site.machine == self[rank].machine) {
            seating.seat(site.progress.as_slice(), 1);
        }
        seating
    }
}

impl Index<Rank> for Sites {
    type Output = Site;

    fn index(&self, rank: Rank) -> &Site {
        &self.0[rank]
    }
}
