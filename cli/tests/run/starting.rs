//! What a rank is given, and which requests are refused.

use std::io::Write;
use std::process::Command;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::launch::{Launch, Outcome, TAGWIRE, launch};

fn run(arguments: &[&str]) -> Outcome {
    Launch::start(Command::new(TAGWIRE).arg("run").args(arguments)).finish()
}

#[test]
fn ranks_are_numbered() {
    launch("-n 3", "echo $TAGWIRE_RANK/$TAGWIRE_SIZE")
        .finish()
        .assert_printed(&["0/3", "1/3", "2/3"]);
}

#[test]
fn each_job_has_its_own_address_and_token() {
    let identity = || {
        let lines = launch("-n 2", "echo $TAGWIRE_ADDRESS $TAGWIRE_TOKEN").finish().lines;
        assert_eq!(lines[0], lines[1]);
        let (address, token) = lines[0].split_once(' ').unwrap();
        assert!(address.starts_with("@tagwire-") && !address.contains(token));
        assert!(token.len() == 32 && u128::from_str_radix(token, 16).is_ok());
        (address.to_owned(), token.to_owned())
    };
    let (first, second) = (identity(), identity());
    assert!(first.0 != second.0 && first.1 != second.1);
}

#[test]
fn np_is_accepted_among_other_options() {
    for options in ["-np 2", "--no-bind --grace 1s -np 2", "--grace=1s -np 2 --", "-n2"] {
        launch(options, "echo $TAGWIRE_SIZE").finish().assert_printed(&["2", "2"]);
    }
}

#[test]
fn the_programs_arguments_are_its_own() {
    run(&["-n", "1", "echo", "-np", "-n", "5", "--", "--help", "a  b"])
        .assert_printed(&["-np -n 5 -- --help a  b"]);
}

#[test]
fn output_streams_stay_apart() {
    let outcome = launch("-n 1", "echo out; echo error >&2").finish();
    assert_eq!(outcome.lines, ["out"]);
    assert_eq!(outcome.stderr, "error\n");
}

#[test]
fn only_rank_0_gets_the_input() {
    let mut job = launch("-n 2", "echo $TAGWIRE_RANK:$(cat)");
    assert_eq!(job.read_lines(1), ["1:"]);
    job.child.stdin.take().unwrap().write_all(b"hello").unwrap();
    job.finish().assert_printed(&["0:hello"]);
}

fn allowed_cores() -> Vec<usize> {
    let mask = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&core| mask.is_set(core)).collect()
}

const PRINT_CORES: &str = "echo $(grep Cpus_allowed_list /proc/self/status | cut -f2)";

#[test]
fn as_many_ranks_as_cores_get_one_each() {
    let mut cores: Vec<_> = allowed_cores().iter().map(usize::to_string).collect();
    cores.sort();
    assert_eq!(launch(&format!("-n {}", cores.len()), PRINT_CORES).finish().lines, cores);
}

#[test]
fn ranks_stay_within_the_launchers_mask() {
    let core = allowed_cores().pop().unwrap();
    let mut mask = CpuSet::new();
    mask.set(core);
    sched_setaffinity(None, &mask).unwrap();
    launch("-n 3", PRINT_CORES).finish().assert_printed(&[core.to_string().as_str(); 3]);
}

#[test]
fn unbound_ranks_keep_the_whole_mask() {
    let whole = Launch::start(Command::new("sh").args(["-c", PRINT_CORES])).finish().lines;
    launch("-n 2 --no-bind", PRINT_CORES).finish().assert_printed(&[whole[0].as_str(); 2]);
}

#[test]
fn a_program_that_cannot_start_is_named_once() {
    let missing = run(&["-n", "4", "./no-such-program"]);
    missing.assert_failed(127, "cannot start './no-such-program'");
    assert_eq!(missing.stderr.lines().count(), 1);
    run(&["-n", "2", "/dev/null"]).assert_failed(126, "cannot start '/dev/null'");
}

#[test]
fn bad_command_lines_are_refused() {
    for ranks in ["0", "-1", "4097", "99999999999999999999999", "two"] {
        run(&["-n", ranks, "true"]).assert_failed(2, "1 to 4096 ranks");
    }
    run(&["-n", "2"]).assert_failed(2, "<PROGRAM>");
    run(&["true"]).assert_failed(2, "--ranks");
    run(&["-n", "2", "--grace", "soon", "true"]).assert_failed(2, "--grace");
}
