//! What a large job costs each rank, with the default settings and at mlx5's sizes.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use tagwire::simulator::{self, Atomics, Fault, Profile, Simulation};
use tagwire::{Engine, Rank, Result};

use crate::set_up;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    /// A simulation has one thread, and other tests have others.
    static HEAP: Cell<isize> = const { Cell::new(0) };
}

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.set(HEAP.get() + layout.size() as isize);
        // SAFETY: the caller's promises are the ones that it needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        HEAP.set(HEAP.get() - layout.size() as isize);
        // SAFETY: it came from `System` with this layout.
        unsafe { System.dealloc(start, layout) }
    }
}

fn sleep_until(seconds: u64) {
    simulator::sleep(Duration::from_secs(seconds) - simulator::now());
}

#[test]
fn a_job_of_256_ranks() {
    connects_only_to_whom_it_talks(256);
}

#[test]
#[ignore = "takes a minute and 6 GiB; `scripts/test --full` runs it"]
fn a_job_of_4096_ranks() {
    connects_only_to_whom_it_talks(4096);
}

fn connects_only_to_whom_it_talks(ranks: usize) {
    let rounds = ranks.ilog2() as usize;
    const STRIDES: [usize; 3] = [3, 100, 1001];
    let (handles, finished) = (vec![Cell::new(None); ranks], Cell::new(0));
    let talk = |engine: Engine| -> Result<()> {
        let (rank, mut context, region) = (engine.rank(), engine.context()?, engine.allocate(8)?);
        let arrivals = engine.inbox(0)?.counter(0)?;
        handles[rank].set(Some(region.handle()));
        engine.barrier(())?;
        for stride in STRIDES {
            let handle = handles[(rank + stride) % ranks].get().expect("all are past the barrier");
            context.tagged_put(engine.import(handle)?.at(0), &[1; 8], 0, 0)?;
        }
        arrivals.wait(STRIDES.len() as u64, &mut context)?;
        assert_eq!(region.load(0)?, 0x0101_0101_0101_0101);
        context.flush()?;

        let writes = || simulator::usage(rank).writes;
        let before = writes();
        engine.barrier(())?;
        assert_eq!(writes() - before, rounds as u64);
        // Up to 16 KiB, a round is a chunk, its count and a receipt.
        let before = writes();
        assert_eq!(engine.allgather(&[], ())?.len(), ranks);
        assert_eq!(writes() - before, 3 * rounds as u64);
        // Both ends of a connection to each peer, and to two partners in each round.
        assert!(simulator::usage(rank).queue_pairs <= 2 * STRIDES.len() + 4 * rounds);
        finished.update(|count| count + 1);
        // If they left, each would hear of every other's leaving, which takes one thread minutes.
        simulator::inject(Fault::Kill(rank), Duration::from_millis(500) - simulator::now());
        sleep_until(1);
        Ok(())
    };
    Simulation::new(ranks, 0).run(talk).unwrap();
    assert_eq!(finished.get(), ranks);
}

#[test]
fn an_idle_peer_costs_at_most_128_bytes() {
    // The sockets keep a contact for each, which the simulator does not. `oob::sockets` checks its size.
    const CONTACT: isize = 64;
    let heap_of_a_rank = |ranks: usize| {
        let (before, after) = (HEAP.get(), Cell::new(0));
        let idle = |engine: Engine| {
            let _context = engine.context()?;
            sleep_until(1);
            after.update(|after| if engine.rank() == 0 { HEAP.get() } else { after });
            sleep_until(2);
            Ok(())
        };
        Simulation::new(ranks, 0).run(idle).unwrap();
        (after.get() - before) / ranks as isize
    };
    let cost = (heap_of_a_rank(1024) - heap_of_a_rank(512)) / 512 + CONTACT;
    println!("an idle peer costs {cost} bytes");
    assert!((CONTACT + 8..=128).contains(&cost));
}

/// The mean cost of `count` connections at their near and their far end. Each rank's NIC is `profile`.
///
/// One context makes them to many peers, or else many contexts to one peer, so that the ends that
/// share completion queues are the near ones, or else the far ones.
fn connection_costs(count: usize, is_to_many: bool, profile: Profile) -> [usize; 2] {
    let pinned = |ranks: Range<Rank>| {
        let usages = ranks.map(simulator::usage);
        usages.map(|usage| (usage.registered_bytes + usage.queue_bytes) as isize).sum::<isize>()
    };
    let size = if is_to_many { count + 1 } else { 2 };
    let connect = |engine: Engine| {
        let (_arrivals, (_, _region, remotes)) =
            (engine.inbox(0)?.counter(0)?, set_up(&engine, 8)?);
        sleep_until(1);
        if engine.rank() > 0 {
            sleep_until(5);
            return Ok([0; 2]);
        }
        let before = [pinned(0..1), pinned(1..size), HEAP.get()];
        let contexts = (0..if is_to_many { 1 } else { count }).map(|_| engine.context());
        let mut contexts = contexts.collect::<Result<Vec<_>>>()?;
        for context in &mut contexts {
            for remote in &remotes[1..] {
                context.tagged_put(remote.at(0), &[1; 8], 0, 0)?;
                context.fetch(remote.at(0))?;
            }
        }
        let after = [pinned(0..1), pinned(1..size), HEAP.get()];
        // The far ends stay while the near ones go, which tells their heaps apart.
        (1..size).for_each(|rank| {
            simulator::inject(Fault::Stop(rank, Duration::from_secs(1)), Duration::ZERO)
        });
        drop(contexts);
        let heaps = [after[2] - HEAP.get(), HEAP.get() - before[2]];
        Ok([0, 1].map(|end| (after[end] - before[end] + heaps[end]) as usize / count))
    };
    let simulation = Simulation::new(size, 0).profiles([profile]);
    simulation.run(connect).unwrap()[0].expect("no rank was killed")
}

/// The highest mean cost at each end, over counts that lie just past each growth of completion queues.
fn highest_connection_costs(profile: Profile) -> [usize; 2] {
    let highest = |end: usize| {
        let cost = |count| connection_costs(count, end == 0, profile)[end];
        (1..=16).chain([27, 28, 29, 58, 59, 60]).map(cost).max().unwrap_or(0) >> 10
    };
    [highest(0), highest(1)]
}

#[test]
fn a_connection_costs_at_most_192_kib_at_each_end() {
    let costs = highest_connection_costs(Profile::MLX5);
    println!("a connection costs at most {costs:?} KiB");
    assert!(costs.iter().all(|cost| (64..192).contains(cost)));
}

#[test]
fn a_service_lane_costs_no_more_than_a_connection() {
    let mut profile = Profile::MLX5;
    profile.atomics = Atomics::None;
    let costs = highest_connection_costs(profile);
    println!("with its service lane, a connection costs at most {costs:?} KiB");
    assert!(costs.iter().all(|cost| (128..2 * 192).contains(cost)));
}
