//! Huge pages, and the limit on locked memory.

use std::fs;

use rustix::process::{Resource, Rlimit, setrlimit};
use tagwire::{Engine, Error, Pages, Region, Settings, Solo, Transport};

use crate::case::{Case, Need};
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::{assert_holds, pattern};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let in_guest = |case: Case| case.ranks(1).needs(Need::Guest).needs(Need::Device);
    vec![
        in_guest(Case::new(regions_and_the_pool_get_huge_pages)).once(),
        in_guest(Case::new(too_few_huge_pages_fall_back)).once(),
        Case::new(the_locked_memory_limit).needs(Need::Device).once(),
        Case::new(unprivileged_ranks).once(),
    ]
}

const HUGE_PAGE: usize = 2 << 20;
const NR_HUGEPAGES: &str = "/proc/sys/vm/nr_hugepages";

/// Reserved huge pages. It holds the number to go back to.
struct Reservation(String);

impl Reservation {
    fn new(pages: usize) -> Outcome<Self> {
        let reservation = Self(fs::read_to_string(NR_HUGEPAGES)?);
        fs::write(NR_HUGEPAGES, pages.to_string())?;
        assert_eq!(fs::read_to_string(NR_HUGEPAGES)?.trim().parse(), Ok(pages));
        Ok(reservation)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        fs::write(NR_HUGEPAGES, &self.0).expect("it was writable before");
    }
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
    let _reservation = Reservation::new(8)?;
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
    let _reservation = Reservation::new(1)?;
    for mut job in [on_shared_memory()?, Job::start(run)?] {
        let too_large = job.region(Memory::Allocated, HUGE_PAGE + 1)?;
        // The attempt must have given back what it got. This leaves none for the pool.
        let fitting = job.region(Memory::Allocated, HUGE_PAGE)?;
        check(&mut job, &fitting, true)?;
        check(&mut job, &too_large, false)?;
    }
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

fn the_locked_memory_limit(run: &Run) -> Outcome {
    const LIMIT: u64 = 4 << 20;
    const TOO_MUCH: usize = 16 << 20;
    setrlimit(Resource::Memlock, Rlimit { current: Some(LIMIT), maximum: Some(LIMIT) })?;
    give_up_root();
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

/// The kernel denies these ranks a copy to each other, so the engine must find another path.
fn unprivileged_ranks(run: &Run) -> Outcome {
    give_up_root();
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    Job::start(run)?.greet(0)
}
