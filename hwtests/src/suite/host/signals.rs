//! The host's signals stay the host's.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::mem::zeroed;
use std::time::Duration;

use tagwire::{Engine, Progress, Settings};

use crate::case::{Case, Need};
use crate::job::Job;
use crate::outcome::Outcome;
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(no_handler_is_installed).needs(Need::OwnSignals).once(),
        Case::new(no_thread_takes_a_signal).needs(Need::OwnSignals).once(),
    ]
}

/// Runs `check` in a job that has every kind of thread, and has used every path.
fn with_all_threads(check: impl FnOnce() -> Outcome) -> Outcome {
    let folder = std::env::temp_dir().join(format!("tagwire-signals-{}", std::process::id()));
    let mut settings = Settings::from_env()?;
    (settings.progress, settings.trace) = (Progress::Sleep, folder.display().to_string());
    let mut job = Job::of(Engine::start_with(settings)?)?;
    job.greet(0)?;
    check()?;
    job.barrier()?;
    drop(job);
    Ok(std::fs::remove_dir_all(folder)?)
}

/// Those that a program can block. The C library keeps the ones between for itself.
fn catchable() -> impl Iterator<Item = i32> {
    let all = (1..32).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    all.filter(|signal| ![libc::SIGKILL, libc::SIGSTOP].contains(signal))
}

fn blocked(status: &str) -> Outcome<u64> {
    let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:")).ok_or("no mask")?;
    Ok(u64::from_str_radix(mask.trim(), 16)?)
}

fn no_handler_is_installed(_: &Run) -> Outcome {
    let action = |signal| {
        // SAFETY: all zeroes are a valid action, and the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            assert_eq!(libc::sigaction(signal, std::ptr::null(), &mut action), 0);
            (signal, action.sa_sigaction, action.sa_flags)
        }
    };
    let state = || -> Outcome<_> {
        let mask = blocked(&std::fs::read_to_string("/proc/thread-self/status")?)?;
        Ok((catchable().map(action).collect::<Vec<_>>(), mask))
    };
    // SAFETY: it sets no handler. Rust's runtime ignores this signal, and a C host does not.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let before = state()?;
    with_all_threads(|| state().map(|now| assert_eq!(now, before)))?;
    assert_eq!(state()?, before);
    Ok(())
}

fn no_thread_takes_a_signal(_: &Run) -> Outcome {
    with_all_threads(|| {
        let mut masks = BTreeMap::new();
        for thread in std::fs::read_dir("/proc/self/task")? {
            let thread = thread?.path();
            if !thread.ends_with(std::process::id().to_string()) {
                let read = |file| std::fs::read_to_string(thread.join(file));
                masks.insert(read("comm")?.trim().to_owned(), blocked(&read("status")?)?);
            }
        }
        // The kernel keeps 15 bytes of a name.
        assert!(
            masks.keys().eq(["tagwire-progres", "tagwire-service", "tagwire-trace"]),
            "{masks:?}"
        );
        for (name, mask) in masks {
            let open: Vec<_> = catchable().filter(|signal| mask >> (signal - 1) & 1 == 0).collect();
            assert!(open.is_empty(), "{name} takes the signals {open:?}");
        }
        // The host blocks a signal only now. Any thread that took it would end the process.
        // SAFETY: the set is initialised before it is used, and the signal goes to this process.
        let taken = unsafe {
            let mut set = zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGTERM);
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            libc::kill(libc::getpid(), libc::SIGTERM);
            std::thread::sleep(Duration::from_millis(100));
            libc::sigtimedwait(&set, std::ptr::null_mut(), &zeroed())
        };
        assert_eq!(taken, libc::SIGTERM);
        Ok(())
    })
}
