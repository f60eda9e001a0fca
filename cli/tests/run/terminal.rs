//! A job in the foreground of a pseudo-terminal.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use crate::launch::{Launch, TAGWIRE, with_job};

/// Returns the job and its keyboard.
fn launch_on_terminal(options: &str, script: &str) -> (Launch, File) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let keyboard = openpt(flags).unwrap();
    unlockpt(&keyboard).unwrap();
    let mut command = Command::new("setsid");
    command.args(["--ctty", "env", "--default-signal", TAGWIRE]);
    command.stdin(ioctl_tiocgptpeer(&keyboard, flags).unwrap());
    (Launch::start(with_job(&mut command, options, script)), keyboard.into())
}

#[test]
fn rank_0_reads_the_terminal() {
    let script = "if [ -t 0 ]; then read line; echo $TAGWIRE_RANK:$line; fi";
    let (job, mut keyboard) = launch_on_terminal("-n 2", script);
    keyboard.write_all(b"hello\n").unwrap();
    job.finish().assert_printed(&["0:hello"]);
}

#[test]
fn ctrl_c_reaches_each_rank_once() {
    // `wait` returns after each trap, so a second SIGINT within the grace would print again.
    let script = "trap 'echo caught' INT; sleep 100 & echo; wait; wait; wait";
    let (job, mut keyboard) = launch_on_terminal("-n 2 --grace 1s", script);
    job.read_lines(2);
    keyboard.write_all(b"\x03").unwrap();
    let outcome = job.finish();
    outcome.assert_failed(130, "ending the job on SIGINT");
    assert_eq!(outcome.lines, ["caught", "caught"]);
}

#[test]
fn closing_the_terminal_ends_the_job() {
    let (job, keyboard) = launch_on_terminal("-n 2", "echo; sleep 100");
    job.read_lines(2);
    drop(keyboard);
    job.finish().assert_failed(129, "ending the job on SIGHUP");
}
