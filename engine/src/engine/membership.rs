//! A rank's place in its job: held by the engine and its contexts, and given up with the last.

use std::sync::{Arc, Mutex, OnceLock};

use super::Core;
use crate::bootstrap::Launcher;
use crate::clock::{Thread, ThreadPlan};
use crate::collective::{Barriers, Collectives, SharedCollectives};
use crate::completion::refuse_in_handler;
use crate::job::Fate;
use crate::process::lock;
use crate::progress::ProgressThread;
use crate::service::Service;
use crate::tool::become_engine_thread;
use crate::{Progress, Result};

pub(crate) struct Membership {
    pub core: Arc<Core>,
    pub collectives: SharedCollectives,
    pub barriers: Barriers,
    /// Taken only on drop.
    pub progress: Option<ProgressThread>,
    /// Set if the engine found its job by itself.
    pub launcher: OnceLock<Launcher>,
    service: Mutex<Option<Box<dyn Thread>>>,
}

impl Membership {
    pub(super) fn start(
        core: Arc<Core>,
        collectives: SharedCollectives,
        service: Service,
    ) -> Result<Self> {
        let barriers = Barriers::new(&core, &collectives);
        let waker = Some(&*core.service_door.waker);
        let plan = ThreadPlan { name: "tagwire-service", core: None, waker };
        let service = Mutex::new(Some(core.clock.spawn(plan, Box::new(|| service.run()))?));
        let mut membership = Self {
            core,
            collectives,
            barriers,
            progress: None,
            launcher: OnceLock::new(),
            service,
        };
        if membership.core.settings.progress != Progress::Caller {
            // The others have started, and must not take this for an orderly exit.
            let thread = ProgressThread::start(&membership.core)
                .inspect_err(|_| membership.depart(Fate::Died))?;
            membership.progress = Some(thread);
        }
        Ok(membership)
    }

    /// Returns once the other ranks have been told.
    pub(super) fn depart(&self, fate: Fate) {
        depart(&self.core, fate, lock(&self.service).take());
    }
}

fn depart(core: &Core, fate: Fate, service: Option<Box<dyn Thread>>) {
    core.mailbox.depart(fate);
    service.into_iter().for_each(Thread::join);
}

impl Drop for Membership {
    fn drop(&mut self) {
        let (core, progress) = (self.core.clone(), self.progress.take());
        let (collectives, service) =
            (self.collectives.clone(), self.service.get_mut().ok().and_then(Option::take));
        if core.require_unforked().is_err() {
            // The threads did not come along, and the rest is the parent's.
            return std::mem::forget((core, progress, collectives, service));
        }
        let can_wait = refuse_in_handler().is_ok()
            && !progress.as_ref().is_some_and(ProgressThread::is_this_thread);
        let has_failed = std::thread::panicking();
        let leave = move || {
            progress.into_iter().for_each(ProgressThread::stop);
            core.inboxes.iter().for_each(|inbox| inbox.stop_handlers());
            let collectives = lock(&collectives).take();
            let (finished, region) = collectives.map(Collectives::close).unzip();
            core.end(Core::CLOSED);
            depart(
                &core,
                if has_failed {
                    Fate::Died
                } else {
                    Fate::Left { collectives: finished.unwrap_or(0) }
                },
                service,
            );
            core.inboxes.iter().for_each(|inbox| inbox.close());
            core.service_door.shut();
            drop(region);
            core.dismiss_tools(has_failed);
        };
        if can_wait {
            leave();
        } else {
            // Leaving waits for the handler or the thread that is dropping us.
            let plan = ThreadPlan { name: "tagwire-leave", ..Default::default() };
            let _ = self.core.clock.spawn(
                plan,
                Box::new(|| {
                    become_engine_thread();
                    leave();
                }),
            );
        }
    }
}
