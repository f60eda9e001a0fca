//! Events that find no callback safe enough.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use tagwire::Result;
use tagwire::tool::{Detail, EventType, Safety};

use super::meter::Meter;
use crate::case::Case;
use crate::job::{Job, Memory};
use crate::outcome::Outcome;
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(reported_before_the_next_event).ranks(1).once(),
        Case::new(a_slow_tool_and_several_threads).ranks(1).once(),
    ]
}

fn reported_before_the_next_event(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    let posts = job.engine.tools().register(EventType::find("post")?)?;
    let (mut other, (told, heard)) = (job.engine.context()?, mpsc::channel());
    let (also_told, far) = (told.clone(), remotes[0].at(0));
    posts.set_hint("name", "old")?;
    posts.set_hint("name", "ours")?;
    assert_eq!(posts.hints()?, BTreeMap::from([("name".into(), "ours".into())]));
    posts.set_dropped_handler(move |dropped| {
        assert_eq!(dropped.registration.hints().unwrap()["name"], "ours");
        _ = also_told.send((Some(dropped.count), dropped.source, dropped.safety));
    })?;
    posts.set_callback(Safety::None, |_| unreachable!("a post is never set-up"))?;
    (0..3).try_for_each(|_| job.context.put(far, &[1]))?;
    (0..5).try_for_each(|_| other.put(far, &[1]))?;
    posts.detach()?;
    job.context.put(far, &[1])?;
    posts.attach()?;
    assert_eq!(heard.try_recv().ok(), None);

    posts.set_callback(Safety::Restricted, move |event| {
        _ = told.send((None, event.source(), event.safety()));
    })?;
    (0..2).try_for_each(|_| job.context.put(far, &[1]))?;
    let calls: Vec<_> = heard.try_iter().collect();
    let source = calls[0].1;
    assert_eq!(calls, [Some(3), None, None].map(|count| (count, source, Safety::Restricted)));
    drop(posts);
    assert_eq!(heard.iter().collect::<Vec<_>>(), [(Some(5), source + 1, Safety::ThreadSafe)]);
    Ok(())
}

/// A source numbers its posts, so each id must be the count of those delivered or reported before it.
fn a_slow_tool_and_several_threads(run: &Run) -> Outcome {
    const THREADS: u64 = 4;
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    let count = run.count("puts on each thread", 100, 1000) as u64;
    let meter = Meter::of(&job.engine, &["put_operations", "flush_operations"])?;
    let posts = job.engine.tools().register(EventType::find("post")?)?;
    // By source, the delivered and the dropped.
    let books = Arc::new(Mutex::new(BTreeMap::<usize, [u64; 2]>::new()));
    let (delivered, dropped, is_running) = (books.clone(), books.clone(), AtomicBool::new(false));
    posts.set_dropped_handler(move |drops| {
        dropped.lock().unwrap().entry(drops.source).or_default()[1] += drops.count;
    })?;
    posts.set_callback(Safety::Restricted, move |event| {
        assert!(!is_running.swap(true, SeqCst), "a restricted callback ran twice at once");
        std::thread::sleep(Duration::from_micros(100));
        let Detail::Post { id, .. } = *event.detail() else { unreachable!() };
        let mut books = delivered.lock().unwrap();
        let book = books.entry(event.source()).or_default();
        assert_eq!(id, book[0] + book[1]);
        book[0] += 1;
        is_running.store(false, SeqCst);
    })?;
    let start = std::sync::Barrier::new(THREADS as usize);
    let send = || -> Result<()> {
        let mut context = job.engine.context()?;
        start.wait();
        for _ in 0..count {
            context.put(remotes[0].at(0), &[1])?;
            std::thread::sleep(Duration::from_micros(20));
        }
        Ok(())
    };
    std::thread::scope(|scope| (0..THREADS).for_each(|_| _ = scope.spawn(|| send().unwrap())));
    drop(posts);
    job.context.progress()?;
    let total =
        |column| books.lock().unwrap().values().map(|book: &[u64; 2]| book[column]).sum::<u64>();
    assert_eq!(meter.read("put_operations"), THREADS * count);
    assert_eq!(total(0) + total(1), THREADS * count + meter.read("flush_operations"));
    assert!(total(0) > 0 && total(1) > 0);
    Ok(())
}
