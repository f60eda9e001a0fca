//! A whole job on a hostile simulated NIC, in one thread and in virtual time.
//!
//! The engine runs unchanged; only its device, clock and out-of-band channel are replaced. The device
//! does the worst that the rules of verbs allow, so a protocol that lacks a fence, a flush or a wait
//! fails here, with no device and no root. One seed decides every delay and every order.
//!
//! ```
//! use tagwire::simulator::{Simulation, each_seed};
//! use tagwire::{Compare, Signal};
//!
//! each_seed(20, |seed| {
//!     let outcome = Simulation::new(2, seed).run(|engine| {
//!         let (mut context, region) = (engine.context()?, engine.allocate(16)?);
//!         let peer = &engine.exchange(&region, &mut context)?[1 - engine.rank()];
//!         context.put_signal(peer.at(8), &[7; 8], Signal::add(peer.at(0), 1))?;
//!         region.wait_until(0, Compare::Equal, 1, &mut context)?;
//!         assert_eq!(region.load(8)?, 0x0707_0707_0707_0707);
//!         engine.barrier(&mut context)
//!     });
//!     outcome.unwrap();
//! });
//! ```
//!
//! Ranks take turns inside calls of the engine. So a rank must block only in those, and use
//! [`spawn`], [`sleep`] and [`now`] in place of the standard library's.

mod agenda;
mod channel;
mod fabric;
mod failure;
mod fault;
mod profile;
mod seeds;
mod simulation;
mod threads;
pub(crate) mod turn;
mod world;

pub use fabric::Usage;
pub use failure::{Cause, Failure};
pub use fault::{Fault, inject};
pub use profile::{Atomics, Profile};
pub use seeds::each_seed;
pub use simulation::Simulation;
pub use threads::{JoinHandle, now, sleep, spawn};

use crate::Rank;

/// What a rank has asked of its device so far.
///
/// # Panics
/// Outside a simulation, or if there is no such rank.
pub fn usage(rank: Rank) -> Usage {
    threads::world().lock().fabric.usage(rank)
}
