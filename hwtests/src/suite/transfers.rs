//! Put and get at every size where the engine changes its method.

use std::hash::Hash;
use std::ops::Range;

use tagwire::{Error, Get, Handle, MAX_COPIED, Put, RegionOptions, Signal};

use crate::case::{Case, DEFAULTS, NO_INLINE, SERVICE_COPY, SHALLOW};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, assert_same, clear, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(puts).under(&[DEFAULTS, NO_INLINE, SHALLOW, SERVICE_COPY]),
        Case::new(gets).under(&[DEFAULTS, SHALLOW, SERVICE_COPY]),
        Case::new(sub_range_handles).under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(zero_lengths).under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(empty_and_relaxed_regions).once(),
    ]
}

const BEYOND_A_SMALL_POOL: usize = 70_001;

/// Pieces of a region with gaps between them. The last two touch its very end.
struct Layout {
    pieces: Vec<Range<usize>>,
    length: usize,
}

impl Layout {
    fn new(job: &Job) -> Outcome<Self> {
        let limits = job.engine.nic().map_or([220, 4096], |nic| [nic.inline_limit, nic.mtu]);
        // Every rank must lay out the same pieces, whatever its own device.
        let mut edges = vec![1, 8, 8 << 10, MAX_COPIED];
        for limit in limits {
            edges.extend(job.gather(limit as u64)?.iter().map(|&limit| limit as usize));
        }
        edges.sort();
        edges.dedup();
        let sizes = edges.iter().flat_map(|&edge| edge.saturating_sub(1)..=edge + 1);
        let (mut pieces, mut length) = (Vec::new(), 0_usize);
        for (index, size) in sizes.chain([BEYOND_A_SMALL_POOL, 8, 13]).enumerate() {
            let start = (length + 1).next_multiple_of(8) + index % 8;
            length = start + size;
            pieces.push(start..length);
        }
        pieces.push(length..length);
        Ok(Self { pieces, length })
    }

    /// What a zeroed region holds after each piece of `pattern(seed)` has been copied to it.
    fn image(&self, seed: impl Hash) -> Vec<u8> {
        let (all, mut image) = (pattern(seed, self.length), vec![0; self.length]);
        for piece in &self.pieces {
            image[piece.clone()].copy_from_slice(&all[piece.clone()]);
        }
        image
    }
}

#[derive(Clone, Copy, Debug, Hash)]
enum Way {
    Slice,
    TrySlice,
    Region,
    TryRegion,
}

fn puts(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let layout = Layout::new(&job)?;
    for memory in Memory::ALL {
        let (region, remotes) = job.expose(memory, layout.length)?;
        let source = job.region(memory, layout.length)?;
        for Peers { to, from } in job.self_and_ring() {
            for way in [Way::Slice, Way::TrySlice, Way::Region, Way::TryRegion] {
                let mut bytes = pattern((job.rank, way), layout.length);
                source.write(0, &bytes)?;
                for piece in &layout.pieces {
                    let place = remotes[to].at(piece.start);
                    let (slice, held) =
                        (&bytes[piece.clone()], source.slice(piece.start, piece.len()));
                    match way {
                        Way::TrySlice if slice.len() <= MAX_COPIED => {
                            job.insist(Put::new(place, slice))?
                        }
                        Way::Slice | Way::TrySlice => job.context.put(place, slice)?,
                        Way::Region => job.context.put(place, held)?,
                        Way::TryRegion => job.insist(Put::new(place, held))?,
                    }
                    bytes[piece.clone()].fill(0xee);
                }
                job.settle()?;
                assert_holds(&region, 0, &layout.image((from, way)), (memory, way, from));
                clear(&region);
                job.barrier()?;
            }
        }
    }
    Ok(())
}

fn gets(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let layout = Layout::new(&job)?;
    for memory in Memory::ALL {
        let (region, remotes) = job.expose(memory, layout.length)?;
        let landing = job.region(memory, layout.length)?;
        let own = pattern((job.rank, memory), layout.length);
        region.write(0, &own)?;
        job.barrier()?;
        for Peers { to, .. } in job.self_and_ring() {
            let (image, mut bytes) = (layout.image((to, memory)), vec![0; layout.length]);
            for piece in &layout.pieces {
                job.context.get(remotes[to].at(piece.start), &mut bytes[piece.clone()])?;
                assert_same(&bytes[piece.clone()], &image[piece.clone()], (memory, to, piece));
            }
            assert_same(&bytes, &image, (memory, to));
            for is_blocking in [true, false] {
                for piece in &layout.pieces {
                    let into = landing.slice(piece.start, piece.len());
                    let get = Get::new(remotes[to].at(piece.start), into);
                    if is_blocking { job.context.post(get)? } else { job.insist(get)? }
                }
                job.context.flush()?;
                assert_holds(&landing, 0, &image, (memory, to, is_blocking));
                clear(&landing);
            }
        }
        job.barrier()?;
        assert_holds(&region, 0, &own, memory);
    }
    Ok(())
}

fn sub_range_handles(run: &Run) -> Outcome {
    const LENGTH: usize = 5000;
    let mut job = Job::start(run)?;
    for memory in Memory::ALL {
        for Peers { to, from } in job.self_and_ring() {
            let region = job.region(memory, 3 * LENGTH)?;
            let handle = region.handle().slice(4090, 2 * LENGTH)?.slice(3, LENGTH)?;
            let handles = job.engine.allgather(&handle.to_bytes(), ())?;
            let part = job.engine.import(Handle::from_bytes(&handles[to])?)?;
            assert_eq!((part.rank(), part.len()), (to, LENGTH));

            let (sent, mut back) = (pattern(job.rank, LENGTH), vec![0; LENGTH]);
            job.context.put(part.at(0), &sent)?;
            assert_fails!(job.context.put(part.at(LENGTH), &[1]), Error::OutOfRange { .. });
            job.context.flush()?;
            job.context.get(part.at(0), &mut back)?;
            assert_same(&back, &sent, (memory, to));
            job.barrier()?;
            let mut image = vec![0; region.len()];
            image[4093..][..LENGTH].copy_from_slice(&pattern(from, LENGTH));
            assert_holds(&region, 0, &image, (memory, from));
        }
    }
    Ok(())
}

fn zero_lengths(run: &Run) -> Outcome {
    const LENGTH: usize = 4096;
    let mut job = Job::start(run)?;
    let (slot, ended) = (job.inbox.counter(0)?, job.context.counter(0)?);
    let ((word, words), mut rounds) = (job.expose(Memory::Allocated, 8)?, 0);
    for memory in Memory::ALL {
        let ((region, remotes), to) = (job.expose(memory, LENGTH)?, job.ring().to);
        region.write(0, &pattern(job.rank, LENGTH))?;
        job.barrier()?;
        for offset in [0, 1, LENGTH] {
            let (far, near) = (remotes[to].at(offset), region.slice(offset, 0));
            job.context.post(Get::new(far, near).on_completion(0, 0))?;
            let put = Put::new(far, near).on_completion(0, 0);
            job.context.post(put)?;
            job.context.post(put.signal(Signal::add(words[to].at(0), 1)))?;
            job.context.post(put.signal(Signal::add_to_slot(0, 1)))?;
            rounds += 1;
        }
        job.settle()?;
        slot.wait(rounds, &mut job.context)?;
        assert_eq!((ended.value(), word.load(0)?, slot.value()), (4 * rounds, rounds, rounds));
        assert_holds(&region, 0, &pattern(job.rank, LENGTH), memory);
    }
    Ok(())
}

fn empty_and_relaxed_regions(run: &Run) -> Outcome {
    const LENGTH: usize = 40_000;
    let mut job = Job::start(run)?;
    let (Peers { to, from }, arrivals) = (job.ring(), job.inbox.counter(0)?);
    for (memory, count) in Memory::ALL.into_iter().zip(1..) {
        let (empty, remotes) = job.expose(memory, 0)?;
        job.context.get(remotes[to].at(0), &mut [])?;
        job.context.put_signal(remotes[to].at(0), &empty, Signal::add_to_slot(0, 1))?;
        assert_eq!(arrivals.wait(count, &mut job.context)?, count);
        job.settle()?;
    }
    let relaxed = job.engine.allocate_with(LENGTH, RegionOptions::default().relaxed())?;
    let remotes = job.engine.exchange(&relaxed, ())?;
    job.context.tagged_put(remotes[to].at(0), &pattern(job.rank, LENGTH), 0, 0)?;
    arrivals.wait(Memory::ALL.len() as u64 + 1, &mut job.context)?;
    assert_holds(&relaxed, 0, &pattern(from, LENGTH), from);
    Ok(job.settle()?)
}
