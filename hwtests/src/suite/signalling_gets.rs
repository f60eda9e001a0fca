//! A get's tag or signal tells the owner that its buffer is free again.

use tagwire::{Compare, Get, Signal, Target};

use crate::case::{
    CPU_ATOMICS, Case, DEFAULTS, NIC_SETS, Need, OUT_OF_ORDER, SERVICE_COPY, SHALLOW, SLEEP,
};
use crate::job::{Job, Memory, Peers};
use crate::outcome::Outcome;
use crate::pattern::{assert_holds, clear, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(the_owner_overwrites_at_once).under(&[DEFAULTS, NIC_SETS[0], SERVICE_COPY]),
        Case::new(the_owner_overwrites_at_once).needs(Need::Full).under(&[
            SHALLOW,
            CPU_ATOMICS,
            OUT_OF_ORDER,
            SLEEP,
        ]),
    ]
}

#[derive(Clone, Copy, Debug)]
enum Telling {
    Tag(u64),
    SetWord,
    AddToWord,
    SetSlot,
    AddToSlot,
}

fn the_owner_overwrites_at_once(run: &Run) -> Outcome {
    use Telling::*;
    let mut job = Job::start(run)?;
    // A long read is still being answered when a signal that did not wait for it arrives.
    let long = run.count("KiB", 100, 2000) << 10;
    let (mut gets, mut size) = (Vec::new(), 0);
    for length in [long, 0, 8, 5000] {
        for telling in [Tag(1), Tag(u64::MAX), SetWord, AddToWord, SetSlot, AddToSlot] {
            // Each has a signal word, then its bytes.
            gets.push((telling, size, size + 8..size + 8 + length));
            size += 8 + length;
        }
    }
    let (near, zeros) = (job.engine.allocate(size)?, vec![0; long]);
    // A counter for each get, since a signal says nothing of other operations.
    let counters = (0..gets.len() as Target).map(|target| job.inbox.counter(target));
    let (counters, mut told) = (counters.collect::<Result<Vec<_>, _>>()?, 0);
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, size)?;
        for Peers { to, from } in job.turns() {
            clear(&near);
            let bytes = pattern(job.rank, size);
            region.write(0, &bytes)?;
            gets.iter().try_for_each(|(_, word, _)| region.store(*word, 0))?;
            let counts = job.gather(told)?;
            for ((telling, word, range), target) in gets.iter().zip(0..) {
                if let Some(to) = to {
                    let (far, word) = (remotes[to].at(range.start), remotes[to].at(*word));
                    let get = Get::new(far, near.slice(range.start, range.len()));
                    job.insist(match *telling {
                        Tag(tag) => get.tagged(target, tag),
                        SetWord => get.signal(Signal::set(word, 1)),
                        AddToWord => get.signal(Signal::add(word, 1)),
                        SetSlot => get.signal(Signal::set_slot(target, counts[to] + 1)),
                        AddToSlot => get.signal(Signal::add_to_slot(target, 1)),
                    })?;
                }
                if from.is_some() {
                    match telling {
                        SetWord | AddToWord => {
                            region.wait_until(*word, Compare::Equal, 1, &mut job.context)?
                        }
                        _ => counters[usize::from(target)].wait(told + 1, &mut job.context)?,
                    };
                    // The end first, which is the last to be read.
                    let tail = range.len().min(8);
                    region.write(range.end - tail, &zeros[..tail])?;
                    region.write(range.start, &zeros[..range.len()])?;
                }
            }
            told += u64::from(from.is_some());
            job.settle()?;
            if let Some(expected) = to.map(|to| pattern(to, size)) {
                for (telling, _, range) in &gets {
                    assert_holds(&near, range.start, &expected[range.clone()], (memory, telling));
                }
            }
            for ((telling, word, _), counter) in gets.iter().zip(&counters) {
                let once = match telling {
                    SetWord | AddToWord => (u64::from(from.is_some()), 0),
                    _ => (0, told),
                };
                assert_eq!((region.load(*word)?, counter.value()), once, "{telling:?}");
            }
        }
    }
    Ok(job.barrier()?)
}
