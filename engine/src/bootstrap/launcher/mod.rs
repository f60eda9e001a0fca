//! Whatever started this process: joining its job, and telling it when a rank ends that job.

mod client;
mod detect;
mod mpi;
mod pmi1;
mod pmix;
mod session;
mod supervisor;

use std::sync::Mutex;

use detect::Found;
use session::Session;
use supervisor::Supervisor;

use super::{Bootstrap, Rendezvous, Solo};
use crate::job::Job;
use crate::process::lock;
use crate::{Result, Settings};

/// A launcher has one channel for a process, so its engines start one at a time.
static STARTING: Mutex<()> = Mutex::new(());

/// An engine's way to its launcher.
pub(crate) struct Launcher(Kind);

enum Kind {
    None,
    Supervisor(Supervisor),
    Cluster(&'static Session),
}

impl Launcher {
    /// Calls `join` with the job that the environment describes.
    pub(crate) fn start<T>(
        settings: &Settings,
        join: impl FnOnce(&mut dyn Bootstrap) -> Result<T>,
    ) -> Result<(T, Self)> {
        let timeout = settings.start_timeout;
        let supervised = |rank| Supervisor::from_env(rank).map_or(Kind::None, Kind::Supervisor);
        let (joined, kind) = match detect::find(&detect::variable)? {
            Found::Alone => (join(&mut Solo)?, supervised(0)),
            Found::Variables { rank, size, address, token } => {
                let _turn = lock(&STARTING);
                let mut rendezvous = Rendezvous::new(rank, size, &address, &token, timeout)?;
                (join(&mut rendezvous)?, supervised(rank))
            }
            Found::Cluster(protocol) => {
                let _turn = lock(&STARTING);
                let session = Session::open(protocol, settings)?;
                (join(&mut session.bootstrap(timeout))?, Kind::Cluster(session))
            }
        };
        Ok((joined, Self(kind)))
    }

    /// Follows `job`, in case another rank ends it.
    pub(crate) fn watch(&self, job: &Job) {
        if let Kind::Cluster(_) = self.0 {
            job.listen_for_end(session::hear_of_end);
        }
    }

    /// Has the launcher end the job with `status`, once this process has exited. `is_first` is false
    /// if another rank has already seen to that.
    pub(crate) fn end_job(&self, status: i32, is_first: bool) {
        match &self.0 {
            Kind::None => {}
            Kind::Supervisor(supervisor) => supervisor.end_job(status),
            Kind::Cluster(session) => session.end_job(status, is_first),
        }
    }
}
