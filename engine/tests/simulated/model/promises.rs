//! The promises, as what may be seen. It knows nothing of how the engine keeps them.

use std::cell::Cell;

use tagwire::Rank;

use super::program::{Action, Change, Home, Program, Setter, Step, Style};

/// What the thread that takes a step knows of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Planned,
    Posted,
    /// A flush or its own result has shown that it took effect.
    Done,
    /// An error was reported while it was under way. Any part of it may take effect, at any time.
    Doubtful,
}

/// A thread, and the place of a step in it.
pub type StepId = (usize, usize);

/// A cell's bytes say which step wrote them: 0 is none, and step `n` is `n + 1`.
pub fn contents(version: u8, length: usize) -> Vec<u8> {
    (0..length).map(|index| version.wrapping_add(base(index))).collect()
}

fn base(index: usize) -> u8 {
    (index * 37 + index / 256) as u8
}

pub fn claim_name((thread, step): StepId) -> u64 {
    (thread * 256 + step + 1) as u64
}

/// How far another has got, for whoever looks at a thread's work.
#[derive(Clone, Copy, Debug)]
pub enum Vantage {
    /// A get or an atomic of that thread.
    Own(usize),
    /// The target, which has seen this step's signal.
    Signalled(usize),
    /// Anyone, after this flush has returned.
    Flushed(usize),
}

pub struct Promises {
    pub program: Program,
    pub fates: Vec<Vec<Cell<Fate>>>,
}

impl Promises {
    pub fn new(program: Program) -> Self {
        let planned = |steps: &Vec<Step>| vec![Cell::new(Fate::Planned); steps.len()];
        Self { fates: program.threads.iter().map(planned).collect(), program }
    }

    pub fn steps(&self) -> impl Iterator<Item = (StepId, &Step)> {
        let threads = self.program.threads.iter().enumerate();
        threads.flat_map(|(thread, steps)| {
            steps.iter().enumerate().map(move |(index, step)| ((thread, index), step))
        })
    }

    pub fn fate(&self, (thread, step): StepId) -> Fate {
        self.fates[thread][step].get()
    }

    /// Whether one step of a thread takes effect, if at all, before another to the same peer.
    fn is_ordered(&self, thread: usize, first: usize, second: usize) -> bool {
        let steps = &self.program.threads[thread];
        if first >= second {
            return false;
        }
        let put_home = |index: usize| match steps[index].action {
            Action::Put { cell, .. } => Some(self.program.cells[cell].home),
            _ => None,
        };
        let fence_counts = match (put_home(first), put_home(second)) {
            (Some(Home::Relaxed), _) => matches!(steps[second].action, Action::Get { .. }),
            (Some(_), Some(Home::Relaxed)) => false,
            _ => true,
        };
        let orders = |step: &Step| {
            step.action == Action::Flush || step.action == Action::Fence && fence_counts
        };
        steps[first].style == Style::Blocking || steps[first..second].iter().any(orders)
    }

    fn has_surely_happened(&self, (thread, step): StepId, vantage: Vantage) -> bool {
        let is_sure = matches!(self.fate((thread, step)), Fate::Posted | Fate::Done);
        match vantage {
            Vantage::Signalled(signal) if signal == step => true,
            Vantage::Own(at) | Vantage::Signalled(at) => {
                is_sure && self.is_ordered(thread, step, at)
            }
            Vantage::Flushed(at) => is_sure && step < at,
        }
    }

    fn may_have_happened(&self, (thread, step): StepId, vantage: Vantage) -> bool {
        let is_ahead =
            matches!(vantage, Vantage::Own(at) if at == step || self.is_ordered(thread, at, step));
        self.fate((thread, step)) != Fate::Planned && !is_ahead
    }

    /// Of a thread's steps that overwrite one another, those that may have happened and have not
    /// surely been overwritten. They are numbered as in [`contents`].
    fn allowed_versions(
        &self,
        thread: usize,
        peer: Rank,
        vantage: Vantage,
        writes: impl Fn(Action) -> bool,
    ) -> [bool; 256] {
        let steps = self.program.threads[thread].iter().enumerate();
        let steps = steps.filter(|(_, step)| step.peer == peer && writes(step.action));
        let writers: Vec<_> = steps.map(|(index, _)| index).collect();
        let mut sure =
            writers.iter().filter(|&&it| self.has_surely_happened((thread, it), vantage));
        let mut is_allowed = [false; 256];
        for &it in &writers {
            let is_overwritten = self.fate((thread, it)) != Fate::Doubtful
                && sure.clone().any(|&later| self.is_ordered(thread, it, later));
            is_allowed[it + 1] = self.may_have_happened((thread, it), vantage) && !is_overwritten;
        }
        is_allowed[0] = sure.next().is_none();
        is_allowed
    }

    pub fn has_surely_straddled(&self, thread: usize, peer: Rank, vantage: Vantage) -> bool {
        !self.allowed_versions(thread, peer, vantage, |action| action == Action::Straddle)[0]
    }

    /// The swapped word holds a name as a cell holds a version, but all threads share it.
    pub fn check_swapped(&self, thread: usize, peer: Rank, vantage: Vantage, name: u64) {
        let is_swap = |action| matches!(action, Action::Atomic { change: Change::Swap, .. });
        let is_own = self.allowed_versions(thread, peer, vantage, is_swap);
        let mut swaps = self.steps().filter(|(_, step)| step.peer == peer && is_swap(step.action));
        let is_allowed = match swaps.find(|&(id, _)| claim_name(id) == name) {
            Some(((by, step), _)) if by == thread => is_own[step + 1],
            Some((id, _)) => self.fate(id) != Fate::Planned,
            None => name == 0 && is_own[0],
        };
        assert!(
            is_allowed,
            "rank {peer}'s swapped word, seen from {vantage:?} of thread {thread}: {name:#x}"
        );
    }

    pub fn check_cell(
        &self,
        thread: usize,
        peer: Rank,
        cell: usize,
        vantage: Vantage,
        bytes: &[u8],
    ) {
        let is_put = |action| matches!(action, Action::Put { cell: it, .. } if it == cell);
        let is_allowed = self.allowed_versions(thread, peer, vantage, is_put);
        for (index, byte) in bytes.iter().enumerate() {
            let version = byte.wrapping_sub(base(index));
            assert!(
                is_allowed[usize::from(version)],
                "thread {thread}'s cell {cell} at rank {peer}, seen from {vantage:?}: byte {index} is from step {}",
                i32::from(version) - 1
            );
        }
    }

    fn adds(&self, rank: Rank, word: usize) -> impl Iterator<Item = (StepId, u64, Setter)> {
        self.steps().filter_map(move |(id, step)| match step.action {
            Action::Atomic { change: Change::Add { bit, by }, tally, .. }
                if (step.peer, tally) == (rank, word) =>
            {
                Some((id, 1 << bit, by))
            }
            _ => None,
        })
    }

    /// What a tally's word holds before any step.
    pub fn first_bits(&self, rank: Rank, word: usize) -> u64 {
        self.adds(rank, word).filter(|&(.., by)| by == Setter::And).map(|(_, bit, _)| bit).sum()
    }

    /// A tally holds each add that has surely happened, and none that cannot have.
    pub fn check_tally(
        &self,
        thread: usize,
        (rank, word): (Rank, usize),
        vantage: Vantage,
        tally: u64,
    ) {
        let (mut least, mut most) = (0, 0);
        for (id, bit, _) in self.adds(rank, word) {
            let is_own = id.0 == thread;
            least |= if is_own && self.has_surely_happened(id, vantage) { bit } else { 0 };
            let may = if is_own {
                self.may_have_happened(id, vantage)
            } else {
                self.fate(id) != Fate::Planned
            };
            most |= if may { bit } else { 0 };
        }
        assert!(
            tally & least == least && tally & !most == 0,
            "rank {rank}'s tally {word}, seen from {vantage:?} of thread {thread}: {tally:#b} is not between {least:#b} and {most:#b}"
        );
    }
}

/// Atomics are atomic if what they found and left, as (before, after), fits into one sequence.
pub fn check_one_sequence(changes: &mut [(u64, u64)]) {
    changes.sort_by_key(|&(before, after)| (before.count_ones(), after.count_ones()));
    for pair in changes.windows(2) {
        assert_eq!(pair[0].1 & !pair[1].0, 0, "atomics overlapped: {changes:x?}");
    }
}

impl std::fmt::Display for Promises {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Program { simulation, cells, words_home, .. } = &self.program;
        writeln!(f, "{simulation:?}\n{cells:?}, words {words_home:?}")?;
        self.steps().try_for_each(|(id, step)| writeln!(f, "{id:?} {:?}: {step:?}", self.fate(id)))
    }
}
