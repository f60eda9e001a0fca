//! The verbs transport. [`send_queue`] and [`completions`] are its data path; the rest is set-up.

mod chain;
mod completions;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod iova;
mod nic;
mod pinned;
mod pool;
mod route;
mod select;
mod send_queue;

pub(crate) use chain::{Local, RemoteAddress, RequestId, Verb, Work};
pub(crate) use completions::{Poller, QueueSpace, Reservation};
pub(crate) use nic::{Nic, Role, Unconnected};
pub(crate) use pinned::Pinned;
pub(crate) use pool::{Pool, Slot};
pub(crate) use route::Endpoint;
pub use select::NicInfo;
pub(crate) use send_queue::SendQueue;
