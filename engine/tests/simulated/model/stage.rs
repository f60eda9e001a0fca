//! What the ranks of one run share: the promises, and a view of all memory that no real rank has.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use tagwire::simulator::{self, Fault};
use tagwire::{Error, Rank, Region, Target};

use super::program::{Home, MOST_STEPS, PEER_TIMEOUT, TALLIES};
use super::promises::{Promises, StepId, Vantage, contents};

/// The words at each rank, by offset. The tallies come before them, and a signal word and an offer
/// for each step after.
pub const CLAIM: usize = 8 * TALLIES;
pub const SWAPPED: usize = CLAIM + 8;
pub const ECHOES: usize = SWAPPED + 8;
pub const LOCK: usize = ECHOES + 8;
pub const SCRATCH: usize = LOCK + 8;
pub const OFFER_LENGTH: usize = 24;

/// What every straddle puts into the two halves.
pub const HALVES: [[u8; 8]; 2] = [[0x1e; 8], [0x2d; 8]];

/// The targets of each inbox. A signal slot for each step follows them.
pub const TAG_QUEUE: Target = 0;
pub const TAG_HANDLER: Target = 1;
pub const FLOOD_QUEUE: Target = 2;

pub fn signal_word((thread, step): StepId) -> usize {
    SCRATCH + 8 + (8 + OFFER_LENGTH) * (thread * MOST_STEPS + step)
}

/// Zeros, until their owner is told that they have been read.
pub fn offer(id: StepId) -> usize {
    signal_word(id) + 8
}

/// The bytes of a flood's message. Every third is long enough to be lent.
pub fn drop_of_flood(number: u64) -> Vec<u8> {
    contents(number as u8, (number * 37 % 150 + number % 3 / 2 * 512) as usize)
}

pub fn signal_slot(id: StepId) -> Target {
    (signal_word(id) / 8) as Target
}

/// What a step's tag or signal carries. A wide one has no zero byte, so that a tear shows.
pub fn label((thread, step): StepId, is_wide: bool) -> u64 {
    let narrow = ((thread + 1) << 8 | (step + 1)) as u64;
    if is_wide { narrow | 0xfedc_ba98_7654 << 16 } else { narrow }
}

pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub fn labelled(label: u64) -> StepId {
    (usize::from((label >> 8) as u8) - 1, usize::from(label as u8) - 1)
}

#[derive(Default)]
pub struct RankState {
    /// By [`Home`].
    pub regions: [RefCell<Option<Rc<Region>>>; 4],
    pub words: OnceCell<Region>,
    /// Two regions, the second of which begins where the first ends. None unless a step needs them.
    pub halves: OnceCell<Vec<Region>>,
    /// Their memory, which is dropped after them.
    pub seam: [AtomicU64; 2],
    /// The doomed region once it is deregistered, zeroed.
    pub remains: OnceCell<Vec<u8>>,
    pub is_ready: Cell<bool>,
    pub has_sent_all: Cell<bool>,
    pub has_seen_all: Cell<bool>,
    pub collectives_entered: Cell<usize>,
    pub echoes_due: Cell<u64>,
    /// What atomics found in each tally, and left there.
    pub tallies: [RefCell<Vec<(u64, u64)>>; TALLIES],
    /// What swaps have taken out of its swapped word.
    pub swapped_out: RefCell<BTreeSet<u64>>,
    /// The winner of its claim word, as far as some result has said.
    pub claimant: Cell<Option<u64>>,
    pub is_locked: Cell<bool>,
    pub is_killed: Cell<bool>,
    pub is_isolated: Cell<bool>,
    pub has_no_device: Cell<bool>,
}

pub struct Stage {
    pub promises: Promises,
    pub ranks: Vec<RankState>,
    /// By then the last fault has struck and, unless it is for good, has passed.
    pub calm_from: Cell<Duration>,
}

impl Stage {
    pub fn new(promises: Promises) -> Self {
        let ranks = (0..promises.program.ranks).map(|_| RankState::default()).collect();
        Self { promises, ranks, calm_from: Cell::default() }
    }

    pub fn words(&self, rank: Rank) -> &Region {
        self.ranks[rank].words.get().expect("all ranks are ready")
    }

    /// Narrow tallies share a word, so that each is the other's neighbour.
    pub fn tally_offset(&self, tally: usize) -> usize {
        tally * self.promises.program.width()
    }

    /// The bits that have been added so far.
    pub fn tally(&self, rank: Rank, tally: usize) -> u64 {
        let offset = self.tally_offset(tally);
        let word = self.words(rank).load(offset / 8 * 8).unwrap().to_le_bytes();
        let bits = number(&word[offset % 8..][..self.promises.program.width()]);
        bits ^ self.promises.first_bits(rank, tally)
    }

    pub fn all_living(&self, holds: impl Fn(&RankState) -> bool) -> bool {
        self.ranks.iter().all(|rank| rank.is_killed.get() || holds(rank))
    }

    pub fn inject(&self, fault: Fault, delay: Duration) {
        let program = &self.promises.program;
        let node = |rank: Rank| {
            self.ranks.chunks(program.ranks_per_node).nth(rank / program.ranks_per_node)
        };
        let mut lasts = Duration::ZERO;
        match fault {
            Fault::Kill(rank) => self.ranks[rank].is_killed.set(true),
            Fault::Isolate(rank) => {
                node(rank).into_iter().flatten().for_each(|it| it.is_isolated.set(true))
            }
            Fault::BreakDevice(rank) => {
                node(rank).into_iter().flatten().for_each(|it| it.has_no_device.set(true))
            }
            Fault::Stop(_, time) | Fault::DropPackets(_, time) => lasts = time,
            _ => {}
        }
        self.calm_from.update(|calm| calm.max(simulator::now() + delay + lasts));
        simulator::inject(fault, delay);
    }

    /// Whether `rank` must come to count as dead for `observer`.
    pub fn is_lost_to(&self, observer: Rank, rank: Rank) -> bool {
        let node = |rank: Rank| rank / self.promises.program.ranks_per_node;
        let is_cut = self.ranks[observer].is_isolated.get() || self.ranks[rank].is_isolated.get();
        self.ranks[rank].is_killed.get() || is_cut && node(observer) != node(rank)
    }

    /// The promise of 10 s with a timeout of 6 s, to scale.
    pub fn deaths_are_known_by(&self) -> Duration {
        self.calm_from.get() + PEER_TIMEOUT * 10 / 6
    }

    /// Every error needs a cause.
    pub fn check_error(&self, observer: Rank, error: &Error) {
        let is_right = match *error {
            Error::PeerDead { rank } => self.is_lost_to(observer, rank),
            Error::StaleHandle { rank } => {
                self.is_lost_to(observer, rank)
                    || self.ranks[rank].regions[Home::Doomed as usize].borrow().is_none()
            }

            Error::Device(_) => self.ranks[observer].has_no_device.get(),
            Error::ConnectionFailed { .. } | Error::System { errno: libc::EIO, .. } => true,
            _ => false,
        };
        assert!(self.promises.program.has_faults && is_right, "rank {observer} got: {error}");
    }

    /// Looks at all that a thread may have done at a rank.
    pub fn inspect(&self, thread: usize, rank: Rank, vantage: Vantage) {
        let program = &self.promises.program;
        for (index, cell) in program.cells.iter().enumerate() {
            let Some(region) = self.ranks[rank].regions[cell.home as usize].borrow().clone() else {
                continue;
            };
            let bytes = cell.read(&region, thread * program.stride());
            self.promises.check_cell(thread, rank, index, vantage, &bytes);
        }
        for tally in 0..TALLIES {
            self.promises.check_tally(thread, (rank, tally), vantage, self.tally(rank, tally));
        }
        self.promises.check_swapped(thread, rank, vantage, self.words(rank).load(SWAPPED).unwrap());
        if self.promises.has_surely_straddled(thread, rank, vantage) {
            let halves = self.ranks[rank].halves.get().into_iter().flatten();
            assert!(halves.map(|half| crate::contents(half, 0, 8)).eq(HALVES), "a half is missing");
        }
    }
}
