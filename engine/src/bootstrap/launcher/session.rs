//! This process's one connection to a cluster launcher. All its engines share it.
//!
//! A launcher takes one greeting and one farewell from a rank, so the connection lasts until exit.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, OnceLock};
use std::thread::sleep;
use std::time::Duration;

use super::STARTING;
use super::client::{Client, GRACE, within};
use super::detect::Protocol;
use super::pmi1::Pmi1;
use super::pmix::Pmix;
use crate::process::{self, Creator, lock, try_lock};
use crate::{Bootstrap, Error, Rank, Result, Settings};

/// How long an exit waits for the launcher.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    /// An exchange failed or is still under way, so the ranks are out of step.
    Broken,
    AbortAtExit(i32),
    Closed,
}

pub(super) struct Session {
    client: Box<dyn Client>,
    creator: Creator,
    state: Mutex<State>,
    exchanges: AtomicU64,
    has_heard_of_end: AtomicBool,
}

/// A failed greeting cannot be repeated either.
static SESSION: OnceLock<Result<Session>> = OnceLock::new();

impl Session {
    pub(super) fn open(protocol: Protocol, settings: &Settings) -> Result<&'static Self> {
        if matches!(protocol, Protocol::Pmix { .. }) && super::mpi::must_reach_pmix_first() {
            let reason = "this program has Open MPI 5, whose MPI_Init fails once an engine has \
                          started; call MPI_Init first";
            return Err(Error::Bootstrap(reason.into()));
        }
        let session = SESSION.get_or_init(|| Self::connect(protocol, settings));
        let session = session.as_ref().map_err(Error::clone)?;
        if !session.creator.is_this_process() {
            return Err(Error::Forked);
        }
        match *lock(&session.state) {
            State::Open => Ok(session),
            State::Broken => Err(Error::Bootstrap("an earlier start failed half-way".into())),
            _ => Err(Error::Bootstrap("this process has ended its job".into())),
        }
    }

    fn connect(protocol: Protocol, settings: &Settings) -> Result<Self> {
        let library = settings.pmix_library.clone();
        let client = within(settings.start_timeout, "the launcher did not answer", move || {
            Ok::<Box<dyn Client>, _>(match protocol {
                Protocol::Pmi1 { descriptor, rank, size, is_hydra } => {
                    Box::new(Pmi1::connect(descriptor, rank, size, is_hydra)?)
                }
                Protocol::Pmix { is_slurm } => {
                    Box::new(Pmix::connect(library.as_deref(), is_slurm)?)
                }
            })
        })?;
        // SAFETY: `at_exit` may run on any thread at any time. If there is no room for it, the
        // launcher reports an abnormal exit.
        unsafe { libc::atexit(at_exit) };
        let (exchanges, has_heard_of_end) = Default::default();
        let (creator, state) = (Creator::this_process(), Mutex::new(State::Open));
        Ok(Self { client, creator, state, exchanges, has_heard_of_end })
    }

    pub(super) fn bootstrap(&'static self, timeout: Duration) -> impl Bootstrap {
        Exchange { session: self, timeout }
    }

    pub(super) fn end_job(&'static self, status: i32, is_first: bool) {
        let mut state = lock(&self.state);
        if matches!(*state, State::Open | State::Broken) {
            let is_done =
                within(PATIENCE, "", move || Ok(self.client.prepare_end(status, is_first)));
            *state = if is_done == Ok(true) { State::Closed } else { State::AbortAtExit(status) };
        }
    }

    fn close(&'static self) {
        let state = std::mem::replace(&mut *lock(&self.state), State::Closed);
        match state {
            State::AbortAtExit(status) => {
                flush();
                sleep(self.client.abort_delay());
                attempt(PATIENCE, move || self.client.abort(status));
            }
            State::Open if try_lock(&STARTING).is_some() => {
                attempt(PATIENCE, || self.client.finalize());
            }
            // With no farewell in mid-exchange, the launcher ends the ranks that wait for us.
            _ => {}
        }
    }

    /// Does what the launcher's kill would, but with the job's status.
    fn leave(&'static self, status: i32) -> ! {
        sleep(GRACE);
        flush();
        self.close();
        // SAFETY: it only ends the process. `exit` would run destructors under the host's threads.
        unsafe { libc::_exit(status) }
    }
}

fn current() -> Option<&'static Session> {
    SESSION.get()?.as_ref().ok().filter(|session| session.creator.is_this_process())
}

/// Another rank has ended the job.
pub(super) fn hear_of_end(status: i32) {
    if let Some(session) = current()
        && !session.has_heard_of_end.swap(true, Relaxed)
        && session.client.kills_hide_status()
    {
        // Without the thread, the abort ends us.
        let _ = process::spawn("tagwire-end", move || session.leave(status));
    }
}

extern "C" fn at_exit() {
    let Some(session) = current() else { return };
    if session.has_heard_of_end.load(Relaxed) && *lock(&session.state) == State::Open {
        // We are about to be ended, and our own status must not replace the job's.
        flush();
        sleep(3 * GRACE);
    }
    session.close();
}

/// C's streams, which `exit` flushes only after its handlers. Another thread may hold one's lock.
fn flush() {
    // SAFETY: a null stream stands for all.
    attempt(GRACE / 2, || _ = unsafe { libc::fflush(std::ptr::null_mut()) });
}

fn attempt(timeout: Duration, call: impl FnOnce() + Send + 'static) {
    let _ = within(timeout, "", || {
        call();
        Ok(())
    });
}

struct Exchange {
    session: &'static Session,
    timeout: Duration,
}

impl Bootstrap for Exchange {
    fn rank(&self) -> Rank {
        self.session.client.place().0
    }

    fn size(&self) -> usize {
        self.session.client.place().1
    }

    fn allgather(&mut self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        let (session, mine) = (self.session, mine.to_vec());
        let key = format!("tagwire-{}", session.exchanges.fetch_add(1, Relaxed));
        let exchange = move || session.client.allgather(&key, &mine);
        within(self.timeout, "the other ranks did not all come", exchange).inspect_err(|_| {
            let mut state = lock(&session.state);
            if *state == State::Open {
                *state = State::Broken;
            }
        })
    }
}
