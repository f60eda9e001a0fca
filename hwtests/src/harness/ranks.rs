//! This node's processes of one case.

use std::fs::File;
use std::io::{Read, Seek};
use std::net::TcpListener;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use borsh::{BorshDeserialize, BorshSerialize};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use rustix::rand::{GetRandomFlags, getrandom};
use tagwire::Rank;

use crate::case::Case;
use crate::outcome::Outcome;
use crate::run::Run;
use crate::{backtraces, guest};

/// How long the others have to say what they saw, once a rank has failed.
const GRACE: Duration = Duration::from_secs(3);

const NIC_ATOMICS: &str = "TAGWIRE_NIC_ATOMICS";

/// What the nodes must agree on to start a case.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct Order {
    pub case: String,
    address: String,
    token: String,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Report {
    pub rank: Rank,
    pub fault: Option<String>,
    pub output: String,
}

pub struct Ranks {
    processes: Vec<Process>,
    deadline: Instant,
}

/// Leads a process group, so that what it leaves behind can be killed by that id.
struct Process {
    rank: Rank,
    child: Child,
    output: File,
    is_victim: bool,
    /// Its threads' states, if it was still running at the deadline.
    overdue: Option<String>,
}

impl Order {
    pub fn new(run: &Run, case: &Case) -> Outcome<Self> {
        let address = match run.address {
            Some(host) => TcpListener::bind((host, 0))?.local_addr()?.to_string(),
            None => format!("@tagwire-hwtests-{}", random_hex()?),
        };
        Ok(Self { case: case.name(), address, token: random_hex()? })
    }
}

fn random_hex() -> Outcome<String> {
    let mut bytes = [0; 16];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

impl Ranks {
    pub fn start(run: &Run, case: &Case, order: &Order) -> Outcome<Self> {
        let size = case.size(run);
        let start = |rank: Rank| {
            let output = File::from(memfd_create("output", MemfdFlags::CLOEXEC)?);
            // This stays the same program even if the file is rebuilt meanwhile.
            let child = Command::new("/proc/self/exe")
                .args(["--rank-of", &order.case])
                .args(std::env::args_os().skip(1))
                .env("TAGWIRE_RANK", rank.to_string())
                .env("TAGWIRE_SIZE", size.to_string())
                .env("TAGWIRE_ADDRESS", &order.address)
                .env("TAGWIRE_TOKEN", &order.token)
                .env("TAGWIRE_TRANSPORT", &run.transport)
                // glibc then overwrites freed memory, so that a use after free shows.
                .env("MALLOC_PERTURB_", "165")
                // Two soft-RoCE nodes stand in for hardware here, and their wire loses nothing.
                .env(NIC_ATOMICS, std::env::var_os(NIC_ATOMICS).unwrap_or("true".into()))
                .envs(case.variables())
                .stdin(Stdio::null())
                .stdout(output.try_clone()?)
                .stderr(output.try_clone()?)
                .process_group(0)
                .spawn()?;
            Ok(Process { rank, child, output, is_victim: case.victim == Some(rank), overdue: None })
        };
        let ours = (0..size).filter(|&rank| run.node_of(rank, size) == run.node.unwrap_or(0));
        let processes = ours.map(start).collect::<Outcome<_>>()?;
        Ok(Self { processes, deadline: Instant::now() + case.time_limit(run) })
    }

    pub fn finish(mut self) -> Outcome<Vec<Report>> {
        let mut reports = Vec::new();
        while !self.processes.is_empty() {
            std::thread::sleep(Duration::from_millis(10));
            let is_late = Instant::now() > self.deadline;
            if is_late {
                self.question_overdue();
            }
            for process in self.processes.extract_if(.., |process| is_late || process.has_ended()) {
                let report = process.finish()?;
                if report.fault.is_some() {
                    self.deadline = self.deadline.min(Instant::now() + GRACE);
                }
                reports.push(report);
            }
        }
        reports.sort_by_key(|report| report.rank);
        for report in &mut reports {
            if let Err(failure) = guest::restore(&report.output) {
                report.fault = Some(failure.to_string());
            }
        }
        Ok(reports)
    }

    fn question_overdue(&mut self) {
        for process in self.processes.iter_mut().filter(|process| !process.has_ended()) {
            process.overdue = Some(backtraces::request(process.child.id()));
        }
        std::thread::sleep(backtraces::PATIENCE);
    }
}

impl Process {
    /// Does not reap it, so its id cannot be given to another process.
    fn has_ended(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(Pid::from_child(&self.child)), options), Ok(None))
    }

    fn finish(mut self) -> Outcome<Report> {
        kill_process_group(Pid::from_child(&self.child), Signal::KILL)?;
        let status = self.child.wait()?;
        let is_as_planned =
            if self.is_victim { status.signal() == Some(libc::SIGKILL) } else { status.success() };
        let fault = match self.overdue {
            None => (!is_as_planned).then(|| status.to_string()),
            Some(_) => Some("still running at the deadline".into()),
        };
        let mut output = Vec::new();
        self.output.rewind()?;
        self.output.read_to_end(&mut output)?;
        output.extend(self.overdue.unwrap_or_default().bytes());
        Ok(Report { rank: self.rank, fault, output: String::from_utf8_lossy(&output).into() })
    }
}
