//! An engine's live regions.
//!
//! Each has a slot in a table that the node's other ranks map. The slot holds the region's id until
//! it is deregistered, so a peer finds a stale handle with one load. A peer that copies by system
//! call first writes the id into its copying word and then checks the slot; deregistration clears
//! the slot and then checks those words. One of the two always sees the other.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::memory::{Exposed, Memory, Word};
use crate::process::lock;
use crate::transport::cross_process;
use crate::{Error, MAX_REGIONS, Rank, Result};

/// A generation that is never zero, then a slot: 48 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub(crate) struct RegionId(pub u64);

const GENERATIONS: u64 = (1 << 48) / MAX_REGIONS as u64 - 1;

impl RegionId {
    fn slot(self) -> usize {
        self.0 as usize % MAX_REGIONS
    }

    pub(super) fn word_in(self, table: &Arc<Memory>) -> Option<Word> {
        Word::new(table, self.slot() * 8)
    }
}

pub(crate) struct RegionTable {
    /// None where no rank can map it.
    slots: Option<Memory>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    live: BTreeMap<RegionId, Entry>,
    free_slots: Vec<usize>,
    issued: u64,
    /// The copying words of the node's ranks, by the serial of their connection.
    copiers: BTreeMap<u64, Copier>,
    /// Deregistered, but a copy was under way.
    retiring: Vec<(RegionId, Arc<Memory>)>,
}

struct Copier {
    word: Word,
    pid: u32,
    is_out_of_job: bool,
}

struct Entry {
    memory: Arc<Memory>,
    importers: BTreeSet<Rank>,
}

/// What a rank of this node needs to import a region.
pub(crate) struct Export {
    pub address: u64,
    pub length: usize,
    /// The table, then the region if it can be mapped.
    pub files: Vec<OwnedFd>,
}

impl State {
    fn is_being_copied(&self, id: RegionId) -> bool {
        self.copiers.values().any(|copier| copier.word.load(SeqCst) == id.0)
    }
}

impl RegionTable {
    pub(crate) fn new(is_shared: bool) -> Result<Self> {
        let slots = is_shared.then(|| Memory::shared(MAX_REGIONS * 8, false)).transpose()?;
        Ok(Self { slots, state: Mutex::default() })
    }

    pub(super) fn insert(&self, memory: Arc<Memory>) -> Result<RegionId> {
        let mut state = lock(&self.state);
        Error::check_limit("the number of regions", state.live.len() + 1, MAX_REGIONS)?;
        let slot = state.free_slots.pop().unwrap_or(state.live.len());
        state.issued += 1;
        let id = RegionId((state.issued % GENERATIONS + 1) * MAX_REGIONS as u64 + slot as u64);
        state.live.insert(id, Entry { memory, importers: BTreeSet::new() });
        self.store(id, id.0);
        Ok(id)
    }

    /// Returns the ranks that imported it. If a copy is under way, keeps the memory until it ends.
    pub(super) fn remove(&self, id: RegionId) -> BTreeSet<Rank> {
        let mut state = lock(&self.state);
        let Some(entry) = state.live.remove(&id) else { return BTreeSet::new() };
        self.store(id, 0);
        state.free_slots.push(id.slot());
        if state.is_being_copied(id) {
            state.retiring.push((id, entry.memory));
        }
        entry.importers
    }

    fn store(&self, id: RegionId, value: u64) {
        let slot = self.slots.as_ref().and_then(|slots| slots.bytes().word(id.slot() * 8));
        slot.inspect(|word| word.store(value, SeqCst));
    }

    /// Lets go of deregistered memory that nobody copies any more.
    pub(crate) fn sweep(&self) {
        let mut state = lock(&self.state);
        state
            .copiers
            .retain(|_, copier| !(copier.is_out_of_job && cross_process::has_ended(copier.pid)));
        let mut retiring = std::mem::take(&mut state.retiring);
        retiring.retain(|(id, _)| state.is_being_copied(*id));
        state.retiring = retiring;
    }

    pub(super) fn is_retiring(&self, id: RegionId) -> bool {
        self.sweep();
        lock(&self.state).retiring.iter().any(|(retiring, _)| *retiring == id)
    }

    pub(crate) fn export(&self, id: RegionId, importer: Rank) -> Result<Option<Export>> {
        let mut state = lock(&self.state);
        let Some(entry) = state.live.get_mut(&id) else { return Ok(None) };
        entry.importers.insert(importer);
        let files = self.slots.iter().chain([&*entry.memory]).filter_map(Memory::file);
        let files = files.map(|file| file.try_clone_to_owned()).collect::<Result<_, _>>();
        let bytes = entry.memory.bytes();
        Ok(Some(Export {
            address: bytes.address(),
            length: bytes.len(),
            files: files.map_err(Error::system("share a region"))?,
        }))
    }

    /// Runs `work` on bytes of a live region, which cannot be deregistered meanwhile.
    pub(crate) fn access<T>(
        &self,
        id: RegionId,
        address: u64,
        length: usize,
        work: impl FnOnce(Exposed<'_>) -> Option<T>,
    ) -> Option<T> {
        let state = lock(&self.state);
        let bytes = state.live.get(&id)?.memory.bytes();
        work(bytes.range(address.checked_sub(bytes.address())? as usize, length)?)
    }

    pub(crate) fn add_copier(&self, serial: u64, pid: u32, word: Word) {
        lock(&self.state).copiers.insert(serial, Copier { word, pid, is_out_of_job: false });
    }

    /// A rank that ended the job, or was only taken for dead, may be in the middle of a copy.
    pub(crate) fn remove_copier_once_gone(&self, serial: u64) {
        lock(&self.state).copiers.entry(serial).and_modify(|copier| copier.is_out_of_job = true);
    }

    pub(crate) fn remove_copier(&self, serial: u64) {
        lock(&self.state).copiers.remove(&serial);
    }
}

impl Drop for RegionTable {
    fn drop(&mut self) {
        self.sweep();
        // Leaked rather than freed under a peer's copy.
        std::mem::forget(std::mem::take(&mut lock(&self.state).retiring));
    }
}
