//! mlx5's direct path and masked atomics: when they are used, and that jobs work with and without them.

use tagwire::{Atomic, Engine, Integer, NicInfo, Settings, TargetCpu};

use super::atomics::mix_all_kinds;
use super::typed_atomics::Number;
use crate::case::{CPU_ATOMICS32, Case, DEFAULTS, NO_INLINE, Need, SHALLOW};
use crate::job::{Job, Memory, Peers};
use crate::outcome::Outcome;
use crate::pattern::{assert_holds, assert_same, pattern};
use crate::run::Run;
use crate::traffic::all_to_all;

pub fn cases() -> Vec<Vec<Case>> {
    let direct = |case: Case| case.needs(Need::DirectPath);
    vec![
        direct(Case::new(the_direct_path_is_taken)).under(&[
            DEFAULTS,
            NO_INLINE,
            SHALLOW,
            "inline_limit=500",
            "MLX5_SCATTER_TO_CQE=1",
            "MLX5_SCATTER_TO_CQE=0",
        ]),
        direct(Case::new(both_paths_work_together)).ranks(4).once(),
        direct(Case::new(a_failed_self_test_falls_back)).under(&FAULTS.map(|fault| fault.variable)),
        direct(Case::new(a_masked_atomic_is_one_request)).under(&[DEFAULTS, CPU_ATOMICS32]),
        direct(Case::new(one_rank_keeps_narrow_atomics_on_the_cpu)).ranks(4).once(),
        Case::new(one_node_keeps_the_cpu).needs(Need::OneNode).once(),
        Case::new(a_context_moves_between_threads).needs(Need::Device).once(),
    ]
}

/// A device or a library that is wrong, and what the engine should make of it.
#[derive(Clone, Copy)]
struct Fault {
    variable: &'static str,
    /// What fails its self-test, and a part of the cause.
    failed: &'static str,
    cause: &'static str,
}

const DIRECT: &str = "the direct path";
const ATOMICS: &str = "atomics";
const MASKED: &str = "masked atomics";

const FAULTS: [Fault; 7] = {
    const fn fault(variable: &'static str, failed: &'static str, cause: &'static str) -> Fault {
        Fault { variable, failed, cause }
    }
    [
        fault("MLX5_MODEL_FAULT=wrong-bytes", DIRECT, "a write's bytes came out wrong"),
        fault("MLX5_MODEL_FAULT=no-completions", DIRECT, "a completion did not come"),
        fault("MLX5_MODEL_FAULT=no-events", DIRECT, "an event did not come"),
        fault("MLX5_CQE_SIZE=128", DIRECT, "laid out a completion queue in a way"),
        fault("MLX5_MODEL_FAULT=swapped-atomics", ATOMICS, "the outcome of Add"),
        fault("MLX5_MODEL_FAULT=no-masked-atomics", MASKED, "local QP operation error"),
        fault("MLX5_MODEL_FAULT=ignored-masks", MASKED, "the outcome of Xor"),
    ]
};

fn nic(job: &Job) -> &NicInfo {
    job.engine.nic().expect("the job needs a device")
}

fn start_with(change: impl FnOnce(&mut Settings)) -> Outcome<Job> {
    let mut settings = Settings::from_env()?;
    change(&mut settings);
    Job::of(Engine::start_with(settings)?)
}

/// Data, tags, messages and every kind of atomic between all ranks, each verified.
fn work(job: &mut Job) -> Outcome {
    const LENGTHS: [usize; 9] = [0, 1, 8, 28, 29, 220, 221, 500, 5000];
    all_to_all(job, &LENGTHS)?;
    let (Peers { to, from }, mut queue) = (job.ring(), job.inbox.queue(0, LENGTHS.len())?);
    job.barrier()?;
    for length in LENGTHS {
        job.context.send(to, 0, &pattern((job.rank, length), length))?;
    }
    for length in LENGTHS {
        let bytes = job.poll_until(|| queue.try_receive().map(|it| it.bytes().to_vec()))?;
        assert_same(&bytes, &pattern((from, length), length), length);
    }
    mix_all_kinds(job, 5)
}

/// Other tests would pass on the portable path too, so a fault that a self-test catches shows only here.
fn the_direct_path_is_taken(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    assert_eq!((&nic(&job).direct_path, &nic(&job).masked_atomics), (&Ok(()), &Ok(())));
    assert!(nic(&job).self_test_failures.is_empty() && job.engine.uses_masked_atomics());
    assert_eq!((nic(&job).path(), job.engine.why_no_masked_atomics()), ("direct", None));
    work(&mut job)
}

fn both_paths_work_together(run: &Run) -> Outcome {
    let is_direct = run.rank().is_multiple_of(2);
    let mut job = start_with(|settings| settings.mlx5_direct = is_direct)?;
    let expected = match is_direct {
        true => (Ok(()), "another rank has none"),
        false => (Err("the setting `mlx5_direct` is off".into()), "they need the direct path"),
    };
    let why_not = job.engine.why_no_masked_atomics().expect("the job has no masked atomics");
    assert_eq!((nic(&job).direct_path.clone(), why_not), expected);
    assert!(nic(&job).self_test_failures.is_empty());
    assert!(job.engine.uses_nic_atomics() && !job.engine.uses_masked_atomics());
    work(&mut job)
}

fn a_failed_self_test_falls_back(run: &Run) -> Outcome {
    let is_set = |fault: &Fault| {
        std::env::vars().any(|(name, value)| format!("{name}={value}") == fault.variable)
    };
    let Fault { failed, cause, .. } = FAULTS.into_iter().find(is_set).ok_or("no fault is set")?;
    let mut job = Job::start(run)?;
    let NicInfo { direct_path, self_test_failures: failures, .. } = nic(&job);
    let is_as_expected = |failure: &str| failure.starts_with(failed) && failure.contains(cause);
    assert!(matches!(&failures[..], [only] if is_as_expected(only)), "{failures:?}");
    assert_eq!(direct_path.is_ok(), failed != DIRECT);
    assert_eq!(job.engine.uses_nic_atomics(), failed != ATOMICS);
    let why_not = job.engine.why_no_masked_atomics().expect("the job has no masked atomics");
    match failed {
        DIRECT => assert!(direct_path.as_ref().is_err_and(|why| why.contains(cause))),
        ATOMICS => assert_eq!(why_not, "the device's atomics are not in use"),
        _ => assert!(why_not.contains(cause), "{why_not}"),
    }
    work(&mut job)
}

/// To every rank: ourselves, our node and others.
fn a_masked_atomic_is_one_request(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let is_narrow_on_nic = job.engine.settings().nic_atomics32;
    assert_done_by_nic::<u64>(&mut job, true)?;
    assert_done_by_nic::<u32>(&mut job, is_narrow_on_nic)
}

fn one_rank_keeps_narrow_atomics_on_the_cpu(run: &Run) -> Outcome {
    let mut job = start_with(|settings| settings.nic_atomics32 = run.rank() != 1)?;
    assert_done_by_nic::<u64>(&mut job, true)?;
    assert_done_by_nic::<u32>(&mut job, false)?;
    mix_all_kinds(&mut job, 5)
}

fn one_node_keeps_the_cpu(_: &Run) -> Outcome {
    let mut job = start_with(|settings| settings.transport = tagwire::Transport::Auto)?;
    assert_eq!(job.engine.why_no_masked_atomics(), Some("the job needs no device"));
    assert!(!job.engine.uses_nic_atomics() && !job.engine.uses_masked_atomics());
    assert_done_by_nic::<u64>(&mut job, false)?;
    assert_done_by_nic::<u32>(&mut job, false)
}

/// Whether each atomic is a single work request that needs no CPU at its target.
fn assert_done_by_nic<T: Number + Integer>(job: &mut Job, expected: bool) -> Outcome {
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    for (rank, remote) in remotes.iter().enumerate() {
        let (word, value) = (remote.at(0).of::<T>(), T::of(5));
        let atomics = [
            Atomic::fetch(word),
            Atomic::fetch_add(word, value),
            Atomic::compare_swap(word, value, value),
            Atomic::swap(word, value),
            Atomic::fetch_and(word, value),
            Atomic::fetch_or(word, value),
            Atomic::fetch_xor(word, value),
        ];
        for (index, atomic) in atomics.into_iter().enumerate() {
            let cost = job.context.cost(atomic)?;
            let by_nic =
                (cost.requests, cost.may_repeat, cost.target_cpu) == (1, false, TargetCpu::Unused);
            assert_eq!(by_nic, expected, "atomic {index} of {} bytes to {rank}: {cost:?}", T::SIZE);
        }
    }
    Ok(job.barrier()?)
}

/// Nothing is flushed before a move, and no thread tells the engine of it.
fn a_context_moves_between_threads(run: &Run) -> Outcome {
    const LENGTHS: [usize; 3] = [8, 100, 1000];
    const PLACE: usize = 1000;
    const MOVES: usize = 12;
    let mut job = Job::start(run)?;
    let (Peers { to, from }, rank) = (job.ring(), job.rank);
    let (region, remotes) = job.expose(Memory::Vec, 8 + MOVES * LENGTHS.len() * PLACE)?;
    let pieces = |turn: usize| (turn * LENGTHS.len()..).map(|it| 8 + it * PLACE).zip(LENGTHS);
    for turn in 0..MOVES {
        let mut post = || {
            for (offset, length) in pieces(turn) {
                job.context.put(remotes[to].at(offset), &pattern((rank, offset), length))?;
            }
            job.context.add(remotes[to].at(0), 1)
        };
        match turn % 3 {
            0 => post()?,
            _ => std::thread::scope(|scope| scope.spawn(post).join().expect("it panicked"))?,
        }
    }
    job.settle()?;
    for (offset, length) in (0..MOVES).flat_map(pieces) {
        assert_holds(&region, offset, &pattern((from, offset), length), offset);
    }
    assert_eq!(region.load(0)?, MOVES as u64);
    Ok(())
}
