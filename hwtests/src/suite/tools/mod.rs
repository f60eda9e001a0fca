//! The tool interface.

mod calls;
mod catalog;
mod controls;
mod counts;
mod drops;
mod events;
mod flow;
mod levels;
mod lifetime;
mod log;
mod meter;
mod sessions;

use crate::case::Case;

pub fn cases() -> Vec<Vec<Case>> {
    let topics = [
        catalog::cases,
        controls::cases,
        counts::cases,
        flow::cases,
        sessions::cases,
        events::cases,
        levels::cases,
        calls::cases,
        drops::cases,
        lifetime::cases,
    ];
    topics.iter().flat_map(|topic| topic()).collect()
}
