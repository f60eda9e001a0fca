//! Huge pages, and a system that is short of memory or grants few rights.

use std::fs;

use rustix::process::{Resource, Rlimit, setrlimit};
use tagwire::{Engine, Error, Pages, Region, Settings, Solo, Transport};

use crate::case::{Case, Need};
use crate::guest;
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let in_guest = |case: Case| case.ranks(1).needs(Need::Guest).needs(Need::Device);
    let pinning = |case: Case| case.needs(Need::Device).needs(Need::Pinning);
    vec![
        in_guest(Case::new(regions_and_the_pool_get_huge_pages)).once(),
        in_guest(Case::new(too_few_huge_pages_fall_back)).once(),
        Case::new(a_tiny_dev_shm).needs(Need::Guest).needs(Need::FullOnTwoNodes).once(),
        pinning(Case::new(the_locked_memory_limit)).once(),
        pinning(Case::new(one_rank_may_lock_only_64_kib).ranks(2)).once(),
        Case::new(unprivileged_ranks).needs(Need::UntraceableRanks).once(),
    ]
}

const HUGE_PAGE: usize = 2 << 20;

pub fn reserve_huge_pages(pages: usize) -> Outcome {
    const FILE: &str = "/proc/sys/vm/nr_hugepages";
    let before = fs::read_to_string(FILE)?;
    guest::change(&format!("echo {pages} >{FILE}"), &format!("echo {} >{FILE}", before.trim()))?;
    assert_eq!(fs::read_to_string(FILE)?.trim().parse(), Ok(pages));
    Ok(())
}

/// The addresses of the mappings that the kernel backs with reserved huge pages.
fn huge_mappings() -> Outcome<Vec<std::ops::Range<usize>>> {
    let (mut mappings, mut current) = (Vec::new(), 0..0);
    for line in fs::read_to_string("/proc/self/smaps")?.lines() {
        let mut words = line.split_whitespace();
        let first = words.next().unwrap_or_default();
        if let Some((start, end)) = first.split_once('-') {
            current = usize::from_str_radix(start, 16)?..usize::from_str_radix(end, 16)?;
        } else if first == "KernelPageSize:" && words.next() == Some("2048") {
            mappings.push(current.clone());
        }
    }
    Ok(mappings)
}

fn huge_bytes() -> Outcome<usize> {
    Ok(huge_mappings()?.iter().map(ExactSizeIterator::len).sum())
}

/// A job of one rank whose allocated regions are shared memory.
fn on_shared_memory() -> Outcome<Job> {
    let mut settings = Settings::from_env()?;
    settings.transport = Transport::Shm;
    Job::of(Engine::join(&mut Solo, settings)?)
}

/// Checks the kind of page, and that a put of borrowed bytes reaches all of the region.
fn check(job: &mut Job, region: &Region, is_huge: bool) -> Outcome {
    let address = region.as_ptr().addr().get();
    assert_eq!(huge_mappings()?.iter().any(|mapping| mapping.contains(&address)), is_huge);
    assert_eq!(region.pages() == Pages::Huge, is_huge);
    let (own, bytes) = (job.engine.import(region.handle())?, pattern(address, region.len()));
    job.context.put(own.at(0), &bytes)?;
    job.context.flush()?;
    assert_holds(region, 0, &bytes, region);
    Ok(())
}

fn regions_and_the_pool_get_huge_pages(run: &Run) -> Outcome {
    reserve_huge_pages(8)?;
    let mut job = on_shared_memory()?;
    for memory in [Memory::Allocated, Memory::Private] {
        let region = job.region(memory, HUGE_PAGE + 1)?;
        check(&mut job, &region, true)?;
    }
    drop(job);
    assert_eq!(huge_bytes()?, 0);

    let mut job = Job::start(run)?;
    let region = job.region(Memory::Private, HUGE_PAGE)?;
    check(&mut job, &region, true)?;
    let (pool, all) = (job.engine.settings().pool_size, huge_bytes()?);
    // The put went through the context's pool, which goes with the context.
    drop(job.context);
    assert_eq!((all, huge_bytes()?), (HUGE_PAGE + pool, HUGE_PAGE));
    Ok(())
}

fn too_few_huge_pages_fall_back(run: &Run) -> Outcome {
    reserve_huge_pages(1)?;
    for mut job in [on_shared_memory()?, Job::start(run)?] {
        let too_large = job.region(Memory::Allocated, HUGE_PAGE + 1)?;
        // The attempt must have given back what it got. This leaves none for the pool.
        let fitting = job.region(Memory::Allocated, HUGE_PAGE)?;
        check(&mut job, &fitting, true)?;
        check(&mut job, &too_large, false)?;
    }
    Ok(())
}

fn a_tiny_dev_shm(run: &Run) -> Outcome {
    const LENGTH: usize = 8 << 20;
    if run.is_first_on_node() {
        guest::change("mount -t tmpfs -o size=1m tmpfs /dev/shm", "umount /dev/shm")?;
    }
    let mut settings = Settings::from_env()?;
    settings.transport = Transport::Auto;
    let mut job = Job::of(Engine::start_with(settings)?)?;
    let (region, remotes) = job.expose(Memory::Allocated, LENGTH)?;
    let neighbour = job.rank ^ 1;
    assert_eq!(job.engine.transport_to(neighbour)?, Transport::Shm);
    job.context.put(remotes[neighbour].at(0), &pattern(job.rank, LENGTH))?;
    job.settle()?;
    assert_holds(&region, 0, &pattern(neighbour, LENGTH), neighbour);
    Ok(())
}

/// Root may exceed the limit, and may copy from any process.
#[allow(unsafe_code)]
fn give_up_root() {
    const NOBODY: libc::uid_t = 65_534;
    if rustix::process::geteuid().is_root() {
        // SAFETY: it takes no pointer, and glibc applies it to every thread.
        assert_eq!(unsafe { libc::setuid(NOBODY) }, 0);
    }
}

const TOO_MUCH: usize = 16 << 20;

fn limit_locked_memory(bytes: u64) -> Outcome {
    setrlimit(Resource::Memlock, Rlimit { current: Some(bytes), maximum: Some(bytes) })?;
    give_up_root();
    Ok(())
}

fn the_locked_memory_limit(run: &Run) -> Outcome {
    const LIMIT: u64 = 4 << 20;
    limit_locked_memory(LIMIT)?;
    let mut job = Job::start(run)?;
    assert_fails!(
        job.engine.allocate(TOO_MUCH),
        error @ Error::LockedMemory { needed: TOO_MUCH, limit: LIMIT }
            if error.to_string().contains("ulimit -l"),
    );
    let refusal = job.engine.register(vec![7; TOO_MUCH], Default::default()).err();
    assert!(refusal.is_some_and(|refusal| refusal.value == vec![7; TOO_MUCH]));
    job.greet(0)
}

/// How far a rank gets on so little depends on the device, but its peer must hear of the end.
fn one_rank_may_lock_only_64_kib(run: &Run) -> Outcome {
    const LIMIT: u64 = 64 << 10;
    if run.rank() == 1 {
        limit_locked_memory(LIMIT)?;
    }
    let outcome = Engine::start().and_then(|engine| {
        let region = engine.register(vec![0; TOO_MUCH], Default::default())?;
        engine.exchange(&region, ())
    });
    let message = outcome.err().ok_or("the limit had no effect")?.to_string();
    let facts =
        if run.rank() == 1 { &["cannot pin", "65536", "ulimit -l"][..] } else { &["rank 1"] };
    assert!(facts.iter().all(|fact| message.contains(fact)), "{message}");
    Ok(())
}

/// The kernel denies these ranks a copy to each other, so the engine must find another path.
fn unprivileged_ranks(run: &Run) -> Outcome {
    give_up_root();
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    let mut job = Job::start(run)?;
    let neighbour = job.gather(std::process::id().into())?[job.rank ^ 1];
    let denial = fs::File::open(format!("/proc/{neighbour}/mem")).err().map(|error| error.kind());
    assert_eq!(denial, Some(std::io::ErrorKind::PermissionDenied));
    job.greet(0)
}
