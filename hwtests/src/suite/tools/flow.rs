//! Refusals and stalls by their cause, and the depths of the queues behind them.

use std::time::Duration;

use tagwire::{Atomic, Error, MAX_COPIED, Message, Operation, Put, Result, Stride};

use super::log::Log;
use super::meter::Meter;
use crate::case::{Case, Need, SHALLOW};
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(connecting_and_credit).ranks(1).once(),
        Case::new(a_full_target_and_a_busy_service).ranks(1).under(&["nic_atomics32=false"]),
        Case::new(send_queue_pool_and_order).ranks(1).needs(Need::Device).under(&[SHALLOW]),
        Case::new(a_barrier_is_refused_nothing).once(),
    ]
}

fn causes(job: &Job) -> Result<Meter> {
    let is_cause = |name: &str| name.starts_with("refusals_") || name.starts_with("stalls_");
    Meter::matching(&job.engine, |variable| is_cause(variable.name))
}

/// Returns how many were accepted.
fn post_until_refused(job: &mut Job, operation: impl Operation + Copy) -> Result<u64> {
    let mut count = 0;
    loop {
        match job.context.try_post(operation) {
            Err(Error::WouldBlock) => return Ok(count),
            outcome => count += outcome.map(|()| 1)?,
        }
    }
}

fn connecting_and_credit(run: &Run) -> Outcome {
    const PATIENCE: Duration = Duration::from_millis(20);
    let mut job = Job::start(run)?;
    let (_letters, meter) = (job.inbox.queue(0, 4)?, causes(&job)?);
    let (log, message) = (Log::of(&job.engine, &["stall"])?, Message::new(0, 0, &[]));
    let marks = Meter::of(&job.engine, &["credits_low", "inbox_queue_depth_high", "stall_time"])?;
    assert_eq!(post_until_refused(&mut job, message)?, 0);
    meter.expect(&[("refusals_connecting", 1)]);
    assert_eq!(log.take_lines(&["cause", "rank", "refused"]), ["connecting 0 true"]);
    assert_eq!(marks.read("credits_low"), 511);

    // Nobody reads the queue, so the ring fills.
    job.context.connect(0)?;
    while job.context.room(0)?.notifications > 0 {
        job.context.post(message)?;
    }
    job.context.flush()?;
    job.poll()?;
    while job.context.try_post(message).is_ok() {}
    log.take();
    meter.session.reset()?;
    marks.handle("stall_time").reset()?;
    job.context.set_timeout(Some(PATIENCE));
    assert_fails!(job.context.try_post(message), Error::WouldBlock);
    assert_fails!(job.context.post(message), Error::TimedOut);
    meter.expect(&[("refusals_credit", 1), ("stalls_credit", 1)]);
    assert_eq!(log.take_lines(&["cause", "refused"]), ["credit true", "credit false"]);
    assert!(marks.read("stall_time") >= PATIENCE.as_nanos() as u64);
    assert_eq!((marks.read("credits_low"), marks.read("inbox_queue_depth_high")), (0, 4));
    Ok(())
}

fn a_full_target_and_a_busy_service(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Vec, 8)?;
    let (mut ends, add) =
        (job.context.queue(0, 1)?, Atomic::fetch_add(remotes[0].at(0).of::<u32>(), 1));
    job.context.post(add.on_completion(0, 0))?;
    job.context.flush()?;
    let meter = causes(&job)?;
    while job.context.try_post(add.on_completion(0, 0)).is_ok() {
        job.context.flush()?;
    }
    job.context.post(add.on_completion(0, 0))?;
    meter.expect(&[("refusals_target", 1), ("stalls_target", 1)]);
    ends.wait(&mut job.context)?;
    post_until_refused(&mut job, add)?;
    meter.expect(&[("refusals_service", 1)]);
    Ok(())
}

fn send_queue_pool_and_order(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, MAX_COPIED)?;
    let (far, meter) = (remotes[0].at(0), causes(&job)?);
    job.context.put(far, region.slice(8, 8))?;
    job.context.flush()?;
    meter.expect(&[("stalls_connecting", 1)]);
    let marks = Meter::of(&job.engine, &["send_queue_depth_high", "backlog_depth_high"])?;

    let accepted = post_until_refused(&mut job, Put::new(far, region.slice(8, 8)))?;
    marks.expect(&[("send_queue_depth_high", accepted)]);
    job.context.put(far, region.slice(8, 8))?;
    job.context.flush()?;
    meter.expect(&[("refusals_send_queue", 1), ("stalls_send_queue", 1)]);

    assert_eq!(post_until_refused(&mut job, Put::new(far, &[1; MAX_COPIED]))?, 4);
    job.context.flush()?;
    meter.expect(&[("refusals_pool", 1)]);

    // It has more blocks than the queue has slots, so the next must stay behind the rest.
    let stride = Stride { block: 8, count: 40, remote_step: 16, local_step: 8 };
    assert_eq!(post_until_refused(&mut job, Put::new(far, &[1; 320]).strided(stride))?, 1);
    meter.expect(&[("stalls_send_queue", 1), ("refusals_send_queue", 1)]);
    assert_eq!(marks.read("backlog_depth_high"), 1);
    job.context.flush()?;

    if job.engine.uses_nic_atomics() && !job.engine.uses_masked_atomics() {
        // It is a loop of compare-swaps, so the queue pair cannot keep the fence.
        job.context.post(Atomic::fetch_xor(far, 1))?;
        job.context.fence()?;
        assert_fails!(job.context.try_post(Put::new(far, &[1])), Error::WouldBlock);
        meter.expect(&[("refusals_order", 1)]);
    }
    Ok(())
}

fn a_barrier_is_refused_nothing(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let meter = causes(&job)?;
    job.barrier()?;
    meter.expect(&[]);
    Ok(())
}
