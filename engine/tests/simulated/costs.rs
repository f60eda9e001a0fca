//! The work requests that operations take: as the cost query says, and fewer inside a batch.

use tagwire::simulator::{self, Profile, Simulation};
use tagwire::{
    Atomic, Context, Cost, Engine, Get, Message, Operation, Piece, Put, Rank, Result, Signal,
    Stride, TargetCpu, Transport,
};

use crate::{contents, set_up};

const SIZES: [usize; 9] = [0, 8, 96, 97, 221, 16 << 10, (16 << 10) + 1, 32 << 10, 70_000];
const DATA: usize = 16;

struct Meter {
    context: Context,
    rank: Rank,
    peer: Rank,
    costs: Vec<Cost>,
}

impl Meter {
    /// The first post connects, and lets a loop of compare-swaps learn its word.
    fn check(&mut self, operation: impl Operation + Copy + std::fmt::Debug) -> Result<()> {
        self.context.post(operation).and_then(|()| self.context.flush())?;
        let cost = self.context.cost(operation)?;
        let requests = |rank| simulator::usage(rank).requests();
        let before = [requests(self.rank), requests(self.peer)];
        self.context.post(operation)?;
        assert_eq!(requests(self.rank) - before[0], cost.requests as u64, "{operation:?}");
        self.context.flush()?;
        // Only a service thread replies: the peer's program sleeps.
        let has_replied = requests(self.peer) > before[1];
        assert!(
            has_replied == (cost.target_cpu == TargetCpu::Serves) || cost.requests == 0,
            "{operation:?}"
        );
        self.costs.push(cost);
        Ok(())
    }
}

fn post_each_kind(engine: Engine) -> Result<Vec<Cost>> {
    let arrivals = engine.inbox(0)?.counter(0)?;
    let (context, region, remotes) = set_up(&engine, DATA + 70_000)?;
    if engine.rank() == 1 {
        let before = arrivals.value();
        simulator::sleep(std::time::Duration::from_secs(10));
        assert_eq!(arrivals.value(), before, "a notification needs the target to poll");
        return engine.barrier(()).map(|()| Vec::new());
    }
    let mut meter = Meter { context, rank: 0, peer: 1, costs: Vec::new() };
    let (word, data, bytes) = (remotes[1].at(0), remotes[1].at(DATA), vec![1; 70_000]);
    for size in SIZES {
        let (slice, bytes) = (region.slice(0, size), &bytes[..size]);
        let signals = [
            Signal::set(word, 1),
            Signal::add(word, 1),
            Signal::add_to_slot(0, 1),
            Signal::set_slot(0, u64::MAX),
        ];
        for put in [Put::new(data, slice), Put::new(data, bytes)] {
            [put, put.tagged(0, 1), put.tagged(0, u64::MAX), put.tagged(0, 1).metadata(&[1])]
                .into_iter()
                .try_for_each(|put| meter.check(put))?;
            signals.into_iter().try_for_each(|signal| meter.check(put.signal(signal)))?;
        }
        let get = Get::new(data, slice);
        [get, get.tagged(0, 1)].into_iter().try_for_each(|get| meter.check(get))?;
        signals.into_iter().try_for_each(|signal| meter.check(get.signal(signal)))?;
    }
    let stride = Stride { block: 10, count: 7, remote_step: 20, local_step: 10 };
    let pieces = [0, 5, 40_000].map(|length| Piece { remote: 0, local: 0, length });
    meter.check(Put::new(data, &region).strided(stride).tagged(0, 1))?;
    meter.check(Get::new(data, &region).vector(&pieces))?;
    meter.check(Message::new(1, 0, &bytes[..1000]))?;
    let atomics = [
        Atomic::fetch_add(word, 1),
        Atomic::fetch(word),
        Atomic::fetch_xor(word, 1),
        Atomic::swap(word.of::<f32>(), 1.0),
    ];
    atomics.into_iter().try_for_each(|atomic| meter.check(atomic))?;
    engine.barrier(()).map(|()| meter.costs)
}

#[test]
fn the_cost_query_agrees_with_the_device() {
    let mut short = Profile::BNXT_RE;
    short.max_message = 32 << 10;
    for profile in [Profile::MLX5, short, Profile::IRDMA, Profile::HFI1, Profile::RXE] {
        for (ranks_per_node, out_of_order) in [(1, false), (1, true), (2, false)] {
            let simulation =
                Simulation::new(2, 0).profiles([profile]).ranks_per_node(ranks_per_node);
            let simulation = simulation.configure(|settings| {
                (settings.out_of_order, settings.transport) = (out_of_order, Transport::Auto);
            });
            let costs = simulation.run(post_each_kind).unwrap().swap_remove(0).unwrap();
            let uses = |cpu| costs.iter().any(|cost| cost.target_cpu == cpu);
            assert!(uses(TargetCpu::Unused) && uses(TargetCpu::Polls));
            assert_eq!(uses(TargetCpu::Serves), ranks_per_node == 1);
            assert_eq!(costs.iter().any(|cost| cost.requests > 0), ranks_per_node == 1);
        }
    }
}

#[test]
fn a_batch_merges_adjacent_puts_and_packs_messages() {
    let send = |engine: Engine| {
        let mut letters = engine.inbox(0)?.queue(0, 128)?;
        let (mut context, region, remotes) = set_up(&engine, 8 * 54)?;
        context.connect(0)?;
        let before = simulator::usage(0).writes;
        context.batch(|batch| {
            (0..54).try_for_each(|word| batch.put(remotes[0].at(8 * word), &[word as u8; 8]))
        })?;
        let merged = simulator::usage(0).writes - before;
        context.batch(|batch| {
            (0..100).try_for_each(|number| batch.post(Message::new(0, 0, &[number; 8])))
        })?;
        let packed = simulator::usage(0).writes - before - merged;
        for number in 0..100 {
            assert_eq!(letters.receive(&mut context)?.bytes(), [number; 8]);
        }
        assert!(
            contents(&region, 0, 8 * 54).into_iter().eq((0..8 * 54).map(|index| (index / 8) as u8))
        );
        Ok([merged, packed])
    };
    assert_eq!(Simulation::new(1, 0).run(send), Ok(vec![Some([2, 1])]));
}
