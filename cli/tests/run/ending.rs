//! Failures and signals. A grace of an hour shows that nothing waits for it needlessly.

use std::io::Write;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::launch::{Launch, TAGWIRE, launch, with_job};

/// Starts two ranks, of which rank 0 exits with status 3 once rank 1 has printed a line.
fn fail_beside(grace: &str, rank_1: &str) -> Launch {
    let script = format!("if [ $TAGWIRE_RANK = 0 ]; then read go; exit 3; fi; {rank_1}");
    let mut job = launch(&format!("-n 2 --grace {grace}"), &script);
    job.read_lines(1);
    drop(job.child.stdin.take());
    job
}

#[test]
fn a_killed_rank_is_named_with_its_signal() {
    launch("-n 3 --grace 1h", "[ $TAGWIRE_RANK != 2 ] || kill -KILL $$")
        .finish()
        .assert_failed(137, "rank 2 was killed by SIGKILL");
}

#[test]
fn survivors_may_report_and_the_first_failure_counts() {
    let script = "
        if [ $TAGWIRE_RANK = 1 ]; then echo $$; exit 3; fi
        read peer
        while [ -e /proc/$peer ]; do sleep 0.01; done
        echo my peer died; exit 4";
    let mut job = launch("-n 2 --grace 1h", script);
    let peer = job.read_lines(1).remove(0);
    writeln!(job.child.stdin.take().unwrap(), "{peer}").unwrap();
    let outcome = job.finish();
    outcome.assert_failed(3, "rank 1 exited with status 3\ntagwire: rank 0 exited with status 4");
    assert_eq!(outcome.lines, ["my peer died"]);
}

#[test]
fn a_survivor_that_lingers_gets_sigterm() {
    let outcome = fail_beside("1s", "trap 'echo term; exit' TERM; sleep 100 & echo; wait").finish();
    outcome.assert_failed(3, "sending SIGTERM to rank 1");
    assert_eq!(outcome.lines, ["term"]);
}

#[test]
fn processes_that_ignore_sigterm_are_killed_in_any_session() {
    fail_beside("50ms", "trap '' TERM; (setsid sleep 100 &); echo; sleep 100")
        .finish()
        .assert_failed(3, "sending SIGKILL");
}

#[test]
fn success_leaves_no_process_either() {
    launch("-n 2 --grace 1h", "sleep 100 & setsid sleep 100 &").finish().assert_printed(&[]);
}

#[test]
fn signals_are_passed_on() {
    for (signal, name) in [(Signal::INT, "INT"), (Signal::TERM, "TERM"), (Signal::HUP, "HUP")] {
        let script = format!("trap 'echo caught; exit' {name}; sleep 100 & echo; wait");
        // The tests themselves may be running under nohup.
        let mut command = Command::new("env");
        command.args(["--default-signal", TAGWIRE]);
        let job = Launch::start(with_job(&mut command, "-n 2 --grace 5s", &script));
        job.read_lines(2);
        job.signal(signal);
        let outcome = job.finish();
        outcome.assert_failed(128 + signal.as_raw(), &format!("ending the job on SIG{name}"));
        assert_eq!(outcome.lines, ["caught", "caught"]);
    }
}

#[test]
fn ignoring_a_signal_does_not_keep_the_job_alive() {
    let job = launch("-n 2 --grace 50ms", "trap '' INT TERM; echo; sleep 100");
    job.read_lines(2);
    job.signal(Signal::INT);
    job.finish().assert_failed(130, "sending SIGKILL");
}

#[test]
fn nohup_is_respected() {
    let mut command = Command::new("nohup");
    command.arg(TAGWIRE).stdin(Stdio::piped());
    let script = "echo; read go; kill -HUP $$ $PPID; echo alive";
    let mut job = Launch::start(with_job(&mut command, "-n 1", script));
    job.read_lines(1);
    job.signal(Signal::HUP);
    drop(job.child.stdin.take());
    job.finish().assert_printed(&["alive"]);
}

#[test]
fn a_killed_launcher_takes_ranks_and_their_descendants_along() {
    let job = launch("-n 2 --grace 1h", "trap '' TERM; setsid sleep 100 & echo; sleep 100");
    job.read_lines(2);
    job.signal(Signal::KILL);
    assert_eq!(job.finish().stderr, "tagwire: the launcher is gone; killing the job\n");
}

#[test]
fn a_killed_supervisor_takes_the_ranks_along() {
    let job = launch("-n 2", "echo $PPID; exec sleep 100");
    let supervisor = Pid::from_raw(job.read_lines(2)[0].parse().unwrap()).unwrap();
    kill_process(supervisor, Signal::KILL).unwrap();
    job.finish().assert_failed(137, "supervisor was killed by SIGKILL");
}
