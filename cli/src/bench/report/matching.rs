//! Which row of one saved run answers to which of another.

use indexmap::IndexMap;
use tagwire_microbench::{Measurement, Mode};

use super::run::{self, Run};
use super::{facts, figures};

/// One side of a comparison.
pub struct Side<'a> {
    /// Of rows that repeat, the one with the middle mean.
    pub rows: Vec<&'a Measurement>,
    /// The most times that a row repeats.
    pub repeats: usize,
}

impl<'a> Side<'a> {
    pub fn new(runs: &'a [Run]) -> Self {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for row in run::rows_of(runs) {
            let work = (row.op.to_string(), row.mode == Mode::Rate, row.size);
            groups.entry((work, facts::all(row))).or_default().push(row);
        }
        let repeats = groups.values().map(Vec::len).max().unwrap_or(0);
        let middle = |mut rows: Vec<&'a Measurement>| {
            if rows.iter().any(|row| !row.interrupted) {
                rows.retain(|row| !row.interrupted);
            }
            rows.sort_by(|a, b| a.ns_per_op.total_cmp(&b.ns_per_op));
            rows[rows.len() / 2]
        };
        Self { rows: groups.into_values().map(middle).collect(), repeats }
    }
}

pub struct Match<'a> {
    pub old: &'a Measurement,
    pub new: &'a Measurement,
}

impl Match<'_> {
    /// As in `depth 64 -> depth 16`.
    pub fn differences(&self) -> Vec<String> {
        let mut differences = facts::differences(&facts::all(self.old), &facts::all(self.new));
        differences.extend(self.unlike_trips().map(|(old, new)| (old.into(), new.into())));
        differences.iter().map(|(old, new)| format!("{old} -> {new}")).collect()
    }

    /// The two trips, if the latencies cover different things and so have no ratio.
    pub fn unlike_trips(&self) -> Option<(&'static str, &'static str)> {
        facts::trip(self.old).zip(facts::trip(self.new)).filter(|(old, new)| old != new)
    }

    /// The name of the figure that is compared, and its old and new values.
    pub fn figure(&self) -> Option<(&'static str, f64, f64)> {
        let both =
            |name, of: fn(&Measurement) -> Option<f64>| Some((name, of(self.old)?, of(self.new)?));
        match self.old.mode {
            Mode::Latency => {
                both("median", figures::telling_median_ns).or(both("mean", figures::mean_ns))
            }
            Mode::Rate => both("rate", figures::ops_per_s),
        }
    }

    /// Above 1 if the new one is faster.
    pub fn speed(&self) -> Option<f64> {
        self.figure()
            .filter(|_| self.unlike_trips().is_none())
            .map(|(_, old, new)| if self.old.mode == Mode::Rate { new / old } else { old / new })
    }
}

/// Takes out the rows of the same work that are each other's nearest, in shape, then set-up, then
/// placement. A row with two equally near is left: either choice would be a guess.
pub fn take_matches<'a>(old: &mut Side<'a>, new: &mut Side<'a>) -> Vec<Match<'a>> {
    let mut matches = Vec::new();
    loop {
        let before = matches.len();
        for row in old.rows.clone() {
            if let Some(theirs) = nearest(row, &new.rows)
                && let Some(ours) = nearest(new.rows[theirs], &old.rows)
                && std::ptr::eq(old.rows[ours], row)
            {
                matches.push(Match { old: old.rows.remove(ours), new: new.rows.remove(theirs) });
            }
        }
        if matches.len() == before {
            return matches;
        }
    }
}

fn nearest(row: &Measurement, others: &[&Measurement]) -> Option<usize> {
    let distance = |other| {
        [facts::shape, facts::setup, facts::placement]
            .map(|list| facts::differences(&list(row), &list(other)).len())
    };
    let same_work = others.iter().enumerate().filter(|(_, other)| run::is_same_work(row, other));
    let mut ranked: Vec<_> = same_work.map(|(index, other)| (distance(other), index)).collect();
    ranked.sort();
    match ranked[..] {
        [(first, _), (second, _), ..] if first == second => None,
        _ => ranked.first().map(|&(_, index)| index),
    }
}
