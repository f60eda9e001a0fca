//! The simulated NICs and the wires between them.
//!
//! A work request goes through three stages, each late and each at its own pace for each queue pair:
//! the [`requester`] transmits it, the [`responder`] places or executes it, and the requester
//! completes it. A write is acknowledged on arrival, so it can complete before it is placed.

mod completions;
mod device;
mod faults;
mod keys;
mod objects;
mod post;
mod queue_pair;
mod requester;
mod responder;
mod usage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use completions::CompletionQueue;
pub(super) use device::SimulatedNic;
use keys::KeyTable;
use queue_pair::QueuePair;
pub(super) use queue_pair::{QueuePairId, Stage};
use responder::HalfDoneAtomic;
pub use usage::Usage;

use super::Profile;
use super::agenda::Agenda;
use crate::Rank;
use crate::device::Access;
use crate::memory::Memory;

/// The values of `ibv_wc_status` that the engine does not tell apart.
mod status {
    pub(super) use crate::device::work::status::*;
    pub(super) const QUEUE_PAIR_ERROR: u32 = 2;
    pub(super) const RETRIES_EXCEEDED: u32 = 12;
}

struct Node {
    profile: Profile,
    queue_pairs: BTreeMap<u32, QueuePairId>,
    free_numbers: Vec<u32>,
    numbers_used: u32,
    keys: KeyTable,
    atomic: Option<HalfDoneAtomic>,
    drops_packets_until: Duration,
    is_broken: bool,
}

/// One rank's protection domain.
#[derive(Default)]
pub(super) struct User {
    node: usize,
    queue_pairs: BTreeSet<QueuePairId>,
    usage: Usage,
    pub refuses_post: bool,
    pub refuses_set_up: bool,
}

struct Registration {
    rank: Rank,
    memory: Arc<Memory>,
    iova: u64,
    access: Access,
    key_slot: usize,
}

/// Objects by number. No number is used twice, so a stale one finds nothing.
struct Table<T>(Vec<Option<Box<T>>>);

impl<T> Table<T> {
    fn add(&mut self, object: T) -> usize {
        self.0.push(Some(Box::new(object)));
        self.0.len() - 1
    }

    fn next_number(&self) -> usize {
        self.0.len()
    }

    fn get(&self, number: usize) -> Option<&T> {
        self.0.get(number)?.as_deref()
    }

    fn get_mut(&mut self, number: usize) -> Option<&mut T> {
        self.0.get_mut(number)?.as_deref_mut()
    }

    fn remove(&mut self, number: usize) -> Option<Box<T>> {
        self.0.get_mut(number)?.take()
    }
}

pub(super) struct Fabric {
    nodes: Vec<Node>,
    users: Vec<User>,
    registrations: Table<Registration>,
    completion_queues: Table<CompletionQueue>,
    queue_pairs: Table<QueuePair>,
    places_out_of_order: bool,
}

impl Fabric {
    /// `nodes` has each rank's, in rising order.
    pub(super) fn new(nodes: &[usize], profiles: &[Profile], places_out_of_order: bool) -> Self {
        let node = |&profile| {
            let (queue_pairs, free_numbers, numbers_used, atomic, drops_packets_until, is_broken) =
                Default::default();
            Node {
                profile,
                queue_pairs,
                free_numbers,
                numbers_used,
                keys: KeyTable::default(),
                atomic,
                drops_packets_until,
                is_broken,
            }
        };
        let count = nodes.last().map_or(0, |last| last + 1);
        Self {
            nodes: profiles.iter().cycle().take(count).map(node).collect(),
            users: nodes.iter().map(|&node| User { node, ..User::default() }).collect(),
            registrations: Table(Vec::new()),
            completion_queues: Table(Vec::new()),
            queue_pairs: Table(Vec::new()),
            places_out_of_order,
        }
    }

    pub(super) fn user(&mut self, rank: Rank) -> &mut User {
        &mut self.users[rank]
    }

    pub(super) fn usage(&self, rank: Rank) -> Usage {
        self.users[rank].usage
    }

    fn profile(&self, rank: Rank) -> &Profile {
        &self.nodes[self.users[rank].node].profile
    }

    pub(super) fn advance(&mut self, id: QueuePairId, stage: Stage, agenda: &mut Agenda) {
        let Some(queue_pair) = self.queue_pairs.get_mut(id) else { return };
        queue_pair.is_scheduled[stage as usize] = false;
        match stage {
            Stage::Transmit => self.transmit(id, agenda),
            Stage::Place => self.place(id, agenda),
            Stage::Complete => self.complete(id, agenda),
        };
    }
}
