//! Moving bytes and notifications, over shared memory or verbs. No operation has its meaning here.
//!
//! Notifications and service requests travel as [`Record`]s in a ring per connection, from an
//! [`Outlet`] to an [`Inlet`]. On one node both map the ring. Across verbs each has a copy, and
//! RDMA writes carry records one way and credits the other.

mod arrivals;
pub(crate) mod cross_process;
mod door;
pub(crate) mod doorbell;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod immediates;
mod inlet;
#[cfg(tagwire_loom)]
mod models;
mod outlet;
mod record;
pub(crate) mod ring;
mod roster;
mod sleeper;
pub(crate) mod verbs;

pub(crate) use arrivals::{Arrivals, Calm};
pub(crate) use door::Door;
pub(crate) use immediates::Immediates;
pub(crate) use inlet::{Inlet, Origin, Sender};
pub(crate) use outlet::Outlet;
pub(crate) use record::{Immediate, Record, RecordKind};
pub(crate) use sleeper::{Sleeper, Sleepers};
