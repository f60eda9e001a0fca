//! The partners, words and buffer of each round.

use std::sync::atomic::Ordering::Acquire;

use crate::region::Import;
use crate::wait::Poll;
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

const BUFFER: usize = 192;
pub(super) const CHUNK: usize = MAX_COPIED;
pub(super) const BYTES: usize = BUFFER + CHUNK;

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
}

pub(super) struct Rounds {
    context: Context,
    region: Region,
    pub rounds: Vec<Round>,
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
            })
        };
        let rounds = (0..Self::count(size)).map(round).collect::<Result<_>>()?;
        Ok(Self { context, region, rounds })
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
            outcome => outcome.map(|()| true),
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
        !self.context.is_holding()
    }

    /// For a collective of this number that found nothing to do.
    #[inline]
    pub(super) fn drive<T>(&mut self, collective: u64) -> Result<Poll<T>> {
        self.context.core().job.require_all_for(collective)?;
        let worked = self.context.drive() > 0;
        match self.context.take_failure() {
            Ok(()) | Err(Error::PeerLeft { .. }) => {
                Ok(if worked { Poll::Advanced } else { Poll::Idle })
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn close(self) -> Region {
        self.region
    }
}
