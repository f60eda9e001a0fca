//! How the ranks of a job find each other at start-up.

pub(crate) mod home;
mod launcher;
mod rendezvous;

use std::net::IpAddr;

pub(crate) use launcher::Launcher;
pub use rendezvous::Rendezvous;
#[cfg(any(test, fuzzing))]
pub(crate) use rendezvous::fuzz;

use crate::{Rank, Result};

/// What an engine needs from whoever started the job. It is used only during start-up.
pub trait Bootstrap {
    /// This process's rank.
    fn rank(&self) -> Rank;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// An address of this node that the other nodes can reach, if one is known. Otherwise the
    /// engine finds out whether the job spans nodes, and chooses one. The setting `interface` wins.
    fn home(&self) -> Option<IpAddr> {
        None
    }

    /// Gives every rank the bytes of every rank, in rank order. They hold the keys to the ranks'
    /// sockets, so only members of the job may see them.
    fn allgather(&mut self, mine: &[u8]) -> Result<Vec<Vec<u8>>>;
}

/// A job of one rank.
pub struct Solo;

impl Bootstrap for Solo {
    fn rank(&self) -> Rank {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn allgather(&mut self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        Ok(vec![mine.to_vec()])
    }
}
