//! The transfer between two processes on this node.

use std::process::{self, Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, io, ptr};

use tagwire::{Engine, Transport};

use super::transfer::{self, Failure, Outcome, Success};
use crate::output;

/// The ranks are siblings under `tagwire run`, as in a real job: Yama treats a child differently.
pub fn transfer(transport: Transport) -> Outcome {
    let job = env::current_exe().and_then(|this| {
        Command::new(&this)
            .args(["run", "--ranks=2", "--no-bind"])
            .args([this.as_os_str(), "doctor-rank".as_ref()])
            .env("TAGWIRE_TRANSPORT", transport.to_string())
            .stdin(Stdio::null())
            .output()
    });
    let job = job.map_err(|error| Failure::new(format!("cannot start two processes: {error}")))?;
    // Skips whatever a loaded tool prints.
    let lines = job.stdout.split(|&byte| byte == b'\n');
    let mut outcomes: Vec<Outcome> =
        lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
    if outcomes.len() < 2 {
        let complaints = String::from_utf8_lossy(&job.stderr).trim().replace('\n', "; ");
        return Err(Failure::new(format!("a process ended early: {complaints}")));
    }
    // One rank's failure is the other's too, with a vaguer cause.
    outcomes.sort_by_key(|outcome| outcome.as_ref().err().map(|failure| failure.cause));
    outcomes.swap_remove(1)
}

/// The hidden subcommand that each rank runs.
pub fn rank_main() -> anyhow::Result<ExitCode> {
    output::print(&(serde_json::to_string(&rank())? + "\n")).map(|_| ExitCode::SUCCESS)
}

fn rank() -> Outcome {
    const PATIENCE: Duration = Duration::from_secs(30);
    let engine = Engine::start()?;
    if engine.size() != 2 {
        return Err(Failure::new("the job must have two ranks"));
    }
    let success = transfer::run(&engine)?;
    let pids = engine.allgather(&process::id().to_ne_bytes(), PATIENCE)?;
    let peer = pids[1 - engine.rank()].first_chunk().copied().map(i32::from_ne_bytes);
    let copy_refusal = peer.and_then(copy_refusal);
    // The peer must stay until it has been tried.
    engine.barrier(PATIENCE)?;
    Ok(Success { copy_refusal, ..success })
}

/// Reads address 0 of the process. The kernel finds the address bad only if the copy is allowed.
#[expect(unsafe_code)]
fn copy_refusal(pid: i32) -> Option<String> {
    let mut byte = 0_u8;
    let local = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    let remote = libc::iovec { iov_base: ptr::null_mut(), iov_len: 1 };
    // SAFETY: the local byte is writable, and the kernel checks the remote one.
    let copied = unsafe { libc::process_vm_readv(pid, &local, 1, &remote, 1, 0) };
    let error = io::Error::last_os_error();
    (copied < 0 && error.raw_os_error() != Some(libc::EFAULT)).then(|| error.to_string())
}
