//! Whole jobs of `Liveness` machines, in virtual time.

use std::collections::VecDeque;

use super::*;

const TIMEOUT: Duration = Duration::from_secs(6);
const RANKS_PER_NODE: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// Messages to it are swallowed.
    Silent,
    /// Connections to it are refused.
    Exited,
}

enum Mail {
    News(News),
    Refused,
    Lost,
}

struct Job {
    ranks: Vec<Liveness>,
    states: Vec<State>,
    mail: Vec<VecDeque<(Rank, Mail)>>,
    links: BTreeSet<(Rank, Rank)>,
    now: Duration,
}

impl Job {
    fn new(size: usize) -> Self {
        let nodes: Box<[u32]> = (0..size).map(|rank| (rank / RANKS_PER_NODE) as u32).collect();
        let ranks = (0..size)
            .map(|rank| Liveness::new(rank, nodes.clone(), TIMEOUT, Duration::ZERO))
            .collect();
        let mail = (0..size).map(|_| VecDeque::new()).collect();
        let mut job = Self {
            ranks,
            states: vec![State::Running; size],
            mail,
            links: BTreeSet::new(),
            now: Duration::ZERO,
        };
        (0..size).for_each(|rank| job.step(rank));
        job
    }

    fn step(&mut self, rank: Rank) {
        if self.states[rank] != State::Running {
            return;
        }
        let liveness = &mut self.ranks[rank];
        for (from, mail) in std::mem::take(&mut self.mail[rank]) {
            match mail {
                Mail::News(news) if liveness.heard(from, self.now) => liveness.receive(from, news),
                Mail::News(_) => {}
                Mail::Refused => liveness.refused(from),
                Mail::Lost => liveness.learn(from, Fate::Died),
            }
        }
        liveness.step(self.now, |to, news| {
            self.links.insert((rank, to));
            match self.states[to] {
                State::Exited => self.mail[rank].push_back((to, Mail::Refused)),
                _ => self.mail[to].push_back((rank, Mail::News(news))),
            }
        });
        if liveness.has_departed() {
            self.states[rank] = State::Exited;
        }
    }

    fn kill(&mut self, rank: Rank) {
        self.states[rank] = State::Exited;
        for &(_, to) in self.links.range((rank, 0)..(rank + 1, 0)) {
            self.mail[to].push_back((rank, Mail::Lost));
        }
    }

    fn run_for(&mut self, seconds: u32) {
        for _ in 0..seconds * 20 {
            self.now += Duration::from_millis(50);
            (0..self.ranks.len()).for_each(|rank| self.step(rank));
        }
    }

    fn assert_everyone_knows(&self, dead: &[Rank], case: &str) {
        for rank in (0..self.ranks.len()).filter(|&rank| self.states[rank] == State::Running) {
            let fates = &self.ranks[rank].fates;
            let found: Vec<_> =
                fates.keys().copied().filter(|rank| fates[rank] == Fate::Died).collect();
            assert_eq!(found, dead, "rank {rank}, {case}");
            assert_eq!(
                fates.len(),
                self.states.iter().filter(|&&state| state != State::Running).count(),
                "{case}"
            );
        }
    }
}

#[test]
fn everyone_learns_of_exactly_the_silent_within_ten_seconds() {
    let node = |node: usize| (node * RANKS_PER_NODE..).take(RANKS_PER_NODE).collect();
    for silent in [vec![], vec![0], vec![99], vec![1, 9], vec![0, 1, 50], node(0), node(3)] {
        let mut job = Job::new(100);
        silent.iter().for_each(|&rank| job.states[rank] = State::Silent);
        job.run_for(10);
        job.assert_everyone_knows(&silent, &format!("{silent:?}"));
    }
}

#[test]
fn ranks_that_leave_together_neither_hide_a_death_nor_pass_for_dead() {
    for seed in 0..400u64 {
        let mut state = seed;
        let mut random = |bound: usize| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as usize % bound
        };
        let size = 3 + random(20);
        let mut job = Job::new(size);
        // The last rank stays to the end, so that someone is there to know.
        let (victim, killed_at) = (random(size - 1), random(4 * size));
        let dead = Vec::from_iter((seed % 2 == 1).then_some(victim));
        for turn in 0..6 * size {
            let rank = random(size);
            if turn == killed_at && !dead.is_empty() {
                job.kill(victim);
            } else if random(4) == 0
                && rank != victim
                && rank != size - 1
                && job.ranks[rank].own_fate.is_none()
            {
                job.ranks[rank].depart(Fate::Left { collectives: 0 });
            }
            job.step(rank);
        }
        job.run_for(8);
        job.assert_everyone_knows(&dead, &format!("seed {seed}"));
    }
}

#[test]
fn a_job_that_was_suspended_whole_carries_on() {
    let mut job = Job::new(20);
    job.now += Duration::from_secs(3600);
    job.run_for(8);
    job.assert_everyone_knows(&[], "suspended");
}

#[test]
fn a_leaver_that_waits_for_one_neighbour_does_not_accuse_the_others() {
    let mut job = Job::new(12);
    job.run_for(3);
    job.ranks[1].depart(Fate::Left { collectives: 0 });
    // Rank 9 answers last, after the timeout of those that answered at once.
    job.states[9] = State::Silent;
    for _ in 0..8 {
        job.ranks[1].heard(9, job.now);
        job.ranks[0].heard(9, job.now);
        job.run_for(1);
    }
    assert_eq!(job.ranks[1].fates, BTreeMap::new());
}
