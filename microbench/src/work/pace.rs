//! Times a loop: as a whole for the mean, or step by step for samples.

use std::ops::Range;
use std::time::Instant;

use tagwire::Result;

use crate::Meter;
use crate::row::Samples;

/// Does the operations with these numbers. The first is the first of a burst.
pub(super) type Loop<'a, M> = &'a mut dyn FnMut(Range<u64>, &mut M) -> Result<()>;

pub(crate) struct Pace {
    pub numbers: Range<u64>,
    /// If they are wanted, with the operations that make one.
    pub samples: Option<(Samples, usize)>,
    /// When the loop ran.
    pub span: Option<Range<Instant>>,
}

impl Pace {
    pub fn whole(numbers: Range<u64>) -> Self {
        Self { numbers, samples: None, span: None }
    }

    #[inline(never)]
    pub(super) fn run<M: Meter>(&mut self, meter: &mut M, work: Loop<'_, M>) -> Result<()> {
        let (numbers, start) = (self.numbers.clone(), Instant::now());
        meter.measure(|meter| match &mut self.samples {
            None => work(numbers, meter),
            Some((samples, step)) => bursts(numbers, *step).try_for_each(|(first, count)| {
                let start = Instant::now();
                work(first..first + count as u64, meter)?;
                samples.add(start.elapsed());
                Ok(())
            }),
        })?;
        self.span = Some(start..Instant::now());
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
