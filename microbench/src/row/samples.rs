//! The times of single operations or bursts.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

/// Nanoseconds, to three digits. The least and the greatest are exact.
pub(crate) struct Samples {
    histogram: Histogram<u64>,
    least: u64,
    greatest: u64,
}

impl Default for Samples {
    fn default() -> Self {
        const HOUR: u64 = 3_600_000_000_000;
        let histogram = Histogram::new_with_max(HOUR, 3).expect("the bounds are valid");
        Self { histogram, least: u64::MAX, greatest: 0 }
    }
}

impl Samples {
    pub fn add(&mut self, time: Duration) {
        let nanoseconds = time.as_nanos() as u64;
        self.histogram.saturating_record(nanoseconds);
        self.least = self.least.min(nanoseconds);
        self.greatest = self.greatest.max(nanoseconds);
    }

    pub fn merge(&mut self, other: &Self) {
        self.histogram += &other.histogram;
        self.least = self.least.min(other.least);
        self.greatest = self.greatest.max(other.greatest);
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    /// From 0 for the least to 1 for the greatest.
    pub fn quantile(&self, quantile: f64) -> Option<u64> {
        (self.count() > 0).then(|| match quantile {
            0.0 => self.least,
            1.0 => self.greatest,
            _ => self.histogram.value_at_quantile(quantile).clamp(self.least, self.greatest),
        })
    }

    /// The median sample of doing nothing.
    pub fn clock_cost() -> Option<u64> {
        let mut samples = Self::default();
        (0..1000).for_each(|_| samples.add(Instant::now().elapsed()));
        samples.quantile(0.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_cover_merged_samples() {
        let (mut samples, mut slow) = (Samples::default(), Samples::default());
        assert_eq!(samples.quantile(0.5), None);
        (1..=999).for_each(|time| samples.add(Duration::from_nanos(time)));
        slow.add(Duration::from_nanos(123_456_789));
        samples.merge(&slow);
        let quantiles = [0.0, 0.5, 0.99, 1.0].map(|quantile| samples.quantile(quantile).unwrap());
        assert_eq!(quantiles, [1, 500, 990, 123_456_789]);
    }
}
