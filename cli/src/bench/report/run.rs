//! Runs, and the sweeps over sizes in them.

use indexmap::IndexMap;
use tagwire_microbench::{Measurement, Mode, Size};

use super::facts;

/// The rows of one `tagwire bench`.
#[derive(Default)]
pub struct Run {
    /// Its file. Empty for the run that this process leads.
    pub name: String,
    pub rows: Vec<Measurement>,
    /// Whether its file has rows that could not be read.
    pub has_gaps: bool,
}

impl Run {
    /// Tells apart runs that were appended to one file: a row repeats, or the set-up changes.
    pub fn split(self) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for row in self.rows {
            match runs.last_mut().filter(|run| run.can_go_on_with(&row)) {
                Some(run) => run.rows.push(row),
                None => runs.push(Self { name: self.name.clone(), rows: vec![row], ..self }),
            }
        }
        if runs.len() > 1 {
            runs.iter_mut().zip(1..).for_each(|(run, number)| run.name += &format!(" #{number}"));
        }
        runs
    }

    fn can_go_on_with(&self, row: &Measurement) -> bool {
        let repeats = |old: &Measurement| {
            row.row.is_some() && old.row == row.row
                || is_same_work(old, row) && facts::shape(old) == facts::shape(row)
        };
        let last = self.rows.last();
        last.is_some_and(|last| {
            !last.interrupted && last.rows == row.rows && facts::setup(last) == facts::setup(row)
        }) && !self.rows.iter().any(repeats)
    }

    /// Why it cannot pass a threshold, whatever its figures.
    pub fn shortfall(&self) -> Option<String> {
        let name = if self.name.is_empty() { "the run" } else { &self.name };
        let why = match self.rows.first().and_then(|row| row.rows) {
            _ if self.has_gaps => "could not be read whole".into(),
            _ if self.rows.iter().any(|row| row.interrupted) => "was interrupted".into(),
            Some(planned) if self.rows.len() < planned => {
                format!("has {} of its {planned} rows", self.rows.len())
            }
            _ => return None,
        };
        Some(format!("{name} {why}, so it cannot pass"))
    }
}

pub fn is_same_work(first: &Measurement, second: &Measurement) -> bool {
    (first.op, first.mode, first.size) == (second.op, second.mode, second.size)
}

pub fn rows_of(runs: &[Run]) -> impl Iterator<Item = &Measurement> + Clone {
    runs.iter().flat_map(|run| &run.rows)
}

/// The rows of one run that differ only in size, smallest first.
pub struct Sweep<'a> {
    pub rows: Vec<&'a Measurement>,
    /// What tells it from the other sweeps of its operation.
    pub variant: Vec<String>,
}

impl Sweep<'_> {
    /// As in `put 4 KiB (depth 16)`.
    pub fn name_of(&self, row: &Measurement) -> String {
        let name = format!("{} {}", row.op, Size(row.size));
        if self.variant.is_empty() { name } else { format!("{name} ({})", self.variant.join(", ")) }
    }
}

pub fn sweeps(runs: &[Run], mode: Mode) -> Vec<Sweep<'_>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (index, run) in runs.iter().enumerate() {
        for row in run.rows.iter().filter(|row| row.mode == mode) {
            groups.entry((index, row.op.to_string(), facts::shape(row))).or_default().push(row);
        }
    }
    let sweep = |((index, op, shape), rows): (&(usize, String, Vec<facts::Fact>), &Vec<_>)| {
        let siblings = || groups.keys().filter(|other| (other.0, &other.1) == (*index, op));
        let varying = shape.iter().enumerate().filter(|&(place, fact)| {
            siblings().any(|(_, _, other_shape)| other_shape[place].text != fact.text)
        });
        let run = (runs.len() > 1).then(|| runs[*index].name.clone());
        let variant = run.into_iter().chain(varying.filter_map(|(_, fact)| fact.text.clone()));
        let mut sweep = Sweep { rows: rows.clone(), variant: variant.collect() };
        sweep.rows.sort_by_key(|row| row.size);
        sweep
    };
    groups.iter().map(sweep).collect()
}
