//! The verbs transport. [`link`], [`send_queue`], [`in_flight`] and [`completions`] are its data path.

mod completions;
mod fifo;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod holds;
mod in_flight;
mod iova;
mod link;
mod nic;
#[cfg(all(test, feature = "mlx5-tests"))]
mod on_model;
mod pinned;
mod pool;
mod route;
mod select;
mod self_test;
mod send_queue;
mod swap_loops;

pub(crate) use completions::{Poller, QueueSpace, Reservation, Stopped};
pub(crate) use in_flight::InFlight;
pub(crate) use link::{Turn, VerbsLink, carried_immediate, needs_pool};
pub(crate) use nic::{Nic, Role, Unconnected};
pub(crate) use pinned::Pinned;
pub(crate) use pool::{Pool, Slot};
pub(crate) use route::Endpoint;
pub use select::NicInfo;
pub(crate) use send_queue::SendQueue;
