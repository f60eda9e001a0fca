//! The ranks' parent: watches them, and ends the job in stages.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::bail;
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::notices::Notices;
use super::ranks::RankStarter;
use super::signals::{self, Insistence, Signals, StopRequest};
use super::{Job, descendants, describe, exit_code};
use crate::report;

/// How often SIGKILL is repeated, for processes that were forked during a scan.
const KILL_INTERVAL: Duration = Duration::from_millis(100);
/// A process that is stuck in a driver, or is another user's, must not hang the launcher.
const KILL_LIMIT: Duration = Duration::from_secs(30);
/// How long orderly ranks have after a signal: enough for one slow transfer, and not for ever.
const ORDERLY_LIMIT: Duration = Duration::from_secs(60);
/// The status of orderly ranks that a signal ended, whichever it was.
const INTERRUPTED: u8 = 130;

/// The hidden subcommand that [`Job::run`] starts.
#[derive(clap::Args)]
pub struct Supervisor {
    #[arg(long)]
    launcher: u32,
    #[arg(long)]
    orderly: bool,
    #[command(flatten)]
    job: Job,
}

impl Supervisor {
    pub fn main(self) -> anyhow::Result<ExitCode> {
        let mut watch = Watch::new(self.launcher, self.orderly)?;
        let outcome = watch.run(&self.job);
        watch.kill_all()?;
        outcome.map(|()| watch.failure.or(watch.ended_with).unwrap_or(0).into())
    }
}

struct Watch {
    launcher: u32,
    signals: Signals,
    notices: Notices,
    running_ranks: HashMap<Pid, usize>,
    /// Whether any descendant is left: orphans become our children, so having none settles it.
    has_children: bool,
    /// The exit code of the first thing that went wrong.
    failure: Option<u8>,
    /// The status of the first `end_job`, after which no rank's exit is a failure.
    ended_with: Option<u8>,
    /// The ranks that have called it.
    enders: HashSet<usize>,
    /// Whether one of those has exited, or another rank has failed since.
    is_over: bool,
    /// Whether the ranks were told to end, after which their deaths are not news.
    signalled: bool,
    /// Some for the ranks of [`Job::run_orderly`].
    orderly: Option<Insistence>,
    /// Whether those have been asked to end, and whether a second time.
    is_winding_down: bool,
    is_urgent: bool,
}

impl Watch {
    fn new(launcher: u32, orderly: bool) -> anyhow::Result<Self> {
        let signals = Signals::listen()?;
        process::set_child_subreaper(Some(process::getpid()))?;
        // Only a wake-up: every wait checks on the launcher.
        process::set_parent_process_death_signal(Some(Signal::CHILD))?;
        Ok(Self {
            launcher,
            signals,
            notices: Notices::listen()?,
            running_ranks: HashMap::new(),
            has_children: false,
            failure: None,
            ended_with: None,
            enders: HashSet::new(),
            is_over: false,
            signalled: false,
            orderly: orderly.then(Insistence::default),
            is_winding_down: false,
            is_urgent: false,
        })
    }

    fn run(&mut self, job: &Job) -> anyhow::Result<()> {
        self.start_ranks(job)?;
        self.wait_until(Duration::MAX, |watch| watch.is_decided() || watch.is_winding_down)?;
        if !self.wait_until(ORDERLY_LIMIT, Self::is_decided)? {
            self.failure = Some(INTERRUPTED);
        }
        if !self.wait_until(job.grace, |watch| watch.running_ranks.is_empty())? {
            report(format_args!("sending SIGTERM to {}", self.list_running_ranks()));
        }
        if self.has_children {
            self.signalled = true;
            descendants::signal(Signal::TERM)?;
            if !self.wait_until(job.grace, |watch| !watch.has_children)? {
                report("sending SIGKILL to what is left of the job");
            }
        }
        Ok(())
    }

    fn is_decided(&self) -> bool {
        self.running_ranks.is_empty() || self.failure.is_some() || self.is_over
    }

    fn start_ranks(&mut self, job: &Job) -> anyhow::Result<()> {
        let starter = RankStarter::new(job, &self.notices)?;
        for rank in 0..job.ranks {
            match starter.start(rank) {
                Ok(pid) => self.running_ranks.insert(pid, rank),
                Err(error) => {
                    let program = job.command[0].display();
                    report(format_args!("cannot start '{program}' as rank {rank}: {error}"));
                    // The statuses that a shell uses.
                    self.failure =
                        Some(if error.kind() == ErrorKind::NotFound { 127 } else { 126 });
                    break;
                }
            };
        }
        Ok(())
    }

    /// Handles events until the condition holds or the time is up. False if the time ran out.
    fn wait_until(&mut self, limit: Duration, done: fn(&Self) -> bool) -> anyhow::Result<bool> {
        let started = Instant::now();
        loop {
            self.reap()?;
            if std::os::unix::process::parent_id() != self.launcher {
                bail!("the launcher is gone; killing the job");
            }
            if self.is_urgent {
                return Ok(true);
            }
            if done(self) || started.elapsed() >= limit {
                return Ok(done(self));
            }
            if let Some(request) = self.signals.wait(limit.saturating_sub(started.elapsed())) {
                self.pass_on(request)?;
            }
        }
    }

    fn pass_on(&mut self, request: StopRequest) -> anyhow::Result<()> {
        if let Some(insistence) = &mut self.orderly
            && [Signal::INT, Signal::TERM].contains(&request.signal)
        {
            self.is_urgent |= insistence.is_shown_by(&request);
            if self.is_urgent {
                self.failure.get_or_insert(INTERRUPTED);
            } else if !std::mem::replace(&mut self.is_winding_down, true) {
                // From the keyboard too, which a rank that had not started yet has missed.
                descendants::signal(request.signal)?;
            }
        } else if !self.signalled {
            // A signal to the process group comes twice: directly, and from the launcher.
            self.signalled = true;
            let number = request.signal.as_raw();
            report(format_args!("ending the job on {}", signals::name(number)));
            self.failure.get_or_insert(128 + number as u8);
            if !request.from_keyboard {
                descendants::signal(request.signal)?;
            }
        }
        Ok(())
    }

    fn reap(&mut self) -> anyhow::Result<()> {
        self.has_children = loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    self.note_end(pid, ExitStatus::from_raw(status.as_raw()))
                }
                Ok(None) => break true,
                Err(Errno::CHILD) => break false,
                Err(error) => return Err(error.into()),
            }
        };
        Ok(())
    }

    fn note_end(&mut self, pid: Pid, status: ExitStatus) {
        let Some(rank) = self.running_ranks.remove(&pid) else { return };
        for (ender, status) in self.notices.take() {
            self.enders.insert(ender);
            // As `exit` does.
            let code = status as u8;
            if self.ended_with.is_none() && code != 0 {
                report(format_args!("rank {ender} ended the job with status {status}"));
            }
            self.ended_with.get_or_insert(code);
        }
        if self.ended_with.is_some() {
            self.is_over |= self.enders.contains(&rank) || !status.success();
        } else if self.is_winding_down && status.signal().is_some() {
            self.failure.get_or_insert(INTERRUPTED);
        } else if !status.success() && !self.signalled {
            if self.orderly.is_none() || status.signal().is_some() {
                report(format_args!("rank {rank} {}", describe(status)));
            }
            self.failure.get_or_insert(exit_code(status));
        }
    }

    fn kill_all(&mut self) -> anyhow::Result<()> {
        let started = Instant::now();
        self.signalled = true;
        self.reap()?;
        while self.has_children {
            if started.elapsed() > KILL_LIMIT {
                bail!("a process of the job has not ended on SIGKILL");
            }
            descendants::signal(Signal::KILL)?;
            self.signals.wait(KILL_INTERVAL);
            self.reap()?;
        }
        Ok(())
    }

    fn list_running_ranks(&self) -> String {
        let mut ranks: Vec<_> = self.running_ranks.values().collect();
        ranks.sort();
        match ranks[..] {
            [rank] => format!("rank {rank}"),
            _ if ranks.len() > 8 => format!("{} ranks", ranks.len()),
            _ => format!("ranks {ranks:?}"),
        }
    }
}
