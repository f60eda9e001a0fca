//! Atomics on one word are atomic against each other, whoever issues them.

use tagwire::{Atomic, Compare, Integer, Signal};

use super::typed_atomics::Number;
use crate::case::{
    CPU_ATOMICS, CPU_ATOMICS32, Case, DEFAULTS, NO_INLINE, Need, OUT_OF_ORDER, SHALLOW,
};
use crate::job::{Job, Memory, Peers};
use crate::outcome::Outcome;
use crate::pattern::{assert_holds, pattern, random};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(old_values).under(&[DEFAULTS, NO_INLINE, CPU_ATOMICS]),
        Case::new(exact_totals).ranks(4).under(&[DEFAULTS, SHALLOW, CPU_ATOMICS]),
        Case::new(compare_swap_as_a_lock).ranks(4).under(&[DEFAULTS, CPU_ATOMICS, OUT_OF_ORDER]),
        Case::new(mixed_kinds_lose_nothing).ranks(4).under(&[DEFAULTS, CPU_ATOMICS32]),
        Case::new(mixed_kinds_lose_nothing)
            .ranks(4)
            .needs(Need::Full)
            .under(&[SHALLOW, CPU_ATOMICS]),
        Case::new(narrow_words_spare_their_neighbours).ranks(4).under(&[DEFAULTS, CPU_ATOMICS32]),
    ]
}

fn old_values(run: &Run) -> Outcome {
    /// Shows a reply in the wrong byte order.
    const VALUE: u64 = 0x0102_0304_0506_0708;
    let mut job = Job::start(run)?;
    let has_atomics = job.engine.nic().is_some_and(|nic| nic.atomics);
    let all_have = job.gather(has_atomics.into())?.iter().all(|&has| has == 1);
    if let Some(is_wanted) = job.engine.settings().nic_atomics {
        assert_eq!(job.engine.uses_nic_atomics(), all_have && is_wanted);
    }
    for memory in Memory::ALL {
        let ((region, remotes), results) = (job.expose(memory, 24)?, job.region(memory, 16)?);
        for Peers { to, .. } in job.self_and_ring() {
            let mut image = pattern(memory, 24);
            region.write(0, &image)?;
            region.store(8, VALUE)?;
            job.barrier()?;
            let (context, word) = (&mut job.context, remotes[to].at(8));
            assert_eq!(context.fetch(word)?, VALUE);
            assert_eq!(context.fetch_add(word, u64::MAX)?, VALUE);
            assert_eq!(context.compare_swap(word, VALUE, 1)?, VALUE - 1, "must fail");
            assert_eq!(context.compare_swap(word, VALUE - 1, u64::MAX)?, VALUE - 1);
            context.post(Atomic::fetch_add(word, 3).result_to(&results, 0))?;
            context.fence()?;
            context.post(Atomic::compare_swap(word, 2, VALUE).result_to(&results, 8))?;
            context.fence()?;
            context.add(word, 1)?;
            job.settle()?;
            assert_eq!((results.load(0)?, results.load(8)?), (u64::MAX, 2));
            image[8..16].copy_from_slice(&(VALUE + 1).to_ne_bytes());
            assert_holds(&region, 0, &image, memory);
        }
    }
    Ok(())
}

fn exact_totals(run: &Run) -> Outcome {
    const TICKET: usize = 0;
    const SUM: usize = 8;
    let mut job = Job::start(run)?;
    let count = run.count("rounds", 100, 600);
    for memory in Memory::BOTH_PATHS {
        let ((region, remotes), tickets) =
            (job.expose(memory, 24)?, job.engine.allocate(8 * count)?);
        let (owner, share) = (&remotes[0], 1 << (16 * job.rank));
        for round in 0..count {
            if round.is_multiple_of(10) {
                tickets.store(8 * round, job.context.fetch_add(owner.at(TICKET), 1)?)?;
            } else {
                job.insist(Atomic::fetch_add(owner.at(TICKET), 1).result_to(&tickets, 8 * round))?;
            }
            job.context.add(owner.at(SUM), share)?;
            job.context.put_signal(owner.at(16), &[1; 8], Signal::add(owner.at(SUM), share))?;
        }
        job.settle()?;
        let mut ours = vec![0; tickets.len()];
        tickets.read(0, &mut ours)?;
        let all = job.engine.allgather(&ours, ())?.concat();
        let mut all: Vec<_> = all.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
        all.sort();
        let total = (job.size * count) as u64;
        assert!(all.into_iter().eq(0..total), "{memory:?}: a ticket was given twice");
        if job.rank == 0 {
            let sum = 2 * count as u64 * 0x0001_0001_0001_0001;
            assert_eq!((region.load(TICKET)?, region.load(SUM)?), (total, sum), "{memory:?}");
        }
    }
    Ok(())
}

fn compare_swap_as_a_lock(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let count = run.count("turns", 10, 50) as u64;
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, 16)?;
        let (lock, guarded, holder) = (remotes[0].at(0), remotes[0].at(8), job.rank as u64 + 1);
        for _ in 0..count {
            while job.context.compare_swap(lock, 0, holder)? != 0 {
                job.poll()?;
            }
            let mut value = [0; 8];
            job.context.get(guarded, &mut value)?;
            job.context.put(guarded, &(u64::from_ne_bytes(value) + 1).to_ne_bytes())?;
            job.context.fence()?;
            assert_eq!(job.context.compare_swap(lock, holder, 0)?, holder);
        }
        job.settle()?;
        if job.rank == 0 {
            assert_eq!((region.load(0)?, region.load(8)?), (0, count * job.size as u64));
        }
    }
    Ok(())
}

fn mixed_kinds_lose_nothing(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let count = run.count("rounds", 10, 600) as u64;
    mix_all_kinds(&mut job, count)
}

pub fn mix_all_kinds(job: &mut Job, count: u64) -> Outcome {
    for memory in Memory::BOTH_PATHS {
        mix::<u64>(job, memory, count)?;
        mix::<u32>(job, memory, count)?;
    }
    Ok(())
}

/// All add to two words. In the first, each rank also flips a high bit of its own. The second is
/// also swapped, by atomics and by wait-then-set, so all that went in must have come out or be there still.
fn mix<T: Number + Integer>(job: &mut Job, memory: Memory, count: u64) -> Outcome {
    let (_region, remotes) = job.expose(memory, 16)?;
    let [flags, pot] = [0, 8].map(|offset| remotes[0].at(offset).of::<T>());
    let (bit, one, mut balance) = (1 << (8 * T::SIZE - 1 - job.rank), T::of(1), 0u64);
    for round in 0..count {
        job.insist(Atomic::fetch_add(flags, one))?;
        job.insist(Atomic::fetch_or(flags, T::of(bit)))?;
        job.context.fence()?;
        assert_eq!(job.context.fetch_xor(flags, T::of(bit))?.bits() & bit, bit, "an or was lost");
        job.insist(Atomic::fetch_xor(flags, T::of(bit)))?;
        job.context.fence()?;
        assert_eq!(job.context.fetch_and(flags, T::of(!bit))?.bits() & bit, bit, "an xor was lost");

        job.context.add(pot, one)?;
        let stake = T::of(random((job.rank, round)));
        let taken = job.context.swap(pot, stake)?;
        balance = balance.wrapping_add(1).wrapping_add(stake.bits()).wrapping_sub(taken.bits());
        let taken = job.context.wait_then_set(pot, Compare::AtLeast, T::of(0), one)?;
        balance = balance.wrapping_add(1).wrapping_sub(taken.bits());
    }
    job.context.flush()?;
    let left = job.gather(balance)?.into_iter().fold(0, u64::wrapping_add);
    let found = (job.context.fetch(flags)?, job.context.fetch(pot)?);
    assert_eq!(found, (T::of(count * job.size as u64), T::of(left)), "{memory:?}");
    Ok(job.barrier()?)
}

/// The owner keeps storing to one half of a 64-bit word, while the others make the other overflow.
fn narrow_words_spare_their_neighbours(run: &Run) -> Outcome {
    const DONE: usize = 8;
    const STEP: u32 = 0xc000_0001;
    let mut job = Job::start(run)?;
    let (count, others) = (run.count("rounds", 50, 3000) as u32, job.size as u32 - 1);
    for memory in Memory::BOTH_PATHS {
        for (theirs, ours) in [(0, 4), (4, 0)] {
            let (region, remotes) = job.expose(memory, 16)?;
            if job.rank == 0 {
                let mut stored = 0u32;
                while region.load(DONE)? < others.into() {
                    stored = stored.wrapping_add(STEP);
                    region.write(ours, &stored.to_ne_bytes())?;
                    std::thread::yield_now();
                    assert_holds(&region, ours, &stored.to_ne_bytes(), memory);
                }
                let total = STEP.wrapping_mul(count * others);
                assert_holds(&region, theirs, &total.to_ne_bytes(), memory);
            } else {
                let word = remotes[0].at(theirs).of::<u32>();
                for _ in 0..count {
                    job.context.add(word, STEP)?;
                    job.context.and(word, u32::MAX)?;
                }
                job.context.fence()?;
                job.context.add(remotes[0].at(DONE), 1)?;
            }
            job.settle()?;
        }
    }
    Ok(())
}
