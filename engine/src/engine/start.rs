//! Start-up, as two exchanges among the ranks with no waiting in between.
//!
//! The greetings say where each rank runs, which decides whether a device is needed. The reports
//! say whether each could set up, so that one rank's failure is every rank's error and none hangs.

use std::collections::HashMap;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};

use borsh::{BorshDeserialize, BorshSerialize};

use super::Core;
use super::core::Abilities;
use crate::clock::Clock;
use crate::collective::{Collectives, SharedCollectives};
use crate::device::Provider;
use crate::job::{Job, Peer};
use crate::oob::{OutOfBand, encode};
use crate::service::Service;
use crate::tool::{Scope, Tools};
use crate::transport::verbs::Nic;
use crate::{Context, Error, Handle, Rank, Region, Result, Setting, Settings, Transport};

/// Covers everything that ranks exchange: messages, records, immediates and handles.
const WIRE_VERSION: u32 = 4;

/// The world outside the engine, which a simulator replaces.
pub(crate) struct Seams {
    pub provider: Box<dyn Provider>,
    pub clock: Arc<dyn Clock>,
    pub oob: Box<dyn OutOfBand>,
    pub site: Site,
    pub home: Option<IpAddr>,
    /// Random. Rank 0's tells the job from others.
    pub salt: u64,
}

/// Where a process runs.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub(crate) struct Site {
    /// A digest of the kernel's boot and the network namespace, which is how far an abstract socket
    /// reaches.
    pub node: [u8; 32],
    process_namespace: u64,
    pid: u32,
}

impl Site {
    pub(crate) fn of_this_process() -> Result<Self> {
        let read = || {
            let namespace = |kind| {
                std::fs::metadata(format!("/proc/thread-self/ns/{kind}")).map(|link| link.ino())
            };
            let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
            Ok::<_, std::io::Error>(Self {
                node: hmac_sha256::Hash::hash(&encode(&(boot, namespace("net")?))),
                process_namespace: namespace("pid")?,
                pid: std::process::id(),
            })
        };
        read().map_err(Error::system("identify this node from /proc"))
    }

    #[cfg(feature = "simulator")]
    pub(crate) fn of_simulated_node(node: usize) -> Self {
        Self {
            node: hmac_sha256::Hash::hash(&encode(&node)),
            process_namespace: 0,
            pid: std::process::id(),
        }
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Greeting {
    site: Site,
    contact: Vec<u8>,
    salt: u64,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Report {
    abilities: Abilities,
    collectives: Handle,
}

fn abilities(core: &Core, nic: &Nic) -> Abilities {
    // If an atomic's reply is lost, soft-RoCE may end it on a write's, with no result.
    let is_safe = !nic.info.device.is_software || core.job.peers.iter().all(|peer| peer.is_near);
    let atomics = nic.info.atomics && core.settings.nic_atomics.unwrap_or(is_safe);
    let masked_atomics = atomics && nic.info.masked_atomics.is_ok();
    Abilities {
        atomics,
        masked_atomics,
        narrow_atomics: masked_atomics && core.settings.nic_atomics32,
        // Soft-RoCE places bytes with the kernel's `memcpy`, which may go one at a time.
        whole_word_writes: core.settings.whole_word_writes.unwrap_or(!nic.info.device.is_software),
    }
}

fn garbled(rank: Rank) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::Bootstrap(format!("cannot read what rank {rank} sent: {error}"))
}

/// A rank that has yet to hear from the others.
pub(crate) struct Newcomer {
    pub rank: Rank,
    pub settings: Settings,
    pub seams: Seams,
}

/// A rank that has set itself up, or failed to.
pub(crate) struct Equipped {
    oob: Box<dyn OutOfBand>,
    outcome: Result<(Arc<Core>, Context, Region)>,
}

fn job_wide() -> impl Iterator<Item = &'static Setting> {
    Settings::TABLE.iter().filter(|setting| setting.scope == Scope::AllRanks)
}

impl Newcomer {
    /// Their values as text, one to a line.
    fn job_wide_settings(&self) -> String {
        job_wide().map(|setting| setting.value(&self.settings) + "\n").collect()
    }

    pub(crate) fn greeting(&self) -> Vec<u8> {
        let greeting = Greeting {
            site: self.seams.site.clone(),
            contact: self.seams.oob.contact(),
            salt: self.seams.salt,
        };
        encode(&(WIRE_VERSION, self.job_wide_settings(), greeting))
    }

    /// Fails only where every rank does.
    pub(crate) fn equip(mut self, greetings: &[Vec<u8>]) -> Result<Equipped> {
        let ours = self.job_wide_settings();
        let greetings = greetings
            .iter()
            .enumerate()
            .map(|(rank, bytes)| self.read_greeting(rank, bytes, &ours));
        let greetings = greetings.collect::<Result<Vec<_>>>()?;
        let outcome = self.set_up(greetings);
        Ok(Equipped { oob: self.seams.oob, outcome })
    }

    fn read_greeting(&self, rank: Rank, mut bytes: &[u8], settings: &str) -> Result<Greeting> {
        let differs = |what: &str, theirs: &str, ours: &str| {
            Error::Bootstrap(format!(
                "{what} is {theirs} at rank {rank} and {ours} at rank {}",
                self.rank
            ))
        };
        let version = u32::deserialize(&mut bytes).map_err(garbled(rank))?;
        if version != WIRE_VERSION {
            return Err(differs(
                "tagwire's wire version",
                &version.to_string(),
                &WIRE_VERSION.to_string(),
            ));
        }
        let (theirs, greeting): (String, Greeting) =
            borsh::from_slice(bytes).map_err(garbled(rank))?;
        if theirs != settings {
            let mut values = job_wide().zip(theirs.lines().zip(settings.lines()));
            return Err(match values.find(|(_, (theirs, ours))| theirs != ours) {
                Some((setting, (theirs, ours))) => differs(&setting.variable(), theirs, ours),
                None => garbled(rank)(std::io::ErrorKind::InvalidData.into()),
            });
        }
        Ok(greeting)
    }

    fn set_up(&mut self, greetings: Vec<Greeting>) -> Result<(Arc<Core>, Context, Region)> {
        let Seams { provider, clock, oob, site, home, .. } = &mut self.seams;
        let mut nodes = HashMap::new();
        let peer = |greeting: &Greeting| {
            let next = nodes.len() as u32;
            let node = *nodes.entry(greeting.site.node).or_insert(next);
            let is_near = greeting.site.node == site.node;
            Peer::new(
                node,
                is_near,
                (is_near && greeting.site.process_namespace == site.process_namespace)
                    .then_some(greeting.site.pid),
            )
        };
        let peers: Box<[Peer]> = greetings.iter().map(peer).collect();
        let needs_nic = match (self.settings.transport, peers.iter().position(|peer| !peer.is_near))
        {
            (Transport::Shm, Some(far)) => {
                let reason = format!(
                    "shm cannot reach rank {far}, which is on another node or in another network namespace"
                );
                return Err(Error::Setting { name: "transport".into(), reason });
            }
            (transport, far) => transport == Transport::Verbs || far.is_some(),
        };
        oob.introduce(
            &greetings
                .iter()
                .zip(&peers)
                .map(|(greeting, peer)| (&greeting.contact[..], peer.is_near))
                .collect::<Vec<_>>(),
        )?;
        let salt = greetings[0].salt;
        // Opening the device takes time, in which a simulator holds every rank's copy.
        drop((greetings, nodes));
        let nic = needs_nic
            .then(|| Nic::open(&**provider, &self.settings, *home, &**clock))
            .transpose()?;
        let job = Job::new(self.rank, peers);
        let core = Arc::new(Core::new(job, salt, self.settings.clone(), clock.clone(), nic)?);
        let (context, region) = Collectives::allocate(&core)?;
        Ok((core, context, region))
    }
}

/// Lets go of the tools of an engine that does not start after all, as its leaving would have.
pub(crate) struct Dismissal(Option<Arc<Core>>);

impl Dismissal {
    pub(crate) fn cancel(mut self) {
        self.0 = None;
    }
}

impl Drop for Dismissal {
    fn drop(&mut self) {
        self.0.iter().for_each(|core| core.dismiss_tools(true));
    }
}

impl Equipped {
    pub(crate) fn dismissal(&self) -> Dismissal {
        Dismissal(self.outcome.as_ref().ok().map(|(core, ..)| core.clone()))
    }

    /// Before the report, which then tells the other ranks of a failure.
    pub(crate) fn start_tools<T>(&mut self, start: impl FnOnce(&Tools) -> Result<T>) -> Option<T> {
        let (core, ..) = self.outcome.as_ref().ok()?;
        start(&Tools::new(core)).map_err(|error| self.outcome = Err(error)).ok()
    }

    pub(crate) fn report(&self) -> Vec<u8> {
        let report = self.outcome.as_ref().map(|(core, _, region)| Report {
            abilities: core.nic.as_ref().map(|nic| abilities(core, nic)).unwrap_or_default(),
            collectives: region.handle(),
        });
        encode(&report.map_err(Error::to_string))
    }

    /// `reports` is an error if they could not be exchanged; our own failure says more then.
    pub(crate) fn finish(
        self,
        reports: Result<&[Vec<u8>]>,
    ) -> Result<(Arc<Core>, SharedCollectives, Service)> {
        let (core, context, region) = self.outcome?;
        let read = |(rank, bytes): (Rank, &Vec<u8>)| {
            let report: Result<Report, String> = borsh::from_slice(bytes).map_err(garbled(rank))?;
            report.map_err(|reason| Error::Bootstrap(format!("rank {rank} failed: {reason}")))
        };
        let reports = reports?.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
        let all = |has: fn(Abilities) -> bool| reports.iter().all(|report| has(report.abilities));
        core.abilities.get_or_init(|| Abilities {
            atomics: all(|rank| rank.atomics),
            masked_atomics: all(|rank| rank.masked_atomics),
            narrow_atomics: all(|rank| rank.narrow_atomics),
            whole_word_writes: all(|rank| rank.whole_word_writes),
        });
        let handles: Vec<_> = reports.iter().map(|report| report.collectives).collect();
        let collectives = Arc::new(Mutex::new(Some(Collectives::new(context, region, &handles)?)));
        Ok((core.clone(), collectives.clone(), Service::new(core, self.oob, collectives)))
    }
}
