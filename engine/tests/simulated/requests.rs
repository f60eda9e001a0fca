//! Requests under faults: each destructor runs once, and never while the device may use its buffer.
//!
//! A destructor poisons its buffer. If a put could still read it, the peer finds poison; if a get
//! could still write it, the poison is gone at the end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use tagwire::simulator::{self, Fault, Profile, Simulation, each_seed};
use tagwire::{
    Atomic, Context, Engine, Error, Get, Key, Operation, Put, Region, Request, Result, Signal,
    Status, Transport,
};

use crate::{contents, set_up};

/// The longest message. It holds the replies to all signals, which a service thread may write at once.
const BLOCK: usize = 2048;
/// More chunks than a send queue holds.
const LONG: usize = 40 * BLOCK;
const WORD: usize = 2 * LONG;
const DATA: u8 = 1;
const POISON: u8 = 0xff;

/// Buffers whose destructors have run.
#[derive(Clone, Default)]
struct Graveyard(Arc<Mutex<Vec<Arc<Region>>>>);

impl Graveyard {
    fn key(&self) -> Key<Arc<Region>> {
        let graveyard = self.clone();
        Key::new(move |buffer: Arc<Region>, _: Option<&Status>| {
            buffer.write(0, &vec![POISON; buffer.len()]).unwrap();
            graveyard.0.lock().unwrap().push(buffer);
        })
    }

    fn assert_holds(&self, count: usize) {
        let buffers = std::mem::take(&mut *self.0.lock().unwrap());
        assert_eq!(buffers.len(), count, "each destructor runs once");
        for buffer in buffers {
            let is_intact = contents(&buffer, 0, buffer.len()).iter().all(|&byte| byte == POISON);
            assert!(is_intact, "the device wrote to a buffer after its destructor");
        }
    }
}

fn filled(engine: &Engine, length: usize) -> Result<Arc<Region>> {
    let buffer = engine.allocate(length)?;
    buffer.write(0, &vec![DATA; length]).map(|()| Arc::new(buffer))
}

fn assert_unpoisoned(region: &Region) {
    let is_poisoned = contents(region, 0, LONG).contains(&POISON);
    assert!(!is_poisoned, "the device read a buffer after its destructor");
}

fn narrow(seed: u64) -> Simulation {
    let mut profile = [Profile::MLX5, Profile::HFI1, Profile::IRDMA][seed as usize % 3];
    profile.max_message = BLOCK as _;
    Simulation::new(2, seed).profiles([profile]).configure(|settings| settings.send_depth = 16)
}

fn start(context: &mut Context, operation: impl Operation, rng: &mut Rng) -> Result<Request> {
    match rng.u8(..4) {
        0 => context.request(operation),
        1 => context.try_request(operation),
        way => {
            let mut request = context.persistent(operation)?;
            if way == 2 { context.start(&mut request) } else { context.try_start(&mut request) }?;
            Ok(request)
        }
    }
}

#[test]
fn destructors_run_once_and_late_enough_whatever_fails() {
    each_seed(400, |seed| {
        let program = |engine: Engine| {
            let (mut context, region, remotes) = set_up(&engine, WORD + 8)?;
            if engine.rank() == 1 {
                simulator::sleep(Duration::from_secs(30));
                assert_unpoisoned(&region);
                return Ok(());
            }
            let (far, graveyard, mut rng) =
                (&remotes[1], Graveyard::default(), Rng::with_seed(seed));
            let (key, mut requests, mut count) = (graveyard.key(), Vec::new(), 0);
            let lengths = [8, BLOCK, LONG];
            let buffers = (0..24).map(|_| filled(&engine, lengths[rng.usize(..3)]));
            let buffers = buffers.collect::<Result<Vec<_>>>()?;
            context.connect(1)?;
            let faults = [
                Fault::BreakQueuePair(0),
                Fault::BreakQueuePair(1),
                Fault::RefusePost(0),
                Fault::DropPackets(0, Duration::from_secs(4)),
                Fault::BreakDevice(0),
                Fault::Kill(1),
            ];
            if let Some(&fault) = faults.get(rng.usize(..=faults.len())) {
                simulator::inject(fault, Duration::from_micros(rng.u64(..200)));
            }
            for buffer in buffers {
                let (put, signal) = (Put::new(far.at(0), &*buffer), Signal::add(far.at(WORD), 1));
                let started = match rng.u8(..3) {
                    0 => start(&mut context, put, &mut rng),
                    1 => start(&mut context, put.signal(signal), &mut rng),
                    _ => start(&mut context, Get::new(far.at(LONG), &*buffer), &mut rng),
                };
                let Ok(mut request) = started else { continue };
                request.set_attribute(&key, buffer)?;
                count += 1;
                match rng.u8(..6) {
                    0 => drop(request),
                    1 => {
                        assert!(request.delete_attribute(&key));
                        requests.push(request);
                    }
                    _ => requests.push(request),
                }
                // A wait may fail for the fault itself.
                match rng.u8(..6) {
                    0 => _ = Request::test_some(&mut requests, &mut context, |_, _| Ok(())),
                    1 => _ = Request::wait_any(&mut requests, &mut context),
                    2 => requests.push(context.request_flush()),
                    _ => {}
                }
                requests.retain(Request::is_active);
            }
            if rng.bool() {
                requests.clear();
            }
            drop(context);
            assert!(Request::test_all(&mut requests, (), |_, _| Ok(()))?, "all have ended");
            drop(requests);
            simulator::sleep(Duration::from_secs(5));
            graveyard.assert_holds(count);
            Ok(())
        };
        narrow(seed).run(program).unwrap();
    });
}

/// The service thread's refusal ends the operations behind it, though the queue pair is well.
#[test]
fn a_transfer_that_fails_half_way_has_left_the_device() {
    each_seed(60, |seed| {
        let program = |engine: Engine| {
            let (mut context, region, remotes) = set_up(&engine, WORD + 8)?;
            let doomed = engine.allocate(8)?;
            let stale = engine.exchange(&doomed, ())?.swap_remove(1);
            context.connect(1)?;
            context.fetch(stale.at(0).of::<u32>())?;
            engine.barrier(())?;
            drop(doomed);
            engine.barrier(())?;
            let graveyard = Graveyard::default();
            if engine.rank() == 0 {
                let (far, buffer) = (&remotes[1], filled(&engine, LONG)?);
                context.post(Atomic::fetch(stale.at(0).of::<u32>()))?;
                let mut request = match seed % 2 {
                    0 => context.try_request(Put::new(far.at(0), &*buffer))?,
                    _ => context.try_request(Get::new(far.at(LONG), &*buffer))?,
                };
                request.set_attribute(&graveyard.key(), buffer)?;
                let result = request.wait(&mut context)?.result();
                assert!(matches!(result, Ok(()) | Err(Error::StaleHandle { rank: 1 })));
                assert_eq!(context.flush(), Err(Error::StaleHandle { rank: 1 }));
                graveyard.assert_holds(1);
            }
            engine.barrier(())?;
            assert_unpoisoned(&region);
            Ok(())
        };
        narrow(seed).run(program).unwrap();
    });
}

#[test]
fn a_request_has_the_error_that_a_flush_gives() {
    let program = |engine: Engine| {
        let (mut context, region, remotes) = set_up(&engine, 8)?;
        if engine.rank() == 0 {
            context.connect(1)?;
            simulator::inject(Fault::DropPackets(0, Duration::from_secs(4)), Duration::ZERO);
            let mut request = context.request(Get::new(remotes[1].at(0), &region))?;
            let result = request.wait(&mut context)?.result();
            assert!(matches!(result, Err(Error::ConnectionFailed { rank: 1, .. })));
            assert_eq!(context.request_flush().wait(&mut context)?.result(), result);
            context.flush()?;
            simulator::sleep(Duration::from_secs(4));
        }
        engine.barrier(())
    };
    each_seed(5, |seed| _ = Simulation::new(2, seed).run(program).unwrap());
}

#[test]
fn a_flush_request_and_a_barrier_request_publish_puts() {
    const RANKS: usize = 5;
    let program = |engine: Engine| {
        let (mut context, region, remotes) = set_up(&engine, 8 * RANKS)?;
        let (source, at) = (engine.allocate(8)?, 8 * engine.rank());
        let puts = remotes.iter().map(|far| context.persistent(Put::new(far.at(at), &source)));
        let mut requests = puts.collect::<Result<Vec<_>>>()?;
        requests.push(context.persistent_flush());
        for round in 1..4 {
            source.store(0, round)?;
            context.batch(|batch| requests.iter_mut().try_for_each(|put| batch.start(put)))?;
            while !Request::test_all(&mut requests, &mut context, |_, status| status.result())? {}
            engine.request_barrier(&mut context)?.wait(&mut context)?.result()?;
            assert!((0..RANKS).all(|rank| region.load(8 * rank) == Ok(round)));
            engine.barrier(())?;
        }
        Ok(())
    };
    each_seed(100, |seed| {
        let transport = [Transport::Verbs, Transport::Auto][seed as usize % 2];
        let simulation = Simulation::new(RANKS, seed).ranks_per_node(2);
        simulation.configure(|settings| settings.transport = transport).run(program).unwrap();
    });
}

#[test]
fn a_barrier_goes_on_without_its_request_or_its_context() {
    let program = |engine: Engine| {
        if engine.rank() != 0 {
            engine.barrier(())?;
            return Ok(simulator::now() < Duration::from_secs(10));
        }
        let mut request = engine.request_barrier(&mut engine.context()?)?;
        let result = request.wait(())?.result();
        simulator::sleep(Duration::from_secs(20));
        Ok(matches!(result, Ok(()) | Err(Error::Misuse(_))))
    };
    each_seed(10, |seed| {
        assert_eq!(Simulation::new(5, seed).run(program), Ok(vec![Some(true); 5]))
    });
}
