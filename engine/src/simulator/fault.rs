//! What can be made to go wrong.

use std::time::Duration;

use super::agenda::Event;
use super::threads;
use super::world::World;
use crate::Rank;

/// A fault to [`inject`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Ends the rank as SIGKILL would. It has no result.
    Kill(Rank),
    /// Stops all of the rank's threads for a time, as SIGSTOP would. Its NIC carries on.
    Stop(Rank, Duration),
    /// Cuts the rank's node off from the others for good, out-of-band messages included.
    Isolate(Rank),
    /// The NIC of the rank's node loses every packet to and from other nodes, for a time.
    DropPackets(Rank, Duration),
    /// Puts one of the rank's queue pairs, at either end of a connection, into the error state.
    BreakQueuePair(Rank),
    /// The rank's next list of work requests fails part-way.
    RefusePost(Rank),
    /// The rank's next registration, queue or connection cannot be made.
    RefuseSetUp(Rank),
    /// The NIC of the rank's node fails for good, and says so.
    BreakDevice(Rank),
}

/// Has `fault` strike after `delay`.
///
/// # Panics
/// Outside a simulation, or if there is no such rank.
pub fn inject(fault: Fault, delay: Duration) {
    let (Fault::Kill(rank)
    | Fault::Stop(rank, _)
    | Fault::Isolate(rank)
    | Fault::DropPackets(rank, _)
    | Fault::BreakQueuePair(rank)
    | Fault::RefusePost(rank)
    | Fault::RefuseSetUp(rank)
    | Fault::BreakDevice(rank)) = fault;
    let world = threads::world();
    let size = world.lock().threads.ranks();
    assert!(rank < size, "{}", crate::Error::UnknownRank { rank, size });
    world.lock().agenda.after(delay, Event::Strike(fault));
    // With no delay, it has struck when this returns.
    threads::sleep(Duration::ZERO);
}

impl World {
    pub(super) fn strike(&mut self, fault: Fault) {
        let Self { agenda, threads, fabric, links } = self;
        let now = agenda.now();
        match fault {
            Fault::Kill(rank) => {
                threads.kill(rank);
                links.lose(rank, agenda);
                fabric.break_queue_pairs(rank, agenda);
            }
            Fault::Stop(rank, time) => threads.stop(rank, now.saturating_add(time)),
            Fault::Isolate(rank) => {
                links.isolate(rank);
                fabric.drop_packets(rank, Duration::MAX);
            }
            Fault::DropPackets(rank, time) => fabric.drop_packets(rank, now.saturating_add(time)),
            Fault::BreakQueuePair(rank) => fabric.break_one_queue_pair(rank, agenda),
            Fault::RefusePost(rank) => fabric.user(rank).refuses_post = true,
            Fault::RefuseSetUp(rank) => fabric.user(rank).refuses_set_up = true,
            Fault::BreakDevice(rank) => fabric.break_device(rank, agenda),
        }
    }
}
