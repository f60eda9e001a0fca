//! Verified latency and rate benchmarks between the ranks of a job.
//!
//! One rank of a [`Team`] leads: it chooses each [`Case`], sends, and gets the [`Measurement`]. The
//! others [follow](Team::follow). A case runs on a [`Bench`] as a series of trials, and the ranks
//! check their memory after each.
#![deny(missing_docs)]

mod case;
pub mod machine;
mod memory;
mod row;
mod team;
mod work;

pub use case::{BURST, Buffers, Case, Completion, Mode, Op, Shape, Size, Sizes, Trip};
pub use memory::Layout;
pub use row::{Bench, Broken, Length, Measurement, Schedule};
pub use team::{Roles, Team};
