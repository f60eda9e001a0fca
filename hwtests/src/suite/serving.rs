//! Who serves requests: a rank that is polling, and otherwise its service thread.

use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::thread::{CpuSet, sched_setaffinity};
use tagwire::{Compare, Region, Remote, Result};

use super::processes::{cores, thread_named};
use crate::case::{CPU_ATOMICS32, Case};
use crate::job::{Job, Memory};
use crate::outcome::Outcome;
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(a_polling_owner_serves).ranks(2).under(&[CPU_ATOMICS32]),
        Case::new(the_progress_thread_serves)
            .ranks(2)
            .under(&["progress=spin,nic_atomics32=false"]),
        Case::new(an_owner_that_stops_polling_is_served).ranks(2).under(&[CPU_ATOMICS32]),
        Case::new(the_service_thread_rests_once_requests_stop).ranks(2).under(&[CPU_ATOMICS32]),
    ]
}

const OWNER: usize = 0;
/// The offsets of the owner's words. The first has 32 bits.
const COUNT: usize = 0;
const DONE: usize = 8;
/// Streams, in steps of an atomic and a wait-then-set.
const LONG: u32 = 200;
const SHORT: u32 = 40;
/// A busy machine can keep the owner from polling, so one good attempt is enough.
const PATIENCE: Duration = Duration::from_secs(10);

/// A way for the owner to pass the time until the word at [`DONE`] reaches this value.
type Pastime = fn(&mut Job, &Region, u64) -> Result<()>;

const POLLING: [(&str, Pastime); 3] = [
    ("a context's progress", |job, region, done| {
        job.poll_until(|| has(region, done).then_some(()))
    }),
    ("an inbox's progress", |job, region, done| {
        while !has(region, done) {
            job.inbox.progress()?;
            thread::yield_now();
        }
        Ok(())
    }),
    ("a wait", |_, region, done| region.wait_until(DONE, Compare::AtLeast, done, ()).map(drop)),
];

const SLEEPING: Pastime = |_, region, done| {
    while !has(region, done) {
        thread::sleep(Duration::from_millis(2));
    }
    Ok(())
};

fn has(region: &Region, done: u64) -> bool {
    region.load(DONE).is_ok_and(|seen| seen >= done)
}

struct Stage {
    job: Job,
    region: Region,
    owner: Remote,
    steps_done: u32,
}

impl Stage {
    /// The owner's threads share one core, so that its service thread cannot serve without a switch.
    fn new(run: &Run) -> Outcome<Self> {
        let mut job = Job::start(run)?;
        // First, since a thread has no name until it has run.
        let (region, mut remotes) = job.expose(Memory::Vec, 16)?;
        let allowed = cores(None)?;
        let mut core = CpuSet::new();
        // The progress thread is on the last.
        core.set(allowed[if job.rank == OWNER { allowed.len() - 1 } else { 0 }]);
        sched_setaffinity(None, &core)?;
        sched_setaffinity(Some(thread_named("tagwire-service")?.0), &core)?;
        Ok(Self { job, region, owner: remotes.swap_remove(OWNER), steps_done: 0 })
    }

    /// The other rank sends requests one at a time, and checks each result.
    fn stream(&mut self, steps: u32, pastime: Pastime) -> Outcome {
        let first = self.steps_done;
        self.steps_done += steps;
        if self.job.rank == OWNER {
            return Ok(pastime(&mut self.job, &self.region, self.steps_done.into())?);
        }
        let (context, count) = (&mut self.job.context, self.owner.at(COUNT).of::<u32>());
        for even in (first..self.steps_done).map(|step| 2 * step) {
            assert_eq!(context.fetch_add(count, 1)?, even);
            assert_eq!(context.wait_then_set(count, Compare::Greater, even, even + 2)?, even + 1);
        }
        context.set(self.owner.at(DONE), self.steps_done.into())?;
        Ok(context.flush()?)
    }

    /// Repeats `attempt` until it holds on the owner.
    fn eventually(&mut self, what: &str, attempt: impl Fn(&mut Self) -> Outcome<bool>) -> Outcome {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let holds = attempt(self)?;
            if self.job.gather(holds.into())?[OWNER] == 1 {
                return Ok(());
            }
            assert!(Instant::now() < deadline, "{what}: the service thread ran too often");
        }
    }

    /// Whether the service thread ran only for its timer and a few of the requests.
    fn streams_past_the_service_thread(&mut self, pastime: Pastime) -> Outcome<bool> {
        let (began, before) = (Instant::now(), service_switches()?);
        self.stream(LONG, pastime)?;
        let allowed = u128::from(LONG / 2) + 2 * began.elapsed().as_millis();
        Ok(service_switches()? - before <= allowed)
    }
}

/// How often this rank's service thread has left its core.
fn service_switches() -> Outcome<u128> {
    let status = fs::read_to_string(thread_named("tagwire-service")?.1.join("status"))?;
    let counts = status.lines().filter_map(|line| line.split_once("ctxt_switches:"));
    let switches = counts.map(|(_, count)| count.trim().parse::<u128>()).sum::<Result<_, _>>()?;
    assert!(switches > 0, "the kernel counts no switches");
    Ok(switches)
}

fn a_polling_owner_serves(run: &Run) -> Outcome {
    let mut stage = Stage::new(run)?;
    for (name, pastime) in POLLING {
        stage.eventually(name, |stage| stage.streams_past_the_service_thread(pastime))?;
    }
    Ok(stage.job.barrier()?)
}

fn the_progress_thread_serves(run: &Run) -> Outcome {
    let mut stage = Stage::new(run)?;
    stage
        .eventually("a progress thread", |stage| stage.streams_past_the_service_thread(SLEEPING))?;
    Ok(stage.job.barrier()?)
}

/// No barrier parts the streams, so requests are under way as the owner stops and starts.
fn an_owner_that_stops_polling_is_served(run: &Run) -> Outcome {
    let mut stage = Stage::new(run)?;
    for (_, pastime) in POLLING {
        stage.stream(SHORT, pastime)?;
        stage.stream(SHORT, SLEEPING)?;
    }
    Ok(stage.job.barrier()?)
}

fn the_service_thread_rests_once_requests_stop(run: &Run) -> Outcome {
    const SPAN: Duration = Duration::from_millis(200);
    let mut stage = Stage::new(run)?;
    stage.stream(SHORT, POLLING[0].1)?;
    stage.eventually("with no requests", |stage| {
        let (began, before) = (Instant::now(), service_switches()?);
        stage.job.poll_until(|| (began.elapsed() > SPAN).then_some(()))?;
        // Heartbeats remain.
        Ok(service_switches()? - before < 10)
    })?;
    stage.stream(SHORT, SLEEPING)?;
    Ok(stage.job.barrier()?)
}
