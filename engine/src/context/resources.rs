//! What the connections of one context share.

use std::sync::Arc;

use super::connection::Pending;
use super::local::LocalTargets;
use crate::device::ThreadDomain;
use crate::engine::Core;
use crate::memory::{Exposed, Readable};
use crate::transport::verbs::{Poller, Pool, QueueSpace, Role, Unconnected};
use crate::{Error, Result};

pub(super) struct Resources {
    pub core: Arc<Core>,
    /// The engine's, kept at hand.
    pub key: u64,
    pub number: u64,
    pub inbox: usize,
    pub local: LocalTargets,
    /// The first since the last flush.
    pub failure: Option<Error>,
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
            core,
            number,
            inbox,
            local,
            failure,
            poller,
            space,
            domain,
            pool,
            pool_size,
        }
    }

    pub(super) fn create_queue_pair(&mut self) -> Result<Unconnected> {
        let nic = self.core.nic()?;
        let domain =
            self.domain.get_or_insert_with(|| ThreadDomain::new(nic.device()).map(Arc::new));
        let created = nic.create(Role::Initiator, domain.clone(), |entries| {
            self.space.reserve(nic, entries, None)
        })?;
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
                self.core.settings.huge_pages,
            )?)),
        }
    }

    /// Ends a request. `outcome` holds its reply, unless that is in its pool slot.
    #[inline]
    pub(super) fn end(&mut self, pending: Pending, outcome: Result<Readable<'_>, &Error>) {
        let Pending { slot, landing, mut completion, has_value, .. } = pending;
        if let Ok(reply) = outcome {
            let reply = slot
                .as_ref()
                .zip(self.pool.as_ref())
                .map_or(reply, |(slot, pool)| pool.bytes(slot).into());
            landing.inspect(|landing| landing.bytes().copy_from(reply));
            if has_value && let Some(ending) = &mut completion {
                let mut value = [0; 8];
                Exposed::from(&mut value[..]).copy_from(reply);
                ending.event.value = u64::from_ne_bytes(value);
            }
        }
        if let Some((slot, pool)) = slot.zip(self.pool.as_mut()) {
            pool.give_back(slot);
        }
        if let Some(ending) = completion {
            self.local.deliver(ending, outcome.err());
        }
    }
}
