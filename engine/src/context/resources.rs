//! What the connections of one context share.

use std::sync::Arc;

use super::connection::Pending;
use super::local::LocalTargets;
use crate::device::ThreadDomain;
use crate::engine::Core;
use crate::memory::{Exposed, Readable};
use crate::tool::EventSource;
use crate::transport::verbs::{Poller, Pool, QueueSpace, Role, Unconnected};
use crate::{Error, Rank, Result};

pub(super) struct Resources {
    pub core: Arc<Core>,
    /// The engine's, kept at hand.
    pub key: u64,
    pub number: u64,
    pub inbox: usize,
    pub source: Arc<EventSource>,
    pub local: LocalTargets,
    /// The first since the last flush.
    pub failure: Option<Error>,
    /// The ranks notified through mapped rings since the last fence or flush.
    pub unconfirmed: Vec<Rank>,
    pub poller: Poller,
    space: QueueSpace,
    /// Made with the first queue pair, if the device has them.
    domain: Option<Option<Arc<ThreadDomain>>>,
    pool: Option<Pool>,
    pool_size: usize,
}

impl Resources {
    pub(super) fn new(core: Arc<Core>, number: u64, inbox: usize, pool_size: usize) -> Self {
        let (local, failure, poller, space, domain, pool) = Default::default();
        Self {
            key: core.key,
            source: core.hub.take_context_source(),
            core,
            number,
            inbox,
            local,
            failure,
            unconfirmed: Vec::new(),
            poller,
            space,
            domain,
            pool,
            pool_size,
        }
    }

    pub(super) fn create_queue_pair(&mut self, role: Role) -> Result<Unconnected> {
        let nic = self.core.nic()?;
        let domain =
            self.domain.get_or_insert_with(|| ThreadDomain::new(nic.device()).map(Arc::new));
        let created =
            nic.create(role, domain.clone(), |entries| self.space.reserve(nic, entries, None))?;
        self.poller.watch(&created.reservation);
        Ok(created)
    }

    /// Made on first use, since many programs send only inline or from regions.
    #[inline]
    pub(super) fn pool(&mut self) -> Result<&mut Pool> {
        match &mut self.pool {
            Some(pool) => Ok(pool),
            none => Ok(none.insert(Pool::new(
                self.core.nic()?,
                self.pool_size,
                self.core.current.get().huge_pages,
            )?)),
        }
    }

    #[inline(always)]
    pub(super) fn existing_pool(&mut self) -> Option<&mut Pool> {
        self.pool.as_mut()
    }

    /// Ends a request well. `reply` gives what came back, unless that is in its pool slot.
    #[inline(always)]
    pub(super) fn finish<'a>(&mut self, pending: &mut Pending, reply: impl Fn() -> Readable<'a>) {
        if pending.slot.is_some()
            && let Some((slot, pool)) = pending.slot.take().zip(self.pool.as_mut())
        {
            if let Some(landing) = &pending.landing {
                landing.bytes().copy_from(pool.bytes(&slot).into());
            }
            pool.give_back(slot);
        } else if let Some(landing) = &pending.landing {
            landing.bytes().copy_from(reply());
        }
        if let Some(ending) = &mut pending.completion {
            if pending.has_value {
                let mut value = [0; 8];
                Exposed::from(&mut value[..]).copy_from(reply());
                ending.event.value = u64::from_ne_bytes(value);
            }
            self.local.deliver(ending);
        }
    }

    pub(super) fn fail(&mut self, pending: &mut Pending, error: &Error) {
        if let Some((slot, pool)) = pending.slot.take().zip(self.pool.as_mut()) {
            pool.give_back(slot);
        }
        if let Some(ending) = pending.completion {
            self.local.fail(ending, error);
        }
    }
}
