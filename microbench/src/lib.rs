//! Verified latency and rate benchmarks between the two ranks of a job.
//!
//! One rank of a [`Pair`] leads: it chooses each [`Case`], starts the operations and gets the
//! [`Measurement`]. The other [follows](Pair::follow). A case runs on a [`Bench`] as one or more
//! trials, and both ranks check their memory after each.
#![deny(missing_docs)]

mod arena;
mod bench;
mod calibration;
mod case;
mod latency;
mod layout;
mod letters;
pub mod machine;
mod measurement;
mod meter;
mod pair;
mod pattern;
mod payload;
mod rate;
mod reader;
mod shape;
mod size;
mod transfer;
mod workload;

pub use bench::Bench;
pub use calibration::{Length, Schedule};
pub use case::{Case, Mode, Op, Trip};
pub use layout::{BURST, Layout};
pub use measurement::Measurement;
pub use meter::Meter;
pub use pair::Pair;
pub use shape::{Buffers, Completion};
pub use size::Size;
