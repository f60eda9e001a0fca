//! All that the ranks of one simulation share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::agenda::{Agenda, Event};
use super::channel::Links;
use super::fabric::Fabric;
use super::threads::{ThreadId, Threads};

pub(super) struct World {
    pub agenda: Agenda,
    pub threads: Threads,
    pub fabric: Fabric,
    pub links: Links,
}

impl World {
    /// Lets things happen until it is a thread's turn. None once something has failed, or nothing is due.
    pub(super) fn next_turn(&mut self) -> Option<ThreadId> {
        while self.agenda.failure.is_none() {
            match self.agenda.next()? {
                Event::Resume(thread, turn)
                    if self.threads.may_resume(thread, turn, &mut self.agenda) =>
                {
                    return Some(thread);
                }
                Event::Resume(..) => {}
                Event::Advance(id, stage) => self.fabric.advance(id, stage, &mut self.agenda),
                Event::FinishAtomic { node } => self.fabric.finish_atomic(node, &mut self.agenda),
                Event::Wake(rank) => self.threads.wake(rank, &mut self.agenda),
                Event::Strike(fault) => self.strike(fault),
            }
        }
        None
    }
}

/// The lock is never contended. It lets an engine's parts outlive the simulation or leave its thread.
#[derive(Clone)]
pub(super) struct SharedWorld(Arc<Mutex<World>>);

impl SharedWorld {
    pub(super) fn new(world: World) -> Self {
        Self(Arc::new(Mutex::new(world)))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
