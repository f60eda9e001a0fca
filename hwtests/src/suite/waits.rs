//! Waits on arrays of words that peers set, and the region that holds an address.

use std::ptr::NonNull;
use std::time::Duration;

use tagwire::{Comparable, Compare, Error, RegionOptions, Signal, Wait, WaitSet};

use super::allocations::ALLOCATIONS;
use crate::case::{Case, DEFAULTS, NIC_SETS, Need};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(words_announce_their_data).under(&[DEFAULTS, NIC_SETS[0]]),
        vec![
            Case::new(narrow_words_are_signed_and_apart),
            Case::new(no_word_is_seen_torn).needs(Need::SharedMemory).needs(Need::OneNode),
            Case::new(addresses_lead_to_their_regions),
        ],
    ]
}

/// More than two blocks of the vector scan, and no multiple of one.
const WORDS: usize = 70;

fn words_announce_their_data(run: &Run) -> Outcome {
    const LENGTH: usize = 300;
    let mut job = Job::start(run)?;
    let Peers { to, from } = job.ring();
    let data_of = |index| WORDS * 8 + index * LENGTH;
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, data_of(WORDS))?;
        for (round, form) in [(1, "all"), (2, "any"), (3, "some")] {
            let values: [u64; WORDS] = std::array::from_fn(|index| round * 1000 + index as u64);
            for index in (0..WORDS).map(|step| step * 33 % WORDS) {
                let signal = Signal::set(remotes[to].at(index * 8), values[index]);
                let bytes = pattern((job.rank, form, index), LENGTH);
                job.context.put_signal(remotes[to].at(data_of(index)), &bytes, signal)?;
            }
            let (mut mask, mut indices) = ([0; WORDS], std::array::from_fn::<_, WORDS, _>(|it| it));
            while mask.contains(&0) {
                let set =
                    WaitSet::per_word(&region, 0, Compare::Equal, &values)?.excluding(&mask)?;
                let found = match form {
                    "all" => set.wait_all(&mut job.context).map(|()| WORDS)?,
                    "some" => set.wait_some(&mut indices, &mut job.context)?,
                    _ => {
                        indices[0] = set.wait_any(&mut job.context)?.ok_or("the set is empty")?;
                        1
                    }
                };
                for &index in &indices[..found] {
                    assert_eq!(std::mem::replace(&mut mask[index], 1), 0, "word {index}");
                    let expected = pattern((from, form, index), LENGTH);
                    assert_holds(&region, data_of(index), &expected, (memory, form, index));
                }
            }
            job.settle()?;
        }
    }
    Ok(())
}

fn narrow_words_are_signed_and_apart(run: &Run) -> Outcome {
    fn check<T: Comparable + Default>(job: &mut Job) -> Outcome {
        const INDEX: usize = WORDS - 3;
        let (size, zero, mut indices) = (size_of::<T>(), T::default(), [0; WORDS]);
        let (region, remotes) = job.expose(Memory::Allocated, WORDS * size)?;
        job.context.put(remotes[job.ring().to].at(INDEX * size), &[0x80; 8][..size])?;
        assert!(region.wait_word(INDEX * size, Compare::NotEqual, zero, &mut job.context)? != zero);
        job.settle()?;

        let allocations = ALLOCATIONS.get();
        let set = WaitSet::new(&region, 0, WORDS, Compare::Less, zero)?;
        assert_eq!((set.wait_some(&mut indices, ())?, indices[0]), (1, INDEX));
        assert_eq!((set.wait_any(())?, set.test_all()), (Some(INDEX), false));
        assert_eq!(ALLOCATIONS.get(), allocations);
        let wait = Wait::from(&mut job.context).timeout(Duration::from_millis(5));
        assert_fails!(set.wait_all(wait), Error::TimedOut);
        Ok(job.barrier()?)
    }
    let mut job = Job::start(run)?;
    check::<i16>(&mut job)?;
    check::<i32>(&mut job)?;
    check::<i64>(&mut job)
}

/// Rank 1 flips words between no bits and all. Read as signed, any mix is above 0 or below -1.
fn no_word_is_seen_torn(run: &Run) -> Outcome {
    const DONE: usize = 0;
    // So that the scan's vectors straddle cache lines.
    const FIRST: usize = 8;
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, FIRST + WORDS * 8)?;
    if job.rank == 1 {
        for step in 0..WORDS * 100_000 {
            let bits = if (step / WORDS).is_multiple_of(2) { [0xff; 8] } else { [0; 8] };
            job.context.put(remotes[0].at(FIRST + step % WORDS * 8), &bits)?;
        }
        job.context.add(remotes[0].at(DONE), 1)?;
    }
    while job.rank == 0 && region.load(DONE)? == 0 {
        for (compare, value) in [(Compare::AtMost, 0), (Compare::AtLeast, -1)] {
            assert!(WaitSet::<i64>::new(&region, FIRST, WORDS, compare, value.into())?.test_all());
            assert!(WaitSet::<i16>::new(&region, FIRST + 2, WORDS, compare, value)?.test_all());
        }
    }
    Ok(job.settle()?)
}

fn addresses_lead_to_their_regions(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let engine = job.engine.clone();
    let outer = engine.allocate(4096)?;
    let at = |offset| outer.as_ptr().cast::<u8>().as_ptr().wrapping_add(offset);
    let register = |offset, length| {
        let bytes = NonNull::slice_from_raw_parts(NonNull::new(at(offset)).unwrap(), length);
        // SAFETY: the bytes are those of `outer`, which is deregistered last.
        #[allow(unsafe_code)]
        unsafe {
            engine.register_raw(bytes, RegionOptions::default())
        }
    };
    let (left, right) = (register(100, 200)?, register(200, 200)?);
    let find = |offset, length| engine.region_at(at(offset), length);
    assert_eq!(find(0, 4096)?, Some((outer.handle(), 0)));
    assert_eq!(find(150, 150)?, Some((left.handle(), 50)));
    assert_eq!(find(250, 8)?, Some((right.handle(), 50)));
    assert_eq!(find(150, 151)?, Some((outer.handle(), 150)));
    assert_eq!(find(400, 1)?, Some((outer.handle(), 400)));
    assert_eq!([find(1, 4096)?, find(usize::MAX, 2)?, find(8, usize::MAX)?], [None; 3]);
    let offsets = [99, 100, 299, 300].map(|offset| left.offset_of(at(offset)));
    assert_eq!(offsets, [None, Some(0), Some(199), None]);

    // What was found names the same bytes to a peer.
    let (handle, offset) = find(250, 8)?.ok_or("no region")?;
    let handles = engine.allgather(&handle.to_bytes(), ())?;
    let remote = engine.import(tagwire::Handle::from_bytes(&handles[job.ring().to])?)?;
    job.context.put(remote.at(offset), &pattern(job.rank, 8))?;
    job.settle()?;
    assert_holds(&outer, 250, &pattern(job.ring().from, 8), "the bytes that were looked up");

    right.deregister()?;
    assert_eq!(find(250, 8)?, Some((left.handle(), 150)));
    left.deregister()?;
    assert_eq!(find(250, 8)?, Some((outer.handle(), 250)));
    let start = at(0);
    drop(outer);
    assert_eq!(engine.region_at(start, 1)?, None);
    Ok(job.barrier()?)
}
