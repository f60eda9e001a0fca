//! How the ranks of a job find each other at start-up.

mod rendezvous;

use std::net::IpAddr;
use std::time::Duration;

pub use rendezvous::Rendezvous;
#[cfg(any(test, fuzzing))]
pub(crate) use rendezvous::fuzz;

use crate::{Error, Rank, Result};

/// What an engine needs from whoever started the job. It is used only during start-up.
pub trait Bootstrap {
    /// This process's rank.
    fn rank(&self) -> Rank;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// An address of this node that the other nodes can reach, or `None` for a job on one node.
    fn home(&self) -> Option<IpAddr>;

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

    fn home(&self) -> Option<IpAddr> {
        None
    }

    fn allgather(&mut self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        Ok(vec![mine.to_vec()])
    }
}

/// The job that the environment describes.
pub(crate) fn from_env(timeout: Duration) -> Result<Box<dyn Bootstrap>> {
    let [rank, size, address, token] = ["RANK", "SIZE", "ADDRESS", "TOKEN"].map(Variable::read);
    // A token alone describes no job: `tagwire bench --listen` takes one too.
    if [&rank, &size, &address].iter().all(|variable| variable.value.is_empty()) {
        return Ok(Box::new(Solo));
    }
    let (rank, size) = (rank.number()?, size.number()?);
    if (rank, size) == (0, 1) {
        return Ok(Box::new(Solo));
    }
    Ok(Box::new(Rendezvous::new(rank, size, address.text()?, token.text()?, timeout)?))
}

struct Variable {
    name: String,
    value: String,
}

impl Variable {
    fn read(suffix: &str) -> Self {
        let name = format!("TAGWIRE_{suffix}");
        let value = std::env::var_os(&name).unwrap_or_default().to_string_lossy().trim().to_owned();
        Self { name, value }
    }

    fn error(&self, reason: String) -> Error {
        Error::Setting { name: self.name.clone(), reason }
    }

    fn text(&self) -> Result<&str> {
        let missing =
            "not set; a job needs TAGWIRE_RANK, TAGWIRE_SIZE, TAGWIRE_ADDRESS and TAGWIRE_TOKEN";
        if self.value.is_empty() { Err(self.error(missing.into())) } else { Ok(&self.value) }
    }

    fn number(&self) -> Result<usize> {
        self.text()?
            .parse()
            .map_err(|_| self.error(format!("expected a whole number, got {:?}", self.value)))
    }
}
