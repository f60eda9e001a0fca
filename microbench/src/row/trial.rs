//! One trial on one rank: the ranks line up, run their threads, and check what arrived.

use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::Bench;
use crate::machine::pin;
use crate::memory::Findings;
use crate::team::Team;
use crate::work::{Pace, Sampling, Unmetered, Work};
use crate::{Meter, Op};

/// How long a rank that is done sleeps between looks at whether the others are.
const NAP: Duration = Duration::from_millis(2);

/// What a rank found in a trial.
#[derive(Serialize, Deserialize)]
struct Outcome {
    /// From the start of its first sending thread to the end of the last.
    elapsed: Duration,
    failure: Option<String>,
}

impl Bench<'_> {
    /// For the leader, returns the time of the slowest sender.
    pub(super) fn trial(
        &mut self,
        iterations: u64,
        is_sampled: bool,
        meter: &mut impl Meter,
    ) -> Result<Duration> {
        for (station, lane) in self.stations.iter_mut().zip(&self.team.lanes) {
            station.reset(lane)?;
        }
        let samples = || is_sampled.then(|| Sampling::of(self.case));
        let run =
            |_| (Pace { sampling: samples(), ..Pace::whole(0..iterations) }, Findings::default());
        let mut runs: Vec<_> = self.stations.iter().map(run).collect();
        self.run_threads(&mut runs, meter)?;
        self.cast.gather::<()>(&mut self.team.wire, &(), NAP)?;
        self.cast.release(&mut self.team.wire, &(), NAP)?;

        let spans = || runs.iter().filter_map(|(pace, _)| pace.span.as_ref());
        let span = spans().map(|span| span.start).min().zip(spans().map(|span| span.end).max());
        let mut outcome = Outcome {
            elapsed: span.map_or(Duration::ZERO, |(start, end)| end - start),
            failure: None,
        };
        let threads = self.stations.iter_mut().zip(&mut self.team.lanes).zip(runs);
        for ((station, lane), (pace, mut findings)) in threads {
            pace.sampling.inspect(|sampling| self.samples.merge(&sampling.samples));
            station.check(lane, iterations, &mut findings)?;
            let (rank, thread) = (self.team.engine.rank(), lane.thread);
            let failure = findings.0.map(|it| format!("rank {rank}, thread {thread}, {it}"));
            outcome.failure = outcome.failure.or(failure);
        }

        // In a ping-pong or a barrier the others only keep in step with the leader.
        let others_send = !self.case.is_ping_pong() && self.case.op != Op::Barrier;
        for (_, other) in
            self.cast.gather::<Outcome>(&mut self.team.wire, &outcome, Duration::ZERO)?
        {
            outcome.elapsed =
                outcome.elapsed.max(if others_send { other.elapsed } else { Duration::ZERO });
            outcome.failure = outcome.failure.or(other.failure);
        }
        self.failure = self.failure.take().or(outcome.failure);
        Ok(outcome.elapsed)
    }

    /// The first thread is the caller's. The others wait until the ranks have lined up.
    fn run_threads(&mut self, runs: &mut [(Pace, Findings)], meter: &mut impl Meter) -> Result<()> {
        let Team { lanes, wire, engine, .. } = &mut *self.team;
        let works = lanes.iter_mut().zip(&mut self.stations).zip(runs);
        let mut works = works.map(|((lane, station), (pace, findings))| {
            (Work { engine: &*engine, lane, station, findings }, pace)
        });
        let Some((mut first, pace)) = works.next() else { return Ok(()) };
        let may_start = &OnceLock::new();
        thread::scope(|scope| {
            let start = |(mut work, pace): (Work<'_>, _)| -> Result<()> {
                pin(work.lane.core)?;
                while may_start.get().is_none() {
                    thread::yield_now();
                }
                if may_start.get() == Some(&true) {
                    work.run(pace, &mut Unmetered)?;
                }
                Ok(())
            };
            let spawn = |work| thread::Builder::new().spawn_scoped(scope, move || start(work));
            let others =
                works.map(spawn).collect::<Result<Vec<_>, _>>().map_err(anyhow::Error::from);
            let others = others.and_then(|others| self.cast.line_up(wire).map(|()| others));
            may_start.get_or_init(|| others.is_ok());
            let others = others?;
            first.run(pace, meter)?;
            others
                .into_iter()
                .try_for_each(|other| other.join().map_err(|_| anyhow!("a thread panicked"))?)
        })
    }
}
