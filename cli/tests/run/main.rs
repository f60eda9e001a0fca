//! `tagwire run`, with `sh` as the ranks.

mod ending;
mod launch;
mod starting;
mod terminal;
