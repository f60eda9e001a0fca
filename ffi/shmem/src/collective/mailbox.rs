//! Ordered messages between the members of a group, by put-with-signal.
//!
//! Each pair that talks has a box at the receiver. Its words are running counts, so nothing is ever
//! reset and one collective cannot run into the next. A team has a box for each distance; active sets
//! share one for each PE.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use tagwire::{Compare, Engine, Remote, Result, Signal};

use super::Group;
use crate::context::Ctx;
use crate::memory::Segment;
use crate::team::MAX_TEAMS;

/// Two cache lines, since processors fetch them in pairs.
const LINE: usize = 128;
/// A cell is its message's number, then the message.
pub const PAYLOAD: usize = LINE - 8;
const CELLS: u64 = 32;

const KNOCKS: usize = 0;
/// How many of our messages the receiver has read. This one lies in the sender's box.
const RECEIPTS: usize = LINE;
const FIRST_CELL: usize = 2 * LINE;
const BOX: usize = FIRST_CELL + CELLS as usize * LINE;

pub struct Mailboxes {
    segment: Segment,
    per_team: usize,
    active_sets: Links,
}

/// This PE's counts for a range of boxes. One thread at a time uses them.
pub struct Links {
    /// None for the active sets.
    slot: Option<usize>,
    first_box: usize,
    counts: Box<[Counts]>,
    pub(super) is_busy: AtomicBool,
}

#[derive(Default)]
struct Counts {
    knocked: AtomicU64,
    heard: AtomicU64,
    sent: AtomicU64,
    /// The receipts as last read.
    receipted: AtomicU64,
    received: AtomicU64,
}

#[inline]
fn next(count: &AtomicU64) -> u64 {
    let next = count.load(Relaxed) + 1;
    count.store(next, Relaxed);
    next
}

impl Links {
    fn new(slot: Option<usize>, first_box: usize, boxes: usize) -> Self {
        let counts = std::iter::repeat_with(Counts::default).take(boxes).collect();
        Self { slot, first_box, counts, is_busy: AtomicBool::new(false) }
    }

    pub fn slot(&self) -> usize {
        self.slot.unwrap_or(0)
    }
}

impl Mailboxes {
    pub fn new(engine: &Engine) -> Result<Self> {
        let per_team = 2 * engine.size().next_power_of_two().ilog2() as usize;
        let active_sets = Links::new(None, MAX_TEAMS * per_team, engine.size());
        let length = (active_sets.first_box + engine.size()) * BOX;
        let mut segment = Segment::exchange(engine, engine.allocate(length)?)?;
        segment.remotes = segment.remotes.into_iter().map(Remote::with_counting_sets).collect();
        // No PE may end, and take its regions along, while another still imports them.
        engine.barrier(())?;
        Ok(Self { segment, per_team, active_sets })
    }

    pub fn links_of_team(&self, slot: usize) -> Links {
        Links::new(Some(slot), slot * self.per_team, self.per_team)
    }

    pub(super) fn links_of_active_sets(&self) -> &Links {
        &self.active_sets
    }
}

/// One direction between this PE and another.
struct Link<'a> {
    counts: &'a Counts,
    /// The offsets of its boxes.
    here: usize,
    there: usize,
    rank: usize,
}

impl Group<'_> {
    #[inline(always)]
    fn link(&self, peer: usize, from: usize, to: usize) -> Link<'_> {
        let (rank, distance) = (self.rank(peer), self.before(to, from));
        let (here, there) = match self.links.slot {
            None => (rank, self.runtime.me),
            Some(_) if distance.is_power_of_two() => [2 * distance.ilog2() as usize; 2].into(),
            Some(_) => [2 * (self.size - distance).ilog2() as usize + 1; 2].into(),
        };
        let offset = |index| (self.links.first_box + index) * BOX;
        Link { counts: &self.links.counts[here], here: offset(here), there: offset(there), rank }
    }

    /// Writes `bytes` behind a word, and then sets that.
    #[inline(always)]
    fn post(&self, rank: usize, word: usize, count: u64, bytes: &[u8]) {
        let remote = &self.runtime.mailboxes.segment.remotes[rank];
        Ctx::DEFAULT.with(
            self.routine,
            #[inline(always)]
            |context, _| {
                let signal = Signal::set(remote.at(word), count);
                self.routine.check(context.put_signal(remote.at(word + 8), bytes, signal));
            },
        );
    }

    #[inline(always)]
    fn reach(&self, word: usize, count: u64) -> u64 {
        let region = &self.runtime.mailboxes.segment.region;
        self.runtime.await_word((region, word), Compare::AtLeast, count, self.routine)
    }

    /// A message with no bytes, which needs no room.
    #[inline(always)]
    pub(super) fn knock(&self, to: usize) {
        let link = self.link(to, self.me, to);
        self.post(link.rank, link.there + KNOCKS, next(&link.counts.knocked), &[]);
    }

    #[inline(always)]
    pub(super) fn await_knock(&self, from: usize) {
        let link = self.link(from, from, self.me);
        self.reach(link.here + KNOCKS, next(&link.counts.heard));
    }

    pub(super) fn send(&self, to: usize, bytes: &[u8]) {
        let Link { counts, here, there, rank } = self.link(to, self.me, to);
        for part in bytes.chunks(PAYLOAD) {
            let number = next(&counts.sent);
            if number > counts.receipted.load(Relaxed) + CELLS {
                counts.receipted.store(self.reach(here + RECEIPTS, number - CELLS), Relaxed);
            }
            self.post(rank, there + cell(number), number, part);
        }
    }

    pub(super) fn receive(&self, from: usize, bytes: &mut [u8]) {
        let Link { counts, here, there, rank } = self.link(from, from, self.me);
        let region = &self.runtime.mailboxes.segment.region;
        for part in bytes.chunks_mut(PAYLOAD) {
            let number = next(&counts.received);
            self.reach(here + cell(number), number);
            self.routine.check(region.read(here + cell(number) + 8, part));
            if number.is_multiple_of(CELLS / 2) {
                self.post(rank, there + RECEIPTS, number, &[]);
            }
        }
    }

    /// Sends and receives by turns, so that members who all do this cannot block each other.
    pub(super) fn exchange(&self, (to, out): (usize, &[u8]), (from, into): (usize, &mut [u8])) {
        const TURN: usize = CELLS as usize / 2 * PAYLOAD;
        let (mut out, mut into) = (out.chunks(TURN), into.chunks_mut(TURN));
        while out.len() + into.len() > 0 {
            self.send(to, out.next().unwrap_or_default());
            self.receive(from, into.next().unwrap_or_default());
        }
    }

    /// Once nothing more can arrive.
    pub(super) fn wipe(&self) {
        let region = &self.runtime.mailboxes.segment.region;
        let zeros = vec![0; self.links.counts.len() * BOX];
        self.routine.check(region.write(self.links.first_box * BOX, &zeros));
    }
}

fn cell(number: u64) -> usize {
    FIRST_CELL + (number % CELLS) as usize * LINE
}
