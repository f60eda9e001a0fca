//! Turns signals into events that can be awaited with a time limit.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Context;
use libc::{SI_KERNEL, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use rustix::process::Signal;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

/// A signal that asks the job to end.
pub struct StopRequest {
    pub signal: Signal,
    /// The terminal sent it to the whole process group, so passing it on would double it.
    pub from_keyboard: bool,
}

impl StopRequest {
    pub fn of(info: &libc::siginfo_t) -> Option<Self> {
        let signal =
            Signal::from_named_raw(info.si_signo).filter(|&signal| signal != Signal::CHILD)?;
        let from_keyboard = info.si_code == SI_KERNEL && matches!(info.si_signo, SIGINT | SIGQUIT);
        Some(Self { signal, from_keyboard })
    }
}

/// Tells a second request from an echo of the first: `timeout`, for one, signals its child and
/// then the whole group.
#[derive(Default)]
pub struct Insistence {
    first: Option<Instant>,
}

impl Insistence {
    const LATEST_ECHO: Duration = Duration::from_secs(1);

    /// Call it with every request.
    pub fn is_shown_by(&mut self, request: &StopRequest) -> bool {
        let earlier = self.first;
        self.first.get_or_insert_with(Instant::now);
        earlier.is_some_and(|first| request.from_keyboard || first.elapsed() > Self::LATEST_ECHO)
    }
}

pub struct Signals(Receiver<Option<StopRequest>>);

impl Signals {
    pub fn listen() -> anyhow::Result<Self> {
        let mut wanted = vec![SIGCHLD, SIGINT, SIGQUIT, SIGTERM];
        // Catching it would undo `nohup`, for the ranks too.
        if !is_ignored(SIGHUP)? {
            wanted.push(SIGHUP);
        }
        let mut signals = SignalsInfo::<WithRawSiginfo>::new(wanted)?;
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            signals.forever().try_for_each(|info| sender.send(StopRequest::of(&info)))
        })?;
        Ok(Self(receiver))
    }

    /// Waits for a request. Returns `None` when the time is up or SIGCHLD arrives.
    pub fn wait(&self, limit: Duration) -> Option<StopRequest> {
        self.0.recv_timeout(limit).ok().flatten()
    }
}

pub fn name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), String::from)
}

fn is_ignored(signal: i32) -> anyhow::Result<bool> {
    let status = fs::read_to_string("/proc/self/status").context("cannot read /proc")?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    Ok(mask.is_some_and(|mask| mask & (1 << (signal - 1)) != 0))
}
