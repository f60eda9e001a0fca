//! Threads with a context each, and contexts that the progress thread drives.

use std::time::Duration;

use tagwire::{Compare, Error, Put, Signal};

use crate::case::{CPU_ATOMICS, Case, DEFAULTS, SERVICE_COPY, SLEEP, SPIN, TWO_INBOXES};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let through_service = "progress=sleep,send_depth=16,cross_process_copy=false,nic_atomics=false";
    vec![
        Case::new(a_context_each).under(&[DEFAULTS, CPU_ATOMICS, SERVICE_COPY, SLEEP, TWO_INBOXES]),
        Case::new(a_shared_context_advances_alone).under(&[SPIN, through_service]),
        Case::new(the_progress_thread_drains_the_inbox).under(&[SPIN, SLEEP]),
        Case::new(sharing_needs_a_progress_thread).ranks(1).once(),
    ]
}

fn a_context_each(run: &Run) -> Outcome {
    const THREADS: usize = 3;
    const PIECE: usize = 300;
    let mut job = Job::start(run)?;
    let (Peers { to, from }, count) = (job.ring(), run.count("rounds in a thread", 100, 600));
    let inbox_of = |thread| thread % job.engine.settings().inboxes;
    let queues =
        (0..THREADS).map(|thread| job.engine.inbox(inbox_of(thread))?.queue(thread as u16, count));
    let queues = queues.collect::<Result<Vec<_>, _>>()?;
    let (region, remotes) = job.expose(Memory::Vec, 8 + THREADS * count * PIECE)?;
    let work = |thread: usize, mut queue: tagwire::Queue| -> Outcome {
        let mut context = job.engine.context_for(thread % job.engine.settings().inboxes)?;
        let offset = |index| 8 + (thread * count + index) * PIECE;
        for index in 0..count {
            let bytes = pattern((job.rank, thread, index), PIECE);
            context.tagged_put(
                remotes[to].at(offset(index)),
                &bytes,
                thread as u16,
                index as u64,
            )?;
            context.add(remotes[to].at(0), 1)?;
        }
        for index in 0..count {
            let event = queue.wait(&mut context)?;
            assert_eq!((event.rank, event.tag), (from, index as u64));
            assert_holds(&region, offset(index), &pattern((from, thread, index), PIECE), index);
        }
        Ok(context.flush()?)
    };
    std::thread::scope(|scope| {
        let spawn = |(thread, queue)| scope.spawn(move || work(thread, queue));
        let threads: Vec<_> = queues.into_iter().enumerate().map(spawn).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a thread panicked"))
    })?;
    job.barrier()?;
    assert_eq!(region.load(0)?, (THREADS * count) as u64);
    Ok(())
}

fn a_shared_context_advances_alone(run: &Run) -> Outcome {
    const LENGTH: usize = 1 << 20;
    let mut job = Job::start(run)?;
    let Peers { to, from } = job.ring();
    let ((region, remotes), source) =
        (job.expose(Memory::Vec, LENGTH + 8)?, job.engine.allocate(LENGTH)?);
    source.write(0, &pattern(job.rank, LENGTH))?;
    let (mut context, far) = (job.engine.context()?, &remotes[to]);
    let ended = context.counter(0)?;
    let shared = job.engine.share(context)?;
    let put =
        Put::new(far.at(0), &source).signal(Signal::add(far.at(LENGTH), 1)).on_completion(0, 0);
    while let Err(error) = { shared.lock()?.try_post(put) } {
        assert_eq!(error, Error::WouldBlock);
        std::thread::sleep(Duration::from_millis(1));
    }
    ended.wait(1, ())?;
    region.wait_until(LENGTH, Compare::Equal, 1, ())?;
    assert_holds(&region, 0, &pattern(from, LENGTH), from);
    shared.lock()?.flush()?;
    Ok(job.barrier()?)
}

fn the_progress_thread_drains_the_inbox(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (to, arrivals) = (job.ring().to, job.inbox.counter(0)?);
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    for round in 1..=4 {
        // Long enough for the thread to fall asleep.
        std::thread::sleep(Duration::from_millis(30));
        job.context.tagged_put(remotes[to].at(0), &[1], 0, 0)?;
        while arrivals.value() < round {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    job.settle()?;
    assert_eq!(arrivals.value(), 4);
    Ok(())
}

fn sharing_needs_a_progress_thread(run: &Run) -> Outcome {
    let job = Job::start(run)?;
    assert_fails!(job.engine.share(job.context), Error::Misuse(_));
    Ok(())
}
