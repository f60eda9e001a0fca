//! Bad input gets its typed error, changes nothing, and leaves the connection usable.

use tagwire::{
    Atomic, Compare, Engine, Error, Get, Handle, MAX_COPIED, MAX_MESSAGE, MAX_METADATA, Message,
    Piece, Put, Region, RegionOptions, Remote, Rights, Settings, Signal, Solo, Stride, TARGETS,
};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, SERVICE_COPY};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::assert_holds;
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(ranges_and_alignment).under(&[DEFAULTS, CPU_ATOMICS, SERVICE_COPY]),
        Case::new(rights).once(),
        Case::new(targets).once(),
        Case::new(handles_ranks_and_other_engines).once(),
        Case::new(messages_and_metadata).once(),
        Case::new(layouts).once(),
        Case::new(typed_words_and_waits).once(),
    ]
}

const LENGTH: usize = 2 * MAX_COPIED;
const ONES: [u8; 8] = [1; 8];

/// Runs `misuse` against each peer and kind of memory, on a new connection and on one in use.
fn refused(job: &mut Job, misuse: impl Fn(&mut Job, &Remote, &Region) -> Outcome) -> Outcome {
    for memory in Memory::BOTH_PATHS {
        let ((region, remotes), near) = (job.expose(memory, LENGTH)?, job.region(memory, LENGTH)?);
        for Peers { to, .. } in job.self_and_ring() {
            for _ in 0..2 {
                misuse(job, &remotes[to], &near)?;
                job.context.put_signal(
                    remotes[to].at(8),
                    &[0; 8],
                    Signal::add(remotes[to].at(0), 1),
                )?;
            }
        }
        job.settle()?;
        assert_eq!(region.load(0)?, 4);
        assert_holds(&region, 8, &[0; LENGTH - 8], memory);
        assert_holds(&near, 0, &[0; LENGTH], memory);
    }
    Ok(())
}

fn ranges_and_alignment(run: &Run) -> Outcome {
    refused(&mut Job::start(run)?, |Job { context, .. }, far, near| {
        let good = far.at(8);
        for offset in [LENGTH - 7, LENGTH, LENGTH + 8, usize::MAX - 7, usize::MAX] {
            let (bad, bad_slice) = (far.at(offset), near.slice(offset, 8));
            let outcomes = [
                context.put(bad, &ONES),
                context.try_post(Put::new(bad, near.slice(0, 8))),
                context.put(good, bad_slice),
                context.get(bad, &mut [0; 8]),
                context.post(Get::new(bad, near.slice(0, 8))),
                context.post(Get::new(good, bad_slice)),
                context.add(bad, 1),
                context.fetch(bad).map(|_| ()),
                context.post(Atomic::fetch_add(good, 1).result_to(near, offset)),
                context.put_signal(good, &ONES, Signal::set(bad, 1)),
                context.put_signal(good, &ONES, Signal::add(bad, 1)),
                context.put_signal(bad, &ONES, Signal::add(good, 1)),
                near.write(offset, &ONES),
                near.read(offset, &mut [0; 8]),
                near.store(offset, 1),
                near.handle().slice(offset, 8).map(|_| ()),
            ];
            let error = Error::OutOfRange { offset, length: 8, size: LENGTH };
            assert_eq!(outcomes, std::array::from_fn(|_| Err(error.clone())));
        }
        assert_fails!(context.put(far.at(LENGTH + 1), &[]), Error::OutOfRange { .. });
        for offset in [9, 12] {
            let bad = far.at(offset);
            let outcomes = [
                context.add(bad, 1),
                context.fetch_add(bad, 1).map(|_| ()),
                context.compare_swap(bad, 0, 1).map(|_| ()),
                context.post(Atomic::fetch_add(good, 1).result_to(near, offset)),
                context.put_signal(good, &ONES, Signal::set(bad, 1)),
                context.put_signal(good, &ONES, Signal::add(bad, 1)),
                near.load(offset).map(|_| ()),
            ];
            assert_eq!(outcomes, std::array::from_fn(|_| Err(Error::Misaligned { offset })));
        }
        assert_fails!(
            context.try_post(Put::new(good, &[1; MAX_COPIED + 1])),
            Error::TooLarge { .. }
        );
        Ok(())
    })
}

fn rights(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let options = RegionOptions::default();
    let without = |right: Rights| options.rights(!right);
    let all =
        [without(Rights::READ), without(Rights::WRITE), without(Rights::ATOMIC), options.relaxed()];
    let regions = all.into_iter().map(|options| job.engine.allocate_with(8, options));
    let regions = regions.collect::<Result<Vec<_>, _>>()?;
    let remotes = regions.iter().map(|region| job.engine.exchange(region, ()));
    let remotes = remotes.collect::<Result<Vec<_>, _>>()?;
    refused(&mut job, |Job { context, .. }, far, near| {
        let [no_read, no_write, no_atomic, relaxed] =
            [0, 1, 2, 3].map(|index| remotes[index][far.rank()].at(0));
        let (good, missing) = (far.at(8), |right| Err(Error::MissingRight(right)));
        assert_eq!(context.get(no_read, &mut [0; 8]), missing(Rights::READ));
        assert_eq!(context.post(Get::new(no_read, near.slice(0, 8))), missing(Rights::READ));
        assert_eq!(context.put(no_write, &ONES), missing(Rights::WRITE));
        assert_eq!(
            context.put_signal(good, &ONES, Signal::set(no_write, 1)),
            missing(Rights::WRITE)
        );
        assert_eq!(context.add(no_atomic, 1), missing(Rights::ATOMIC));
        assert_eq!(context.set(no_atomic.of::<f32>(), 1.0), missing(Rights::ATOMIC));
        let waited = context.wait_then_set(no_atomic, Compare::Equal, 0, 1);
        assert_eq!(waited.map(|_| ()), missing(Rights::ATOMIC));
        assert_eq!(
            context.put_signal(good, &ONES, Signal::add(no_atomic, 1)),
            missing(Rights::ATOMIC)
        );
        assert_fails!(
            context.put_signal(good, &ONES, Signal::set(relaxed, 1)),
            Error::RelaxedRegion
        );
        assert_fails!(
            context.put_signal(relaxed, &ONES, Signal::add(good, 1)),
            Error::RelaxedRegion
        );
        // The rights that are left must do, even for the flush.
        context.put(no_read, &[0; 8])?;
        context.get(no_write, &mut [0; 8])?;
        assert_eq!(context.fetch(no_write)?, 0);
        Ok(context.flush()?)
    })?;
    regions.iter().for_each(|region| assert_holds(region, 0, &[0; 8], "a guarded region"));
    Ok(())
}

fn targets(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (mut queue, _counter) = (job.inbox.queue(1, 4)?, job.context.counter(1)?);
    assert_fails!(job.inbox.counter(1), Error::TargetTaken(1));
    assert_fails!(job.context.queue(1, 4), Error::TargetTaken(1));
    assert_fails!(job.inbox.counter(TARGETS), Error::TooLarge { .. });
    assert_fails!(job.context.queue(2, usize::MAX), Error::TooLarge { .. });
    assert_fails!(job.engine.inbox(1), Error::UnknownInbox { inbox: 1, count: 1 });
    assert_fails!(job.engine.context_for(1), Error::UnknownInbox { inbox: 1, count: 1 });
    refused(&mut job, |job, far, near| {
        let (put, rank) = (Put::new(far.at(8), &ONES), far.rank());
        let get = Get::new(far.at(0), near.slice(0, 8));
        for target in [2, TARGETS, u16::MAX] {
            let unknown = |rank| Err(Error::UnknownTarget { rank, target });
            assert_eq!(job.context.post(put.tagged(target, 0)), unknown(rank));
            assert_eq!(job.insist(put.signal(Signal::add_to_slot(target, 1))), unknown(rank));
            assert_eq!(job.context.post(put.on_completion(target, 0)), unknown(job.rank));
            assert_eq!(job.context.post(get.tagged(target, 0)), unknown(rank));
            assert_eq!(job.context.send(rank, target, &ONES), unknown(rank));
            let message = Message::new(rank, 1, &ONES).on_completion(target, 0);
            assert_eq!(job.context.post(message), unknown(job.rank));
        }
        let not_a_slot = job.context.post(put.signal(Signal::set_slot(1, 1)));
        assert_eq!(not_a_slot, Err(Error::NotACounter { rank, target: 1 }));
        Ok(())
    })?;
    // A target that was missing can be made later.
    let late = job.inbox.counter(2)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    job.context.tagged_put(remotes[job.ring().to].at(0), &ONES, 2, 0)?;
    job.settle()?;
    assert_eq!((late.wait(1, ())?, queue.pop()), (1, None));
    Ok(())
}

fn handles_ranks_and_other_engines(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let other = Engine::join(&mut Solo, Settings::from_env()?)?;
    let foreign = other.allocate(8)?;
    let foreign_remote = other.import(foreign.handle())?;
    let (_region, everyone) = job.expose(Memory::Allocated, 8)?;
    refused(&mut job, |Job { context, engine, size, .. }, far, near| {
        let bytes = near.handle().to_bytes();
        assert_fails!(Handle::from_bytes(&bytes[1..]), Error::GarbledHandle);
        for index in 0..Handle::SIZE {
            let mut damaged = bytes;
            damaged[index] ^= 0x10;
            assert_fails!(engine.import(Handle::from_bytes(&damaged)?), Error::GarbledHandle);
        }
        assert_fails!(engine.import(foreign.handle()), Error::GarbledHandle);
        assert_fails!(context.put(foreign_remote.at(0), &ONES), Error::WrongEngine);
        let waited = context.wait_then_set(foreign_remote.at(0), Compare::Equal, 0, 1);
        assert_fails!(waited, Error::WrongEngine);
        assert_fails!(context.put(far.at(8), &foreign), Error::WrongEngine);
        assert_fails!(context.post(Get::new(far.at(8), &foreign)), Error::WrongEngine);
        assert_fails!(context.test_flush(other.context()?.start_flush()), Error::Misuse(_));
        let elsewhere = Signal::set(everyone[(far.rank() + 1) % *size].at(0), 1);
        assert_fails!(context.put_signal(far.at(8), &ONES, elsewhere), Error::Misuse(_));
        assert_fails!(engine.allocate(usize::MAX), Error::TooLarge { .. });
        for rank in [*size, usize::MAX] {
            let outcomes = [
                context.connect(rank).err(),
                context.room(rank).err(),
                context.send(rank, 0, &ONES).err(),
                context.cost(Message::new(rank, 0, &ONES)).err(),
                engine.transport_to(rank).err(),
                engine.is_same_node(rank).err(),
            ];
            assert_eq!(
                outcomes,
                std::array::from_fn(|_| Some(Error::UnknownRank { rank, size: *size }))
            );
        }
        Ok(())
    })
}

fn messages_and_metadata(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let arrivals = job.inbox.counter(0)?;
    refused(&mut job, |Job { context, .. }, far, near| {
        let message = Message::new(far.rank(), 0, &[1; MAX_MESSAGE + 1]);
        assert_fails!(context.post(message), Error::TooLarge { limit: MAX_MESSAGE, .. });
        assert_fails!(context.try_post(message), Error::TooLarge { limit: MAX_MESSAGE, .. });
        assert_fails!(context.batch(|batch| batch.post(message)), Error::TooLarge { .. });

        let (put, get) = (Put::new(far.at(8), &ONES), Get::new(far.at(0), near.slice(0, 8)));
        let long = &[1; MAX_METADATA + 1];
        for outcome in [
            context.post(put.tagged(0, 0).metadata(long)),
            context.post(get.tagged(0, 0).metadata(long)),
        ] {
            assert_fails!(outcome, Error::TooLarge { limit: MAX_METADATA, .. });
        }
        for outcome in [
            context.post(put.metadata(&ONES)),
            context.post(get.metadata(&ONES)),
            context.post(put.tag(1).metadata(&ONES)),
            context.post(put.signal(Signal::add(far.at(0), 1)).metadata(&ONES)),
            context.post(get.signal(Signal::add_to_slot(0, 1)).metadata(&ONES)),
        ] {
            assert_fails!(outcome, Error::Misuse(_));
        }
        Ok(context.send(far.rank(), 0, &ONES)?)
    })?;
    arrivals.wait(8, ())?;
    job.poll()?;
    assert_eq!(arrivals.value(), 8, "only the good messages arrive");
    Ok(())
}

/// Each starts with a good piece, which must not be moved either.
fn layouts(run: &Run) -> Outcome {
    const HUGE: usize = usize::MAX;
    refused(&mut Job::start(run)?, |Job { context, .. }, far, near| {
        let put = Put::new(far.at(0), &[1; LENGTH]).signal(Signal::add(far.at(0), 1));
        let get = Get::new(far.at(0), near);
        for [block, count, remote_step, local_step] in [
            [8, 2, LENGTH - 7, 8],
            [8, 2, 8, LENGTH - 7],
            [LENGTH + 1, 1, 0, 0],
            [8, 2, HUGE, 8],
            [8, 3, 8, HUGE / 2 + 1],
            [8, HUGE / 8 + 2, 8, 8],
            [HUGE, 2, 1, 1],
        ] {
            let stride = Stride { block, count, remote_step, local_step };
            assert_fails!(context.post(put.strided(stride)), Error::OutOfRange { .. });
            assert_fails!(context.try_post(get.strided(stride)), Error::OutOfRange { .. });
        }
        // Every block is in range, but their total is no length.
        let endless = Stride { block: 8, count: HUGE / 8 + 2, remote_step: 0, local_step: 0 };
        assert_fails!(context.post(put.strided(endless)), Error::TooLarge { .. });
        for [remote, local, length] in
            [[LENGTH - 7, 0, 8], [0, LENGTH - 7, 8], [HUGE, 0, 8], [0, HUGE, 8], [8, 8, HUGE]]
        {
            let pieces =
                [Piece { remote: 0, local: 0, length: 16 }, Piece { remote, local, length }];
            assert_fails!(context.post(put.vector(&pieces)), Error::OutOfRange { .. });
            assert_fails!(context.try_post(get.vector(&pieces)), Error::OutOfRange { .. });
        }
        Ok(())
    })
}

fn typed_words_and_waits(run: &Run) -> Outcome {
    refused(&mut Job::start(run)?, |Job { context, .. }, far, near| {
        let outside = |offset| (offset, Error::OutOfRange { offset, length: 4, size: LENGTH });
        let misaligned = |offset| (offset, Error::Misaligned { offset });
        let good = far.at(12).of::<u32>();
        for (offset, error) in
            [misaligned(9), misaligned(14), outside(LENGTH), outside(usize::MAX - 3)]
        {
            let bad = far.at(offset);
            let outcomes = [
                context.xor(bad.of::<u32>(), 1),
                context.set(bad.of::<f32>(), 1.0),
                context.fetch_add(bad.of::<i32>(), 1).map(|_| ()),
                context.post(Atomic::swap(good, 1).result_to(near, offset)),
                context.wait_then_set(bad.of::<u32>(), Compare::Equal, 0, 1).map(|_| ()),
            ];
            assert_eq!(outcomes, std::array::from_fn(|_| Err(error.clone())));
        }
        // Aligned for 32 bits only.
        let outcomes = [
            context.or(far.at(12).of::<i64>(), 1),
            context.swap(far.at(12).of::<f64>(), 1.0).map(|_| ()),
            context.wait_then_set(far.at(12), Compare::Equal, 0, 1).map(|_| ()),
        ];
        assert_eq!(outcomes, [const { Err(Error::Misaligned { offset: 12 }) }; 3]);
        Ok(())
    })
}
