//! Random programs of every operation, with faults, against a plain model of the promises.

mod atomics;
mod cell;
mod ends;
mod pairing;
mod program;
mod promises;
mod relay;
mod sender;
mod stage;
mod watcher;

use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use ends::Peer;
use pairing::Pairing;
use program::{Action, HOMES, Home, MOST_STEPS, Program, TALLIES};
use promises::{Promises, check_one_sequence, contents};
use sender::Sender;
use stage::Stage;
use tagwire::simulator::{self, each_seed};
use tagwire::{Engine, Region, RegionOptions, Result};
use watcher::Watcher;

#[test]
fn random_programs_keep_the_promises() {
    each_seed(5000, |seed| _ = run(seed));
}

/// Its served signal is answered before the write that it follows has completed.
#[test]
fn a_source_stays_registered_in_case_of_a_resend() {
    assert!(run(9573).iter().all(Option::is_some));
}

#[test]
fn a_rank_that_kills_itself_twice_is_unwound() {
    assert!(run(696_150)[1].is_none());
}

#[test]
fn a_seed_replays_exactly() {
    each_seed(100, |seed| assert_eq!(run(seed), run(seed)));
}

/// Returns when each rank finished, and how many requests it posted.
fn run(seed: u64) -> Vec<Option<(Duration, u64)>> {
    let stage = Rc::new(Stage::new(Promises::new(Program::new(seed))));
    let program = &stage.promises.program;
    let pairings: Vec<_> = stage.ranks.iter().map(|_| Pairing::default()).collect();
    let ends = program.simulation.run(|engine| {
        if seed % 4 == 3 {
            pairings[engine.rank()].attach(&engine)?;
        }
        take_part(&engine, &stage)
    });
    let ends = ends.inspect_err(|_| println!("{}", stage.promises)).unwrap();
    for (rank, pairing) in stage.ranks.iter().zip(pairings) {
        pairing.check(!rank.is_killed.get());
        rank.tallies.iter().for_each(|tally| check_one_sequence(&mut tally.borrow_mut()));
        let is_untouched =
            rank.remains.get().is_none_or(|bytes| bytes.iter().all(|&byte| byte == 0));
        assert!(is_untouched, "deregistered memory was written");
    }
    ends
}

fn take_part(engine: &Engine, stage: &Rc<Stage>) -> Result<(Duration, u64)> {
    let own = &stage.ranks[engine.rank()];
    let peers = expose(engine, stage)?;
    let watcher =
        Watcher::new(engine, stage, peers.iter().map(|peer| peer.words.clone()).collect())?;
    let threads = (engine.rank()..stage.promises.program.threads.len()).step_by(engine.size());
    let senders: Vec<_> =
        threads.map(|thread| Sender::new(engine, stage, &peers, thread)).collect::<Result<_>>()?;
    own.is_ready.set(true);
    wait_for(|| stage.ranks.iter().all(|rank| rank.is_ready.get()));

    let senders: Vec<_> =
        senders.into_iter().map(|sender| simulator::spawn(|| sender.run())).collect();
    let watcher = simulator::spawn(|| watcher.run());
    let _contexts: Vec<_> = senders.into_iter().map(simulator::JoinHandle::join).collect();
    own.has_sent_all.set(true);
    watcher.join();
    Ok((simulator::now(), simulator::usage(engine.rank()).requests()))
}

fn wait_for(condition: impl Fn() -> bool) {
    while !condition() {
        simulator::sleep(simulator::now() / 8);
    }
}

fn expose(engine: &Engine, stage: &Stage) -> Result<Rc<[Peer]>> {
    let (program, own) = (&stage.promises.program, &stage.ranks[engine.rank()]);
    let threads = program.threads.len();
    for home in HOMES {
        let is_used = program.cells.iter().any(|cell| cell.home == home);
        let region = region(engine, home, if is_used { threads * program.stride() } else { 0 })?;
        for cell in program.cells.iter().filter(|cell| cell.home == home) {
            let blank = contents(0, cell.length);
            (0..threads).for_each(|thread| cell.write(&region, thread * program.stride(), &blank));
        }
        own.regions[home as usize].replace(Some(Rc::new(region)));
    }
    let words = region(engine, program.words_home, stage::signal_word((threads, MOST_STEPS)))?;
    for tally in 0..TALLIES {
        let bits = stage.promises.first_bits(engine.rank(), tally).to_le_bytes();
        words.write(stage.tally_offset(tally), &bits[..program.width()])?;
    }
    let is_straddled =
        |step: &program::Step| (step.action, step.peer) == (Action::Straddle, engine.rank());
    if program.threads.iter().flatten().any(is_straddled) {
        let halves = halves(engine, &own.seam)?;
        own.halves.get_or_init(|| halves);
    }
    own.words.get_or_init(|| words);
    wait_for(|| stage.ranks.iter().all(|rank| rank.words.get().is_some()));

    let import = |rank: usize| {
        let handles = stage.ranks[rank]
            .regions
            .iter()
            .filter_map(|region| region.borrow().as_ref().map(|region| region.handle()));
        let homes = handles.map(|handle| engine.import(handle)).collect::<Result<_>>()?;
        let halves = stage.ranks[rank].halves.get().into_iter().flatten();
        let halves = halves.map(|half| engine.import(half.handle())).collect::<Result<_>>()?;
        Ok(Peer { homes, halves, words: engine.import(stage.words(rank).handle())? })
    };
    (0..engine.size()).map(import).collect()
}

/// Adjacent memory that is registered in turn gets adjacent iovas, so only the keys differ.
#[allow(unsafe_code)]
fn halves(engine: &Engine, seam: &[AtomicU64; 2]) -> Result<Vec<Region>> {
    let register = |word: &AtomicU64| {
        let bytes = NonNull::slice_from_raw_parts(NonNull::from(word).cast(), 8);
        // SAFETY: the stage outlives the simulation, and only the regions touch these words.
        unsafe { engine.register_raw(bytes, RegionOptions::default()) }
    };
    seam.iter().map(register).collect()
}

fn region(engine: &Engine, home: Home, length: usize) -> Result<Region> {
    match home {
        _ if length == 0 => Ok(engine.register(Vec::new(), RegionOptions::default())?),
        Home::Allocated => engine.allocate(length),
        Home::Relaxed => engine.allocate_with(length, RegionOptions::default().relaxed()),
        Home::Registered | Home::Doomed => {
            Ok(engine.register(vec![0; length], RegionOptions::default())?)
        }
    }
}
