//! What the connections of one context share.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::local::LocalTargets;
use crate::device::ThreadDomain;
use crate::engine::Core;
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
    /// The peer of each queue, by what its completions carry.
    pub owners: FxHashMap<u32, Rank>,
    /// Several threads take turns on the context.
    pub is_shared: bool,
    space: QueueSpace,
    /// Made with the first queue pair, if the device has them.
    domain: Option<Option<Arc<ThreadDomain>>>,
    /// Made on first use, since many programs send only inline or from regions.
    pub pool: Option<Pool>,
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
            owners: FxHashMap::default(),
            is_shared: false,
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

    #[inline]
    pub(super) fn make_pool(&mut self) -> Result<()> {
        if self.pool.is_none() {
            let huge_pages = self.core.current.get().huge_pages;
            self.pool = Some(Pool::new(self.core.nic()?, self.pool_size, huge_pages)?);
        }
        Ok(())
    }
}
