//! One operation on shared memory beside 1, 10 and 100 times the idle peers, regions and queued
//! events. Budget: the time does not grow.

use std::hint::black_box;
use std::net::IpAddr;
use std::sync::{Barrier, Mutex};
use std::thread;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use tagwire::{
    Bootstrap, Context, Engine, Queue, Rank, Region, RegionOptions, Remote, Result, Settings,
    Target, Transport,
};

/// At a scale of one. There is one idle peer.
const REGIONS: usize = 100;
const EVENTS: usize = 100;

const TIMED: Target = 0;
const GREETINGS: Target = 1;
const WORD: [u8; 8] = [1; 8];
const BURST: u64 = 1024;

/// Starts ranks that are threads of this process.
struct Seat<'a> {
    rank: Rank,
    table: &'a [Mutex<Vec<u8>>],
    barrier: &'a Barrier,
}

impl Bootstrap for Seat<'_> {
    fn rank(&self) -> Rank {
        self.rank
    }

    fn size(&self) -> usize {
        self.table.len()
    }

    fn home(&self) -> Option<IpAddr> {
        None
    }

    fn allgather(&mut self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        *self.table[self.rank].lock().unwrap() = mine.to_vec();
        self.barrier.wait();
        let all = self.table.iter().map(|bytes| bytes.lock().unwrap().clone()).collect();
        self.barrier.wait();
        Ok(all)
    }
}

fn start(size: usize) -> Result<Vec<Engine>> {
    let (table, barrier) =
        (&Vec::from_iter((0..size).map(|_| Mutex::default())), &Barrier::new(size));
    let mut settings = Settings::from_env()?;
    settings.transport = Transport::Shm;
    let join = |rank| Engine::join(&mut Seat { rank, table, barrier }, settings.clone());
    thread::scope(|scope| {
        let ranks: Vec<_> = (0..size).map(|rank| scope.spawn(move || join(rank))).collect();
        ranks.into_iter().map(|rank| rank.join().unwrap()).collect()
    })
}

fn register(engine: &Engine) -> Result<Region> {
    engine.register(vec![0; 8], RegionOptions::default()).map_err(|refused| refused.error)
}

/// Rank 0, which is its own peer in what is timed.
struct Subject {
    engine: Engine,
    context: Context,
    remote: Remote,
    events: Queue,
    _regions: Vec<Region>,
    _idle_peers: Vec<Context>,
}

impl Subject {
    fn new(scale: usize) -> Result<Self> {
        let mut peers = start(1 + scale)?;
        let engine = peers.remove(0);
        let (mut context, inbox, mapped) =
            (engine.context()?, engine.inbox(0)?, engine.allocate(8)?);
        let (events, _) = (inbox.queue(TIMED, scale * EVENTS + 1)?, inbox.counter(GREETINGS)?);
        let remote = engine.import(mapped.handle())?;
        let mut regions =
            (0..scale * REGIONS).map(|_| register(&engine)).collect::<Result<Vec<_>>>()?;

        // Each peer and rank 0 have notified each other, and each peer has copied by system call.
        let mut idle_peers = Vec::new();
        for peer in peers {
            let (mut theirs, _) = (peer.context()?, peer.inbox(0)?.counter(GREETINGS)?);
            theirs.tagged_put(peer.import(mapped.handle())?.at(0), &WORD, GREETINGS, 0)?;
            theirs.put(peer.import(regions[0].handle())?.at(0), &WORD)?;
            theirs.flush()?;
            let region = peer.allocate(8)?;
            context.tagged_put(engine.import(region.handle())?.at(0), &WORD, GREETINGS, 0)?;
            regions.push(region);
            idle_peers.push(theirs);
        }
        for _ in 0..scale * EVENTS {
            context.tagged_put(remote.at(0), &WORD, TIMED, 0)?;
        }
        context.flush()?;
        // The peers have been idle for a while.
        (0..BURST).try_for_each(|_| context.progress().map(drop))?;
        regions.push(mapped);
        Ok(Self { engine, context, remote, events, _regions: regions, _idle_peers: idle_peers })
    }

    fn put(&mut self) -> Result<()> {
        self.context.put(self.remote.at(0), &WORD)
    }

    fn tagged_put_and_receive(&mut self) -> Result<()> {
        self.context.tagged_put(self.remote.at(0), &WORD, TIMED, 0)?;
        self.context.progress()?;
        black_box(self.events.pop().expect("the queue keeps its length"));
        Ok(())
    }

    fn empty_progress(&mut self) -> Result<()> {
        self.context.progress().map(drop)
    }

    fn fence(&mut self) -> Result<()> {
        self.tagged_put_and_receive()?;
        self.context.fence()
    }

    fn flush(&mut self) -> Result<()> {
        self.tagged_put_and_receive()?;
        self.context.flush()
    }

    fn register_and_deregister(&mut self) -> Result<()> {
        register(&self.engine)?.deregister().map(drop).map_err(|refused| refused.error)
    }
}

fn scaling(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("scaling");
    group.throughput(Throughput::Elements(BURST));
    for scale in [1, 10, 100] {
        let subject = &mut Subject::new(scale).unwrap();
        // A macro, so that each operation is inlined into its loop.
        macro_rules! time {
            ($($operation:ident),*) => {$(
                group.bench_function(BenchmarkId::new(stringify!($operation), scale), |bencher| {
                    bencher.iter(|| (0..BURST).for_each(|_| subject.$operation().unwrap()))
                });
            )*};
        }
        time!(put, tagged_put_and_receive, empty_progress, fence, flush, register_and_deregister);
    }
}

criterion_group!(benches, scaling);
criterion_main!(benches);
