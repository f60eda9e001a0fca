//! How a row is cut into trials, on fabrics that differ in speed by a factor of 100,000.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crate::BURST;

/// A short trial predicts badly, so the next is at most this many times longer.
const MOST_GROWTH: f64 = 100.0;
/// A row can be stopped between trials, so none aims at more than this.
const LONGEST_TRIAL: Duration = Duration::from_millis(200);
/// A fresh process copies slowly for about this long.
const SHORTEST_WARM_UP: Duration = Duration::from_millis(20);
const LONGEST_WARM_UP: Duration = Duration::from_secs(1);
/// Samples get as much time as the mean, and at least this.
const SAMPLING: Duration = Duration::from_millis(5);
/// About what taking a sample adds.
const SAMPLE_COST: f64 = 60e-9;

/// How long a row is, without its warm-up.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    /// Exactly this many iterations for the mean, and at most as many again for samples.
    Iterations(u64),
    /// About this long: half for the mean, and half for samples.
    Time(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    WarmUp,
    Mean,
    Samples,
}

/// What the trials of a row added up to.
#[derive(Default)]
pub(super) struct Totals {
    pub warm_up: u64,
    pub iterations: u64,
    pub elapsed: Duration,
    pub is_cut_short: bool,
}

/// Chooses the iterations of each trial from the last.
pub(super) struct Planner {
    depth: u64,
    last: (u64, Duration),
}

impl Planner {
    pub fn new(depth: usize) -> Self {
        Self { depth: depth as u64, last: (0, Duration::ZERO) }
    }

    /// `watch` gets the fraction that is done. Even if it breaks at once, one trial is timed.
    /// A `trial` that gives no time ends the row, and does not count.
    pub fn run(
        mut self,
        length: Length,
        warm_up: Option<u64>,
        trial: &mut dyn FnMut(Purpose, u64) -> Option<Duration>,
        watch: &mut dyn FnMut(f64) -> ControlFlow<()>,
        totals: &mut Totals,
    ) -> Option<()> {
        let warm_up = match (warm_up, length) {
            (Some(count), _) => Length::Iterations(count),
            (_, Length::Iterations(count)) => {
                Length::Iterations(count.min(self.depth.max(BURST as u64)).max(count / 10))
            }
            (_, Length::Time(time)) => {
                Length::Time((time / 10).clamp(SHORTEST_WARM_UP, LONGEST_WARM_UP))
            }
        };
        let mut spent = Duration::ZERO;
        while warm_up.fraction(totals.warm_up, spent) < 1.0 && !totals.is_cut_short {
            let count = self.next(warm_up, totals.warm_up, spent, 1);
            self.last = (count, trial(Purpose::WarmUp, count)?);
            // The first trial connects, and warms nothing else.
            spent += if totals.warm_up > 0 { self.last.1 } else { Duration::ZERO };
            totals.warm_up += count;
            totals.is_cut_short = watch(0.0).is_break();
        }

        let mut spent = Duration::ZERO;
        loop {
            let count = self.next(length, totals.iterations, spent, 2);
            self.last = (count, trial(Purpose::Mean, count)?);
            totals.iterations += count;
            totals.elapsed += self.last.1;
            spent += self.last.1;
            if count >= self.depth {
                spent += trial(Purpose::Samples, self.sampled())?;
            }
            let fraction = length.fraction(totals.iterations, spent);
            let must_stop = watch(fraction).is_break() || totals.is_cut_short;
            if must_stop || fraction >= 1.0 {
                totals.is_cut_short = fraction < 1.0;
                return Some(());
            }
        }
    }

    /// The iterations of the next trial, which is the first of `parts` that share what time is left.
    fn next(&self, length: Length, done: u64, spent: Duration, parts: u32) -> u64 {
        let (time, left, has_time_for_a_burst) = match length {
            Length::Iterations(count) => (LONGEST_TRIAL, count - done, true),
            Length::Time(goal) => {
                let time = (goal.saturating_sub(spent) / parts).max(goal / 32);
                (time.min(LONGEST_TRIAL), u64::MAX, self.fitting(goal / parts) >= self.depth)
            }
        };
        match self.fitting(time) {
            count if count >= self.depth || has_time_for_a_burst => self.whole_bursts(count),
            count => count,
        }
        .min(left)
    }

    fn fitting(&self, time: Duration) -> u64 {
        let (count, elapsed) = self.last;
        ((count as f64 * time.div_duration_f64(elapsed).min(MOST_GROWTH)) as u64).max(1)
    }

    fn sampled(&self) -> u64 {
        let (count, elapsed) = self.last;
        let each = elapsed.as_secs_f64() / count as f64 + SAMPLE_COST / self.depth as f64;
        self.whole_bursts(count.min((elapsed.max(SAMPLING).as_secs_f64() / each).round() as u64))
    }

    fn whole_bursts(&self, count: u64) -> u64 {
        (count / self.depth).max(1) * self.depth
    }
}

impl Length {
    fn fraction(self, iterations: u64, spent: Duration) -> f64 {
        match self {
            Self::Iterations(count) if iterations < count => {
                (iterations as f64 / count as f64).min(1f64.next_down())
            }
            Self::Time(goal) if spent < goal => spent.div_duration_f64(goal),
            _ => 1.0,
        }
    }
}

/// Shares about ten seconds out among cases, making up for those that ran over.
pub struct Schedule {
    end: Instant,
}

impl Schedule {
    const TOTAL: Duration = Duration::from_secs(9);
    const SHORTEST: Duration = Duration::from_millis(50);
    const LONGEST: Duration = Duration::from_secs(1);

    /// Starts the clock.
    pub fn start() -> Self {
        Self { end: Instant::now() + Self::TOTAL }
    }

    /// The length of the next of `cases_left` cases.
    pub fn share(&self, cases_left: usize) -> Length {
        let left = self.end.saturating_duration_since(Instant::now());
        // A quarter of a case's time is kept for its set-up, warm-up and checks.
        let share = left.div_f64(4.0 / 3.0 * cases_left.max(1) as f64);
        Length::Time(share.clamp(Self::SHORTEST, Self::LONGEST))
    }
}

#[cfg(test)]
mod tests;
