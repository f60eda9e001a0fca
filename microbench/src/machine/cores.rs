//! Cores, as people list them and as threads are seated on them.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};

/// Cores by the kernel's numbers, written as in `0,2-3`. Each is there once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cores(pub Vec<usize>);

impl Cores {
    /// Those that this thread may use.
    pub fn allowed() -> std::io::Result<Self> {
        let mask = sched_getaffinity(None)?;
        Ok(Self((0..CpuSet::MAX_CPU).filter(|&core| mask.is_set(core)).collect()))
    }

    /// Keeps this thread, and those that it starts, to these cores.
    pub fn confine(&self) -> anyhow::Result<()> {
        let mut mask = CpuSet::new();
        self.0.iter().for_each(|&core| mask.set(core));
        // The kernel drops those that it cannot give, and fails only if none is left.
        let is_whole = sched_setaffinity(None, &mask).is_ok() && sched_getaffinity(None)? == mask;
        anyhow::ensure!(is_whole, "not all of the cores {self} exist here, or may be used");
        Ok(())
    }
}

impl FromIterator<usize> for Cores {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> Self {
        let mut seen = std::collections::HashSet::new();
        Self(numbers.into_iter().filter(|&number| seen.insert(number)).collect())
    }
}

impl FromStr for Cores {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse().ok().filter(|&it| it < CpuSet::MAX_CPU);
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())
        };
        let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
        let limit = CpuSet::MAX_CPU;
        let ranges = ranges.ok_or(format!("expected cores below {limit}, such as 2 or 0,4-7"))?;
        Ok(ranges.into_iter().flatten().collect())
    }
}

impl fmt::Display for Cores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.0.chunk_by(|before, after| before + 1 == *after).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.pad(&runs.collect::<Vec<_>>().join(","))
    }
}

pub(crate) fn pin(core: Option<usize>) -> anyhow::Result<()> {
    core.map_or(Ok(()), |core| Cores(vec![core]).confine())
}

/// One hardware thread.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Core {
    #[serde(rename = "n")]
    pub number: usize,
    /// The first hardware thread of its physical core.
    #[serde(rename = "p")]
    physical: usize,
}

impl Core {
    pub fn numbered(number: usize) -> Self {
        let path = format!("/sys/devices/system/cpu/cpu{number}/topology/thread_siblings_list");
        let siblings = super::read(&path).and_then(|text| text.parse::<Cores>().ok());
        Self { number, physical: siblings.map_or(number, |siblings| siblings.0[0]) }
    }

    pub fn allowed() -> Vec<Self> {
        Cores::allowed().unwrap_or_default().0.into_iter().map(Self::numbered).collect()
    }
}

/// The busy threads on each core of one machine.
#[derive(Default)]
pub(crate) struct Seating {
    on_physical: HashMap<usize, usize>,
    on_number: HashMap<usize, usize>,
}

impl Seating {
    /// Seats each of `threads` on the emptiest of `cores`, and returns their numbers.
    pub fn seat(&mut self, cores: &[Core], threads: usize) -> Vec<usize> {
        let seat = |_| {
            let load = |core: &&Core| {
                (
                    self.on_physical.get(&core.physical).copied(),
                    self.on_number.get(&core.number).copied(),
                )
            };
            let core = cores.iter().min_by_key(load)?;
            *self.on_physical.entry(core.physical).or_default() += 1;
            *self.on_number.entry(core.number).or_default() += 1;
            Some(core.number)
        };
        (0..threads).filter_map(seat).collect()
    }

    pub fn is_crowded(&self) -> bool {
        self.on_physical.values().any(|&threads| threads > 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_reads_back_in_its_order() {
        assert_eq!("8, 0-2,1,5-6".parse::<Cores>().unwrap().to_string(), "8,0-2,5-6");
        for text in ["", "1,", "3-1", "-1", "a", "0-99999999"] {
            assert!(text.parse::<Cores>().is_err(), "{text}");
        }
    }

    #[test]
    fn siblings_are_taken_last_and_count_as_shared() {
        let cores = [0, 1, 2, 3].map(|number| Core { number, physical: number & !1 });
        let mut seating = Seating::default();
        assert_eq!((seating.seat(&cores, 2), seating.is_crowded()), (vec![0, 2], false));
        assert_eq!((seating.seat(&cores, 1), seating.is_crowded()), (vec![1], true));
    }
}
