//! An engine's live regions.
//!
//! Each has a slot in a table that the node's other ranks map. The slot holds the region's id until
//! it is deregistered, so a peer finds a stale handle with one load. A peer that copies by system
//! call first writes the id into its copying word and then checks the slot; deregistration clears
//! the slot and then checks those words. One of the two always sees the other.
//!
//! Behind the slots is the number of wait-then-sets that are waiting for this engine's words.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use borsh::{BorshDeserialize, BorshSerialize};

use super::Handle;
use super::directory::Directory;
use crate::memory::{Exposed, Memory, Word};
use crate::sync::{AtomicU64, Mutex, fence, lock};
use crate::transport::cross_process;
use crate::{Error, MAX_REGIONS, Rank, Result};

/// A generation that is never zero, then a slot: 48 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub(crate) struct RegionId(pub u64);

const GENERATIONS: u64 = (1 << 48) / MAX_REGIONS as u64 - 1;

const PARKED: usize = MAX_REGIONS * 8;

pub(super) fn parked_in(table: &Arc<Memory>) -> Option<Word> {
    Word::new(table, PARKED)
}

impl RegionId {
    fn slot(self) -> usize {
        self.0 as usize % MAX_REGIONS
    }

    pub(super) fn word_in(self, table: &Arc<Memory>) -> Option<Word> {
        Word::new(table, self.slot() * 8)
    }

    /// Runs `copy` unless the region is gone. Its owner keeps the memory until `copy` has returned.
    pub(crate) fn guard_copy<T>(
        self,
        slot: &AtomicU64,
        copying: &AtomicU64,
        copy: impl FnOnce() -> T,
    ) -> Option<T> {
        // Either store tells `Copiers::are_copying` that the copy before it is over.
        copying.store(self.0, Release);
        fence(SeqCst);
        let copied = (slot.load(Relaxed) == self.0).then(copy);
        copying.store(0, Release);
        copied
    }
}

pub(crate) struct RegionTable {
    /// None where no rank can map it.
    slots: Option<Memory>,
    state: Mutex<State>,
    /// Apart, so that a look-up does not wait for the service thread's copy.
    pub(super) directory: Mutex<Directory<Handle>>,
}

#[derive(Default)]
struct State {
    /// By slot.
    live: Vec<Option<Entry>>,
    free_slots: Vec<usize>,
    issued: u64,
    copiers: Copiers,
    /// Deregistered, but a copy was under way.
    retiring: BTreeMap<RegionId, Entry>,
}

/// The copying words of the node's ranks, by rank and the serial of their connection.
#[derive(Default)]
struct Copiers(BTreeMap<(Rank, u64), Copier>);

struct Copier {
    word: Word,
    pid: u32,
    is_out_of_job: bool,
}

struct Entry {
    id: RegionId,
    memory: Arc<Memory>,
    iova: u64,
    importers: BTreeSet<Rank>,
}

/// What a rank of this node needs to import a region.
pub(crate) struct Export {
    pub address: u64,
    pub iova: u64,
    pub length: usize,
    /// The table, then the region if it can be mapped.
    pub files: Vec<OwnedFd>,
}

impl State {
    fn entry(&mut self, id: RegionId) -> Option<&mut Entry> {
        self.live.get_mut(id.slot())?.as_mut().filter(|entry| entry.id == id)
    }
}

impl Copiers {
    /// Only its importers can copy a region, so other ranks cost nothing here.
    fn are_copying(&self, region: &Entry) -> bool {
        let of_rank = |&rank: &Rank| self.0.range((rank, 0)..=(rank, u64::MAX));
        let mut copiers = region.importers.iter().flat_map(of_rank);
        copiers.any(|(_, copier)| copier.word.load(Acquire) == region.id.0 && !copier.is_gone())
    }
}

impl Copier {
    fn is_gone(&self) -> bool {
        self.is_out_of_job && cross_process::has_ended(self.pid)
    }
}

impl RegionTable {
    pub(crate) fn new(is_shared: bool) -> Result<Self> {
        let slots = is_shared.then(|| Memory::shared(PARKED + 8, false)).transpose()?;
        Ok(Self { slots, state: Mutex::default(), directory: Mutex::new(Directory::EMPTY) })
    }

    pub(super) fn insert(&self, memory: Arc<Memory>, iova: u64) -> Result<RegionId> {
        let mut state = lock(&self.state);
        let slot = state.free_slots.pop().unwrap_or(state.live.len());
        if slot == state.live.len() {
            Error::check_limit("the number of regions", slot + 1, MAX_REGIONS)?;
            state.live.push(None);
        }
        state.issued += 1;
        let id = RegionId((state.issued % GENERATIONS + 1) * MAX_REGIONS as u64 + slot as u64);
        state.live[slot] = Some(Entry { id, memory, iova, importers: BTreeSet::new() });
        self.store(id, id.0);
        Ok(id)
    }

    /// Returns the ranks that imported it. If a copy is under way, keeps the memory until it ends.
    pub(super) fn remove(&self, id: RegionId) -> BTreeSet<Rank> {
        let mut state = lock(&self.state);
        let slot = state.live.get_mut(id.slot());
        let Some(entry) = slot.and_then(|slot| slot.take_if(|entry| entry.id == id)) else {
            return BTreeSet::new();
        };
        self.store(id, 0);
        // Pairs with the fence in `RegionId::guard_copy`.
        fence(SeqCst);
        state.free_slots.push(id.slot());
        if !state.copiers.are_copying(&entry) {
            return entry.importers;
        }
        state.retiring.entry(id).or_insert(entry).importers.clone()
    }

    /// The innermost live region that holds the bytes, and their offset in it.
    pub(crate) fn holding(&self, address: usize, length: usize) -> Option<(Handle, usize)> {
        lock(&self.directory).find(address, address.checked_add(length)?)
    }

    fn store(&self, id: RegionId, value: u64) {
        let slot = self.slots.as_ref().and_then(|slots| slots.bytes().word(id.slot() * 8));
        slot.inspect(|word| word.store(value, Relaxed));
    }

    pub(crate) fn set_parked(&self, count: usize) {
        let word = self.slots.as_ref().and_then(|slots| slots.bytes().word(PARKED));
        word.inspect(|word| word.store(count as u64, Release));
    }

    /// Lets go of deregistered memory that nobody copies any more.
    pub(crate) fn sweep(&self) {
        let State { copiers, retiring, .. } = &mut *lock(&self.state);
        copiers.0.retain(|_, copier| !copier.is_gone());
        retiring.retain(|_, entry| copiers.are_copying(entry));
    }

    /// Once this is false, the table has let go of the memory.
    pub(super) fn is_retiring(&self, id: RegionId) -> bool {
        let State { copiers, retiring, .. } = &mut *lock(&self.state);
        let is_retiring = retiring.get(&id).is_some_and(|entry| copiers.are_copying(entry));
        if !is_retiring {
            retiring.remove(&id);
        }
        is_retiring
    }

    pub(crate) fn export(&self, id: RegionId, importer: Rank) -> Result<Option<Export>> {
        let mut state = lock(&self.state);
        let Some(entry) = state.entry(id) else { return Ok(None) };
        entry.importers.insert(importer);
        let memories = self.slots.iter().chain([&*entry.memory]);
        let files =
            memories.filter_map(|memory| memory.share().transpose()).collect::<Result<_>>()?;
        let bytes = entry.memory.bytes();
        Ok(Some(Export { address: bytes.address(), iova: entry.iova, length: bytes.len(), files }))
    }

    /// Runs `work` on bytes of a live region, which cannot be deregistered meanwhile.
    pub(crate) fn access<T>(
        &self,
        id: RegionId,
        iova: u64,
        length: usize,
        work: impl FnOnce(Exposed<'_>) -> Option<T>,
    ) -> Option<T> {
        let mut state = lock(&self.state);
        let entry = state.entry(id)?;
        work(entry.memory.bytes().range(iova.checked_sub(entry.iova)? as usize, length)?)
    }

    pub(crate) fn add_copier(&self, rank: Rank, serial: u64, pid: u32, word: Word) {
        lock(&self.state)
            .copiers
            .0
            .insert((rank, serial), Copier { word, pid, is_out_of_job: false });
    }

    /// A rank that ended the job, or was only taken for dead, may be in the middle of a copy.
    pub(crate) fn remove_copier_once_gone(&self, rank: Rank, serial: u64) {
        lock(&self.state)
            .copiers
            .0
            .entry((rank, serial))
            .and_modify(|copier| copier.is_out_of_job = true);
    }

    pub(crate) fn remove_copier(&self, rank: Rank, serial: u64) {
        lock(&self.state).copiers.0.remove(&(rank, serial));
    }
}

impl Drop for RegionTable {
    fn drop(&mut self) {
        self.sweep();
        // Leaked rather than freed under a peer's copy.
        std::mem::forget(std::mem::take(&mut lock(&self.state).retiring));
    }
}

#[cfg(tagwire_loom)]
mod models {
    use super::*;
    use crate::sync::{check, load_data};

    #[test]
    fn no_copy_touches_a_region_that_the_table_has_let_go() {
        check(|| {
            let word = || {
                let memory = Arc::new(Memory::private(8, false).unwrap());
                (Word::new(&memory, 0).unwrap(), memory)
            };
            let table = Arc::new(RegionTable::new(true).unwrap());
            let ((data, memory), (copying, _)) = (word(), word());
            let [id, other] = [memory, word().1].map(|memory| table.insert(memory, 0).unwrap());
            table.export(id, 1).unwrap();
            table.add_copier(1, 0, std::process::id(), copying.clone());
            let (shared, written) = (table.clone(), data.clone());
            let copier = loom::thread::spawn(move || {
                let slot = |id: RegionId| shared.slots.as_ref()?.bytes().word(id.slot() * 8);
                id.guard_copy(slot(id).unwrap(), &copying, || written.store(1, Relaxed));
                other.guard_copy(slot(other).unwrap(), &copying, || {}).unwrap();
            });
            table.remove(id);
            if !table.is_retiring(id) {
                load_data(&data);
            }
            copier.join().unwrap();
            assert!(!table.is_retiring(id));
        });
    }
}
