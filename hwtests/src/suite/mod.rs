//! The tests, one file for each topic. Each file starts with its table.

mod large;
mod signals;
mod tags;
mod transfers;

use crate::case::Case;
use crate::outcome::Outcome;

pub fn cases() -> Vec<Case> {
    let topics = [transfers::cases, large::cases, tags::cases, signals::cases];
    topics.iter().flat_map(|topic| topic()).flatten().collect()
}

pub fn find(name: &str) -> Outcome<Case> {
    Ok(cases().into_iter().find(|case| case.name() == name).ok_or(format!("no test {name}"))?)
}
