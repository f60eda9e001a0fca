//! Serving requests, and who does it: a thread of the rank that is polling, or else the service thread.
//!
//! Polls look for requests only while some have come lately. A thread that polls steadily meanwhile
//! keeps renewing a lease. Until that runs out, no request wakes the service thread, which sleeps on a
//! timer. At all other times it is armed, so no request depends on a poll.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::pace::{Pace, Paces};
use super::waiters::Waiters;
use super::{LINGER, requests};
use crate::clock::{AtomicTime, turn};
use crate::completion::{has_handlers, refuse_in_handler};
use crate::engine::Core;
use crate::process::{lock, try_lock};
use crate::transport::{Arrivals, RecordKind};

/// The longest that a request waits for a rank that has stopped polling.
const LEASE: Duration = Duration::from_millis(1);
/// After this long with no request, the lease is not worth the service thread's timer.
const LATELY: Duration = Duration::from_millis(100);
/// A round of polls this short may delay a request, and a look in each poll would slow it much.
const QUICK_ROUND: Duration = Duration::from_micros(4);

struct Server {
    core: Arc<Core>,
    requests: Arrivals,
    waiters: Waiters,
}

/// The engine's side of the server. Nobody waits for its lock to serve, so a holder may take any other.
#[derive(Default)]
pub(crate) struct SharedServer {
    /// None unless polls are to look for requests.
    served_at: AtomicTime,
    lease_end: AtomicTime,
    paces: Paces,
    /// None while there is no service.
    server: Mutex<Option<Server>>,
}

impl Server {
    /// Returns how many requests it took, and waits it decided.
    fn serve(&mut self) -> usize {
        let Self { core, requests, waiters } = self;
        let mut count = requests.drain(|sender, request| {
            match request.record.kind {
                RecordKind::Park | RecordKind::Withdraw => waiters.receive(sender.serial, request),
                _ => requests::serve(&core.regions, request),
            }
            true
        });
        if !waiters.is_idle() {
            count += waiters.step(core, requests, count > 0);
        }
        if count > 0 {
            core.server.served_at.set(core.clock.now());
        }
        count
    }

    /// Has the next request wake the service thread. Returns how long that may sleep, unless there is work.
    fn arm(&mut self) -> Option<Duration> {
        self.requests.arm();
        let is_idle = self.serve() == 0 && !self.requests.has_more();
        is_idle.then(|| self.waiters.patience(self.core.clock.now()))
    }
}

impl Core {
    /// Whether a poll that has found no work may just return: no alarm, request or handler needs a look.
    #[inline(always)]
    pub(crate) fn is_calm(&self) -> bool {
        !(self.job.is_alarmed() | has_handlers() || self.server.served_at.is_set())
    }

    /// Takes that look. False if the poll must fail.
    #[inline(never)]
    pub(crate) fn attend_idly(&self) -> bool {
        let is_well = !self.job.is_alarmed() && refuse_in_handler().is_ok();
        if is_well {
            self.serve_requests();
        }
        is_well
    }

    /// For every loop that polls. True while requests have come lately.
    #[inline(always)]
    pub(crate) fn serve_requests(&self) -> bool {
        let is_in_demand = self.server.served_at.is_set();
        if is_in_demand {
            std::hint::cold_path();
            self.server.poll(self);
        }
        is_in_demand
    }
}

impl SharedServer {
    pub(super) fn open(&self, core: &Arc<Core>) {
        let requests = Arrivals::new(core.service_door.clone());
        *lock(&self.server) =
            Some(Server { core: core.clone(), requests, waiters: Waiters::default() });
    }

    /// Until then the server keeps the engine alive.
    pub(super) fn close(&self) {
        // A simulation may end a thread in `lock`, even if that is free.
        let server = try_lock(&self.server).unwrap_or_else(|| lock(&self.server)).take();
        self.served_at.clear();
        drop(server);
    }

    /// When any thread last served a request, if that was lately.
    #[inline]
    pub(crate) fn served_at(&self) -> Option<Duration> {
        self.served_at.get()
    }

    /// Does nothing if another thread is serving.
    pub(super) fn serve(&self) -> usize {
        self.with_server(Server::serve).unwrap_or(0)
    }

    /// None unless a thread of the rank is polling.
    pub(super) fn lease_left(&self, now: Duration) -> Option<Duration> {
        self.lease_end.get()?.checked_sub(now).filter(|left| !left.is_zero())
    }

    /// Returns how long the service thread may sleep, unless there is work for it.
    pub(super) fn prepare_to_sleep(&self, core: &Core) -> Option<Duration> {
        let lease_left = self.lease_left(core.clock.now());
        core.service_door.set_muted(lease_left.is_some());
        // Whoever holds the lock has no lease, and may never poll again.
        lease_left.or_else(|| self.with_server(Server::arm).unwrap_or(Some(LINGER)))
    }

    fn with_server<T>(&self, work: impl FnOnce(&mut Server) -> T) -> Option<T> {
        try_lock(&self.server)?.as_mut().map(work)
    }

    #[inline(never)]
    fn poll(&self, core: &Core) {
        let pace = self.paces.of_this_thread();
        let ends_round = pace.count_poll();
        if ends_round || !pace.skips() {
            self.look(core, pace, ends_round);
        }
    }

    #[inline(never)]
    fn look(&self, core: &Core, pace: &Pace, ends_round: bool) {
        if core.require_unforked().is_err() || refuse_in_handler().is_err() {
            return;
        }
        if self.serve() > 0 {
            pace.set_skips(false);
            turn::note_work();
        }
        if ends_round {
            self.end_round(pace, core.clock.now());
        }
    }

    fn end_round(&self, pace: &Pace, now: Duration) {
        let length = pace.begin_round(now);
        let quiet = self.served_at().map_or(Duration::MAX, |then| now.saturating_sub(then));
        pace.set_skips(length < QUICK_ROUND && quiet > LINGER);
        // A rank that polls only now and then would serve more slowly than its service thread.
        if length < LEASE && quiet < LATELY {
            self.lease_end.set(now + LEASE);
        }
        // Not before the last lease is over. If this undoes a new request's time, the next sets it again.
        if quiet > LATELY + 2 * LEASE {
            self.served_at.clear();
        }
    }
}
