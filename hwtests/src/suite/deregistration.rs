//! Giving memory back, and using a handle after that.

use std::ptr::NonNull;

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use tagwire::{Atomic, Error, Get, Put, RegionOptions, Remote, Signal, Transport};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, SERVICE_COPY};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, assert_same, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(stale_handles_fail).under(&[DEFAULTS, CPU_ATOMICS, SERVICE_COPY]),
        Case::new(the_same_address_again).under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(during_a_stream).ranks(2).under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(refused_while_held).under(&[SERVICE_COPY]),
    ]
}

const LENGTH: usize = 4096;

fn assert_stale(job: &mut Job, far: &Remote, posted: tagwire::Result<()>) {
    let outcome = posted.and_then(|()| job.context.flush());
    assert_eq!(outcome, Err(Error::StaleHandle { rank: far.rank() }));
}

fn stale_handles_fail(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (near, mut ended) = (job.engine.allocate(LENGTH)?, job.context.queue(0, 4)?);
    let (live, living) = job.expose(Memory::Allocated, 8)?;
    let (arrivals, mut proofs) = (job.inbox.counter(0)?, 0);
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, LENGTH)?;
        let bytes = region.deregister()?;
        assert_eq!(bytes.is_some(), memory == Memory::Vec);
        job.barrier()?;
        for Peers { to, .. } in job.self_and_ring() {
            let (far, proof) = (&remotes[to], living[to].at(0));
            let put = Put::new(far.at(0), &[1; 8]);
            for attempt in 0..7 {
                let posted = match attempt {
                    0 => job.context.post(put),
                    1 => job.context.post(put.tagged(0, 0)),
                    2 => job.context.post(put.signal(Signal::add(proof, 1000))),
                    3 => job.context.post(Get::new(far.at(0), &near)),
                    4 => job.context.get(far.at(0), &mut [0; 8]),
                    5 => job.context.post(Atomic::fetch_add(far.at(0), 1)),
                    _ => job
                        .context
                        .post(put.on_completion(0, 0))
                        .and_then(|()| ended.wait(&mut job.context)?.result()),
                };
                println!("{memory:?} at rank {to}, attempt {attempt}");
                let was_told_early = posted.is_err();
                assert_stale(&mut job, far, posted);
                // An accepted operation that failed also fails the next flush.
                if was_told_early && let Err(error) = job.context.flush() {
                    assert_eq!(error, Error::StaleHandle { rank: to });
                }
                job.context.add(proof, 1)?;
                job.context.flush()?;
                proofs += 1;
            }
        }
        job.barrier()?;
        job.poll()?;
        assert_eq!((live.load(0)?, arrivals.value(), ended.pop()), (proofs, 0, None));
        bytes.inspect(|bytes| assert_same(bytes, &[0; LENGTH], "the returned vector"));
    }
    assert_eq!(job.engine.acknowledge_deaths(), []);
    Ok(job.barrier()?)
}

/// New pages. Unless `address` is null, they take the place of those there in one step, so that no
/// other thread can be given the address in between.
///
/// # Safety
/// `address` is null, or came from here and is no longer in use.
#[allow(unsafe_code)]
unsafe fn map_at(address: *mut u8) -> Outcome<NonNull<[u8]>> {
    let place = if address.is_null() { MapFlags::empty() } else { MapFlags::FIXED };
    let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | place);
    // SAFETY: the caller vouches for what is replaced.
    let start = unsafe { mmap_anonymous(address.cast(), LENGTH, access, flags)? };
    Ok(NonNull::slice_from_raw_parts(NonNull::new(start.cast()).ok_or("mapped at 0")?, LENGTH))
}

#[allow(unsafe_code)]
fn the_same_address_again(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let Peers { to, from } = job.ring();
    let (mut address, mut old) = (std::ptr::null_mut(), None::<Remote>);
    for round in 0..run.count("registrations", 4, 20) {
        // SAFETY: the last round's region has been deregistered.
        let memory = unsafe { map_at(address)? };
        address = memory.as_ptr().cast();
        // SAFETY: the pages are neither used nor replaced until `deregister` has succeeded.
        let region = unsafe { job.engine.register_raw(memory, RegionOptions::default())? };
        let far = job.engine.exchange(&region, ())?.swap_remove(to);
        job.context.put(far.at(0), &pattern((job.rank, round), LENGTH))?;
        job.context.flush()?;
        if let Some(old) = old.replace(far) {
            let posted = job.context.put(old.at(0), &[0; LENGTH]);
            assert_stale(&mut job, &old, posted);
        }
        job.barrier()?;
        let handle = region.handle();
        assert_eq!(region.deregister()?, None);
        // SAFETY: the pages are mapped, and ours alone again.
        assert_same(unsafe { memory.as_ref() }, &pattern((from, round), LENGTH), round);
        if job.engine.transport_to(job.rank)? == Transport::Shm {
            assert_fails!(job.engine.import(handle), Error::StaleHandle { .. });
        }
    }
    Ok(())
}

fn during_a_stream(run: &Run) -> Outcome {
    const LONG: usize = 100_000;
    let mut job = Job::start(run)?;
    for _ in 0..run.count("rounds", 3, 20) {
        let (region, remotes) = job.expose(Memory::Vec, LONG)?;
        let mut returned = None;
        if job.rank == 0 {
            let error = loop {
                let put = job.context.put(remotes[1].at(0), &[1; LONG]);
                if let Err(error) = put.and_then(|()| job.context.flush()) {
                    break error;
                }
            };
            assert_eq!(error, Error::StaleHandle { rank: 1 });
            if let Err(error) = job.context.flush() {
                assert_eq!(error, Error::StaleHandle { rank: 1 });
            }
        } else {
            region.wait_until(0, tagwire::Compare::NotEqual, 0, ())?;
            returned.insert(region.deregister()?.ok_or("no vector came back")?).fill(2);
        }
        job.barrier()?;
        returned.inspect(|bytes| assert_same(bytes, &[2; LONG], "the returned vector"));
    }
    Ok(())
}

fn refused_while_held(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let to = job.ring().to;
    let (region, remotes) = job.expose(Memory::Vec, LENGTH)?;
    region.write(0, &pattern(job.rank, LENGTH))?;
    job.barrier()?;
    let bytes = vec![0; LENGTH];
    let address = bytes.as_ptr();
    let near = job.engine.register(bytes, RegionOptions::default())?;
    // Under this setting no path ends a get before we poll.
    job.insist(Get::new(remotes[to].at(0), &near))?;
    let refusal = near.deregister().err().ok_or("deregistered under a get")?;
    assert_eq!(refusal.error, Error::WouldBlock);
    job.settle()?;
    assert_holds(&refusal.value, 0, &pattern(to, LENGTH), to);
    let bytes = refusal.value.deregister()?.ok_or("no vector came back")?;
    assert_same(&bytes, &pattern(to, LENGTH), to);
    assert_eq!(bytes.as_ptr(), address);
    Ok(())
}
