//! Starts a rank: its environment, its input and its cores.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, getpid, getppid, set_parent_process_death_signal};
use rustix::rand::{GetRandomFlags, getrandom};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::notices::Notices;
use super::{Job, cores};

/// What the ranks of one job have in common.
pub struct RankStarter<'a> {
    job: &'a Job,
    address: String,
    supervisor: String,
    token: String,
    cores: Option<Vec<usize>>,
}

impl<'a> RankStarter<'a> {
    pub fn new(job: &'a Job, notices: &Notices) -> anyhow::Result<Self> {
        Ok(Self {
            job,
            address: format!("@tagwire-{}", random_hex()?),
            supervisor: notices.address.clone(),
            token: notices.token.clone(),
            cores: if job.no_bind { None } else { Some(cores::allowed()?) },
        })
    }

    /// The rank is killed when the calling thread ends. The caller reaps it.
    pub fn start(&self, rank: usize) -> io::Result<Pid> {
        let mut command = Command::new(&self.job.command[0]);
        command
            .args(&self.job.command[1..])
            .env("TAGWIRE_RANK", rank.to_string())
            .env("TAGWIRE_SIZE", self.job.ranks.to_string())
            .env("TAGWIRE_ADDRESS", &self.address)
            .env("TAGWIRE_TOKEN", &self.token)
            .env("TAGWIRE_SUPERVISOR", &self.supervisor)
            .stdin(if rank == 0 { Stdio::inherit() } else { Stdio::null() });
        let mask = self.cores.as_ref().map(|all| cores::mask_of_rank(all, rank, self.job.ranks));
        bind_before_exec(&mut command, mask);
        Ok(Pid::from_child(&command.spawn()?))
    }
}

/// Binds the child to its cores and to this process's life.
#[expect(unsafe_code)]
fn bind_before_exec(command: &mut Command, mask: Option<CpuSet>) {
    let parent = getpid();
    let bind = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // A death before that call sends no signal.
        if getppid() != Some(parent) {
            return Err(Errno::SRCH.into());
        }
        if let Some(mask) = &mask {
            sched_setaffinity(None, mask)?;
        }
        Ok(())
    };
    // SAFETY: between fork and exec the closure only makes system calls; it neither allocates nor
    // takes a lock.
    unsafe { command.pre_exec(bind) };
}

/// 128 random bits.
pub fn random_hex() -> io::Result<String> {
    let mut bytes = [0; 16];
    // The kernel never cuts short a request of up to 256 bytes.
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
