//! A job that is killed outright leaves nothing behind.
//!
//! The one rank forks the job and watches. Only in a guest is nothing else changing the machine.

use std::fs;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{WaitOptions, getpid, set_child_subreaper, wait};
use tagwire::{Engine, Rank, Settings, Transport};

use super::pages::reserve_huge_pages;
use crate::case::{Case, Need};
use crate::child::{self, kill_self};
use crate::guest;
use crate::job::{Job, Memory};
use crate::meddler::{GREETINGS, Meddler, REPORTS};
use crate::outcome::Outcome;
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let in_guest = |case: Case| case.ranks(1).needs(Need::Guest).once();
    vec![in_guest(Case::new(killed_during_start_up)), in_guest(Case::new(killed_during_traffic))]
}

const SIZE: usize = 2;

/// All that could outlive a process.
fn inventory() -> Outcome<Vec<String>> {
    let mut found = vec![guest::shell("rdma resource; ss --no-header --listening --tcp --unix")?];
    // The guest keeps every file that it creates in one of these three.
    for place in ["/", "/dev", "/dev/shm"] {
        found.push(format!("{} free inodes in {place}", rustix::fs::statvfs(place)?.f_ffree));
    }
    found.push(fs::read_to_string("/proc/sysvipc/shm")?);
    let memory = fs::read_to_string("/proc/meminfo")?;
    found.extend(memory.lines().filter(|line| line.starts_with("HugePages_")).map(String::from));
    Ok(found)
}

fn assert_leaves_nothing(rank: impl Fn(Rank, Transport) -> Outcome) -> Outcome {
    // Whatever the job leaves running becomes our child.
    set_child_subreaper(Some(getpid()))?;
    let before = inventory()?;
    for transport in [Transport::Shm, Transport::Verbs] {
        let children: Vec<_> = (0..SIZE).map(|n| child::spawn(|| rank(n, transport))).collect();
        for child in children {
            assert_eq!(child::wait_for(child)?.terminating_signal(), Some(libc::SIGKILL));
        }
        assert_eq!(wait(WaitOptions::NOHANG).err(), Some(Errno::CHILD), "a process remains");
        // The kernel frees some of it in the background.
        let started = Instant::now();
        while inventory()? != before && started.elapsed() < Duration::from_secs(5) {}
        assert_eq!(inventory()?, before, "{transport:?}");
    }
    Ok(())
}

fn start(
    rank: Rank,
    transport: Transport,
    meddle: impl FnMut(usize, &mut [u8]),
) -> Outcome<Engine> {
    let mut settings = Settings::from_env()?;
    settings.transport = transport;
    Ok(Engine::join(&mut Meddler::meet(rank, SIZE, meddle)?, settings)?)
}

fn killed_during_start_up(_: &Run) -> Outcome {
    [GREETINGS, REPORTS].into_iter().try_for_each(|last| {
        assert_leaves_nothing(|rank, transport| {
            let meddle = |exchange, _: &mut [u8]| {
                if exchange == last {
                    kill_self()
                }
            };
            start(rank, transport, meddle).map(drop)
        })
    })
}

/// Rank 1 dies with puts under way both ways, and rank 0 as soon as one of its own fails.
fn killed_during_traffic(_: &Run) -> Outcome {
    const LENGTH: usize = 2 << 20;
    reserve_huge_pages(8)?;
    assert_leaves_nothing(|rank, transport| {
        let mut job = Job::of(start(rank, transport, |_, _| {})?)?;
        let _arrivals = job.inbox.counter(0)?;
        job.greet(0)?;
        let (_region, remotes) = job.expose(Memory::Allocated, LENGTH)?;
        let mut put = || job.context.tagged_put(remotes[1 - rank].at(0), &[1; 50_000], 0, 0);
        match rank {
            0 => while put().is_ok() {},
            _ => (0..20).try_for_each(|_| put())?,
        }
        kill_self()
    })
}
