//! Finding out who is gone: heartbeats along a tree, over which the news spreads.
//!
//! The tree is a function of who is gone, so ranks that know the same agree on it. A rank's parent
//! is its nearest ancestor that is still there or, failing that, the lowest rank that is. A rank
//! that leaves keeps its place until each neighbour has answered, so it takes no news with it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

use super::Fate;
use crate::Rank;

const ARITY: usize = 8;

pub(crate) type Fates = Vec<(Rank, Fate)>;

/// Ranks that are gone. With none it is a heartbeat.
#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct News {
    fates: Fates,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
enum Purpose {
    Tell,
    AskForReceipt,
    Receipt,
}

struct Neighbour {
    deadline: Duration,
    /// For a stand-in that has not spoken yet: what a refused connection says about it.
    if_refused: Option<Fate>,
    knows_our_news: bool,
    /// Whether it has yet to confirm that we are leaving.
    owes_receipt: bool,
}

pub(crate) struct Liveness {
    rank: Rank,
    /// Each rank's node.
    nodes: Box<[u32]>,
    pub timeout: Duration,
    fates: BTreeMap<Rank, Fate>,
    own_fate: Option<Fate>,
    neighbours: BTreeMap<Rank, Neighbour>,
    /// Ranks that may have fallen silent along with a neighbour, with the time by which each must speak.
    suspects: BTreeMap<Rank, Duration>,
    /// Unless another node speaks by then, it may be ours that is cut off.
    doubts_all_at: Option<Duration>,
    /// The suspects for that reason alone.
    doubted: Vec<Rank>,
    receipts_due: BTreeSet<Rank>,
    fresh: Fates,
    next_beat: Duration,
    last_step: Duration,
}

impl Liveness {
    pub(crate) fn new(rank: Rank, nodes: Box<[u32]>, timeout: Duration, now: Duration) -> Self {
        let (fates, own_fate, neighbours, suspects, receipts_due, fresh) = Default::default();
        let (next_beat, last_step) = (now, now);
        let mut liveness = Self {
            rank,
            nodes,
            timeout,
            fates,
            own_fate,
            neighbours,
            suspects,
            doubts_all_at: None,
            doubted: Vec::new(),
            receipts_due,
            fresh,
            next_beat,
            last_step,
        };
        liveness.rebuild(now + timeout, None);
        liveness
    }

    fn interval(&self) -> Duration {
        (self.timeout / 6).min(Duration::from_secs(1))
    }

    pub(crate) fn next_beat(&self) -> Duration {
        self.next_beat
    }

    /// When the next step is needed, if no message comes.
    pub(crate) fn next_due(&self) -> Duration {
        let neighbours = self.neighbours.values().map(|neighbour| neighbour.deadline);
        let deadlines = neighbours.chain(self.suspects.values().copied()).chain(self.doubts_all_at);
        deadlines.filter(|&deadline| deadline >= self.last_step).fold(self.next_beat, Duration::min)
    }

    /// Notes a sign of life. False for a rank that counts as dead, whose word no longer counts.
    pub(crate) fn heard(&mut self, rank: Rank, now: Duration) -> bool {
        self.suspects.remove(&rank);
        if self.nodes[rank] != self.nodes[self.rank] {
            self.doubts_all_at = None;
            std::mem::take(&mut self.doubted)
                .iter()
                .for_each(|rank| _ = self.suspects.remove(rank));
        }
        if let Some(neighbour) = self.neighbours.get_mut(&rank) {
            neighbour.deadline = now + self.timeout;
        }
        self.fates.get(&rank) != Some(&Fate::Died)
    }

    pub(crate) fn receive(&mut self, from: Rank, news: News) {
        if let Some(neighbour) = self.neighbours.get_mut(&from) {
            // It has us in its tree, so it will tell us before it leaves.
            neighbour.if_refused = None;
            neighbour.owes_receipt &= news.purpose != Purpose::Receipt;
        }
        self.receipts_due.extend((news.purpose == Purpose::AskForReceipt).then_some(from));
        news.fates.into_iter().for_each(|(rank, fate)| self.learn(rank, fate));
    }

    pub(crate) fn learn(&mut self, rank: Rank, fate: Fate) {
        let is_new =
            self.fates.get(&rank).is_none_or(|&known| known == Fate::Vanished && fate != known);
        if is_new && rank != self.rank && rank < self.nodes.len() {
            self.fates.insert(rank, fate);
            self.fresh.push((rank, fate));
        }
    }

    pub(crate) fn refused(&mut self, rank: Rank) {
        if let Some(fate) = self.neighbours.get(&rank).and_then(|neighbour| neighbour.if_refused) {
            self.learn(rank, fate);
        }
    }

    /// Has the next step announce our own fate.
    pub(crate) fn depart(&mut self, fate: Fate) {
        self.own_fate = Some(fate);
        for neighbour in self.neighbours.values_mut() {
            (neighbour.knows_our_news, neighbour.owes_receipt) = (false, true);
        }
    }

    /// Whether, after the last step, the job can do without us.
    pub(crate) fn has_departed(&self) -> bool {
        self.own_fate.is_some() && !self.neighbours.values().any(|neighbour| neighbour.owes_receipt)
    }

    /// Sends what is due, and returns what has been learnt since the last step.
    pub(crate) fn step(&mut self, now: Duration, mut send: impl FnMut(Rank, News)) -> Fates {
        for suspect in self.find_silent(now) {
            send(suspect, self.all_news(Purpose::AskForReceipt));
        }
        let fresh = std::mem::take(&mut self.fresh);
        if fresh.iter().any(|&(_, fate)| fate == Fate::Died) {
            // Ranks often die together, so those next in line get less time.
            self.rebuild(now + self.timeout / 2, Some(Fate::Died));
        } else if !fresh.is_empty() {
            self.rebuild(now + self.timeout, Some(Fate::Vanished));
        }
        let purpose = if self.own_fate.is_some() { Purpose::AskForReceipt } else { Purpose::Tell };
        for (&rank, neighbour) in &self.neighbours {
            if !neighbour.knows_our_news {
                send(rank, self.all_news(purpose));
            } else if !fresh.is_empty() {
                send(rank, News { fates: fresh.clone(), purpose: Purpose::Tell });
            }
        }
        self.neighbours.values_mut().for_each(|neighbour| neighbour.knows_our_news = true);
        // Last: by then our new neighbours have a link from us, whose end would show our death.
        for rank in std::mem::take(&mut self.receipts_due) {
            send(rank, News { fates: self.own_news().collect(), purpose: Purpose::Receipt });
        }
        self.beat(now, send);
        fresh
    }

    /// Sends heartbeats if they are due. It judges nobody, so it may run with messages unread.
    pub(crate) fn beat(&mut self, now: Duration, mut send: impl FnMut(Rank, News)) {
        if now >= self.next_beat {
            self.next_beat = now + self.interval();
            self.neighbours
                .keys()
                .for_each(|&rank| send(rank, News { fates: Vec::new(), purpose: Purpose::Tell }));
        }
    }

    fn own_news(&self) -> impl Iterator<Item = (Rank, Fate)> {
        self.own_fate.map(|fate| (self.rank, fate)).into_iter()
    }

    fn all_news(&self, purpose: Purpose) -> News {
        News {
            fates: self
                .fates
                .iter()
                .map(|(&rank, &fate)| (rank, fate))
                .chain(self.own_news())
                .collect(),
            purpose,
        }
    }

    /// Buries the silent. Returns those who may have gone with them, and whom the tree would reach only
    /// one timeout after another: the ranks of their nodes, or everyone if no other node speaks.
    fn find_silent(&mut self, now: Duration) -> Vec<Rank> {
        // While we were stopped ourselves, the others may have been too.
        let stopped =
            (now - std::mem::replace(&mut self.last_step, now)).saturating_sub(2 * self.interval());
        // One that has confirmed our leaving sends us no more heartbeats.
        let beating = self
            .neighbours
            .iter_mut()
            .filter(|(_, neighbour)| self.own_fate.is_none() || neighbour.owes_receipt);
        let neighbours = beating.map(|(rank, neighbour)| (rank, &mut neighbour.deadline));
        let mut silent = Vec::new();
        for (&rank, deadline) in neighbours.chain(&mut self.suspects) {
            *deadline += stopped;
            silent.extend((now > *deadline && !self.fates.contains_key(&rank)).then_some(rank));
        }
        let doubts_all = self.doubts_all_at.take_if(|time| now > *time + stopped).is_some();
        if silent.is_empty() && !doubts_all {
            return silent;
        }
        let lost_nodes: BTreeSet<_> = silent.iter().map(|&rank| self.nodes[rank]).collect();
        silent.into_iter().for_each(|rank| self.learn(rank, Fate::Died));
        if lost_nodes.iter().any(|&node| node != self.nodes[self.rank]) {
            let time = now + self.interval();
            self.doubts_all_at.get_or_insert(time);
        }
        let is_suspect = |rank: &Rank| {
            let node = self.nodes[*rank];
            let is_known = self.fates.contains_key(rank) || self.suspects.contains_key(rank);
            !is_known && node != self.nodes[self.rank] && (doubts_all || lost_nodes.contains(&node))
        };
        let suspects: Vec<_> = (0..self.nodes.len()).filter(is_suspect).collect();
        self.doubted
            .extend(suspects.iter().filter(|&&rank| !lost_nodes.contains(&self.nodes[rank])));
        self.suspects.extend(suspects.iter().map(|&rank| (rank, now + self.timeout / 3)));
        suspects
    }

    fn rebuild(&mut self, deadline: Duration, if_refused: Option<Fate>) {
        self.neighbours.retain(|rank, _| !self.fates.contains_key(rank));
        self.suspects.retain(|rank, _| !self.fates.contains_key(rank));
        let owes_receipt = self.own_fate.is_some();
        for rank in self.tree_neighbours() {
            self.neighbours.entry(rank).or_insert(Neighbour {
                deadline,
                if_refused,
                knows_our_news: false,
                owes_receipt,
            });
        }
    }

    fn tree_neighbours(&self) -> Vec<Rank> {
        let is_here = |rank: &Rank| !self.fates.contains_key(rank);
        let up = |&rank: &Rank| rank.checked_sub(1).map(|rank| rank / ARITY);
        let down = |rank: Rank| {
            (rank * ARITY + 1..).take(ARITY).take_while(|&child| child < self.nodes.len())
        };
        let parent = std::iter::successors(up(&self.rank), up)
            .find(is_here)
            .or_else(|| (0..self.rank).find(is_here));
        let mut found = Vec::from_iter(parent);
        // The root also takes in every rank that has lost all its ancestors.
        let mut below: Vec<_> = down(self.rank).chain(parent.is_none().then_some(0)).collect();
        while let Some(rank) = below.pop() {
            if !is_here(&rank) {
                below.extend(down(rank));
            } else if rank != self.rank {
                found.push(rank);
            }
        }
        found
    }
}

#[cfg(test)]
mod tests;
