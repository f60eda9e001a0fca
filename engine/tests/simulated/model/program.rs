//! A random job: its machines, its settings, and every step of every thread.

use std::time::Duration;

use fastrand::Rng;
use tagwire::simulator::{Atomics, Fault, Profile, Simulation};
use tagwire::{Link, MAX_COPIED, MAX_MESSAGE, Progress, Rank, Stride, Target, Transport};

use super::cell::Cell;

pub const MOST_STEPS: usize = 24;
/// The words of each rank that atomics add to.
pub const TALLIES: usize = 2;
pub const PEER_TIMEOUT: Duration = Duration::from_millis(200);
/// Longer than a device resends.
const LONG_OUTAGE: Duration = Duration::from_millis(50);
const SHORT_MESSAGE: usize = 32 << 10;

/// The regions that every rank exposes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Allocated,
    Relaxed,
    /// The user's own memory, which the node's other ranks cannot map.
    Registered,
    /// The same, but its owner may deregister it at any time.
    Doomed,
}

pub const HOMES: [Home; 4] = [Home::Allocated, Home::Relaxed, Home::Registered, Home::Doomed];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Announce {
    SetWord,
    AddToWord,
    SetSlot { is_wide: bool },
    AddToSlot { is_wide: bool },
    Tag { to_handler: bool, is_wide: bool, metadata: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setter {
    Add,
    Or,
    Xor,
    /// The bit starts out set, and counts as added once it is clear.
    And,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// Adds this bit, which no other step does, to the tally.
    Add {
        bit: u32,
        by: Setter,
    },
    Fetch,
    /// Of the tally, with all ones.
    And,
    /// Of the tally, expecting what it never holds.
    FailingSwap,
    /// Tries to swap its own name into the rank's claim word.
    Claim,
    /// Swaps its own name into the rank's swapped word, whatever is there.
    Swap,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Put {
        cell: usize,
        from_region: bool,
        announce: Option<Announce>,
    },
    Get {
        cell: usize,
    },
    Atomic {
        change: Change,
        tally: usize,
        keeps_result: bool,
    },
    /// A get of bytes that their owner overwrites as soon as it is told.
    Take {
        announce: Announce,
    },
    Send {
        length: usize,
        to_handler: bool,
    },
    /// Two puts in a batch that meet where one region ends and the next begins.
    Straddle,
    /// Takes the rank's lock by wait-then-set, or gives up after this long.
    Lock(Duration),
    /// More tagged puts, or messages in a batch, than there are credits.
    Flood {
        count: u64,
        of_messages: bool,
    },
    Fence,
    Flush,
    Barrier,
    Allgather,
    Compute(Duration),
    Deregister,
    Inject(Fault, Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Post,
    TryPost,
    /// With the steps of this style that follow it.
    Batch,
    /// A get or an atomic that waits for its result.
    Blocking,
    /// By a handler, with the steps of this style that follow it.
    Handler,
    Request,
    /// Started twice, if doing it twice changes nothing.
    Persistent,
}

const STYLES: [Style; 7] = [
    Style::Post,
    Style::TryPost,
    Style::Batch,
    Style::Blocking,
    Style::Handler,
    Style::Request,
    Style::Persistent,
];

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub action: Action,
    pub peer: Rank,
    pub style: Style,
    pub completion: Option<Target>,
    /// A put or a get goes as a vector or, if it can, as adjacent puts in a batch.
    pub is_in_pieces: bool,
    /// Its local bytes are a region of their own, which is dropped as soon as the post returns.
    pub drops_buffer: bool,
}

impl Step {
    fn plain(action: Action, peer: Rank) -> Self {
        let (style, completion) = (Style::Post, None);
        Self { action, peer, style, completion, is_in_pieces: false, drops_buffer: false }
    }

    pub fn has_request(&self) -> bool {
        matches!(self.style, Style::Request | Style::Persistent)
    }
}

/// The local completion targets.
pub const LOCAL_QUEUE: Target = 0;
pub const LOCAL_HANDLER: Target = 1;
pub const LOCAL_COUNTER: Target = 2;
pub const LOCAL_RELAY: Target = 3;

/// Thread `t` belongs to rank `t % ranks`, and has a context of its own.
#[derive(Debug)]
pub struct Program {
    pub simulation: Simulation,
    pub ranks: usize,
    pub ranks_per_node: usize,
    pub cells: Vec<Cell>,
    /// Where signal words and atomics' words are.
    pub words_home: Home,
    /// Whether the tallies, the swapped word and the lock have 32 bits.
    pub is_narrow: bool,
    /// Whether most steps are atomics, so that loops of compare-swaps overlap.
    is_dense_in_atomics: bool,
    pub threads: Vec<Vec<Step>>,
    /// Whether anything happens that may make an operation fail.
    pub has_faults: bool,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(!seed);
        let (ranks, ranks_per_node) = (pick(rng, &[2, 2, 2, 3, 3, 4]), pick(rng, &[1, 1, 2]));
        let has_faults = one_in(rng, 2);
        let mut program = Self {
            simulation: simulation(rng, ranks, seed).ranks_per_node(ranks_per_node),
            ranks,
            ranks_per_node,
            cells: cells(rng, has_faults),
            words_home: pick(rng, &[Home::Allocated, Home::Registered]),
            is_narrow: one_in(rng, 4),
            is_dense_in_atomics: one_in(rng, 5),
            threads: Vec::new(),
            has_faults,
        };
        let mut bits = vec![0; ranks];
        for _ in 0..ranks + usize::from(one_in(rng, 4)) {
            // A favourite peer makes steps meet on one connection.
            let favourite = rng.usize(..ranks);
            let mut style = Style::Post;
            let steps = (0..rng.usize(..MOST_STEPS - 6)).map(|_| {
                // Runs of one style fill batches and backlogs.
                style = if one_in(rng, 3) { style } else { pick(rng, &STYLES) };
                let peer = if one_in(rng, 4) { rng.usize(..ranks) } else { favourite };
                program.step(rng, peer, style, &mut bits[peer])
            });
            let steps = steps.collect();
            program.threads.push(steps);
        }
        for _ in 0..pick(rng, &[0, 0, 1, 2]) {
            program.add_collective(rng);
        }
        for _ in 0..rng.usize(usize::from(has_faults)..=3) {
            let (action, thread) = (program.upset(rng), rng.usize(..ranks));
            program.insert(rng, thread, 0, action);
        }
        program
    }

    fn step(&self, rng: &mut Rng, peer: Rank, mut style: Style, bits: &mut u32) -> Step {
        let cell = rng.usize(..self.cells.len());
        let action = match rng.u32(..246) {
            _ if self.is_dense_in_atomics && rng.bool() => atomic(rng, bits),
            0..80 => {
                let from_region = rng.bool();
                let is_long = !from_region && self.cells[cell].length > MAX_COPIED;
                if style == Style::TryPost && is_long {
                    style = Style::Post;
                }
                let announce = announcement(rng, self.cells[cell].home);
                Action::Put { cell, from_region, announce }
            }
            80..110 => Action::Get { cell },
            110..145 => atomic(rng, bits),
            145..180 => Action::Fence,
            180..192 => Action::Flush,
            192..199 => Action::Compute(Duration::from_nanos(1 << rng.u32(8..20))),
            199..214 => Action::Take {
                announce: announcement(rng, Home::Allocated).unwrap_or(Announce::AddToWord),
            },
            214..232 => Action::Send {
                length: pick(rng, &[0, 8, 32, 33, 64, 65, 513, MAX_MESSAGE]),
                to_handler: rng.bool(),
            },
            232..239 => Action::Lock(Duration::from_nanos(1 << rng.u32(10..24))),
            239..245 => Action::Straddle,
            _ => Action::Flood { count: rng.u64(500..700), of_messages: rng.bool() },
        };
        let is_operation = matches!(
            action,
            Action::Put { .. }
                | Action::Get { .. }
                | Action::Atomic { .. }
                | Action::Take { .. }
                | Action::Send { .. }
        );
        let can_block = matches!(action, Action::Get { .. } | Action::Atomic { .. });
        if !is_operation {
            return Step::plain(action, peer);
        }
        if style == Style::Blocking && !can_block {
            style = Style::Post;
        }
        let mut step = Step { style, is_in_pieces: one_in(rng, 4), ..Step::plain(action, peer) };
        if style != Style::Blocking {
            let target = pick(rng, &[LOCAL_QUEUE, LOCAL_HANDLER, LOCAL_COUNTER]);
            step.completion = (!step.has_request() && rng.bool()).then_some(target);
            step.drops_buffer = one_in(rng, 4);
        }
        step
    }

    /// After the last one, in each rank's first thread.
    fn add_collective(&mut self, rng: &mut Rng) {
        let action = pick(rng, &[Action::Barrier, Action::Allgather]);
        for thread in 0..self.ranks {
            let is_collective =
                |step: &Step| matches!(step.action, Action::Barrier | Action::Allgather);
            let last = self.threads[thread].iter().rposition(is_collective);
            self.insert(rng, thread, last.map_or(0, |last| last + 1), action);
        }
    }

    fn insert(&mut self, rng: &mut Rng, thread: usize, earliest: usize, action: Action) {
        let steps = &mut self.threads[thread];
        steps.insert(rng.usize(earliest..=steps.len()), Step::plain(action, 0));
    }

    /// Without `has_faults`, one that only delays.
    fn upset(&self, rng: &mut Rng) -> Action {
        let (rank, moment) = (rng.usize(..self.ranks), Duration::from_micros(1 << rng.u32(..12)));
        let fault = match rng.u32(..if self.has_faults { 22 } else { 2 }) {
            0 => Fault::Stop(rank, moment),
            1 => Fault::DropPackets(rank, moment),
            2..8 => Fault::BreakQueuePair(rank),
            8..12 => Fault::RefusePost(rank),
            12..14 => Fault::RefuseSetUp(rank),
            14 => Fault::DropPackets(rank, LONG_OUTAGE),
            15..17 => Fault::Kill(rank),
            17 => Fault::Isolate(rank),
            18 => Fault::BreakDevice(rank),
            _ => return Action::Deregister,
        };
        Action::Inject(fault, Duration::from_nanos(rng.u64(..1 << 16) >> rng.u32(..16)))
    }

    /// Of a tally, the swapped word and the lock, in bytes.
    pub fn width(&self) -> usize {
        if self.is_narrow { 4 } else { 8 }
    }

    /// The bytes that one thread's cells take in a region.
    pub fn stride(&self) -> usize {
        self.cells.last().map_or(0, |last| (last.offset + last.extent()).next_multiple_of(8))
    }
}

/// `bits` counts those that the peer's tallies have given out.
fn atomic(rng: &mut Rng, bits: &mut u32) -> Action {
    let by = pick(rng, &[Setter::Add, Setter::Add, Setter::Or, Setter::Xor, Setter::And]);
    let change = match rng.u32(..11) {
        0..5 if *bits < 31 => {
            *bits += 1;
            Change::Add { bit: *bits - 1, by }
        }
        0..7 => Change::Swap,
        _ => pick(rng, &[Change::And, Change::Fetch, Change::FailingSwap, Change::Claim]),
    };
    Action::Atomic { change, tally: rng.usize(..TALLIES), keeps_result: rng.bool() }
}

fn announcement(rng: &mut Rng, home: Home) -> Option<Announce> {
    let is_wide = one_in(rng, 3);
    Some(match rng.u32(if home == Home::Relaxed { 4 } else { 0 }..14) {
        0..2 => Announce::SetWord,
        2..4 => Announce::AddToWord,
        4 => Announce::SetSlot { is_wide },
        5 => Announce::AddToSlot { is_wide },
        6..9 => Announce::Tag {
            to_handler: one_in(rng, 3),
            is_wide,
            metadata: pick(rng, &[0, 0, 0, 5, 64]),
        },
        _ => return None,
    })
}

fn cells(rng: &mut Rng, has_faults: bool) -> Vec<Cell> {
    let mut end: usize = 0;
    let cell = |_| {
        let stride = one_in(rng, 4).then(|| {
            let (block, count) = (pick(rng, &[1, 8, 24, 97, 300]), pick(rng, &[2, 3, 8, 20]));
            Stride { block, count, remote_step: block + pick(rng, &[0, 3, 8]), local_step: block }
        });
        let length = if let Some(stride) = stride {
            stride.block * stride.count
        } else if one_in(rng, 16) {
            pick(rng, &[MAX_COPIED, MAX_COPIED + 1, SHORT_MESSAGE + 1])
        } else {
            pick(rng, &[0, 1, 8, 8, 9, 48, 49, 97, 101, 220, 221, 1025])
        };
        let offset = end.next_multiple_of(8) + pick(rng, &[0, 0, 3]);
        let home = pick(rng, &HOMES[..if has_faults { 4 } else { 3 }]);
        let cell = Cell { home, offset, length, stride };
        end = offset + cell.extent();
        cell
    };
    (0..3).map(cell).collect()
}

fn simulation(rng: &mut Rng, ranks: usize, seed: u64) -> Simulation {
    let first = pick(rng, &Profile::USABLE);
    let mut profiles = [first, if one_in(rng, 4) { pick(rng, &Profile::USABLE) } else { first }];
    // Soft-RoCE places in order whatever the setting, and the engine knows.
    let out_of_order = one_in(rng, 4) && !profiles.contains(&Profile::RXE);
    for profile in &mut profiles {
        profile.link = first.link;
        profile.max_reads = pick(rng, &[1, 4, profile.max_reads]);
        profile.max_message = pick(rng, &[SHORT_MESSAGE, profile.max_message]);
        profile.max_completions = pick(rng, &[1023, profile.max_completions]);
        profile.first_gid_index = if first.link == Link::Roce { pick(rng, &[0, 4]) } else { 0 };
        if one_in(rng, 16) {
            profile.atomics = Atomics::Swapped;
        }
    }
    let simulation = Simulation::new(ranks, seed).profiles(profiles);
    simulation.time_limit(Duration::from_secs(10)).configure(|settings| {
        settings.transport = pick(rng, &[Transport::Verbs, Transport::Verbs, Transport::Auto]);
        settings.out_of_order = out_of_order;
        settings.send_depth = pick(rng, &[16, 17, settings.send_depth]);
        settings.inline_limit = pick(rng, &[0, settings.inline_limit, settings.inline_limit]);
        settings.pool_size = 64 << 10;
        settings.nic_atomics = Some(!one_in(rng, 8));
        settings.cross_process_copy = rng.bool();
        settings.progress = pick(rng, &[Progress::Caller, Progress::Caller, Progress::Sleep]);
        settings.ack_timeout = 10;
        settings.peer_timeout = PEER_TIMEOUT;
    })
}
