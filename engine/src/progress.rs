//! The progress thread: drains the inboxes, serves requests and drives the contexts that were handed to it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, Weak, mpsc};

use std::time::Duration;

use crate::clock::{Thread, ThreadPlan, turn};
use crate::completion::refuse_in_handler;
use crate::engine::{Core, Membership};
use crate::process::{self, lock, try_lock};
use crate::tool::become_engine_thread;
use crate::{Context, Progress, Result};

/// Empty polls before the thread starts to yield its core between them.
const SPINS: u32 = 256;
const SPIN_BEFORE_SLEEP: Duration = Duration::from_micros(500);
/// Nothing wakes a sleeper for shared memory or held work, so those are looked at this often.
const LONGEST_POLLING_SLEEP: Duration = Duration::from_millis(1);
const LONGEST_SLEEP: Duration = Duration::from_millis(200);

/// A context that the progress thread drives while its owner computes. See
/// [`Engine::share`](crate::Engine::share).
#[derive(Clone)]
pub struct SharedContext(Arc<Shared>);

struct Shared {
    context: Arc<Mutex<Context>>,
    core: Arc<Core>,
    /// Kept outside the context, so that the progress thread is not the one that leaves the job.
    _membership: Option<Arc<Membership>>,
}

impl SharedContext {
    /// Takes the context for this thread, until the guard is dropped. In a handler it fails rather
    /// than wait.
    pub fn lock(&self) -> Result<MutexGuard<'_, Context>> {
        self.0.lock()
    }
}

impl Shared {
    fn lock(&self) -> Result<MutexGuard<'_, Context>> {
        self.core.require_unforked()?;
        try_lock(&self.context)
            .map_or_else(|| refuse_in_handler().map(|()| lock(&self.context)), Ok)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // The progress thread may be the one that drops the context, after we have returned.
        if let (false, Ok(mut context)) = (std::thread::panicking(), self.lock()) {
            context.flush_before_drop();
        }
    }
}

pub(crate) struct ProgressThread {
    core: Arc<Core>,
    thread: Box<dyn Thread>,
    stop: Arc<AtomicBool>,
    hand_over: mpsc::Sender<Weak<Mutex<Context>>>,
}

impl ProgressThread {
    pub(crate) fn start(core: &Arc<Core>) -> Result<Self> {
        let id = core.settings.progress_core.or(process::allowed_cores().pop()).unwrap_or(0);
        let (stop, (hand_over, handed)) = (Arc::<AtomicBool>::default(), mpsc::channel());
        let worker = Worker {
            core: core.clone(),
            stop: stop.clone(),
            handed,
            contexts: Vec::new(),
            served_at: None,
        };
        let waker = Some(&*core.inboxes[0].door.waker);
        let plan = ThreadPlan { name: "tagwire-progress", core: Some(id), waker };
        let thread = core.clock.spawn(plan, Box::new(|| worker.run()))?;
        Ok(Self { core: core.clone(), thread, stop, hand_over })
    }

    pub(crate) fn share(&self, mut context: Context) -> SharedContext {
        context.share();
        let _membership = context.membership.take();
        let context = Arc::new(Mutex::new(context));
        // The receiver lives until `stop`.
        let _ = self.hand_over.send(Arc::downgrade(&context));
        self.wake();
        SharedContext(Arc::new(Shared { context, core: self.core.clone(), _membership }))
    }

    pub(crate) fn is_this_thread(&self) -> bool {
        self.thread.is_current()
    }

    fn wake(&self) {
        // The inboxes share one waker.
        self.core.inboxes[0].door.waker.wake();
    }

    pub(crate) fn stop(self) {
        self.stop.store(true, Release);
        self.wake();
        self.thread.join();
    }
}

struct Worker {
    core: Arc<Core>,
    stop: Arc<AtomicBool>,
    handed: mpsc::Receiver<Weak<Mutex<Context>>>,
    contexts: Vec<Weak<Mutex<Context>>>,
    served_at: Option<Duration>,
}

impl Worker {
    fn run(mut self) {
        become_engine_thread();
        let (mut empty_polls, mut idle_since) = (0, None);
        while !self.stop.load(Acquire) {
            let worked = self.poll() > 0;
            turn::after_poll(worked);
            if worked {
                (empty_polls, idle_since) = (0, None);
            } else if empty_polls < SPINS {
                empty_polls += 1;
                std::hint::spin_loop();
            } else {
                let now = self.core.clock.now();
                let idle = now - *idle_since.get_or_insert(now);
                if self.core.settings.progress == Progress::Spin || idle < SPIN_BEFORE_SLEEP {
                    self.core.clock.pause(Duration::ZERO);
                } else if !self.sleep(idle) {
                    idle_since = None;
                }
            }
        }
    }

    fn poll(&mut self) -> usize {
        self.contexts.extend(self.handed.try_iter());
        let mut count = self.core.inboxes.iter().map(|inbox| inbox.drain(&self.core)).sum();
        self.contexts.retain(|context| {
            let Some(context) = context.upgrade() else { return false };
            count += try_lock(&context).map_or(0, |mut context| context.step());
            true
        });
        if self.core.serve_requests() {
            let served_at = self.core.server.served_at();
            count += usize::from(std::mem::replace(&mut self.served_at, served_at) != served_at);
        }
        count
    }

    /// False if work turned up instead.
    fn sleep(&self, idle: Duration) -> bool {
        let mut will_be_woken = self.contexts.is_empty();
        for inbox in &self.core.inboxes {
            match inbox.prepare_to_sleep(&self.core) {
                (0, is_armed) => will_be_woken &= is_armed,
                _ => return false,
            }
        }
        let doors = self.core.inboxes.iter().map(|inbox| &inbox.door);
        let wakers: Vec<_> = doors.clone().flat_map(|door| door.descriptors()).collect();
        self.core.clock.sleep(
            &wakers,
            if will_be_woken { LONGEST_SLEEP } else { (idle / 8).min(LONGEST_POLLING_SLEEP) },
        );
        doors.for_each(|door| door.clear_wake_ups());
        true
    }
}
