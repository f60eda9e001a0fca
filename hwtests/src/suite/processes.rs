//! The engine as a guest in its process: forks, threads, descriptors and cores.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tagwire::{Compare, Engine, Error, MAX_MESSAGE, Message, Settings, Signal, Solo};

use super::departures::{DEATH_IS_KNOWN_WITHIN, die};
use crate::case::{Case, DEFAULTS, SERVICE_COPY, SLEEP, SPIN};
use crate::child::{fork, wait_for};
use crate::job::{Job, Memory, Peers};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(a_child_leaves_lent_messages_alone).once(),
        Case::new(fork_and_spawn_during_traffic).under(&[DEFAULTS, SERVICE_COPY, SLEEP]),
        Case::new(a_child_does_not_hide_a_death).ranks(2).killing(1).once(),
        Case::new(several_engines).once(),
        Case::new(engines_leak_nothing).ranks(1).slow().under(&[DEFAULTS, SLEEP]),
        Case::new(contexts_leak_nothing).ranks(2).slow().under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(only_the_progress_thread_is_pinned).under(&[SPIN]),
        Case::new(ranks_on_one_core_advance).under(&[SPIN]),
        Case::new(idle_threads_sleep).under(&[SLEEP]),
    ]
}

fn a_child_leaves_lent_messages_alone(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (mut letters, arrived) = (job.inbox.queue(0, 8)?, job.inbox.counter(1)?);
    let letter = |number: usize| pattern(number, MAX_MESSAGE);
    (0..3).try_for_each(|number| job.context.send(job.rank, 0, &letter(number)))?;
    job.context.send(job.rank, 1, &[])?;
    arrived.wait(1, &mut job.context)?;
    let first = letters.receive(())?;
    let Some(child) = fork() else { return Ok(()) };
    assert_eq!(wait_for(child)?.exit_status(), Some(0));
    job.context.progress()?;
    // The ring is still full of them.
    assert_fails!(job.context.try_post(Message::new(job.rank, 1, &letter(3))), Error::WouldBlock);
    assert_eq!(first.bytes(), letter(0));
    Ok(job.barrier()?)
}

fn fork_and_spawn_during_traffic(run: &Run) -> Outcome {
    const LENGTH: usize = 50_000;
    let mut job = Job::start(run)?;
    let Peers { to, from } = job.ring();
    for memory in Memory::ALL {
        let (region, remotes) = job.expose(memory, 8 + LENGTH)?;
        let far = &remotes[to];
        for round in 1..=2 {
            let bytes = pattern((job.rank, round), LENGTH);
            job.context.put_signal(far.at(8), &bytes, Signal::add(far.at(0), 1))?;
            if round == 1 {
                let Some(child) = fork() else {
                    assert_fails!(job.context.put(far.at(8), &[0; 8]), Error::Forked);
                    assert_fails!(job.barrier(), Error::Forked);
                    // Drops everything, and exits with 0.
                    return Ok(());
                };
                assert_eq!(wait_for(child)?.exit_status(), Some(0));
            } else {
                assert!(Command::new("true").status()?.success());
            }
            region.wait_until(0, Compare::Equal, round, &mut job.context)?;
            assert_holds(&region, 8, &pattern((from, round), LENGTH), (memory, round));
            // If the fork had left the NIC with the old page, this would part it from ours.
            region.write(8, &[0; LENGTH])?;
            job.settle()?;
        }
    }
    Ok(())
}

fn a_child_does_not_hide_a_death(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, _remotes) = job.expose(Memory::Allocated, 8)?;
    if job.rank == 1 {
        if fork().is_none() {
            // Holds every descriptor, until the harness kills it.
            std::thread::sleep(2 * DEATH_IS_KNOWN_WITHIN);
        }
        return die();
    }
    let outcome = region.wait_until(0, Compare::Equal, 1, DEATH_IS_KNOWN_WITHIN);
    assert_fails!(outcome, Error::PeerDead { rank: 1 });
    Ok(())
}

fn several_engines(run: &Run) -> Outcome {
    let mut jobs = vec![Job::start(run)?, Job::start(run)?];
    jobs.push(Job::of(Engine::join(&mut Solo, Settings::from_env()?)?)?);
    while !jobs.is_empty() {
        let seed = jobs.len();
        jobs.iter_mut().try_for_each(|job| job.greet(seed))?;
        jobs.remove(0);
    }
    Ok(())
}

/// Descriptors, threads, shared mappings and pinned KiB.
fn holdings() -> Outcome<[usize; 4]> {
    let entries = |path| fs::read_dir(path).map(Iterator::count);
    let (maps, status) =
        (fs::read_to_string("/proc/self/maps")?, fs::read_to_string("/proc/self/status")?);
    let shared = maps.lines().filter(|line| line.contains(" rw-s ")).count();
    let pinned = status.lines().find_map(|line| line.strip_prefix("VmPin:")?.strip_suffix("kB"));
    let pinned = pinned.ok_or("the kernel reports no VmPin")?.trim().parse()?;
    Ok([entries("/proc/self/fd")?, entries("/proc/self/task")?, shared, pinned])
}

/// The far end of a connection goes a little after its context, and a thread after its join.
fn assert_returns_to(before: [usize; 4], mut poll: impl FnMut() -> tagwire::Result<()>) -> Outcome {
    let started = Instant::now();
    loop {
        let now = holdings()?;
        if now.iter().zip(before).all(|(&now, before)| now <= before) {
            return Ok(());
        }
        assert!(
            started.elapsed() < Duration::from_secs(5),
            "descriptors, threads, shared mappings and pinned KiB grew from {before:?} to {now:?}"
        );
        poll()?;
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn engines_leak_nothing(run: &Run) -> Outcome {
    let before = holdings()?;
    for round in 0..run.repeats("engines") {
        let mut job = Job::start(run)?;
        // A handler that owns a region makes a cycle, which leaving must break.
        let region = job.engine.allocate(8)?;
        job.inbox.handler(0, move |_, _| assert!(!region.is_empty()))?;
        job.greet(round)?;
    }
    assert_returns_to(before, || Ok(()))
}

fn contexts_leak_nothing(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let _arrivals = job.inbox.counter(0)?;
    // Completion-queue space keeps its high-water mark, so set that above what the loop needs.
    let mut several = Vec::new();
    for round in 0..4 {
        several.push(std::mem::replace(&mut job.context, job.engine.context()?));
        job.greet(round)?;
    }
    drop(several);
    job.barrier()?;
    for _ in 0..30 {
        job.poll()?;
        std::thread::sleep(Duration::from_millis(10));
    }
    let before = holdings()?;
    job.barrier()?;
    for round in 0..run.repeats("contexts") {
        job.context = job.engine.context()?;
        job.greet(round)?;
    }
    assert_returns_to(before, || job.poll())?;
    Ok(job.barrier()?)
}

/// The kernel keeps 15 bytes of a thread's name.
pub(super) fn thread_named(name: &str) -> Outcome<(Pid, PathBuf)> {
    for entry in fs::read_dir("/proc/self/task")? {
        let entry = entry?;
        if fs::read_to_string(entry.path().join("comm"))?.trim() == &name[..name.len().min(15)] {
            let id = entry.file_name().to_string_lossy().parse()?;
            return Ok((Pid::from_raw(id).ok_or("a thread with no id")?, entry.path()));
        }
    }
    Err(format!("no thread is named {name}").into())
}

pub(super) fn cores(thread: Option<Pid>) -> Outcome<Vec<usize>> {
    let set = sched_getaffinity(thread)?;
    Ok((0..CpuSet::MAX_CPU).filter(|&core| set.is_set(core)).collect())
}

fn only_the_progress_thread_is_pinned(run: &Run) -> Outcome {
    let before = cores(None)?;
    let mut job = Job::start(run)?;
    job.greet(0)?;
    assert_eq!(cores(None)?, before);
    assert_eq!(cores(Some(thread_named("tagwire-progress")?.0))?, before[before.len() - 1..]);
    drop(job);
    assert_eq!(cores(None)?, before);
    Ok(())
}

fn ranks_on_one_core_advance(run: &Run) -> Outcome {
    let (core, mut set) = (cores(None)?[0], CpuSet::new());
    set.set(core);
    sched_setaffinity(None, &set)?;
    let mut job = Job::start(run)?;
    (0..5).try_for_each(|round| job.greet(round))?;
    assert_eq!(cores(None)?, [core]);
    assert_eq!(cores(Some(thread_named("tagwire-progress")?.0))?, [core]);
    Ok(())
}

/// Samples each thread's state, which unlike CPU time means the same on an emulated machine.
fn idle_threads_sleep(run: &Run) -> Outcome {
    const SAMPLES: usize = 50;
    let mut job = Job::start(run)?;
    let _arrivals = job.inbox.counter(0)?;
    job.greet(0)?;
    std::thread::sleep(Duration::from_millis(200));
    for name in ["tagwire-service", "tagwire-progress"] {
        let (status, mut asleep) = (thread_named(name)?.1.join("status"), 0);
        for _ in 0..SAMPLES {
            std::thread::sleep(Duration::from_millis(5));
            asleep += usize::from(fs::read_to_string(&status)?.contains("State:\tS"));
        }
        assert!(asleep > SAMPLES / 2, "{name} was asleep in {asleep} of {SAMPLES} samples");
    }
    Ok(job.barrier()?)
}
