//! Times a loop: as a whole for the mean, or step by step for samples.

use std::ops::Range;
use std::time::{Duration, Instant};

use tagwire::Result;

use crate::row::Samples;
use crate::{Case, machine};

/// Does the operations with these numbers. The first is the first of a burst.
pub(super) type Loop<'a> = &'a mut dyn FnMut(Range<u64>) -> Result<()>;

pub(crate) struct Pace {
    pub numbers: Range<u64>,
    pub sampling: Option<Sampling>,
    /// When the loop ran, by the machine's clock.
    pub span: Option<Range<Duration>>,
}

pub(crate) struct Sampling {
    pub samples: Samples,
    /// The operations that make one.
    step: usize,
    /// The operations before the first.
    lead_in: u64,
}

impl Sampling {
    pub fn of(case: Case) -> Self {
        Self { samples: Samples::default(), step: case.depth(), lead_in: case.lead_in() }
    }
}

impl Pace {
    pub fn whole(numbers: Range<u64>) -> Self {
        Self { numbers, sampling: None, span: None }
    }

    #[inline(never)]
    pub(super) fn run(&mut self, work: Loop<'_>) -> Result<()> {
        let (numbers, start) = (self.numbers.clone(), machine::now());
        match &mut self.sampling {
            None => work(numbers),
            Some(Sampling { samples, step, lead_in }) => {
                bursts(numbers, *step).try_for_each(|(first, count)| {
                    let start = Instant::now();
                    work(first..first + count as u64)?;
                    let time = start.elapsed();
                    if first >= *lead_in {
                        samples.add(time);
                    }
                    Ok(())
                })
            }
        }?;
        self.span = Some(start..machine::now());
        Ok(())
    }
}

/// The first number and the length of each burst.
#[inline(always)]
pub(super) fn bursts(numbers: Range<u64>, depth: usize) -> impl Iterator<Item = (u64, usize)> {
    let Range { mut start, end } = numbers;
    std::iter::from_fn(move || {
        let (first, count) = (start, (end - start).min(depth as u64));
        start += count;
        (count > 0).then_some((first, count as usize))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Completion, Mode, Op, Shape};

    #[test]
    fn the_burst_that_fills_a_window_is_no_sample() {
        for (completion, samples) in [(Completion::Flush, 3), (Completion::Counter, 2)] {
            let case =
                Case::new(Op::Put, Mode::Rate, 8).shaped(Shape { completion, ..Shape::default() });
            let mut pace = Pace { sampling: Some(Sampling::of(case)), ..Pace::whole(0..3 * 64) };
            pace.run(&mut |_| Ok(())).unwrap();
            assert_eq!(pace.sampling.unwrap().samples.count(), samples);
        }
    }
}
