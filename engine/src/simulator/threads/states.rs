//! When each simulated thread runs next.

use std::time::Duration;

use crate::Rank;
use crate::simulator::agenda::{Agenda, Delay, Event};

/// A thread that keeps finding nothing to do looks less and less often, down to this.
const LONGEST_IDLE_PAUSE: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::simulator) struct ThreadId(pub(super) usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::simulator) enum Role {
    User,
    Engine,
}

#[derive(Clone, Copy)]
pub(in crate::simulator) enum Pause {
    For(Duration),
    /// It polled and found nothing.
    Idle,
    /// Until its rank is woken, or for this long.
    Park(Duration),
}

struct Thread {
    rank: Rank,
    role: Role,
    /// Counts the times that it has been scheduled. Only the last counts.
    turn: u64,
    idle_since: Option<Duration>,
    is_parked: bool,
    /// A wake-up that came while it was not parked.
    is_woken: bool,
    is_finished: bool,
}

#[derive(Default)]
struct Process {
    threads: Vec<ThreadId>,
    stopped_until: Duration,
    is_killed: bool,
}

pub(in crate::simulator) struct Threads {
    threads: Vec<Thread>,
    processes: Vec<Process>,
    ranks_per_node: usize,
    /// Unfinished user threads of living ranks.
    awaited: usize,
}

impl Threads {
    pub(in crate::simulator) fn new(ranks: usize, ranks_per_node: usize) -> Self {
        let processes = (0..ranks).map(|_| Process::default()).collect();
        Self { threads: Vec::new(), processes, ranks_per_node, awaited: 0 }
    }

    pub(in crate::simulator) fn ranks(&self) -> usize {
        self.processes.len()
    }

    pub(super) fn add(&mut self, rank: Rank, role: Role, agenda: &mut Agenda) -> ThreadId {
        let id = ThreadId(self.threads.len());
        let (turn, idle_since, is_parked, is_woken, is_finished) = Default::default();
        self.threads.push(Thread {
            rank,
            role,
            turn,
            idle_since,
            is_parked,
            is_woken,
            is_finished,
        });
        self.processes[rank].threads.push(id);
        self.awaited += usize::from(role == Role::User && !self.processes[rank].is_killed);
        self.schedule(id, Duration::ZERO, agenda);
        id
    }

    pub(super) fn rank_of(&self, id: ThreadId) -> Rank {
        self.threads[id.0].rank
    }

    pub(super) fn pause(&mut self, id: ThreadId, pause: Pause, worked: bool, agenda: &mut Agenda) {
        let thread = &mut self.threads[id.0];
        thread.idle_since.take_if(|_| worked);
        let duration = match pause {
            Pause::For(duration) => duration,
            Pause::Idle => {
                let idle = agenda.now() - *thread.idle_since.get_or_insert(agenda.now());
                (idle / 3).min(LONGEST_IDLE_PAUSE)
            }
            Pause::Park(timeout) => {
                thread.is_parked = !std::mem::take(&mut thread.is_woken);
                if thread.is_parked { timeout } else { Duration::ZERO }
            }
        };
        self.schedule(id, duration, agenda);
    }

    pub(super) fn schedule(&mut self, id: ThreadId, after: Duration, agenda: &mut Agenda) {
        let thread = &mut self.threads[id.0];
        thread.turn += 1;
        let delay = after.saturating_add(agenda.delay(Delay::Thread));
        agenda.after(delay, Event::Resume(id, thread.turn));
    }

    pub(in crate::simulator) fn may_resume(
        &mut self,
        id: ThreadId,
        turn: u64,
        agenda: &mut Agenda,
    ) -> bool {
        let thread = &mut self.threads[id.0];
        let process = &self.processes[thread.rank];
        if thread.turn != turn || process.is_killed {
            return false;
        }
        thread.is_parked = false;
        let stopped_for = process.stopped_until.saturating_sub(agenda.now());
        if !stopped_for.is_zero() {
            self.schedule(id, stopped_for, agenda);
        }
        stopped_for.is_zero()
    }

    pub(in crate::simulator) fn wake(&mut self, rank: Rank, agenda: &mut Agenda) {
        for index in 0..self.processes[rank].threads.len() {
            let id = self.processes[rank].threads[index];
            let thread = &mut self.threads[id.0];
            if std::mem::take(&mut thread.is_parked) {
                self.schedule(id, Duration::ZERO, agenda);
            } else {
                thread.is_woken = true;
            }
        }
    }

    pub(super) fn wake_node(&mut self, id: ThreadId, agenda: &mut Agenda) {
        let first = self.rank_of(id) / self.ranks_per_node * self.ranks_per_node;
        (first..self.ranks().min(first + self.ranks_per_node))
            .for_each(|rank| self.wake(rank, agenda));
    }

    pub(super) fn finish(&mut self, id: ThreadId) {
        let thread = &mut self.threads[id.0];
        thread.is_finished = true;
        let process = &mut self.processes[thread.rank];
        process.threads.retain(|&other| other != id);
        self.awaited -= usize::from(thread.role == Role::User && !process.is_killed);
    }

    pub(super) fn is_finished(&self, id: ThreadId) -> bool {
        self.threads[id.0].is_finished
    }

    pub(in crate::simulator) fn stop(&mut self, rank: Rank, until: Duration) {
        self.processes[rank].stopped_until = until;
    }

    pub(in crate::simulator) fn kill(&mut self, rank: Rank) {
        self.awaited -= self.awaited_of(rank);
        self.processes[rank].is_killed = true;
    }

    fn awaited_of(&self, rank: Rank) -> usize {
        let process = &self.processes[rank];
        let is_awaited = |id: &&ThreadId| self.threads[id.0].role == Role::User;
        if process.is_killed { 0 } else { process.threads.iter().filter(is_awaited).count() }
    }

    /// A rank that the simulation still waits for.
    pub(super) fn straggler(&self) -> Option<Rank> {
        (0..self.ranks()).find(|&rank| self.awaited_of(rank) > 0)
    }

    pub(super) fn is_done(&self) -> bool {
        self.awaited == 0
    }

    /// Has the threads of a rank that was killed run again.
    pub(super) fn revive(&mut self, rank: Rank, agenda: &mut Agenda) {
        let threads = self.processes[rank].threads.clone();
        self.processes[rank] = Process { threads: threads.clone(), ..Process::default() };
        self.awaited += self.awaited_of(rank);
        threads.iter().for_each(|&id| self.schedule(id, Duration::ZERO, agenda));
    }

    pub(super) fn has_threads(&self, rank: Rank) -> bool {
        !self.processes[rank].threads.is_empty()
    }
}
