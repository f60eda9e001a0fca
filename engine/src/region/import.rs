//! Turning a handle into a [`Remote`]: at once on verbs, and by asking the owner within a node.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use super::remote::Near;
use super::table::parked_in;
use super::{Contents, Handle, RegionId, Remote};
use crate::engine::Core;
use crate::memory::{Memory, View, fits};
use crate::oob::{Answer, Question};
use crate::process::lock;
use crate::service::Ticket;
use crate::{Error, Rank, Result};

/// The regions of this node's ranks that we have imported, so that each is asked for and mapped once.
#[derive(Default)]
pub(crate) struct Imports(Mutex<BTreeMap<Rank, Owner>>);

struct Owner {
    table: Arc<Memory>,
    regions: BTreeMap<RegionId, Imported>,
}

struct Imported {
    iova: u64,
    length: usize,
    near: Near,
}

impl Imports {
    pub(crate) fn forget(&self, rank: Rank, id: RegionId) {
        lock(&self.0).get_mut(&rank).map(|owner| owner.regions.remove(&id));
    }

    /// Makes the regions of a rank that is gone stale, so that operations on them fail.
    pub(crate) fn forget_all(&self, rank: Rank) {
        let owner = lock(&self.0).remove(&rank);
        // Only for us: other ranks that map the table may not know yet, or know better.
        owner.inspect(|owner| owner.table.detach());
    }

    fn find(&self, core: &Core, contents: Contents) -> Option<Result<Remote>> {
        Some(lock(&self.0).get(&contents.rank)?.regions.get(&contents.id)?.remote(core, contents))
    }

    fn add(
        &self,
        core: &Core,
        contents: Contents,
        address: u64,
        iova: u64,
        length: usize,
        files: Vec<OwnedFd>,
    ) -> Result<Remote> {
        let mut files = files.into_iter();
        let no_table =
            || Error::System { action: "receive a peer's region table", errno: libc::EMFILE };
        let table = files.next().ok_or_else(no_table)?;
        // Memory that cannot be mapped is still reached by copying.
        let mapping = files
            .next()
            .and_then(|file| View::of(&Arc::new(Memory::attach(file).ok()?)).range(0, length));

        // Both checks are under the lock, so that neither `forget` nor `forget_all` can be missed.
        let mut owners = lock(&self.0);
        core.job.require_present(contents.rank)?;
        let owner = match owners.entry(contents.rank) {
            Entry::Occupied(owner) => owner.into_mut(),
            Entry::Vacant(place) => place.insert(Owner {
                table: Arc::new(Memory::attach(table)?),
                regions: BTreeMap::new(),
            }),
        };
        let slot = contents.id.word_in(&owner.table).ok_or_else(no_table)?;
        let parked = parked_in(&owner.table).ok_or_else(no_table)?;
        let imported = Imported { iova, length, near: Near { slot, parked, mapping, address } };
        let remote = imported.remote(core, contents)?;
        owner.regions.insert(contents.id, imported);
        Ok(remote)
    }
}

impl Imported {
    fn remote(&self, core: &Core, contents: Contents) -> Result<Remote> {
        if self.near.slot.load(SeqCst) != contents.id.0 {
            return Err(Error::StaleHandle { rank: contents.rank });
        }
        let offset = contents.start.address.wrapping_sub(self.iova) as usize;
        if !fits(offset, contents.length, self.length) {
            return Err(Error::GarbledHandle);
        }
        let mapping =
            self.near.mapping.as_ref().and_then(|mapping| mapping.range(offset, contents.length));
        let address = self.near.address.wrapping_add(offset as u64);
        Ok(Remote::new(core, contents, Some(Near { mapping, address, ..self.near.clone() })))
    }
}

/// An import under way.
pub(crate) struct Import {
    contents: Contents,
    asked: Option<Ticket>,
}

impl Import {
    pub(crate) fn new(core: &Core, handle: Handle) -> Result<Self> {
        core.require_unforked()?;
        Ok(Self { contents: handle.contents(core.job_key)?, asked: None })
    }

    pub(crate) fn step(&mut self, core: &Core) -> Result<Option<Remote>> {
        let Contents { rank, id, .. } = self.contents;
        core.job.require_present(rank)?;
        if !core.shares_memory_with(rank) {
            return Ok(Some(Remote::new(core, self.contents, None)));
        }
        let Some(ticket) = &self.asked else {
            let found = core.imports.find(core, self.contents).transpose()?;
            self.asked = found.is_none().then(|| core.mailbox.ask(rank, Question::Import(id)));
            return Ok(found);
        };
        let Some(reply) = ticket.take() else { return Ok(None) };
        self.asked = None;
        match reply? {
            (Answer::Imported { address, iova, length }, files) => {
                core.imports.add(core, self.contents, address, iova, length, files).map(Some)
            }
            _ => Err(Error::StaleHandle { rank }),
        }
    }
}
