//! Ctrl-C and SIGTERM keep what was measured, and the progress bar on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use super::{Folder, assert_has, plot};
use crate::launch::{Launch, Outcome, TAGWIRE};

/// A thousand rows of at least 50 ms, so that it is still running when it is signalled.
fn long_run() -> String {
    let sizes: Vec<_> = (1..=1000).map(|size| size.to_string()).collect();
    let outputs = "--json --save a.jsonl --plot a.svg --min-rate 0";
    format!("get --mode rate --sizes {} {outputs}", sizes.join(","))
}

/// `outcome` lacks the first row, which was read before the signal.
#[track_caller]
fn assert_kept(folder: &Folder, outcome: &Outcome) {
    outcome.assert_failed(130, "so no threshold is passed");
    let rows = folder.rows("a.jsonl");
    assert_eq!(rows.len(), outcome.lines.len() + 1);
    for (row, number) in rows.iter().zip(1..) {
        assert!(row["verified"] == true && row["interrupted"] == (number == rows.len()), "{row}");
    }
    assert_has(&plot::text_of(&folder.read("a.svg")), &["INTERRUPTED", "Bandwidth"]);
    folder.bench("show a.jsonl --min-rate 0").assert_failed(3, "was interrupted");
}

/// Runs a shell command whose `$0` is tagwire, in the foreground of a new terminal.
fn on_terminal(folder: &Folder, script: &str) -> (Launch, File) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let terminal = openpt(flags).unwrap();
    unlockpt(&terminal).unwrap();
    let mut command = Command::new("setsid");
    command.args(["--ctty", "env", "--default-signal", "TERM=xterm", "TAGWIRE_TRANSPORT=shm"]);
    command.args(["sh", "-c", script, TAGWIRE]).current_dir(&folder.0);
    command.stdin(ioctl_tiocgptpeer(&terminal, flags).unwrap());
    (Launch::start(&mut command), terminal.into())
}

#[test]
fn a_signal_to_the_launcher_keeps_the_rows() {
    for (signal, ranks) in [(Signal::INT, 2), (Signal::TERM, 4)] {
        let folder = Folder::new();
        let run = Launch::start(&mut folder.command(&format!("{} --ranks {ranks}", long_run())));
        run.read_lines(1);
        run.signal(signal);
        let outcome = run.finish();
        assert_kept(&folder, &outcome);
        assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
    }
}

#[test]
fn the_running_row_keeps_what_it_has() {
    let folder = Folder::new();
    let work = "bench get --mode latency --sizes 8 --duration 1h --save a.jsonl";
    let (run, mut terminal) = on_terminal(&folder, &format!("exec \"$0\" {work} 3>&1 >&0 2>&0"));
    let mut screen = terminal.try_clone().unwrap();
    let (sender, drawn) = mpsc::channel();
    thread::spawn(move || while screen.read(&mut [0; 256]).is_ok() && sender.send(()).is_ok() {});
    // The bar shows that the row has begun.
    drawn.recv_timeout(Duration::from_secs(20)).unwrap();
    terminal.write_all(b"\x03").unwrap();
    assert_eq!(run.finish().code, Some(130));
    let [row] = &folder.rows("a.jsonl")[..] else { panic!("not one row") };
    assert!(
        row["interrupted"] == true && row["iterations"] != 0 && row["median_ns"].is_f64(),
        "{row}"
    );
}

#[test]
fn ctrl_c_keeps_the_rows() {
    let folder = Folder::new();
    let (run, mut keyboard) = on_terminal(&folder, &format!("exec \"$0\" bench {}", long_run()));
    run.read_lines(1);
    keyboard.write_all(b"\x03").unwrap();
    assert_kept(&folder, &run.finish());
}

#[test]
fn a_second_ctrl_c_ends_a_run_that_is_stuck() {
    // The plot goes to a pipe that is full, and that nobody reads.
    let stuck = "mkfifo a.svg; exec 3<>a.svg; dd if=/dev/zero of=a.svg oflag=nonblock 2>/dev/null";
    let address = format!("@tagwire-bench-test-{}-stuck", std::process::id());
    for side in [String::new(), format!("--connect {address}")] {
        let folder = Folder::new();
        let mut listen = folder.command(&format!("--listen {address}"));
        let _listener = (!side.is_empty()).then(|| Launch::start(listen.env("TAGWIRE_TOKEN", "t")));
        let script = format!("{stuck}; TAGWIRE_TOKEN=t exec \"$0\" bench {} {side}", long_run());
        let (run, mut keyboard) = on_terminal(&folder, &script);
        run.read_lines(1);
        keyboard.write_all(b"\x03").unwrap();
        while !run.read_lines(1)[0].contains("\"interrupted\":true") {}
        // Two signals that are pending together would be one.
        thread::sleep(Duration::from_secs(1));
        keyboard.write_all(b"\x03").unwrap();
        assert_eq!(run.finish().code, Some(130));
    }
}

#[test]
fn either_side_can_interrupt() {
    for is_listener in [false, true] {
        let folder = Folder::new();
        let address = format!("@tagwire-bench-test-{}-stop-{is_listener}", std::process::id());
        let start = |flags| Launch::start(folder.command(flags).env("TAGWIRE_TOKEN", "t"));
        let flags = [format!("--listen {address}"), format!("{} --connect {address}", long_run())];
        let (listener, connector) = (start(&flags[0]), start(&flags[1]));
        connector.read_lines(1);
        if is_listener { &listener } else { &connector }.signal(Signal::INT);
        assert_kept(&folder, &connector.finish());
        assert_eq!(listener.finish().code, Some(if is_listener { 130 } else { 0 }));
    }
}

#[test]
fn a_terminal_gets_a_bar_which_is_wiped_and_stays_out_of_the_output() {
    let folder = Folder::new();
    let script = "\"$0\" bench put --sizes 8 --iterations 3 --json >a.jsonl 2>&0";
    let (run, mut terminal) = on_terminal(&folder, script);
    let screen = thread::spawn(move || {
        let mut screen = Vec::new();
        // It ends in an error, when the last process has closed the other end.
        let _ = terminal.read_to_end(&mut screen);
        String::from_utf8(screen).unwrap()
    });
    assert_eq!(run.finish().code, Some(0));
    let screen = screen.join().unwrap();
    assert!(screen.contains("row 1 of 2 [") && screen.ends_with("\x1b[2K"), "{screen:?}");
    assert_eq!(folder.rows("a.jsonl").len(), 2);
}
