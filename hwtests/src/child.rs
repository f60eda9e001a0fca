//! Processes that a rank forks, for tests that watch a process end.

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, waitpid};

use crate::outcome::Outcome;

/// None in the child, which the harness kills with the rank's process group.
#[allow(unsafe_code)]
pub fn fork() -> Option<Pid> {
    // SAFETY: glibc keeps malloc usable in a child, and the engine promises the same of itself.
    let pid = unsafe { libc::fork() };
    assert!(pid >= 0, "cannot fork");
    Pid::from_raw(pid)
}

/// Runs `body` in a child, which then exits.
pub fn spawn(body: impl FnOnce() -> Outcome) -> Pid {
    fork().unwrap_or_else(|| {
        let outcome = body().inspect_err(|failure| eprintln!("{failure}"));
        std::process::exit(outcome.is_err().into())
    })
}

pub fn wait_for(child: Pid) -> Outcome<WaitStatus> {
    Ok(waitpid(Some(child), WaitOptions::empty())?.ok_or("no child")?.1)
}

pub fn kill_self() -> ! {
    kill_process(getpid(), Signal::KILL).expect("a process may signal itself");
    unreachable!("SIGKILL cannot be caught")
}
