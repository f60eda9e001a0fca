//! A peer's region, with everything that an operation on it needs worked out in advance.

use std::fmt;
use std::ptr::NonNull;

use super::{Contents, RegionId, Rights};
use crate::engine::Core;
use crate::memory::{View, Word};
use crate::transport::{Path, RemoteMemory};
use crate::wire::{RemoteAddress, Width, WordOp};
use crate::{Error, Rank, Result};

/// The kinds of access that can differ in their right or their path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A signal's.
    Set,
    /// One of the 64-bit atomics that every NIC has.
    Atomic,
    MaskedAtomic,
    NarrowAtomic,
}

const ACCESSES: [Access; 6] = {
    use Access::*;
    [Read, Write, Set, Atomic, MaskedAtomic, NarrowAtomic]
};

impl Access {
    #[inline(always)]
    pub(crate) fn of_word(op: WordOp, width: Width) -> Self {
        match op {
            WordOp::Set(_) => Self::Set,
            _ if width == Width::Narrow => Self::NarrowAtomic,
            _ if op.needs_masks() => Self::MaskedAtomic,
            _ => Self::Atomic,
        }
    }

    #[inline(always)]
    pub(crate) fn right(self) -> Rights {
        match self {
            Self::Read => Rights::READ,
            Self::Write | Self::Set => Rights::WRITE,
            _ => Rights::ATOMIC,
        }
    }
}

/// A pass for each kind of access on one path: the engine's key if it is allowed and is one step of
/// that link, else [`NEVER`]. Comparing one with a context's gate checks the engine, the right, the path
/// and the context's state at once.
type Passes = [u64; ACCESSES.len()];

const NEVER: u64 = u64::MAX;

/// An imported region, or part of one: the far side of every operation.
///
/// It can be shared between threads and used with any context of its engine.
#[derive(Clone)]
pub struct Remote {
    by_nic: Passes,
    by_cpu: Passes,
    pub(crate) memory: RemoteMemory,
    pub(crate) rank: Rank,
    /// On this node, the count of wait-then-sets that are waiting at its owner.
    pub(crate) parked: Word,
    paths: [Path; ACCESSES.len()],
    pub(crate) relaxed: bool,
    rights: Rights,
    engine: u64,
}

/// A byte offset in a [`Remote`]. The operation that uses it checks it.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub(crate) remote: &'a Remote,
    pub(crate) offset: usize,
}

/// What a region that is reached through shared memory has of its owner's.
#[derive(Clone)]
pub(super) struct Near {
    pub slot: Word,
    pub parked: Word,
    pub mapping: Option<View>,
    pub address: u64,
}

impl Remote {
    pub(super) fn new(core: &Core, contents: Contents, near: Option<Near>) -> Self {
        let Contents { start, length, rank, id, rights, relaxed } = contents;
        let (mut memory, mut parked) = (RemoteMemory::new(start, length, id.0), Word::zero());
        let data_path = match near {
            Some(near) => {
                let path = if near.mapping.is_some() { Path::Mapped } else { Path::Copy };
                (memory, parked) =
                    (memory.on_this_node(near.slot, near.address, near.mapping), near.parked);
                path
            }
            None => Path::Nic,
        };
        let by_cpu = if data_path == Path::Mapped { Path::Mapped } else { Path::Served };
        let paths = ACCESSES.map(|access| match access {
            Access::Read | Access::Write => data_path,
            // It must not tear, as a copy by system call can.
            Access::Set if data_path == Path::Nic && core.writes_whole_words() => Path::Nic,
            // The NIC's atomics are not atomic against the CPU's, so a job uses one kind for each width.
            Access::Atomic | Access::MaskedAtomic if core.nic_does_atomics(Width::Wide) => {
                Path::Nic
            }
            Access::NarrowAtomic if core.nic_does_atomics(Width::Narrow) => Path::Nic,
            _ => by_cpu,
        });
        let passes = |path| {
            ACCESSES.map(|access| {
                let is_one_step = path != Path::Nic
                    || match access {
                        Access::Set => !core.settings.out_of_order,
                        Access::MaskedAtomic => core.uses_masked_atomics(),
                        _ => true,
                    };
                let is_allowed = rights.contains(access.right()) && paths[access as usize] == path;
                if is_allowed && is_one_step { core.key } else { NEVER }
            })
        };
        let (by_nic, by_cpu) = (passes(Path::Nic), passes(Path::Mapped));
        Self { by_nic, by_cpu, memory, rank, parked, paths, relaxed, rights, engine: core.key }
    }

    #[inline(always)]
    pub(crate) fn path(&self, access: Access) -> Path {
        self.paths[access as usize]
    }

    #[inline(always)]
    pub(crate) fn nic_pass(&self, access: Access) -> u64 {
        self.by_nic[access as usize]
    }

    #[inline(always)]
    pub(crate) fn cpu_pass(&self, access: Access) -> u64 {
        self.by_cpu[access as usize]
    }

    /// On whichever path.
    #[inline(always)]
    pub(crate) fn allows(&self, engine: u64, access: Access) -> bool {
        self.engine == engine && self.rights.contains(access.right())
    }

    /// For a region whose signal words only count upwards, and are only awaited as "at least". On
    /// soft-RoCE their sets then go as plain writes, not by the owner's CPU. Such a write can
    /// tear, but its low bytes land first, so a torn value is never above the new one.
    pub fn with_counting_sets(mut self) -> Self {
        if self.path(Access::Write) == Path::Nic {
            self.paths[Access::Set as usize] = Path::Nic;
        }
        self
    }

    /// One of our own words, for the NIC's atomics.
    pub(crate) fn own_word(core: &Core, id: RegionId, start: RemoteAddress) -> Self {
        let (rank, rights) = (core.job.rank, Rights::ATOMIC);
        Self::new(core, Contents { start, length: 8, rank, id, rights, relaxed: false }, None)
    }

    /// The place `offset` bytes into the region.
    #[inline(always)]
    pub fn at(&self, offset: usize) -> Place<'_> {
        Place { remote: self, offset }
    }

    /// The region's owner.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.memory.len()
    }

    /// Whether the size is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What the owner allows.
    pub fn rights(&self) -> Rights {
        self.rights
    }

    /// Whether puts and gets are this process's own loads and stores.
    #[inline(always)]
    pub fn is_mapped(&self) -> bool {
        self.path(Access::Read) == Path::Mapped
    }

    /// Where a [mapped](Self::is_mapped) region lies in this process, for as long as this `Remote`
    /// exists. Use it as [`Region::as_ptr`](crate::Region::as_ptr) allows; rights are not checked.
    pub fn as_ptr(&self) -> Option<NonNull<[u8]>> {
        let bytes = self.memory.range(0, self.len())?.mapped()?;
        Some(NonNull::slice_from_raw_parts(bytes.start(), bytes.len()))
    }

    pub(crate) fn stale(&self) -> Error {
        Error::StaleHandle { rank: self.rank }
    }
}

impl<'a> Place<'a> {
    /// Its distance from the region's start, in bytes.
    #[inline(always)]
    pub fn offset(self) -> usize {
        self.offset
    }

    /// The region that it is in.
    #[inline(always)]
    pub fn remote(self) -> &'a Remote {
        self.remote
    }

    /// A bad request would break both ends' queue pairs, so the initiator refuses it.
    #[inline]
    pub(crate) fn check(self, engine: u64, length: usize, right: Rights) -> Result<()> {
        if self.remote.engine != engine {
            return Err(Error::WrongEngine);
        }
        if !self.remote.rights.contains(right) {
            return Err(Error::MissingRight(right));
        }
        Error::check_range(self.offset, length, self.remote.len())
    }

    #[inline]
    pub(crate) fn check_word(self, engine: u64, width: Width, right: Rights) -> Result<()> {
        self.check(engine, width as usize, right)?;
        if width.aligns(self.remote.memory.start.offset(self.offset).address) {
            Ok(())
        } else {
            Err(Error::Misaligned { offset: self.offset })
        }
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote")
            .field("rank", &self.rank)
            .field("length", &self.len())
            .field("rights", &self.rights)
            .field("data_path", &self.path(Access::Write))
            .field("atomic_path", &self.path(Access::Atomic))
            .finish_non_exhaustive()
    }
}
