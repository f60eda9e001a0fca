//! The partners, words and buffer of each round.
//!
//! Saying a count again does no harm, so after a connection breaks, all that was last said is repeated.

use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use crate::clock::Backoff;
use crate::oob::Message;
use crate::region::Import;

use crate::{Context, Error, Handle, MAX_COPIED, Put, Rank, Region, Remote, Result, Signal};

/// A round's words, each in its own cache line.
#[derive(Clone, Copy)]
pub(super) enum Count {
    /// Barriers that the rank below has reached.
    Barriers = 0,
    /// Chunks that the rank below has put into our buffer.
    Filled = 64,
    /// Chunks that the rank above has taken out of its buffer.
    Emptied = 128,
}

const COUNTS: [Count; 3] = [Count::Barriers, Count::Filled, Count::Emptied];
const BUFFER: usize = 192;
pub(super) const CHUNK: usize = MAX_COPIED;
pub(super) const BYTES: usize = BUFFER + CHUNK;

impl Count {
    #[inline]
    fn index(self) -> usize {
        self as usize / 64
    }
}

struct Partner {
    rank: Rank,
    import: Import,
    remote: Option<Remote>,
}

pub(super) struct Round {
    above: Partner,
    below: Partner,
    pub chunks_sent: u64,
    pub chunks_received: u64,
    /// What was last said of each count.
    told: [u64; 3],
    last_chunk: Vec<u8>,
}

pub(super) struct Rounds {
    context: Context,
    region: Region,
    pub rounds: Vec<Round>,
    repeats: Vec<(usize, Count)>,

    /// Partners whose connection has broken in this collective. A second time is final.
    pub broken: Vec<Rank>,
    /// When the first of them broke.
    mending_since: Duration,
}

impl Rounds {
    pub(super) fn count(size: usize) -> usize {
        size.next_power_of_two().ilog2() as usize
    }

    pub(super) fn new(context: Context, region: Region, handles: &[Handle]) -> Result<Self> {
        let (core, size) = (context.core(), handles.len());
        let partner = |ahead: usize| {
            let rank = (core.job.rank + ahead) % size;
            Import::new(core, handles[rank]).map(|import| Partner { rank, import, remote: None })
        };
        let round = |index: usize| {
            Ok(Round {
                above: partner(1 << index)?,
                below: partner(size - (1 << index))?,
                chunks_sent: 0,
                chunks_received: 0,
                told: [0; 3],
                last_chunk: Vec::new(),
            })
        };
        let rounds = (0..Self::count(size)).map(round).collect::<Result<_>>()?;
        Ok(Self {
            context,
            region,
            rounds,
            repeats: Vec::new(),
            mending_since: Duration::ZERO,
            broken: Vec::new(),
        })
    }

    pub(super) fn place(&self) -> (Rank, usize) {
        (self.context.core().job.rank, self.context.core().job.size())
    }

    /// Fills a partner's buffer with `chunk`, if any, then sets its count. False if it must be tried again.
    #[inline]
    pub(super) fn tell(
        &mut self,
        round: usize,
        count: Count,
        value: u64,
        chunk: &[u8],
    ) -> Result<bool> {
        let outcome = self.post(round, count, value, chunk);
        if outcome == Ok(true) {
            let Round { told, last_chunk, .. } = &mut self.rounds[round];
            told[count.index()] = value;
            if !chunk.is_empty() {
                chunk.clone_into(last_chunk);
            }
        }
        outcome
    }

    #[inline]
    fn post(&mut self, round: usize, count: Count, value: u64, chunk: &[u8]) -> Result<bool> {
        let Round { above, below, .. } = &mut self.rounds[round];
        let partner = if matches!(count, Count::Emptied) { below } else { above };
        if partner.remote.is_none() {
            partner.remote =
                partner.import.step(self.context.core())?.map(Remote::with_counting_sets);
        }
        let Some(remote) = &partner.remote else { return Ok(false) };
        let signal = Signal::set(remote.at(round * BYTES + count as usize), value);
        match self
            .context
            .try_post(Put::new(remote.at(round * BYTES + BUFFER), chunk).signal(signal))
        {
            Err(Error::WouldBlock) => Ok(false),
            Err(error) => self.recover(error).map(|()| false),
            Ok(()) => Ok(true),
        }
    }

    #[cold]
    fn recover(&mut self, error: Error) -> Result<()> {
        let core = self.context.core();
        let now = core.clock.now();
        if self.broken.is_empty() {
            self.mending_since = now;
        }
        // With the fabric down, each partner in turn would take a whole timeout to fail.
        let has_time = now < self.mending_since + core.peer_timeout() / 2;
        match error {
            Error::ConnectionFailed { rank, .. } if has_time && !self.broken.contains(&rank) => {
                self.broken.push(rank)
            }
            _ => return Err(error),
        }
        // A post reports a failure without clearing it.
        let _ = self.context.take_failure();
        self.plan_repeats();
        Ok(())
    }

    #[cold]
    fn plan_repeats(&mut self) {
        let all = (0..self.rounds.len()).flat_map(|round| COUNTS.map(|count| (round, count)));
        self.repeats =
            all.filter(|&(round, count)| self.rounds[round].told[count.index()] > 0).collect();
    }

    #[cold]
    fn repeat(&mut self) -> Result<()> {
        while let Some(&(round, count)) = self.repeats.last() {
            let Round { told, last_chunk, .. } = &self.rounds[round];
            let chunk =
                if matches!(count, Count::Filled) { last_chunk.clone() } else { Vec::new() };
            match self.post(round, count, told[count.index()], &chunk) {
                Ok(true) | Err(Error::PeerLeft { .. }) => _ = self.repeats.pop(),
                outcome => return outcome.map(drop),
            }
        }
        Ok(())
    }

    /// Whether every rank learns by itself that the collective of this number cannot end.
    pub(super) fn is_doomed(&self, collective: u64) -> bool {
        let outcome = self.context.core().job.require_all_for(collective);
        matches!(
            outcome,
            Err(Error::PeerDead { .. } | Error::PeerLeft { .. } | Error::JobEnded { .. })
        )
    }

    /// Has the partners fail too, who would otherwise wait for us for ever.
    #[cold]
    pub(super) fn abandon(&self, error: &Error) {
        let core = self.context.core();
        let own = || (core.job.rank, format!("its barrier or allgather failed: {error}"));
        let (rank, reason) = core.job.abandoned.get().cloned().unwrap_or_else(own);
        for partner in self.rounds.iter().flat_map(|round| [&round.above, &round.below]) {
            core.mailbox.tell(partner.rank, Message::Abandoned { rank, reason: reason.clone() });
        }
    }

    /// Whether our count has reached `value`. Fails if it never will.
    #[inline]
    pub(super) fn has_reached(&self, round: usize, count: Count, value: u64) -> Result<bool> {
        let Round { above, below, .. } = &self.rounds[round];
        // First: a partner signals before it leaves.
        let presence = self
            .context
            .core()
            .job
            .require_present(if matches!(count, Count::Emptied) { above } else { below }.rank);
        let word = self.region.view.bytes().word(round * BYTES + count as usize);
        if word.is_some_and(|word| word.load(Acquire) >= value) {
            Ok(true)
        } else {
            presence.map(|()| false)
        }
    }

    pub(super) fn read(&self, round: usize, offset: usize, into: &mut [u8]) -> Result<()> {
        self.region.read(round * BYTES + BUFFER + offset, into)
    }

    /// Whether every signal is with the device, so that partners need nothing more of us.
    #[inline]
    pub(super) fn is_quiet(&self) -> bool {
        !self.context.is_holding() && self.repeats.is_empty()
    }

    /// For a collective of this number that found nothing to do. True if something happened.
    #[inline]
    pub(super) fn drive(&mut self, collective: u64, drains: bool) -> Result<bool> {
        self.context.core().job.require_all_for(collective)?;
        Ok(self.step()? | (drains && self.context.drain_inbox() > 0))
    }

    /// Sees what was said through. It runs none of the user's handlers.
    #[inline]
    pub(super) fn step(&mut self) -> Result<bool> {
        let worked = self.context.step() > 0;
        match self.context.take_failure() {
            Ok(()) => {}
            // Only the first failure is kept, so this may hide another.
            Err(Error::PeerLeft { .. }) => self.plan_repeats(),
            Err(error) => self.recover(error)?,
        }
        if !self.repeats.is_empty() {
            self.repeat()?;
        }
        Ok(worked)
    }

    /// Waits until what was said has arrived, or cannot.
    pub(super) fn see_through(&mut self) {
        let mut backoff = Backoff::new(Some(2 * self.context.core().peer_timeout()));
        while let Ok(worked) = self.step() {
            let _ = self.context.start_flush();
            if self.is_quiet() || backoff.pause(&*self.context.core().clock, worked).is_err() {
                return;
            }
        }
    }

    pub(super) fn close(self) -> Region {
        self.region
    }
}
