//! What a handler may and may not do.

use std::sync::mpsc;
use std::time::Duration;

use tagwire::{Atomic, Compare, Error, Put, RegionOptions};

use crate::case::{Case, DEFAULTS, SERVICE_COPY, SHALLOW, SLEEP};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, assert_same, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(posting_more_than_fits).under(&[DEFAULTS, SHALLOW, SERVICE_COPY, SLEEP]),
        Case::new(a_local_handler_posts_the_next).once(),
        Case::new(deregistering).under(&[DEFAULTS, SLEEP]),
        Case::new(blocking_is_refused).once(),
        Case::new(a_panic_is_reported_once).under(&[DEFAULTS, SLEEP]),
    ]
}

fn posting_more_than_fits(run: &Run) -> Outcome {
    const COUNT: usize = 700;
    const LONG: usize = 100_000;
    let mut job = Job::start(run)?;
    let (to, mut replies) = (job.ring().to, job.inbox.queue(1, 16)?);
    let (region, remotes) = job.expose(Memory::Vec, 8 * COUNT + LONG)?;
    let piece = |index| 8 * index..if index == COUNT { 8 * COUNT + LONG } else { 8 * index + 8 };
    let (askers, bytes) = (remotes.clone(), pattern(job.rank, region.len()));
    job.inbox.handler(0, move |poster, request| {
        for index in 0..=COUNT {
            let copy = bytes[piece(index)].to_vec();
            let put = Put::new(askers[request.rank].at(8 * index), &copy).tagged(1, index as u64);
            poster.post(put).expect("a handler's post is never refused for lack of room");
        }
    })?;
    job.barrier()?;
    job.context.tagged_put(remotes[to].at(0), &[], 0, 0)?;
    let expected = pattern(to, region.len());
    for index in 0..=COUNT {
        let event = replies.wait(&mut job.context)?;
        assert_eq!((event.rank, event.tag, event.length), (to, index as u64, piece(index).len()));
        assert_holds(&region, 8 * index, &expected[piece(index)], index);
    }
    job.settle()?;
    assert_eq!(replies.pop(), None);
    Ok(())
}

fn a_local_handler_posts_the_next(run: &Run) -> Outcome {
    const COUNT: u64 = 50;
    let mut job = Job::start(run)?;
    let (region, mut remotes) = job.expose(Memory::Allocated, 8)?;
    let (far, (forward, values)) = (remotes.swap_remove(job.ring().to), mpsc::channel());
    let next = far.clone();
    job.context.handler(0, move |poster, event| {
        if event.value + 1 < COUNT {
            poster.post(Atomic::fetch_add(next.at(0), 1).on_completion(0, 0)).expect("accepted");
        }
        forward.send(event.value).expect("the test is running");
    })?;
    job.context.post(Atomic::fetch_add(far.at(0), 1).on_completion(0, 0))?;
    for value in 0..COUNT {
        assert_eq!(job.poll_until(|| values.try_recv().ok())?, value);
    }
    job.settle()?;
    assert_eq!(region.load(0)?, COUNT);
    Ok(())
}

fn deregistering(run: &Run) -> Outcome {
    const LENGTH: usize = 10_000;
    let mut job = Job::start(run)?;
    let Peers { to, from } = job.ring();
    let region = job.engine.register(vec![0; LENGTH], RegionOptions::default())?;
    let remotes = job.engine.exchange(&region, ())?;
    let (mut region, (forward, outcomes)) = (Some(region), mpsc::channel());
    job.inbox.handler(0, move |_, _| {
        let region = region.take().expect("only one notification");
        forward.send(region.deregister()).expect("the test is running");
    })?;
    job.barrier()?;
    job.context.tagged_put(remotes[to].at(0), &pattern(job.rank, LENGTH), 0, 0)?;
    let bytes = job.poll_until(|| outcomes.try_recv().ok())??;
    assert_same(&bytes.ok_or("no vector came back")?, &pattern(from, LENGTH), from);
    // The put had arrived, so neither its flush nor its connection may fail.
    Ok(job.settle()?)
}

fn blocking_is_refused(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let to = job.ring().to;
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    let (counter, inbox) = (job.inbox.counter(1)?, job.inbox.clone());
    // Taken by the first call, since a handler that kept the engine would keep the rank in the job.
    let mut lent = Some((job.engine.clone(), job.engine.context()?));
    let (forward, outcomes) = mpsc::channel();
    job.inbox.handler(0, move |_, _| {
        let (engine, mut context) = lent.take().expect("only one notification");
        let errors = [
            engine.barrier(()).err(),
            engine.allgather(&[], ()).err(),
            context.flush().err(),
            context.progress().err(),
            context.connect(to).err(),
            inbox.progress().err(),
            counter.wait(1, Duration::from_secs(1)).err(),
            region.wait_until(0, Compare::Equal, 1, ()).err(),
        ];
        forward.send(errors).expect("the test is running");
    })?;
    job.barrier()?;
    job.context.tagged_put(remotes[to].at(0), &[], 0, 0)?;
    let errors = job.poll_until(|| outcomes.try_recv().ok())?;
    assert_eq!(errors, [const { Some(Error::InHandler) }; 8]);
    Ok(job.settle()?)
}

fn a_panic_is_reported_once(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    let (forward, tags) = mpsc::channel();
    let handler = move |_: &mut tagwire::Poster<'_>, event: tagwire::Event| {
        assert_ne!(event.tag, 13, "on purpose");
        forward.send(event.tag).expect("the test is running");
    };
    job.inbox.handler(5, handler.clone())?;
    job.context.handler(6, handler)?;
    let put = Put::new(remotes[job.rank].at(0), &[1]);
    for (target, put) in [(5, put.tagged(5, 0)), (6, put.on_completion(6, 0))] {
        job.context.post(put.tag(13))?;
        assert_fails!(
            job.poll_until(|| None::<()>),
            Error::HandlerPanicked { target: found, message }
                if *found == target && message.contains("on purpose"),
        );
        job.context.post(put.tag(14))?;
        assert_eq!(job.poll_until(|| tags.try_recv().ok())?, 14);
    }
    Ok(job.settle()?)
}
