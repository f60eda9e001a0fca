//! Rank 0 of a job on one node, with no thread or socket. A target speaks for the other ranks.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use crate::clock::{Clock, Thread, ThreadPlan};
use crate::device::Ibverbs;
use crate::engine::{Core, Newcomer, Seams, Site};
use crate::oob::{Event, OutOfBand};
use crate::process::lock;
use crate::service::Service;
use crate::{Error, Rank, Result, Settings, Transport};

/// Large enough for the liveness tree to have two levels.
pub(super) const SIZE: usize = 12;

/// Time passes only in pauses, and so quickly that waiting for absent ranks ends soon.
#[derive(Default)]
struct Stopwatch(Mutex<Duration>);

impl Clock for Stopwatch {
    fn now(&self) -> Duration {
        *lock(&self.0)
    }

    fn pause(&self, duration: Duration) {
        *lock(&self.0) += duration.max(Duration::from_secs(1));
    }

    fn sleep(&self, _: &[BorrowedFd<'_>], timeout: Duration) {
        self.pause(timeout);
    }

    fn spawn(&self, _: ThreadPlan<'_>, _: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Thread>> {
        Err(Error::Misuse("the target steps the service itself"))
    }
}

#[derive(Default)]
struct Post {
    incoming: Vec<Event>,
    sent_files: Vec<OwnedFd>,
}

impl OutOfBand for Arc<Mutex<Post>> {
    fn contact(&self) -> Vec<u8> {
        Vec::new()
    }

    fn introduce(&mut self, _: &[(&[u8], bool)]) -> Result<()> {
        Ok(())
    }

    fn send(&mut self, to: Rank, _: &[u8], files: Vec<OwnedFd>, _: Duration) {
        assert!(to < SIZE);
        lock(self).sent_files.extend(files);
    }

    fn flush(&mut self) {}

    fn poll(&mut self, _: Duration) -> Vec<Event> {
        std::mem::take(&mut lock(self).incoming)
    }

    fn sleep(&mut self, _: &[BorrowedFd<'_>], _: Duration) {}

    fn close(&mut self) -> bool {
        true
    }
}

pub(super) fn newcomer(oob: Box<dyn OutOfBand>) -> Newcomer {
    static SITE: LazyLock<Site> = LazyLock::new(|| Site::of_this_process().unwrap());
    let seams = Seams {
        // Never asked, since the transport is shared memory.
        provider: Box::new(Ibverbs),
        clock: Arc::<Stopwatch>::default(),
        oob,
        site: SITE.clone(),
        home: None,
        salt: 0x0123_4567_89ab_cdef,
    };
    Newcomer {
        rank: 0,
        settings: Settings { transport: Transport::Shm, ..Default::default() },
        seams,
    }
}

pub(crate) struct LoneRank {
    pub core: Arc<Core>,
    service: Service,
    post: Arc<Mutex<Post>>,
}

impl LoneRank {
    pub(crate) fn start() -> Self {
        let post = Arc::<Mutex<Post>>::default();
        let newcomer = newcomer(Box::new(post.clone()));
        let greetings = vec![newcomer.greeting(); SIZE];
        let equipped = newcomer.equip(&greetings).unwrap();
        let reports = vec![equipped.report(); SIZE];
        let (core, _, service) = equipped.finish(Ok(&reports)).unwrap();
        Self { core, service, post }
    }

    /// Steps the service, and returns the files that it sends to other ranks.
    pub(crate) fn step(&mut self, event: Option<Event>) -> Vec<OwnedFd> {
        lock(&self.post).incoming.extend(event);
        self.service.step();
        std::mem::take(&mut lock(&self.post).sent_files)
    }
}

impl Drop for LoneRank {
    fn drop(&mut self) {
        self.core.end(Core::CLOSED);
        self.core.inboxes.iter().for_each(|inbox| inbox.close());
    }
}
