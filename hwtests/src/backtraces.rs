//! Has a rank that is still running at its deadline say where its threads are.

use std::backtrace::Backtrace;
use std::time::Duration;

const SIGNAL: i32 = libc::SIGQUIT;

/// How long ranks get to answer. Reading symbols is slow in an emulated guest.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// In a rank.
#[allow(unsafe_code)]
pub fn give_on_request() {
    extern "C" fn print(_: i32) {
        let name = std::fs::read_to_string("/proc/thread-self/comm").unwrap_or_default();
        let text = format!("thread {name}{}", Backtrace::force_capture());
        // One write, so that threads do not mix, and without the lock that a stuck one may hold.
        _ = rustix::io::write(std::io::stderr(), text.as_bytes());
    }
    // SAFETY: the handler allocates, so it may deadlock or crash. By then the rank has failed, and
    // is about to be killed.
    unsafe { libc::signal(SIGNAL, print as extern "C" fn(i32) as libc::sighandler_t) };
}

/// In the harness, for a child that it has not reaped. Returns each thread's state, which is all
/// that is known of one that is stuck in the kernel or, like the engine's, blocks signals.
#[allow(unsafe_code)]
pub fn request(process: u32) -> String {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten();
    let states = threads.flatten().filter_map(|thread| {
        let read = |file| std::fs::read_to_string(thread.path().join(file)).unwrap_or_default();
        let (name, status, call) = (read("comm"), read("status"), read("wchan"));
        let state = status.lines().find_map(|line| line.strip_prefix("State:"))?.trim();
        let id: i32 = thread.file_name().to_str()?.parse().ok()?;
        // SAFETY: it takes only numbers, and reaches no thread outside that process.
        unsafe { libc::syscall(libc::SYS_tgkill, process, id, SIGNAL) };
        let call = if matches!(&*call, "" | "0") { String::new() } else { format!(" in {call}") };
        Some(format!("thread {}: {state}{call}\n", name.trim()))
    });
    states.collect()
}
