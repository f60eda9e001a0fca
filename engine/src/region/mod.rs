//! Regions: memory that peers may reach.

mod directory;
mod handle;
mod import;
mod remote;
mod table;

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use directory::Span;
use handle::Contents;
pub use handle::Handle;
pub(crate) use import::{Import, Imports};
pub(crate) use remote::Access as RemoteAccess;
pub use remote::{Place, Remote};
pub(crate) use table::{RegionId, RegionTable};

use crate::clock::{Backoff, turn};
use crate::completion::refuse_in_handler;
use crate::device::Access;
use crate::engine::Core;
use crate::memory::{Array, Comparable, Exposed, Memory, SharedPages, View};
use crate::oob::Message;
use crate::sync::{AtomicU64, lock};
use crate::tool::{Call, Detail, Share};
use crate::transport::verbs::Pinned;
use crate::wait::Rotation;
use crate::wire::Width;
use crate::{Compare, Error, Pages, Refused, Result, Transport, Wait};

bitflags::bitflags! {
    /// What other ranks may do to a region. Rights catch mistakes; they do not stop an attacker.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Rights: u8 {
        /// Get.
        const READ = 1;
        /// Put, and set a signal word.
        const WRITE = 2;
        /// Atomics, and add to a signal word.
        const ATOMIC = 4;
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bitflags::parser::to_writer(self, f)
    }
}

/// How to expose a region. The default grants all rights and keeps strict order.
#[derive(Clone, Copy, Debug)]
pub struct RegionOptions {
    access: Access,
    is_private: bool,
    alignment: usize,
}

impl Default for RegionOptions {
    fn default() -> Self {
        Self {
            access: Access { rights: Rights::all(), relaxed: false },
            is_private: false,
            alignment: 1,
        }
    }
}

impl RegionOptions {
    /// Grants only these rights.
    pub fn rights(mut self, rights: Rights) -> Self {
        self.access.rights = rights;
        self
    }

    /// Lets the NIC place writes in any order, which is faster on some hosts. Then only a tag, a
    /// slot signal or a flush proves that data has arrived: a fence does not order writes to the
    /// region, and a signal word is refused.
    pub fn relaxed(mut self) -> Self {
        self.access.relaxed = true;
        self
    }

    /// Allocates memory that the node's other ranks cannot map, so they reach it more slowly.
    pub fn private(mut self) -> Self {
        self.is_private = true;
        self
    }

    /// Has an allocation start at a multiple of this power of two, in this process. It takes no memory.
    pub fn aligned(mut self, alignment: usize) -> Self {
        self.alignment = alignment;
        self
    }
}

/// Memory of this rank that peers may reach, and that the NIC can use without a copy.
///
/// Peers may change it at any time, so it is reached by copies and atomic words, never by slices.
/// Dropping it deregisters it and frees the memory. If operations of this rank still hold it, that
/// happens by their next flush.
pub struct Region {
    pub(crate) view: View,
    pub(crate) pinned: Arc<Pinned>,
    pub(crate) engine: u64,
    listing: Listing,
    handle: Handle,
    pub(crate) rotation: Rotation,
}

/// A region's entry in its engine's table.
struct Listing {
    core: Arc<Core>,
    id: RegionId,
    span: Span,
    /// Its address and length, for tools.
    bytes: (u64, usize),
    _share: Share,
}

/// Bytes of a [`Region`], as the local side of an operation, which checks them.
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a> {
    pub(crate) region: &'a Region,
    pub(crate) offset: usize,
    pub(crate) length: usize,
}

impl Region {
    pub(crate) fn allocate(
        core: &Arc<Core>,
        length: usize,
        options: RegionOptions,
    ) -> Result<Self> {
        Call::UseEngine.permit()?;
        let is_private = options.is_private || core.settings.transport == Transport::Verbs;
        let allocate = if is_private { Memory::private } else { Memory::shared };
        if !options.alignment.is_power_of_two() {
            return Err(Error::Misuse("an alignment must be a power of two"));
        }
        let aligned = |wants_huge| {
            allocate(length, wants_huge).map(|memory| memory.aligned(options.alignment))
        };
        let memory = aligned(core.current.get().huge_pages)?.or_else(|_| aligned(false)?)?;
        Self::expose(core, &Arc::new(memory), options)
    }

    pub(crate) fn expose(
        core: &Arc<Core>,
        memory: &Arc<Memory>,
        options: RegionOptions,
    ) -> Result<Self> {
        core.require_unforked()?;
        let (began, address, length) =
            (core.ticks(), memory.bytes().address(), memory.bytes().len());
        Error::check_limit("the size of the region", length, handle::MAX_LENGTH)?;
        let pinned = match &core.nic {
            Some(nic) => nic.pin(memory.clone(), options.access)?,
            None => Pinned::new(memory.clone(), None),
        };
        let id = core.regions.insert(memory.clone(), pinned.iova)?;
        let Access { rights, relaxed } = options.access;
        let contents = Contents {
            start: pinned.remote_address(),
            length,
            rank: core.job.rank,
            id,
            rights,
            relaxed,
        };
        let handle = Handle::new(contents, core.job_key);
        let span = Span::new(address as usize, length, id);
        lock(&core.regions.directory).insert(span, handle);
        let _share = core.hub.gauges.region_bytes.share(length as u64);
        let tally = &core.hub.engine_source().tally;
        tally.registrations.add_shared(1);
        tally.registration_time.add_shared(core.ticks().saturating_sub(began));
        core.raise_at_set_up(Detail::Registration { address, length, pinned: core.nic.is_some() });
        Ok(Self {
            view: View::of(memory),
            pinned: Arc::new(pinned),
            engine: core.key,
            listing: Listing { core: core.clone(), id, span, bytes: (address, length), _share },
            handle,
            rotation: Rotation::default(),
        })
    }

    /// What a peer needs to import the region.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.view.bytes().len()
    }

    /// Whether the size is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The kind of page that the allocation got.
    pub fn pages(&self) -> Pages {
        self.pinned.memory.pages()
    }

    /// Its pages, if the node's other ranks can map them. A forked child shares those too.
    pub fn shared_pages(&self) -> Option<SharedPages> {
        self.pinned.memory.file().map(|_| SharedPages(self.pinned.memory.clone()))
    }

    /// `length` bytes at `offset`, as the source of a put or the destination of a get.
    #[inline(always)]
    pub fn slice(&self, offset: usize, length: usize) -> Slice<'_> {
        Slice { region: self, offset, length }
    }

    /// The memory, for computing in place.
    ///
    /// Making a reference from it is sound only while no peer or unfinished operation writes those
    /// bytes (or, for `&mut`, reads them), and the region lives.
    pub fn as_ptr(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.view.bytes().start(), self.len())
    }

    /// The offset of the byte that `pointer` points to, if it lies in the region.
    #[inline]
    pub fn offset_of<T: ?Sized>(&self, pointer: *const T) -> Option<usize> {
        let offset = pointer.addr().wrapping_sub(self.view.bytes().address() as usize);
        (offset < self.len()).then_some(offset)
    }

    #[inline]
    pub(crate) fn core(&self) -> &Core {
        &self.listing.core
    }

    /// Copies bytes out. A race with a writer gives a mix of old and new bytes.
    #[inline]
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        let bytes = self.slice(offset, into.len()).bytes()?;
        Exposed::from(into).copy_from(bytes.into());
        Ok(())
    }

    /// Copies bytes in.
    #[inline]
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.slice(offset, bytes.len()).bytes()?.copy_from(bytes.into());
        Ok(())
    }

    /// Reads an aligned word. If it is a signal, the data that it announces is visible afterwards.
    #[inline]
    pub fn load(&self, offset: usize) -> Result<u64> {
        Ok(self.slice(offset, 8).word()?.load(Acquire))
    }

    /// Writes an aligned word whole. This is not atomic against a NIC's atomics: while peers may
    /// use those on the word, change it with an [`Atomic`](crate::Atomic) too.
    #[inline]
    pub fn store(&self, offset: usize, value: u64) -> Result<()> {
        self.slice(offset, 8).word()?.store(value, Release);
        Ok(())
    }

    /// Waits until an aligned word compares as asked with `value`, and returns the word.
    #[inline(always)]
    pub fn wait_until<'a>(
        &self,
        offset: usize,
        compare: Compare,
        value: u64,
        wait: impl Into<Wait<'a>>,
    ) -> Result<u64> {
        self.wait_word(offset, compare, value, wait)
    }

    /// Deregisters the region and, for [`Engine::register`](crate::Engine::register), returns the
    /// vector. On success nothing touches the memory any more.
    ///
    /// It is refused with [`Error::WouldBlock`] while an operation of this rank holds the region:
    /// flush first. It outwaits a peer's copy that is under way, except in a handler, where that
    /// too is refused; the handle is then stale already.
    pub fn deregister(self) -> Result<Option<Vec<u8>>, Refused<Box<Self>>> {
        if let Err(error) = self.await_last_use() {
            return Err(Refused { error, value: Box::new(self) });
        }
        let Self { view, pinned, .. } = self;
        drop(view);
        let memory =
            Arc::into_inner(pinned).and_then(|pinned| Arc::into_inner(pinned.into_memory()));
        Ok(memory.and_then(Memory::into_vec))
    }

    fn await_last_use(&self) -> Result<()> {
        let core = &self.listing.core;
        core.require_unforked()?;
        if Arc::strong_count(&self.pinned) > 1 {
            return Err(Error::WouldBlock);
        }
        self.listing.revoke();
        let mut backoff = Backoff::new(Some(2 * core.peer_timeout()));
        while core.regions.is_retiring(self.listing.id) {
            refuse_in_handler().map_err(|_| Error::WouldBlock)?;
            backoff.pause(&*core.clock, false)?;
        }
        Ok(())
    }
}

impl Listing {
    fn revoke(&self) {
        lock(&self.core.regions.directory).remove(self.span);
        for importer in self.core.regions.remove(self.id) {
            self.core.mailbox.tell(importer, Message::Revoked(self.id));
        }
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        if self.core.require_unforked().is_ok() {
            self.revoke();
            // Whatever owned the region may be dropped under one of the engine's locks.
            let (address, length) = self.bytes;
            self.core
                .raise(self.core.hub.engine_source(), Detail::Deregistration { address, length });
        }
    }
}

impl<'a> Slice<'a> {
    #[inline]
    fn bytes(self) -> Result<Exposed<'a>> {
        turn::offer();
        let all = self.region.view.bytes();
        Error::check_range(self.offset, self.length, all.len())?;
        Ok(all.part(self.offset, self.length))
    }

    #[inline]
    fn word(self) -> Result<&'a AtomicU64> {
        let Some(word) = self.bytes()?.word(0) else {
            return Err(Error::Misaligned { offset: self.offset });
        };
        Ok(word)
    }

    #[inline]
    pub(crate) fn array<T: Comparable>(self) -> Result<Array<'a, T>> {
        let Some(array) = Array::new(self.bytes()?) else {
            return Err(Error::Misaligned { offset: self.offset });
        };
        Ok(array)
    }

    pub(crate) fn check(self, engine: u64) -> Result<()> {
        if self.region.engine == engine {
            self.bytes().map(|_| ())
        } else {
            Err(Error::WrongEngine)
        }
    }

    pub(crate) fn check_word(self, engine: u64, width: Width) -> Result<()> {
        self.check(engine)?;
        let is_aligned = width.aligns(self.bytes()?.address());
        if is_aligned { Ok(()) } else { Err(Error::Misaligned { offset: self.offset }) }
    }
}

impl<'a> From<&'a Region> for Slice<'a> {
    #[inline(always)]
    fn from(region: &'a Region) -> Self {
        region.slice(0, region.len())
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region")
            .field("length", &self.len())
            .field("pages", &self.pages())
            .finish_non_exhaustive()
    }
}
