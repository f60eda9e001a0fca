//! A row's figures. The first release saved only the mean, from which its rates follow.

use tagwire_microbench::Measurement;

/// None if the row was stopped before anything had been timed.
pub fn mean_ns(row: &Measurement) -> Option<f64> {
    Some(row.ns_per_op).filter(|&mean| mean.is_finite() && mean > 0.0)
}

pub fn ops_per_s(row: &Measurement) -> Option<f64> {
    mean_ns(row).map(|mean| row.ops_per_s.unwrap_or(1e9 / mean))
}

pub fn gbit_per_s(row: &Measurement) -> Option<f64> {
    let rate = ops_per_s(row)?;
    if row.ops_per_s.is_some() { row.gbit_per_s } else { Some(rate * row.size as f64 * 8e-9) }
}

/// Whether reading the clock is a quarter or more of the median.
pub fn clock_dominates(row: &Measurement) -> bool {
    row.clock_ns.zip(row.median_ns).is_some_and(|(clock, median)| 4.0 * clock >= median)
}

/// The greatest cost of the clock among the rows that it dominates.
pub fn dominant_clock_ns<'a>(rows: impl IntoIterator<Item = &'a Measurement>) -> Option<f64> {
    rows.into_iter()
        .filter(|row| clock_dominates(row))
        .filter_map(|row| row.clock_ns)
        .reduce(f64::max)
}

/// The median, if there is one and it shows the operation more than the clock.
pub fn telling_median_ns(row: &Measurement) -> Option<f64> {
    row.median_ns.filter(|&median| median > 0.0 && !clock_dominates(row))
}

/// The counters that grew, as `name +3, other +1`.
pub fn counter_changes<'a>(rows: impl IntoIterator<Item = &'a Measurement>) -> String {
    let mut sums = std::collections::BTreeMap::<&str, u64>::new();
    for (name, &change) in rows.into_iter().flat_map(|row| &row.port_counters) {
        let sum = sums.entry(name).or_default();
        *sum = sum.saturating_add(change);
    }
    let grown =
        sums.iter().filter(|&(_, &sum)| sum > 0).map(|(name, sum)| format!("{name} +{sum}"));
    super::facts::printable(&grown.collect::<Vec<_>>().join(", "))
}

/// The growth of all counters.
pub fn port_events(row: &Measurement) -> u64 {
    growth(row, |_| true)
}

/// Without congestion notices, which are how a healthy RoCE fabric shares a link.
pub fn port_errors(row: &Measurement) -> u64 {
    growth(row, |name| !name.ends_with("port_congestion_notices"))
}

fn growth(row: &Measurement, counts: fn(&str) -> bool) -> u64 {
    let changes = row.port_counters.iter().filter(|(name, _)| counts(name));
    changes.fold(0, |sum, (_, &change)| sum.saturating_add(change))
}
