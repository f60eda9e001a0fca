//! The tests, one file for each topic. Each file starts with its table.

mod allocations;
mod atomics;
mod back_pressure;
mod bad_input;
mod batches;
mod collectives;
mod completion;
mod departures;
mod deregistration;
mod handlers;
mod host;
mod large;
mod layouts;
mod leftovers;
mod messages;
mod metadata;
mod mlx5;
mod network;
mod ordering;
mod pages;
mod processes;
mod requests;
mod scale;
mod serving;
mod signalling_gets;
mod signals;
mod stalls;
mod start_up;
mod strangers;
mod tags;
mod threads;
mod tools;
mod transfers;
mod typed_atomics;
mod wait_then_set;
mod waits;

use crate::case::Case;
use crate::outcome::Outcome;

pub fn cases() -> Vec<Case> {
    let topics = [
        transfers::cases,
        large::cases,
        tags::cases,
        metadata::cases,
        messages::cases,
        signals::cases,
        waits::cases,
        signalling_gets::cases,
        layouts::cases,
        back_pressure::cases,
        stalls::cases,
        completion::cases,
        requests::cases,
        atomics::cases,
        typed_atomics::cases,
        wait_then_set::cases,
        serving::cases,
        mlx5::cases,
        ordering::cases,
        batches::cases,
        collectives::cases,
        threads::cases,
        handlers::cases,
        tools::cases,
        bad_input::cases,
        deregistration::cases,
        departures::cases,
        processes::cases,
        host::cases,
        start_up::cases,
        strangers::cases,
        allocations::cases,
        pages::cases,
        leftovers::cases,
        network::cases,
        scale::cases,
    ];
    topics.iter().flat_map(|topic| topic()).flatten().collect()
}

pub fn find(name: &str) -> Outcome<Case> {
    Ok(cases().into_iter().find(|case| case.name() == name).ok_or(format!("no test {name}"))?)
}
