//! The program that `scripts/launchers` runs under each launcher. Its argument says what to do.
#![allow(unsafe_code)]

use std::ffi::{CString, c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;
use std::{env, fs, process, thread};

use tagwire::{Compare, Engine, Error, Result};

fn main() -> Result<()> {
    let words: Vec<_> = env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["hello"] => greet(&start()),
        ["engines"] => several_engines(),
        ["mpi-first"] => beside_mpi(true),
        ["mpi-last"] => beside_mpi(false),
        ["end", status, others] => end(status.parse().expect("a status"), others),
        _ => panic!("unknown arguments {words:?}"),
    }
}

fn start() -> Engine {
    Engine::start().unwrap_or_else(|error| {
        eprintln!("{error}");
        process::exit(9)
    })
}

fn greet(engine: &Engine) -> Result<()> {
    check(engine)?;
    println!("rank {} of {}", engine.rank(), engine.size());
    Ok(())
}

fn check(engine: &Engine) -> Result<()> {
    let all = engine.allgather(&engine.rank().to_le_bytes(), ())?;
    assert!(all.into_iter().eq((0..engine.size()).map(usize::to_le_bytes)));
    engine.barrier(())
}

/// One after another, side by side and from two threads; then an exit that drops none.
fn several_engines() -> Result<()> {
    check(&start())?;
    let kept = start();
    let threads = [(); 2].map(|()| thread::spawn(|| check(&start())));
    threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))?;
    assert_only_we_take_signals();
    greet(&kept)?;
    // A rank that is slower to leave the last barrier would take our exit for a death.
    thread::sleep(Duration::from_millis(500));
    process::exit(0)
}

fn assert_only_we_take_signals() {
    let takers = fs::read_dir("/proc/self/task").expect("/proc").flatten().filter(|task| {
        let status = fs::read_to_string(task.path().join("status")).unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:"));
        let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        mask.is_some_and(|mask| mask & 1 << (libc::SIGUSR1 - 1) == 0)
    });
    assert_eq!(takers.count(), 1, "a library's thread takes signals");
}

/// The MPI library is preloaded, so that this program needs none to build.
fn beside_mpi(is_mpi_first: bool) -> Result<()> {
    let call = |name: &str| {
        let name = CString::new(name).expect("a name");
        // SAFETY: `MPI_Init` takes two pointers that may be null, and `MPI_Finalize` ignores them.
        unsafe {
            let function: Option<unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int> =
                std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
            assert_eq!(function.expect("an MPI library")(null_mut(), null_mut()), 0);
        }
    };
    let early = (!is_mpi_first).then(start);
    call("MPI_Init");
    let late = start();
    check(&late)?;
    call("MPI_Finalize");
    greet(early.as_ref().unwrap_or(&late))
}

/// Rank 1 ends the job. The others `sleep` through it, `follow` as OpenSHMEM does, or `fail`.
fn end(status: i32, others: &str) -> Result<()> {
    let engine = start();
    let region = engine.allocate(8)?;
    let arrived = engine.barrier(());
    if engine.rank() == 1 {
        engine.end_job(status)?;
        print_buffered(&engine);
        process::exit(status);
    }
    if others == "sleep" {
        println!("rank {} of {}", engine.rank(), engine.size());
        thread::sleep(Duration::from_secs(100));
    }
    let heard = arrived.and_then(|()| region.wait_until(0, Compare::NotEqual, 0, ()));
    assert!(matches!(heard, Err(Error::JobEnded { status: theirs, .. }) if theirs == status));
    print_buffered(&engine);
    if others == "follow" {
        // SAFETY: a null stream stands for all.
        unsafe { libc::fflush(null_mut()) };
        engine.end_job(status)?;
        // SAFETY: it only ends the process.
        unsafe { libc::_exit(status) };
    }
    drop(engine);
    process::exit(77)
}

/// Through C's stdout, which loses it unless it is flushed.
fn print_buffered(engine: &Engine) {
    // SAFETY: the arguments fit the format.
    unsafe { libc::printf(c"rank %zu of %zu\n".as_ptr(), engine.rank(), engine.size()) };
}
