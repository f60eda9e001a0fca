//! One trial on one rank: the ranks line up, run their threads, and check what arrived.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::Bench;
use crate::machine::{self, pin};
use crate::memory::Findings;
use crate::team::{Patience, Team};
use crate::work::{Pace, Sampling, Work};

/// How long a rank that is done sleeps between looks at whether the others are.
const NAP: Duration = Duration::from_millis(2);

/// What a thread found in a trial, or several together.
#[derive(Default, Serialize, Deserialize)]
struct Outcome {
    /// From the first start to the last end, of those that are timed.
    span: Option<Range<Duration>>,
    failure: Option<String>,
    has_loss: bool,
}

impl Outcome {
    fn add(&mut self, other: Self) {
        let spans = self.span.take().into_iter().chain(other.span);
        self.span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        self.failure = self.failure.take().or(other.failure);
        self.has_loss |= other.has_loss;
    }
}

impl Bench<'_> {
    /// For the leader, returns the time that all senders took together, or None after a loss.
    pub(super) fn trial(&mut self, iterations: u64, is_sampled: bool) -> Result<Option<Duration>> {
        let (case, mut runs) = (self.case, Vec::new());
        for (station, lane) in self.stations.iter_mut().zip(&self.team.lanes) {
            station.reset(lane)?;
            let sampling = is_sampled.then(|| Sampling::of(case));
            let pace = Pace { sampling, ..Pace::whole(0..iterations) };
            runs.push((pace, Findings::default(), self.team.watchdog.patience(&lane.wakeup, case)));
        }
        // Without a common clock, only the leader's view from release to last report covers all.
        let is_timed_by_reports =
            case.has_several_senders() && !self.team.sites.share_a_clock(&self.team.roles);
        let released = self.run_threads(&mut runs)?;
        let nap = if is_timed_by_reports { Duration::ZERO } else { NAP };
        self.cast.gather::<()>(&mut self.team.wire, &(), nap)?;
        let until_reported = released..machine::now();
        self.cast.release(&mut self.team.wire, &(), NAP)?;

        let (rank, mut outcome) = (self.team.engine.rank(), Outcome::default());
        let is_timed = rank == self.team.roles.leader() || case.has_several_senders();
        let threads = self.stations.iter_mut().zip(&mut self.team.lanes).zip(runs);
        for ((station, lane), (pace, mut findings, patience)) in threads {
            pace.sampling.inspect(|sampling| self.samples.merge(&sampling.samples));
            let has_loss = patience.loss.is_some();
            station.check(lane, iterations, &mut findings)?;
            outcome.add(Outcome {
                span: pace.span.filter(|_| is_timed && station.part.sends),
                failure: findings.0.map(|it| format!("rank {rank}, thread {}, {it}", lane.thread)),
                has_loss,
            });
        }
        for (_, other) in self.cast.gather(&mut self.team.wire, &outcome, Duration::ZERO)? {
            outcome.add(other);
        }
        self.failure = self.failure.take().or(outcome.failure);
        let span = if is_timed_by_reports { Some(until_reported) } else { outcome.span };
        Ok(span.filter(|_| !outcome.has_loss).map(|span| span.end - span.start))
    }

    /// The first thread is the caller's. The ranks line up once the others are on their cores.
    /// Returns when the leader released the ranks.
    fn run_threads(&mut self, runs: &mut [(Pace, Findings, Patience)]) -> Result<Duration> {
        let Team { lanes, wire, engine, .. } = &mut *self.team;
        let works = lanes.iter_mut().zip(&mut self.stations).zip(runs);
        let mut works = works.map(|((lane, station), (pace, findings, patience))| {
            (Work { engine: &*engine, lane, station, findings, patience }, pace)
        });
        let (mut first, pace) = works.next().ok_or(anyhow!("there is no thread"))?;
        let (ready, may_start) = (&AtomicUsize::new(0), &OnceLock::new());
        thread::scope(|scope| {
            let start = |(mut work, pace): (Work<'_>, _)| -> Result<()> {
                let pinned = pin(work.lane.core);
                ready.fetch_add(1, Relaxed);
                pinned?;
                while may_start.get().is_none() {
                    thread::yield_now();
                }
                if may_start.get() == Some(&true) {
                    work.run(pace)?;
                }
                Ok(())
            };
            let spawn = |work| thread::Builder::new().spawn_scoped(scope, move || start(work));
            let others =
                works.map(spawn).collect::<Result<Vec<_>, _>>().map_err(anyhow::Error::from);
            let lined_up = others.and_then(|others| {
                while ready.load(Relaxed) < others.len() {
                    thread::yield_now();
                }
                Ok((others, self.cast.line_up(wire)?))
            });
            may_start.get_or_init(|| lined_up.is_ok());
            let (others, released) = lined_up?;
            first.run(pace)?;
            for other in others {
                other.join().map_err(|_| anyhow!("a thread panicked"))??;
            }
            Ok(released)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn senders_that_take_turns_are_not_taken_to_overlap() {
        let (mut all, at) = (Outcome::default(), Duration::from_secs);
        for span in [Some(at(5)..at(6)), None, Some(at(3)..at(4))] {
            all.add(Outcome { span, ..Outcome::default() });
        }
        assert_eq!(all.span, Some(at(3)..at(6)));
    }
}
