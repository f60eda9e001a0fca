//! Moving bytes and notifications, over shared memory or verbs. No operation has its meaning here.
//!
//! A [`Link`] takes an operation's [`Step`]s: [`shm`] by loads and stores, [`verbs`] by work requests,
//! and [`served`] by requests to the owner's CPU.
//!
//! Notifications and served requests travel as [`Record`]s in a ring per connection, from an
//! [`Outlet`] to an [`Inlet`]. On one node both map the ring. Across verbs each has a copy, and
//! RDMA writes carry records one way and credits the other.

mod arrivals;
pub(crate) mod cross_process;
mod door;
pub(crate) mod doorbell;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod inlet;
mod layout;
mod link;
#[cfg(tagwire_loom)]
mod models;
mod outlet;
mod remote_memory;
pub(crate) mod ring;
mod roster;
mod run;
pub(crate) mod served;
pub(crate) mod shm;
mod sleeper;
mod step;
pub(crate) mod verbs;

pub(crate) use crate::wire::{Immediate, Record, RecordKind};
pub(crate) use arrivals::{Arrivals, IdleState};
pub(crate) use door::{Door, NO_TICKET};
pub(crate) use inlet::{Inlet, Origin, Sender};
pub(crate) use layout::{Extent, Layout};
pub use layout::{Piece, Stride};
pub(crate) use link::{Issued, Link, Path, issue, issue_any};
pub(crate) use outlet::Outlet;
pub(crate) use remote_memory::{Far, RemoteMemory};
pub(crate) use run::{Run, TakeRuns};
pub(crate) use sleeper::{Sleeper, Sleepers};
pub(crate) use step::{Buffer, Destination, Done, Outcome, Source, Step, Then, Transfer, WordStep};
