//! A bootstrap through which a test reaches into start-up.

use std::env;
use std::net::IpAddr;

use tagwire::{Bootstrap, Engine, Rank, Rendezvous, Settings};

use crate::outcome::Outcome;

/// The allgathers of start-up, in order, after that of the addresses.
pub const GREETINGS: usize = 1;
pub const REPORTS: usize = 2;

pub struct Meddler<F> {
    rendezvous: Rendezvous,
    exchanges: usize,
    meddle: F,
}

impl<F: FnMut(usize, &mut [u8])> Meddler<F> {
    /// `meddle` gets the allgather's number with our bytes on their way out, then with each rank's
    /// on their way in.
    pub fn meet(rank: Rank, size: usize, meddle: F) -> Outcome<Self> {
        let (address, token) = (env::var("TAGWIRE_ADDRESS")?, env::var("TAGWIRE_TOKEN")?);
        let timeout = Settings::from_env()?.start_timeout;
        let rendezvous = Rendezvous::new(rank, size, &address, &token, timeout)?;
        Ok(Self { rendezvous, exchanges: 0, meddle })
    }

    pub fn start(mut self) -> tagwire::Result<Engine> {
        Engine::join(&mut self, Settings::from_env()?)
    }
}

impl<F: FnMut(usize, &mut [u8])> Bootstrap for Meddler<F> {
    fn rank(&self) -> Rank {
        self.rendezvous.rank()
    }

    fn size(&self) -> usize {
        self.rendezvous.size()
    }

    fn home(&self) -> Option<IpAddr> {
        self.rendezvous.home()
    }

    fn allgather(&mut self, mine: &[u8]) -> tagwire::Result<Vec<Vec<u8>>> {
        let mut mine = mine.to_vec();
        (self.meddle)(self.exchanges, &mut mine);
        let mut all = self.rendezvous.allgather(&mine)?;
        all.iter_mut().for_each(|theirs| (self.meddle)(self.exchanges, theirs));
        self.exchanges += 1;
        Ok(all)
    }
}
