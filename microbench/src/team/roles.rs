//! Who does what.

use std::ops::Range;

use anyhow::{Result, ensure};
use tagwire::Rank;

use crate::{Case, Op};

/// The senders start with the leader, and the target is as far from it as can be: launchers fill one
/// node before the next. Any other ranks are idle.
#[derive(Clone, Debug)]
pub struct Roles {
    pub(crate) ranks: usize,
    pub(crate) senders: Range<Rank>,
    pub(crate) target: Rank,
}

/// A rank's part in a case.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub sends: bool,
    pub receives: bool,
}

impl Roles {
    /// The leader is rank 0, or the last rank if it is the only sender.
    pub fn new(ranks: usize, leader: Rank, senders: usize) -> Result<Self> {
        let target = if leader == 0 { ranks - 1 } else { 0 };
        ensure!(
            senders < ranks && leader + senders <= ranks,
            "--senders {senders} needs {} ranks, and there are {ranks}",
            senders + 1
        );
        Ok(Self { ranks, senders: leader..leader + senders, target })
    }

    /// The rank that chooses the cases, and gets the measurements.
    pub fn leader(&self) -> Rank {
        self.senders.start
    }

    /// The senders, and then the target.
    pub fn active(&self) -> impl Iterator<Item = Rank> + use<> {
        self.senders.clone().chain([self.target])
    }

    pub(crate) fn is_active(&self, rank: Rank) -> bool {
        rank == self.target || self.senders.contains(&rank)
    }

    /// Those that take part in `case`, or in any for None, but not the leader.
    pub(crate) fn followers(&self, case: Option<Case>) -> Vec<Rank> {
        match case.is_none_or(|case| case.op == Op::Barrier) {
            true => (0..self.ranks).filter(|&rank| rank != self.leader()).collect(),
            false => self.active().skip(1).collect(),
        }
    }

    /// The ranks whose memory `rank` shares a case with.
    pub(crate) fn peers(&self, rank: Rank) -> Vec<Rank> {
        match self.is_active(rank) {
            true if rank == self.target => self.senders.clone().collect(),
            true => vec![self.target],
            false => Vec::new(),
        }
    }

    pub(crate) fn part(&self, rank: Rank, case: Case) -> Part {
        let is_mutual = case.shape.both_ways || case.is_ping_pong();
        let is_target = rank == self.target;
        Part {
            sends: !is_target || is_mutual || case.op == Op::Barrier,
            receives: is_target || is_mutual,
        }
    }
}
