//! What the engine needs of its host process: threads, wake-ups, locks and identity.
#![allow(unsafe_code)]

use std::any::Any;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, TryLockError};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, Timespec};

use crate::clock::turn;
use crate::{Error, Result};

/// Locks through poison: users' code never unwinds past the engine's locks half-way.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    turn::before_lock(mutex);
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let literal = panic.downcast_ref::<&str>().copied();
    literal.or_else(|| panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("(no message)")
}

/// Starts a thread that takes none of the host's signals.
pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let thread = without_signals(|| std::thread::Builder::new().name(name.into()).spawn(body));
    thread.map_err(Error::system("start a thread"))
}

/// Holds back this thread's signals until `work` returns.
pub(crate) fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `all` before it is read; `before` is only written.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let outcome = work();
    // SAFETY: the call above initialised `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    outcome
}

/// The cores that the calling thread may run on.
pub(crate) fn allowed_cores() -> Vec<usize> {
    core_affinity::get_core_ids().unwrap_or_default().iter().map(|core| core.id).collect()
}

/// Whether the program has rights that whoever set its environment lacks, as a set-uid one does.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: it only reads what the kernel gave the process.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())
        .map_err(Error::system("get random bytes"))?;
    Ok(bytes)
}

/// Sleeps until a descriptor is ready, a signal comes or the time is up.
pub(crate) fn poll(descriptors: &mut [PollFd<'_>], timeout: Duration) {
    // Every caller polls in a loop, so an interrupted call is just a short sleep.
    let _ = rustix::event::poll(descriptors, Timespec::try_from(timeout).ok().as_ref());
}

/// The process that made an object. A forked child must not tear down its parent's.
#[derive(Clone, Copy)]
pub(crate) struct Creator(u32);

impl Creator {
    pub(crate) fn this_process() -> Self {
        Self(std::process::id())
    }

    pub(crate) fn is_this_process(self) -> bool {
        self.0 == std::process::id()
    }
}

/// Wakes a thread that sleeps in [`poll`], also from another process.
///
/// It takes a descriptor only once a thread may sleep on it.
#[derive(Default)]
pub(crate) struct Waker(OnceLock<OwnedFd>);

impl Waker {
    /// Call it before the sleeper first looks for work: earlier wake-ups are not kept.
    pub(crate) fn open(&self) -> Result<&OwnedFd> {
        if let Some(descriptor) = self.0.get() {
            return Ok(descriptor);
        }
        let created = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)
            .map_err(Error::system("create an event descriptor"))?;
        Ok(self.0.get_or_init(|| created))
    }

    /// For another process to make a waker from.
    pub(crate) fn share(&self) -> Result<OwnedFd> {
        self.open()?.try_clone().map_err(Error::system("share an event descriptor"))
    }

    pub(crate) fn wake(&self) {
        turn::wake_sleepers();
        // Fails only if the count is full, which wakes the sleeper too.
        self.0.get().inspect(|descriptor| _ = rustix::io::write(descriptor, &1u64.to_ne_bytes()));
    }

    pub(crate) fn clear(&self) {
        // Fails only if there was nothing to clear.
        self.0.get().inspect(|descriptor| _ = rustix::io::read(descriptor, &mut [0; 8]));
    }

    pub(crate) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.0.get().map(AsFd::as_fd)
    }
}

impl From<OwnedFd> for Waker {
    fn from(descriptor: OwnedFd) -> Self {
        Self(descriptor.into())
    }
}
