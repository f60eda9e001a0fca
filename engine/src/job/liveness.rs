//! Finding out who is gone: heartbeats along a tree, over which the news spreads.
//!
//! The tree is a function of who is gone, so ranks that know the same agree on it. A rank's parent
//! is its nearest ancestor that is still there or, failing that, the lowest rank that is.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Fate;
use crate::Rank;

const ARITY: usize = 8;

pub(crate) type News = Vec<(Rank, Fate)>;

struct Neighbour {
    deadline: Duration,
    /// For a stand-in that has not spoken yet: what a refused connection says about it.
    if_refused: Option<Fate>,
    knows_our_news: bool,
}

pub(crate) struct Liveness {
    rank: Rank,
    size: usize,
    timeout: Duration,
    fates: BTreeMap<Rank, Fate>,
    neighbours: BTreeMap<Rank, Neighbour>,
    fresh: News,
    next_beat: Duration,
    last_step: Duration,
}

impl Liveness {
    pub(crate) fn new(rank: Rank, size: usize, timeout: Duration, now: Duration) -> Self {
        let (fates, neighbours, fresh) = Default::default();
        let mut liveness =
            Self { rank, size, timeout, fates, neighbours, fresh, next_beat: now, last_step: now };
        liveness.rebuild(now + timeout, None);
        liveness
    }

    fn interval(&self) -> Duration {
        (self.timeout / 6).min(Duration::from_secs(1))
    }

    pub(crate) fn next_beat(&self) -> Duration {
        self.next_beat
    }

    /// Notes a sign of life. False for a rank that counts as dead, whose word no longer counts.
    pub(crate) fn heard(&mut self, rank: Rank, now: Duration) -> bool {
        if let Some(neighbour) = self.neighbours.get_mut(&rank) {
            (neighbour.deadline, neighbour.if_refused) = (now + self.timeout, None);
        }
        self.fates.get(&rank) != Some(&Fate::Died)
    }

    pub(crate) fn learn(&mut self, rank: Rank, fate: Fate) {
        let is_new =
            self.fates.get(&rank).is_none_or(|&known| known == Fate::Vanished && fate != known);
        if is_new && rank != self.rank && rank < self.size {
            self.fates.insert(rank, fate);
            self.fresh.push((rank, fate));
        }
    }

    /// Adds our own fate to the news of the next step.
    pub(crate) fn announce(&mut self, fate: Fate) {
        self.fresh.push((self.rank, fate));
    }

    pub(crate) fn refused(&mut self, rank: Rank) {
        if let Some(fate) = self.neighbours.get(&rank).and_then(|neighbour| neighbour.if_refused) {
            self.learn(rank, fate);
        }
    }

    /// Sends what is due, and returns what has been learnt since the last step.
    pub(crate) fn step(&mut self, now: Duration, mut send: impl FnMut(Rank, News)) -> News {
        self.find_silent(now);
        let fresh = std::mem::take(&mut self.fresh);
        if fresh.iter().any(|&(_, fate)| fate == Fate::Died) {
            // Ranks often die together, so those next in line get less time.
            self.rebuild(now + self.timeout / 2, Some(Fate::Died));
        } else if !fresh.is_empty() {
            self.rebuild(now + self.timeout, Some(Fate::Vanished));
        }
        let is_beat_due = now >= self.next_beat;
        if is_beat_due {
            self.next_beat = now + self.interval();
        }
        for (&rank, neighbour) in &mut self.neighbours {
            if !std::mem::replace(&mut neighbour.knows_our_news, true) {
                let own = fresh.iter().filter(|(rank, _)| *rank == self.rank).copied();
                send(
                    rank,
                    self.fates.iter().map(|(&rank, &fate)| (rank, fate)).chain(own).collect(),
                );
            } else if is_beat_due || !fresh.is_empty() {
                send(rank, fresh.clone());
            }
        }
        fresh
    }

    fn find_silent(&mut self, now: Duration) {
        // While we were stopped ourselves, the others may have been too.
        let stopped =
            (now - std::mem::replace(&mut self.last_step, now)).saturating_sub(2 * self.interval());
        self.neighbours.values_mut().for_each(|neighbour| neighbour.deadline += stopped);
        let silent = self.neighbours.iter().filter(|(_, neighbour)| now > neighbour.deadline);
        for rank in silent.map(|(&rank, _)| rank).collect::<Vec<_>>() {
            self.learn(rank, Fate::Died);
        }
    }

    fn rebuild(&mut self, deadline: Duration, if_refused: Option<Fate>) {
        self.neighbours.retain(|rank, _| !self.fates.contains_key(rank));
        for rank in self.tree_neighbours() {
            self.neighbours.entry(rank).or_insert(Neighbour {
                deadline,
                if_refused,
                knows_our_news: false,
            });
        }
    }

    fn tree_neighbours(&self) -> Vec<Rank> {
        let is_here = |rank: &Rank| !self.fates.contains_key(rank);
        let up = |&rank: &Rank| rank.checked_sub(1).map(|rank| rank / ARITY);
        let down =
            |rank: Rank| (rank * ARITY + 1..).take(ARITY).take_while(|&child| child < self.size);
        let parent = std::iter::successors(up(&self.rank), up)
            .find(is_here)
            .or_else(|| (0..self.rank).find(is_here));
        let mut found = Vec::from_iter(parent);
        // The root also takes in every rank that has lost all its ancestors.
        let mut below: Vec<_> = down(self.rank).chain(parent.is_none().then_some(0)).collect();
        while let Some(rank) = below.pop() {
            if !is_here(&rank) {
                below.extend(down(rank));
            } else if rank != self.rank {
                found.push(rank);
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(6);

    /// Runs `size` ranks for `seconds`, with `silent` cut off from the start. Returns what each learnt.
    fn run(size: usize, silent: &[Rank], seconds: u64) -> Vec<Vec<Rank>> {
        let mut ranks: Vec<_> =
            (0..size).map(|rank| Liveness::new(rank, size, TIMEOUT, Duration::ZERO)).collect();
        let mut learnt = vec![Vec::new(); size];
        for now in (0..seconds * 20).map(|tick| Duration::from_millis(tick * 50)) {
            for from in (0..size).filter(|rank| !silent.contains(rank)) {
                let mut sent = Vec::new();
                let news = ranks[from].step(now, |to, news| sent.push((to, news)));
                learnt[from].extend(news.iter().map(|&(rank, _)| rank));
                learnt[from].sort();
                for (to, news) in sent {
                    ranks[to].heard(from, now);
                    news.into_iter().for_each(|(rank, fate)| ranks[to].learn(rank, fate));
                }
            }
        }
        learnt
    }

    #[test]
    fn everyone_learns_of_exactly_the_dead_within_ten_seconds() {
        for silent in [&[][..], &[0], &[99], &[1, 9], &[0, 1, 50]] {
            for (rank, learnt) in run(100, silent, 10).iter().enumerate() {
                assert!(
                    silent.contains(&rank) || learnt == silent,
                    "rank {rank} learnt {learnt:?}"
                );
            }
        }
    }

    #[test]
    fn a_job_that_was_suspended_whole_carries_on() {
        let mut liveness = Liveness::new(0, 2, TIMEOUT, Duration::ZERO);
        assert_eq!(liveness.step(Duration::from_secs(3600), |_, _| {}), []);
    }

    #[test]
    fn a_stand_in_that_has_gone_too_is_not_taken_for_dead() {
        let mut liveness = Liveness::new(9, 10, TIMEOUT, Duration::ZERO);
        liveness.learn(1, Fate::Left { collectives: 3 });
        liveness.step(Duration::ZERO, |_, _| {});
        liveness.refused(0);
        assert_eq!(liveness.step(Duration::ZERO, |_, _| {}), [(0, Fate::Vanished)]);
    }
}
