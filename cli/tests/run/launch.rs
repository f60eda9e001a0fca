//! A running launcher, with a deadline on everything that is asked of it.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

pub const TAGWIRE: &str = env!("CARGO_BIN_EXE_tagwire");

/// Well under the `sleep 100` that stands for a rank that never ends.
const DEADLINE: Duration = Duration::from_secs(20);

pub struct Launch {
    pub child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

pub struct Outcome {
    pub code: Option<i32>,
    /// Sorted, since ranks print in any order.
    pub lines: Vec<String>,
    pub stderr: String,
}

/// Starts `tagwire run OPTIONS sh -c SCRIPT`.
pub fn launch(options: &str, script: &str) -> Launch {
    Launch::start(with_job(&mut Command::new(TAGWIRE), options, script).stdin(Stdio::piped()))
}

pub fn with_job<'a>(command: &'a mut Command, options: &str, script: &str) -> &'a mut Command {
    command.arg("run").args(options.split_whitespace()).args(["sh", "-c", script])
}

impl Launch {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stdout = lines_of(child.stdout.take().unwrap());
        let stderr = lines_of(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    pub fn read_lines(&self, count: usize) -> Vec<String> {
        (0..count).map(|_| next(&self.stdout).expect("the job ended early")).collect()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Every process of the job holds its output open, so this also proves that none is left.
    pub fn finish(mut self) -> Outcome {
        let mut lines: Vec<_> = std::iter::from_fn(|| next(&self.stdout)).collect();
        lines.sort();
        let stderr = std::iter::from_fn(|| next(&self.stderr)).map(|line| line + "\n").collect();
        Outcome { code: self.child.wait().unwrap().code(), lines, stderr }
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Outcome {
    #[track_caller]
    pub fn assert_failed(&self, code: i32, message: &str) {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert!(self.stderr.contains(message), "no {message:?} in {:?}", self.stderr);
    }

    #[track_caller]
    pub fn assert_printed(&self, lines: &[&str]) {
        assert_eq!((self.code, self.stderr.as_str()), (Some(0), ""));
        assert_eq!(self.lines, lines);
    }
}

fn lines_of(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(stream).lines().try_for_each(|line| sender.send(line.unwrap()))
    });
    receiver
}

fn next(lines: &Receiver<String>) -> Option<String> {
    match lines.recv_timeout(DEADLINE) {
        Ok(line) => Some(line),
        Err(RecvTimeoutError::Disconnected) => None,
        Err(RecvTimeoutError::Timeout) => panic!("a process of the job is still running"),
    }
}
