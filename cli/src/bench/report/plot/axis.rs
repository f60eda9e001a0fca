//! Logarithmic axes whose ticks are round in the units that people use.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use tagwire_microbench::Size;

const MOST_SIZE_TICKS: usize = 12;

/// Linear in positions, which are logarithms.
#[derive(Clone)]
pub struct Axis {
    range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// For positive values, whose position is their `log10`.
    pub fn of_values(values: impl Iterator<Item = f64> + Clone, show: fn(f64) -> String) -> Self {
        let low = values.clone().fold(f64::MAX, f64::min).log10() - 0.04;
        let high = values.fold(f64::MIN, f64::max).log10() + 0.04;
        let steps: &[f64] = match high - low {
            ..1.0 => &[1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 7.0],
            _ => &[1.0, 2.0, 5.0],
        };
        let decades = low.floor() as i32..=high.ceil() as i32;
        let round: Vec<_> = decades
            .flat_map(|power| steps.iter().map(move |step| step * 10_f64.powi(power)))
            .collect();
        let first = round.iter().rposition(|value| value.log10() <= low).unwrap_or(0);
        let last = round.iter().position(|value| value.log10() >= high).unwrap_or(round.len() - 1);
        let is_labelled = |index: &usize| high - low < 3.5 || index.is_multiple_of(steps.len());
        let labelled = (first..=last).filter(is_labelled).map(|index| round[index]);
        let ticks = labelled.map(|value| (value.log10(), trimmed(&show(value))));
        Self { range: round[first].log10()..round[last].log10(), ticks: ticks.collect() }
    }
}

/// `1.00 us` as `1 us`.
fn trimmed(label: &str) -> String {
    let (number, unit) = label.split_once(' ').unwrap_or((label, ""));
    format!("{} {unit}", number.parse::<f64>().unwrap_or_default())
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, position: &f64, (start, end): (i32, i32)) -> i32 {
        let fraction = (position - self.range.start) / (self.range.end - self.range.start);
        start + (fraction * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.iter().map(|&(position, _)| position).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, position: &f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| tick == position);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

/// The sizes of a plot, in ascending order. There is at least one.
pub struct Sizes(Vec<usize>);

impl Sizes {
    pub fn new(sizes: impl Iterator<Item = usize>) -> Self {
        Self(sizes.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    }

    pub fn is_single(&self) -> bool {
        self.0.len() == 1
    }

    /// How wide the series of one size may stand side by side, and not look like other sizes.
    pub fn room(&self) -> f64 {
        let gaps = self.0.windows(2).map(|pair| self.position(pair[1]) - self.position(pair[0]));
        let span = self.position(self.0[self.0.len() - 1]) - self.position(self.0[0]);
        gaps.reduce(f64::min).map_or(0.9, |gap| (gap / 2.0).min(span / 16.0))
    }

    /// The `log2`. Size 0 has none, and stands a little apart on the left.
    pub fn position(&self, size: usize) -> f64 {
        let log = |size: usize| (size.max(1) as f64).log2();
        if size > 0 {
            return log(size);
        }
        let (least, most) = (log(*self.0.get(1).unwrap_or(&1)), log(self.0[self.0.len() - 1]));
        least - ((most - least) / 10.0).max(1.0)
    }

    /// Ticks at the measured sizes if their labels fit, and otherwise at powers of two.
    pub fn axis(&self) -> Axis {
        let positions: Vec<_> = self.0.iter().map(|&size| self.position(size)).collect();
        let (first, last) = (positions[0], positions[positions.len() - 1]);
        let margin = if self.is_single() { 0.5 } else { (last - first) / 25.0 };
        let room = (last - first) / MOST_SIZE_TICKS as f64;
        let mut sizes = self.0.clone();
        if positions.windows(2).any(|pair| pair[1] - pair[0] < room) {
            let least =
                sizes.iter().find(|&&size| size > 0).map_or(0.0, |&size| self.position(size));
            let step = room.ceil() as usize;
            let powers = (least.ceil() as u32..=last as u32)
                .filter(|&power| (power as usize).is_multiple_of(step));
            sizes.retain(|&size| size == 0);
            sizes.extend(powers.filter_map(|power| 1_usize.checked_shl(power)));
            if sizes.len() < 2 {
                sizes = vec![self.0[0], self.0[self.0.len() - 1]];
            }
        }
        let ticks = sizes.into_iter().map(|size| (self.position(size), Size(size).to_string()));
        Axis { range: first - margin..last + margin, ticks: ticks.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        assert!(axis.range.start < axis.range.end);
        axis.ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn sizes_are_ticked_where_measured_unless_they_crowd() {
        let ticks = |sizes: &[usize]| labels(Sizes::new(sizes.iter().copied()).axis());
        assert_eq!(ticks(&[0]), "0 B");
        assert_eq!(ticks(&[4096, 0, 8, 1 << 20]), "0 B, 8 B, 4 KiB, 1 MiB");
        assert_eq!(ticks(&[1000, 1001, 1010, 1020]), "1000 B, 1020 B");
        assert_eq!(ticks(&[0, 60, 61, 1024]), "0 B, 64 B, 128 B, 256 B, 512 B, 1 KiB");
    }

    #[test]
    fn one_value_gets_round_ticks_on_both_sides() {
        let axis = Axis::of_values([1000.0].into_iter(), super::super::units::time);
        assert_eq!(labels(axis), "700 ns, 1 us, 1.5 us");
    }
}
