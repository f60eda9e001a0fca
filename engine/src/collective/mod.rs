//! Barrier and allgather, as state machines on the engine's own operations.
//!
//! Both take log n rounds. In round k a rank sends to the rank 2^k above it and hears from the rank
//! 2^k below. Each round has its own words and buffer in a region that every rank holds, and the
//! words are running counts, so nothing is ever reset.

mod allgather;
mod barrier;
mod requested;
mod round;

use std::sync::{Arc, Mutex};

use allgather::Allgather;
use barrier::Barrier;
pub(crate) use requested::Barriers;
use requested::Tally;
use round::Rounds;

use crate::engine::Core;
use crate::wait::Poll;
use crate::{Context, Error, Handle, Region, RegionOptions, Result};

/// The most bytes that one rank may give to an allgather, and all ranks together.
const MAX_GATHERED: usize = 1 << 30;
const POOL_SIZE: usize = 4 * crate::MAX_COPIED;

pub(crate) struct Collectives {
    rounds: Rounds,
    tally: Arc<Tally>,
    barriers: u64,
    /// Unfinished barriers that have requests. They come before any other collective.
    requested: u64,
    /// The call that found those unfinished, and is next: true for an allgather.
    deferred: Option<bool>,
    running: Option<Running>,
}

/// Empty once the rank has left.
pub(crate) type SharedCollectives = Arc<Mutex<Option<Collectives>>>;

enum Running {
    Barrier(Barrier),
    Allgather(Allgather),
}

const INTERRUPTED: Error =
    Error::Misuse("another barrier or allgather is unfinished; repeat that call first");

impl Collectives {
    pub(crate) fn allocate(core: &Arc<Core>) -> Result<(Context, Region)> {
        let length = Rounds::count(core.job.size()) * round::BYTES;
        Ok((
            Context::new(core, 0, POOL_SIZE)?,
            Region::allocate(core, length, RegionOptions::default())?,
        ))
    }

    /// `handles` are every rank's region from [`Self::allocate`].
    pub(crate) fn new(context: Context, region: Region, handles: &[Handle]) -> Result<Self> {
        Ok(Self {
            rounds: Rounds::new(context, region, handles)?,
            tally: Arc::default(),
            barriers: 0,
            requested: 0,
            deferred: None,
            running: None,
        })
    }

    /// Starts a barrier, or goes on with the one that was started.
    #[inline]
    pub(crate) fn step_barrier(&mut self) -> Result<Poll<()>> {
        match self.wait_for_turn(false)? {
            Poll::Ready(()) => self.step_next_barrier(true),
            waiting => Ok(waiting),
        }
    }

    /// A call takes its place in the order when it is first made, even if it must wait for requests.
    #[inline]
    fn wait_for_turn(&mut self, is_allgather: bool) -> Result<Poll<()>> {
        if self.deferred == Some(!is_allgather) {
            return Err(INTERRUPTED);
        }
        let turn = self.step_requested(true);
        self.deferred = matches!(turn, Ok(Poll::Advanced | Poll::Idle)).then_some(is_allgather);
        turn
    }

    /// `drains` is whether it may also drain an inbox, and so run the user's handlers.
    #[inline]
    fn step_next_barrier(&mut self, drains: bool) -> Result<Poll<()>> {
        let running = self.running.get_or_insert_with(|| {
            self.barriers += 1;
            Running::Barrier(Barrier::new(self.barriers))
        });
        let Running::Barrier(barrier) = running else { return Err(INTERRUPTED) };
        let failure = self.tally.failure.get().cloned();
        let outcome = failure.map_or_else(|| barrier.step(&mut self.rounds), Err);
        self.conclude(outcome, drains)
    }

    /// Starts an allgather of `mine`, or goes on with the one that was started.
    pub(crate) fn step_allgather(&mut self, mine: &[u8]) -> Result<Poll<Vec<Vec<u8>>>> {
        Error::check_limit("a rank's part of an allgather", mine.len(), MAX_GATHERED)?;
        match self.wait_for_turn(true)? {
            Poll::Ready(()) => {}
            Poll::Advanced => return Ok(Poll::Advanced),
            Poll::Idle => return Ok(Poll::Idle),
        }
        let running = self.running.get_or_insert_with(|| Running::Allgather(Allgather::new(mine)));
        let Running::Allgather(allgather) = running else { return Err(INTERRUPTED) };
        let failure = self.tally.failure.get().cloned();
        let outcome = failure.map_or_else(|| allgather.step(&mut self.rounds), Err);
        self.conclude(outcome, true)
    }

    #[inline]
    fn conclude<T>(&mut self, outcome: Result<Poll<T>>, drains: bool) -> Result<Poll<T>> {
        let outcome = match outcome {
            Ok(Poll::Idle) => {
                let worked = self.rounds.drive(self.tally.finished() + 1, drains);
                worked.map(|worked| if worked { Poll::Advanced } else { Poll::Idle })
            }
            other => other,
        };
        match &outcome {
            Ok(Poll::Ready(_)) => {
                self.running = None;
                self.tally.count_one();
                self.rounds.broken.clear();
            }
            Err(error) => {
                self.running = None;
                self.fail(error);
            }
            Ok(_) => {}
        }
        outcome
    }

    /// For the service, between calls: a collective returns before its last signals have arrived.
    pub(crate) fn tend(&mut self) {
        if self.tally.failure.get().is_none() {
            let _ = self.rounds.step().inspect_err(|error| self.fail(error));
            let _ = self.step_requested(false);
        }
    }

    #[cold]
    fn fail(&mut self, error: &Error) {
        let is_known_to_all = self.rounds.is_doomed(self.tally.finished() + 1);
        if self.tally.failure.set(error.clone()).is_ok() && !is_known_to_all {
            self.rounds.abandon(error);
        }
    }

    /// Flushes our last signals. Returns how many collectives were finished, and the region, which
    /// peers may write to until they know that we have left.
    pub(crate) fn close(mut self) -> (u64, Region) {
        if self.tally.failure.set(Core::CLOSED).is_ok() && !std::thread::panicking() {
            self.rounds.see_through();
        }
        (self.tally.finished(), self.rounds.close())
    }
}
