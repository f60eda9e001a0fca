//! What the ranks tell each other between trials.
//!
//! It goes through an inbox and a context of its own, which no measured poll looks at. Collectives
//! would wake every idle rank for every trial.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use anyhow::{Context as _, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tagwire::{Context, Engine, Inbox, Queue, Rank, Target};

const LETTERS: Target = 0;

pub(crate) struct Wire {
    context: Context,
    inbox: Inbox,
    queue: Queue,
    /// What came while another rank was listened to.
    unread: HashMap<Rank, VecDeque<Vec<u8>>>,
}

impl Wire {
    pub fn new(engine: &Engine, inbox: usize) -> Result<Self> {
        let (context, inbox) = (engine.context_for(inbox)?, engine.inbox(inbox)?);
        Ok(Self { context, queue: inbox.queue(LETTERS, 1024)?, inbox, unread: HashMap::new() })
    }

    pub fn tell(&mut self, ranks: &[Rank], message: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec(message)?;
        ranks.iter().try_for_each(|&rank| self.context.send(rank, LETTERS, &bytes))?;
        Ok(self.context.flush()?)
    }

    /// The next message from `rank`.
    pub fn hear<T: DeserializeOwned>(&mut self, rank: Rank) -> Result<T> {
        self.doze(rank, Duration::ZERO)
    }

    /// As [`Self::hear`], but sleeps for `nap` between looks, to leave the CPU to measured ranks.
    pub fn doze<T: DeserializeOwned>(&mut self, rank: Rank, nap: Duration) -> Result<T> {
        loop {
            if let Some(bytes) = self.unread.get_mut(&rank).and_then(VecDeque::pop_front) {
                return parse(&bytes);
            }
            let letter = if nap.is_zero() {
                Some(self.queue.receive(())?)
            } else {
                self.inbox.progress()?;
                self.queue.try_receive()
            };
            match letter {
                Some(it) => self.unread.entry(it.rank).or_default().push_back(it.bytes().to_vec()),
                None => std::thread::sleep(nap),
            }
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes)
        .context("cannot understand the other side; are both the same version of tagwire?")
}
