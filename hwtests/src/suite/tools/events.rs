//! Each event's fields.

use std::sync::mpsc;

use tagwire::tool::{Detail, EventType, Origin, Safety};
use tagwire::{Compare, Error, Get, Key, Message, Opcode, Put, Signal};

use super::log::{Log, Seen};
use super::meter::Meter;
use crate::case::Case;
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::run::Run;
use crate::suite::departures::die;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(posts_and_their_notifications).once(),
        Case::new(connecting_registering_and_leaving).ranks(1).once(),
        Case::new(a_peer_dies).ranks(2).killing(1).once(),
        Case::new(a_failed_flush_and_an_abandoned_barrier).ranks(2).once(),
        Case::new(a_request_takes_an_attribute).ranks(1).once(),
    ]
}

fn posts_and_their_notifications(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    // It is too short for all, so some deliveries are tried again.
    let (mut letters, slot) = (job.inbox.queue(3, 1)?, job.inbox.counter(4)?);
    let (posts, notices) =
        (Log::of(&job.engine, &["post"])?, Log::of(&job.engine, &["notification"])?);
    let (meter, Peers { to, from }) = (Meter::of(&job.engine, &["notifications"])?, job.ring());
    let (region, remotes) = job.expose(Memory::Allocated, 64)?;
    let far = remotes[to].at(0);
    posts.take();
    job.context.tagged_put(far, &[1; 10], 3, 7)?;
    job.context.post(Get::new(far, region.slice(32, 11)).tagged(3, u64::MAX))?;
    job.context.send(to, 3, &[1; 12])?;
    job.context.put_signal(far, &[], Signal::set_slot(4, 9))?;
    let posted = posts.take();
    let lines = posted.iter().map(|seen| seen.line(&["operation", "rank", "length", "target"]));
    let expected =
        [("tagged_put", 10, 3), ("tagged_get", 11, 3), ("message", 12, 3), ("put_signal", 0, 4)];
    assert!(
        lines.eq(expected.map(|(name, length, target)| format!("{name} {to} {length} {target}")))
    );

    for _ in 0..3 {
        letters.wait(&mut job.context)?;
    }
    slot.wait(9, &mut job.context)?;
    let sender = job.gather(posted[0].line(&["context"]).parse()?)?[from];
    let expected =
        [("put", 10, 7, 3), ("get", 11, u64::MAX, 3), ("message", 12, 0, 3), ("signal", 0, 9, 4)];
    assert_eq!(
        notices.take_lines(&["notice", "length", "tag", "target", "rank", "context"]),
        expected.map(|(name, length, tag, target)| format!(
            "{name} {length} {tag} {target} {from} {sender}"
        ))
    );
    meter.expect(&[("notifications", 4)]);
    Ok(job.settle()?)
}

fn connecting_registering_and_leaving(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (log, transport) = (Log::of(&job.engine, &["connect"])?, job.engine.transport_to(0)?);
    let _arrivals = job.inbox.counter(0)?;
    job.context.send(0, 0, &[])?;
    let describe = |seen: Seen| {
        let origin = log.tools.source(seen.source).unwrap().origin;
        (origin, seen.safety, seen.line(&["rank", "transport", "service", "accepted"]))
    };
    assert_eq!(
        log.take().into_iter().map(describe).collect::<Vec<_>>(),
        [
            (Origin::Service, Safety::ThreadSafe, format!("0 {transport} false true")),
            (Origin::Context, Safety::Restricted, format!("0 {transport} false false")),
        ]
    );
    assert_fails!(log.tools.source(log.tools.source_count()), Error::UnknownSource(_));

    let log = Log::of(&job.engine, &["registration", "deregistration"])?;
    let region = job.engine.allocate(100)?;
    let bytes = format!("{} 100", region.as_ptr().addr());
    drop(region);
    let seen = log.take();
    assert!(seen.iter().map(|seen| seen.line(&["address", "length"])).eq([bytes.clone(), bytes]));
    assert_eq!(seen[0].line(&["pinned"]), job.engine.nic().is_some().to_string());

    let log = Log::of(&job.engine, &["leave"])?;
    drop(job);
    assert_eq!(log.take_lines(&["failed"]), ["false"]);
    assert!(log.tools.register(EventType::find("post")?).is_err());
    Ok(())
}

fn a_peer_dies(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let failures = Log::of(&job.engine, &["peer_failure"])?;
    let (_region, remotes) = job.expose(Memory::Vec, 8)?;
    if job.rank == 1 {
        return die();
    }
    let (log, meter) =
        (Log::of(&job.engine, &["post", "completion"])?, Meter::of(&job.engine, &["dead_peers"])?);
    while job.context.fetch_add(remotes[1].at(0), 1).is_ok() {}
    assert_eq!(log.take_operations().pop(), Some((Opcode::FetchAdd, true)));
    let is_death = |seen: &Seen| matches!(seen.detail, Detail::PeerFailure { dead: true, .. });
    let death = loop {
        match failures.take().into_iter().find(is_death) {
            Some(death) => break death,
            None => std::thread::yield_now(),
        }
    };
    assert_eq!((death.line(&["rank"]).as_str(), death.safety), ("1", Safety::ThreadSafe));
    meter.expect(&[("dead_peers", 1)]);
    Ok(())
}

fn a_failed_flush_and_an_abandoned_barrier(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    if job.rank == 1 {
        // Not before rank 0 has abandoned its barrier.
        region.wait_until(0, Compare::Equal, 1, ())?;
        return Ok(job.barrier().and_then(|()| job.barrier())?);
    }
    let log = Log::of(&job.engine, &["post", "completion"])?;
    let (mut context, (posted, has_posted)) = (job.engine.context()?, mpsc::channel());
    // The peer has no such target, which a handler's post learns only in the backlog.
    context.handler(0, move |poster, _| _ = posted.send(poster.post(Message::new(1, 9, &[]))))?;
    context.post(Put::new(remotes[1].at(0), &[0]).on_completion(0, 0))?;
    while has_posted.try_recv().is_err() {
        context.progress()?;
    }
    let status = context.request_flush().wait(&mut context).and_then(|status| status.result());
    assert_fails!(status, Error::UnknownTarget { .. });
    let ended = [(Opcode::Put, false), (Opcode::Message, true), (Opcode::Flush, true)];
    assert_eq!(log.take_operations(), ended);

    let _request = job.engine.request_barrier(&mut context)?;
    drop(context);
    assert_eq!(log.take_operations().pop(), Some((Opcode::Barrier, true)));
    job.context.put_signal(remotes[1].at(0), &[], Signal::set(remotes[1].at(0), 1))?;
    Ok(job.settle()?)
}

fn a_request_takes_an_attribute(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 16)?;
    let (destroyed, ends) = mpsc::channel();
    let key = Key::new(move |opcode, status| _ = destroyed.send((opcode, status.is_some())));
    let (posts, ours) = (job.engine.tools().register(EventType::find("post")?)?, key.clone());
    posts.set_callback(Safety::Restricted, move |event| {
        if let Some(mut request) = event.request() {
            let opcode = request.kind().unwrap().opcode();
            request.set_attribute(&ours, opcode).unwrap();
        }
    })?;
    let (put, context) = (Put::new(remotes[0].at(0), region.slice(8, 8)), &mut job.context);
    context.post(put)?;
    context.flush()?;
    let mut persistent = context.persistent(put)?;
    context.start(&mut persistent)?;
    let requests = [
        context.request(put)?,
        context.try_request(put)?,
        context.request_flush(),
        job.engine.request_barrier(context)?,
        persistent,
    ];
    for mut request in requests {
        let kind = request.kind().unwrap();
        assert_eq!((request.attribute(&key), ends.try_recv().ok()), (Some(&kind.opcode()), None));
        request.wait(&mut *context)?.result()?;
        drop(request);
        assert_eq!(ends.try_iter().collect::<Vec<_>>(), [(kind.opcode(), !kind.is_persistent())]);
    }
    Ok(())
}
