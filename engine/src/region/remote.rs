//! A peer's region, with everything that an operation on it needs worked out in advance.

use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::{Contents, RegionId, Rights};
use crate::engine::Core;
use crate::memory::{Exposed, View, Word};
use crate::operation::Width;
use crate::transport::verbs::RemoteAddress;
use crate::{Error, Rank, Result};

/// How an operation reaches a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Path {
    /// Our loads and stores.
    Mapped,
    /// Our system call.
    Copy,
    /// A work request.
    Nic,
    /// The owner's service thread.
    Service,
}

/// For each kind of access on one path: the engine's key if it is allowed, else [`NEVER`]. Comparing
/// one with a context's gate checks the engine, the right, the path and the context's state at once.
#[derive(Clone, Copy)]
pub(crate) struct Passes {
    pub read: u64,
    pub write: u64,
    pub atomic: u64,
    pub narrow_atomic: u64,
}

const NEVER: u64 = u64::MAX;

/// An imported region, or part of one: the far side of every operation.
///
/// It can be shared between threads and used with any context of its engine.
#[derive(Clone)]
pub struct Remote {
    pub(crate) by_nic: Passes,
    pub(crate) by_cpu: Passes,
    pub(crate) start: RemoteAddress,
    pub(crate) length: usize,
    /// The first offset at which 8 bytes do not fit.
    words_end: usize,
    pub(crate) rank: Rank,
    /// Whether a word written after data needs nothing more to stay behind it.
    pub(crate) keeps_order: bool,
    pub(crate) id: RegionId,
    /// On this node, the region's slot in its owner's table.
    pub(crate) slot: Word,
    /// In the same table, the count of wait-then-sets that are waiting at its owner.
    pub(crate) parked: Word,
    pub(crate) mapping: View,
    /// On this node, where it starts in its owner's process.
    pub(crate) owner_address: u64,
    pub(crate) data_path: Path,
    pub(crate) set_path: Path,
    pub(crate) atomic_path: Path,
    pub(crate) narrow_atomic_path: Path,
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
        let owner_address = near.as_ref().map_or(0, |near| near.address);
        let (data_path, slot, parked, mapping) = match near {
            Some(Near { slot, parked, mapping: Some(mapping), .. }) => {
                (Path::Mapped, slot, parked, mapping)
            }
            Some(Near { slot, parked, mapping: None, .. }) => {
                (Path::Copy, slot, parked, View::EMPTY)
            }
            None => (Path::Nic, Word::zero(), Word::zero(), View::EMPTY),
        };
        // No NIC has 32-bit atomics, and a 64-bit one in their place would rewrite the neighbour.
        let narrow_atomic_path =
            if data_path == Path::Mapped { Path::Mapped } else { Path::Service };
        // The NIC's atomics are not atomic against the CPU's, so a job uses one kind throughout.
        let atomic_path = if core.uses_nic_atomics() { Path::Nic } else { narrow_atomic_path };
        // A signal set must not tear, as a copy by system call can.
        let set_path = match data_path {
            Path::Mapped => Path::Mapped,
            Path::Nic if core.writes_whole_words() => Path::Nic,
            _ => Path::Service,
        };
        let passes = |path| {
            let pass = |right, taken| {
                if rights.contains(right) && taken == path { core.key } else { NEVER }
            };
            Passes {
                read: pass(Rights::READ, data_path),
                write: pass(Rights::WRITE, data_path),
                atomic: pass(Rights::ATOMIC, atomic_path),
                narrow_atomic: pass(Rights::ATOMIC, narrow_atomic_path),
            }
        };
        Self {
            by_nic: passes(Path::Nic),
            by_cpu: passes(Path::Mapped),
            keeps_order: !(relaxed || data_path == Path::Nic && core.settings.out_of_order),
            engine: core.key,
            start,
            length,
            words_end: length.saturating_sub(7),
            rank,
            id,
            slot,
            parked,
            mapping,
            owner_address,
            data_path,
            set_path,
            atomic_path,
            narrow_atomic_path,
            relaxed,
            rights,
        }
    }

    /// For a region whose signal words only count upwards, and are only awaited as "at least". On
    /// soft-RoCE their sets then go as plain writes, not by the owner's service thread. Such a write can
    /// tear, but its low bytes land first, so a torn value is never above the new one.
    pub fn with_counting_sets(self) -> Self {
        Self {
            set_path: if self.data_path == Path::Nic { Path::Nic } else { self.set_path },
            ..self
        }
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
        self.length
    }

    /// Whether the size is zero.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// What the owner allows.
    pub fn rights(&self) -> Rights {
        self.rights
    }

    /// Whether puts and gets are this process's own loads and stores.
    #[inline(always)]
    pub fn is_mapped(&self) -> bool {
        self.data_path == Path::Mapped
    }

    /// Where a [mapped](Self::is_mapped) region lies in this process, for as long as this `Remote`
    /// exists. Use it as [`Region::as_ptr`](crate::Region::as_ptr) allows; rights are not checked.
    pub fn as_ptr(&self) -> Option<NonNull<[u8]>> {
        let bytes = self.mapped().filter(|_| self.is_mapped())?;
        Some(NonNull::slice_from_raw_parts(bytes.start(), bytes.len()))
    }

    /// All of a mapped region, unless it has been deregistered or its owner is gone.
    #[inline(always)]
    pub(crate) fn mapped(&self) -> Option<Exposed<'_>> {
        (self.slot.load(Relaxed) == self.id.0).then(|| self.mapping.bytes())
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
        Error::check_range(self.offset, length, self.remote.length)
    }

    #[inline]
    pub(crate) fn check_word(self, engine: u64, width: Width, right: Rights) -> Result<()> {
        self.check(engine, width as usize, right)?;
        if width.aligns(self.remote.start.offset(self.offset).address) {
            Ok(())
        } else {
            Err(Error::Misaligned { offset: self.offset })
        }
    }

    #[inline(always)]
    pub(crate) fn registered(self, length: usize) -> Option<RemoteAddress> {
        crate::memory::fits(self.offset, length, self.remote.length)
            .then(|| self.remote.start.offset(self.offset))
    }

    /// As [`Self::registered`] for 8 bytes, in one comparison.
    #[inline(always)]
    pub(crate) fn registered_eight(self) -> Option<RemoteAddress> {
        if self.offset >= self.remote.words_end {
            std::hint::cold_path();
            return None;
        }
        Some(self.remote.start.offset(self.offset))
    }

    #[inline(always)]
    pub(crate) fn registered_word(self) -> Option<RemoteAddress> {
        self.registered_eight().filter(RemoteAddress::is_aligned)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote")
            .field("rank", &self.rank)
            .field("length", &self.length)
            .field("rights", &self.rights)
            .field("data_path", &self.data_path)
            .field("atomic_path", &self.atomic_path)
            .finish_non_exhaustive()
    }
}
