//! Where each rank runs.

use std::collections::HashMap;
use std::ops::Index;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tagwire::{Engine, Progress, Rank, Transport};

use super::{Roles, wire};
use crate::Case;
use crate::machine::{self, Core, Seating};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Site {
    pub host: Option<String>,
    /// Unlike its name, it is the same in all containers on a machine.
    machine: Option<String>,
    clock: Option<String>,
    /// Whether it reaches the target through shared memory.
    is_near: bool,
    /// Those that it may use.
    cores: Vec<Core>,
    /// That of its progress thread, if that is busy.
    progress: Option<Core>,
    port: Option<(String, u8)>,
    pub mtu: Option<usize>,
}

pub(crate) struct Sites(Vec<Site>);

impl Site {
    fn of(engine: &Engine, roles: &Roles) -> Result<Self> {
        let (settings, cores) = (engine.settings(), Core::allowed());
        let is_busy = match settings.progress {
            Progress::Caller => false,
            Progress::Sleep => roles.is_active(engine.rank()),
            Progress::Spin => true,
        };
        let progress = settings.progress_core.map(Core::numbered).or(cores.last().copied());
        Ok(Self {
            host: machine::read("/proc/sys/kernel/hostname"),
            machine: machine::read("/proc/sys/kernel/random/boot_id"),
            clock: machine::clock_name(),
            is_near: engine.transport_to(roles.target)? == Transport::Shm,
            cores,
            progress: progress.filter(|_| is_busy),
            port: engine.nic().map(|nic| (nic.device.name.clone(), nic.port.number)),
            mtu: engine.nic().map(|nic| nic.mtu),
        })
    }

    pub fn shares_port_with(&self, other: &Self) -> bool {
        (&self.machine, &self.port) == (&other.machine, &other.port)
    }
}

impl Sites {
    pub fn gather(engine: &Engine, roles: &Roles) -> Result<Self> {
        let mine = serde_json::to_vec(&Site::of(engine, roles)?)?;
        engine
            .allgather(&mine, ())?
            .iter()
            .map(|bytes| wire::parse(bytes))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// A row names one transport, and must not count the bytes of another.
    pub fn require_one_transport(&self, roles: &Roles) -> Result<()> {
        let (near, all) =
            (roles.senders.clone().filter(|&it| self[it].is_near).count(), roles.senders.len());
        ensure!(
            near == 0 || near == all,
            "{near} of the {all} senders would reach the target through shared memory; add --transport verbs"
        );
        Ok(())
    }

    /// Whether the times of the active ranks can be compared.
    pub fn share_a_clock(&self, roles: &Roles) -> bool {
        let clock = &self[roles.leader()].clock;
        clock.is_some() && roles.active().all(|rank| self[rank].clock == *clock)
    }

    /// The active ranks on the machine of `rank`.
    pub fn beside(&self, roles: &Roles, rank: Rank) -> impl Iterator<Item = Rank> {
        roles.active().filter(move |&other| self[other].machine == self[rank].machine)
    }

    /// The cores that the threads of `rank` are pinned to. An idle rank has none.
    pub fn seats(&self, roles: &Roles, rank: Rank, threads: usize) -> Vec<usize> {
        let (mut seating, ranks) = (self.seating(rank), self.by_choice(self.beside(roles, rank)));
        let seats = ranks.into_iter().map(|it| (it, seating.seat(&self[it].cores, threads)));
        seats.filter(|&(it, _)| it == rank).flat_map(|(_, cores)| cores).collect()
    }

    /// Whether the busy threads of some machine do not each have a physical core.
    pub fn are_crowded(&self, roles: &Roles, case: Case) -> bool {
        let cast = self.by_choice(roles.followers(Some(case)).into_iter().chain([roles.leader()]));
        let are_crowded = |seat: &dyn Fn(&mut Seating, Rank)| {
            let mut machines = HashMap::new();
            cast.iter().any(|&rank| {
                let seating =
                    machines.entry(&self[rank].machine).or_insert_with(|| self.seating(rank));
                seat(seating, rank);
                seating.is_crowded()
            })
        };
        let as_pinned = |seating: &mut Seating, rank| {
            if rank != roles.target || case.keeps_target_busy() {
                for number in self.seats(roles, rank, case.shape.threads) {
                    let core = self[rank].cores.iter().find(|core| core.number == number);
                    seating.seat(core.copied().as_slice(), 1);
                }
            }
        };
        // Even a target that sleeps has a service thread, which does some operations.
        are_crowded(&as_pinned)
            || are_crowded(&|seating, rank| drop(seating.seat(&self[rank].cores, 1)))
    }

    /// Those with the least choice of cores first.
    fn by_choice(&self, ranks: impl Iterator<Item = Rank>) -> Vec<Rank> {
        let mut ranks: Vec<_> = ranks.collect();
        ranks.sort_by_key(|&rank| self[rank].cores.len());
        ranks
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

#[cfg(test)]
mod tests;
