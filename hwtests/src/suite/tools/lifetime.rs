//! Attaching, detaching and freeing during traffic.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use tagwire::tool::{EventType, Safety, Tools};
use tagwire::{Error, Result};

use crate::case::Case;
use crate::child;
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(the_farewell_follows_the_last_callback).ranks(1).once(),
        Case::new(a_callback_frees_its_own_registration).ranks(1).once(),
        Case::new(a_kept_registration_ends_with_the_engine).ranks(1).once(),
    ]
}

fn the_farewell_follows_the_last_callback(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let ((region, remotes), is_over) = (job.expose(Memory::Allocated, 8)?, AtomicBool::new(false));
    let send = || -> Result<u64> {
        let (mut context, mut count) = (job.engine.context()?, 0);
        while !is_over.load(SeqCst) {
            context.add(remotes[0].at(0), 1)?;
            count += 1;
            std::thread::yield_now();
        }
        context.flush().map(|()| count)
    };
    let sent = std::thread::scope(|scope| {
        let senders = [scope.spawn(send), scope.spawn(send)];
        let mut rounds = 0..run.count("registrations", 20, 100);
        let outcome = rounds.try_for_each(|_| come_and_go(&job.engine.tools()));
        is_over.store(true, SeqCst);
        outcome.and_then(|()| {
            Ok(senders.map(|sender| sender.join().unwrap()).into_iter().sum::<Result<u64>>()?)
        })
    })?;
    assert_eq!(region.load(0)?, sent);
    Ok(())
}

fn come_and_go(tools: &Tools) -> Outcome {
    let (posts, running) =
        (tools.register(EventType::find("post")?)?, Arc::new(AtomicUsize::new(0)));
    let ((entered, entries), inside) = (mpsc::channel(), running.clone());
    posts.set_callback(Safety::ThreadSafe, move |_| {
        inside.fetch_add(1, SeqCst);
        _ = entered.send(());
        std::thread::sleep(Duration::from_micros(300));
        inside.fetch_sub(1, SeqCst);
    })?;
    entries.recv()?;
    posts.detach()?;
    entries.try_iter().count();
    posts.attach()?;
    entries.recv()?;
    let (said, farewell) = mpsc::channel();
    posts.free(move || {
        entries.try_iter().count();
        _ = said.send((running.load(SeqCst), entries.try_recv()));
    })?;
    // The callback has been dropped by then, so it cannot run again.
    assert_eq!(
        farewell.recv_timeout(Duration::from_secs(20))?,
        (0, Err(mpsc::TryRecvError::Disconnected))
    );
    Ok(())
}

fn a_callback_frees_its_own_registration(run: &Run) -> Outcome {
    let job = Job::start(run)?;
    let (slot, (told, heard)) = (Arc::new(Mutex::new(None)), mpsc::channel());
    let (regions, own) =
        (job.engine.tools().register(EventType::find("registration")?)?, slot.clone());
    slot.lock().unwrap().insert(regions).set_callback(Safety::None, move |_| {
        let (regions, farewell) = (own.lock().unwrap().take().unwrap(), told.clone());
        regions.free(move || _ = farewell.send("farewell")).unwrap();
        _ = told.send("callback");
    })?;
    job.engine.allocate(8).and(job.engine.allocate(8))?;
    assert_eq!(heard.iter().collect::<Vec<_>>(), ["callback", "farewell"]);
    Ok(())
}

fn a_kept_registration_ends_with_the_engine(run: &Run) -> Outcome {
    let job = Job::start(run)?;
    let (tools, (told, heard)) = (job.engine.tools(), mpsc::channel());
    let (regions, held) = (tools.register(EventType::find("registration")?)?, tools.clone());
    regions.set_callback(Safety::None, move |_| _ = told.send(held.rank()))?;
    regions.keep();
    let child = child::spawn(|| {
        assert_fails!(tools.session(), Error::Forked);
        assert_fails!(tools.register(EventType::find("post")?), Error::Forked);
        Ok(())
    });
    assert_eq!(child::wait_for(child)?.exit_status(), Some(0));
    job.engine.allocate(8)?;
    drop(job);
    // It ends only once the callback has been dropped.
    assert_eq!(heard.iter().collect::<Vec<_>>(), [0]);
    Ok(())
}
