//! How many iterations to run, on fabrics that differ in speed by a factor of 100,000.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::BURST;

/// A short trial predicts badly, so the next is at most this many times longer.
const MOST_GROWTH: f64 = 100.0;

/// How long the timed trial of a case is.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    /// Exactly this many iterations.
    Iterations(u64),
    /// As many as take about this long.
    Time(Duration),
}

impl Length {
    /// Runs trials, and returns the iterations and time of the last. The others are the warm-up,
    /// which connects and touches the pages.
    pub(crate) fn run(
        self,
        mut trial: impl FnMut(u64) -> Result<Duration>,
    ) -> Result<(u64, Duration)> {
        match self {
            Self::Iterations(iterations) => {
                trial(iterations.min(BURST as u64))?;
                Ok((iterations, trial(iterations)?))
            }
            Self::Time(goal) => {
                let mut iterations = 1;
                trial(iterations)?;
                loop {
                    let elapsed = trial(iterations)?;
                    if elapsed >= goal / 2 {
                        return Ok((iterations, elapsed));
                    }
                    let growth = goal.div_duration_f64(elapsed).min(MOST_GROWTH);
                    iterations = (iterations as f64 * growth) as u64;
                }
            }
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
        // A third of a case's time is kept for its set-up, warm-up and checks.
        let share = left.div_f64(1.5 * cases_left.max(1) as f64);
        Length::Time(share.clamp(Self::SHORTEST, Self::LONGEST))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fast_and_slow_fabrics_both_take_about_the_goal() {
        let goal = Duration::from_millis(300);
        for nanoseconds in [1, 70, 35_000, 20_000_000] {
            let trial = |iterations| Ok(Duration::from_nanos(iterations * nanoseconds));
            let (_, elapsed) = Length::Time(goal).run(trial).unwrap();
            assert!((goal / 2..=goal).contains(&elapsed), "{nanoseconds} ns: {elapsed:?}");
        }
    }

    #[test]
    fn an_operation_longer_than_the_goal_runs_once() {
        let length = Length::Time(Duration::from_millis(300));
        assert_eq!(length.run(|count| Ok(Duration::from_secs(count))).unwrap().0, 1);
    }
}
