//! The ranks that take part in a case, and the ways in which they keep in step.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tagwire::Rank;

use crate::machine;
use crate::team::Wire;

pub(super) enum Cast {
    Leading(Vec<Rank>),
    Following(Rank),
}

impl Cast {
    /// The leader gets what each follower says. A follower goes on at once, with nothing.
    pub fn gather<T: DeserializeOwned>(
        &self,
        wire: &mut Wire,
        mine: &impl Serialize,
        nap: Duration,
    ) -> Result<Vec<(Rank, T)>> {
        match self {
            Self::Leading(others) => {
                others.iter().map(|&rank| Ok((rank, wire.doze(rank, nap)?))).collect()
            }
            Self::Following(leader) => wire.tell(&[*leader], mine).map(|()| Vec::new()),
        }
    }

    /// All get what the leader says.
    pub fn release<T>(&self, wire: &mut Wire, mine: &T, nap: Duration) -> Result<T>
    where
        T: Serialize + DeserializeOwned + Clone,
    {
        match self {
            Self::Leading(others) => wire.tell(others, mine).map(|()| mine.clone()),
            Self::Following(leader) => wire.doze(*leader, nap),
        }
    }

    /// A barrier that the leader leaves last, when no follower is asleep any more. The leader gets
    /// a time before any follower has left.
    pub fn line_up(&self, wire: &mut Wire) -> Result<Duration> {
        self.gather::<()>(wire, &(), Duration::ZERO)?;
        let released = machine::now();
        self.release(wire, &(), Duration::ZERO)?;
        self.gather::<()>(wire, &(), Duration::ZERO).map(|_| released)
    }
}
