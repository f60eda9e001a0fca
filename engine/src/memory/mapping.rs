//! Getting memory from the system, on huge pages where it has them, and giving it back.

use std::alloc::Layout;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::NonNull;
use std::{fmt, fs, io};

use rustix::fs::{FallocateFlags, MemfdFlags};
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};

use super::Exposed;
use crate::{Error, Result};

/// The kind of page behind a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pages {
    /// Reserved huge pages.
    Huge,
    /// Transparent huge pages, which the kernel supplies as far as it can.
    Transparent,
    /// Base pages, or the user's own memory.
    Plain,
}

impl fmt::Display for Pages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Huge => "huge",
            Self::Transparent => "transparent huge",
            Self::Plain => "plain",
        })
    }
}

/// Owns bytes that may be exposed.
pub(crate) struct Memory {
    start: NonNull<u8>,
    length: usize,
    /// The length with its padding to whole pages, if the pages are ours alone.
    extent: usize,
    pages: Pages,
    backing: Backing,
}

enum Backing {
    Mapping {
        file: Option<OwnedFd>,
    },
    /// The pages stay mapped when this is dropped.
    Adopted(OwnedFd),
    HugePages(Layout),
    Vec(Vec<u8>),
    Borrowed,
}

// SAFETY: the bytes are reached only through `Exposed`, which is made for concurrent access.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    /// Zeroed memory of this process alone.
    pub(crate) fn private(length: usize, want_huge: bool) -> Result<Self> {
        check_size(length)?;
        let huge_page = huge_page_for(length, want_huge);
        if let Some(memory) = huge_page.and_then(|page| Self::private_huge(length, page)) {
            return Ok(memory);
        }
        let memory = Self::map(length, page_extent(length), None)?;
        Ok(memory.with_transparent_pages(huge_page.is_some(), "enabled"))
    }

    fn private_huge(length: usize, page: usize) -> Option<Self> {
        let layout = Layout::from_size_align(length.next_multiple_of(page), 8).ok()?;
        // SAFETY: the size is not zero. The kernel reports a huge page size, so this cannot panic.
        let start = NonNull::new(unsafe { hugepage_rs::alloc(layout) })?;
        let backing = Backing::HugePages(layout);
        Some(Self { start, length, extent: layout.size(), pages: Pages::Huge, backing })
    }

    /// Zeroed memory that another process can map through [`Self::share`].
    pub(crate) fn shared(length: usize, want_huge: bool) -> Result<Self> {
        check_size(length)?;
        let huge_page = huge_page_for(length, want_huge);
        if let Some(memory) = huge_page.and_then(|page| Self::shared_huge(length, page)) {
            return Ok(memory);
        }
        let extent = page_extent(length);
        let file = rustix::fs::memfd_create("tagwire", MemfdFlags::CLOEXEC)
            .and_then(|file| rustix::fs::ftruncate(&file, extent as u64).map(|()| file))
            .map_err(Error::system("create shared memory"))?;
        let memory = Self::map(length, extent, Some(file))?;
        Ok(memory.with_transparent_pages(huge_page.is_some(), "shmem_enabled"))
    }

    fn shared_huge(length: usize, page: usize) -> Option<Self> {
        let extent = length.next_multiple_of(page);
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::HUGETLB;
        let file = rustix::fs::memfd_create("tagwire", flags).ok()?;
        // Takes the pages now, so that a shortage cannot become a SIGBUS later.
        rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, extent as u64).ok()?;
        let mut memory = Self::map(length, extent, Some(file)).ok()?;
        memory.pages = Pages::Huge;
        Some(memory)
    }

    /// Moves new memory to a multiple of `alignment`. Old kernels refuse for private huge pages.
    pub(crate) fn aligned(mut self, alignment: usize) -> Result<Self> {
        if self.start.addr().get().is_multiple_of(alignment) {
            return Ok(self);
        }
        let (old, extent, span) =
            (self.start.as_ptr().cast(), self.extent, self.extent.saturating_add(alignment));
        // SAFETY: the memory moves into a reservation that is ours, and nothing points into it yet.
        let moved = unsafe {
            let room = mm::mmap_anonymous(
                std::ptr::null_mut(),
                span,
                ProtFlags::empty(),
                MapFlags::PRIVATE,
            )
            .map_err(Error::system("map memory"))?;
            let before = room.addr().wrapping_neg() % alignment;
            let place = room.byte_add(before);
            let moved = match self.file() {
                Some(file) => mm::mmap(
                    place,
                    extent,
                    ProtFlags::READ | ProtFlags::WRITE,
                    MapFlags::SHARED | MapFlags::FIXED,
                    file,
                    0,
                )
                .inspect(|_| _ = mm::munmap(old, extent)),
                None => mm::mremap_fixed(old, extent, extent, MremapFlags::MAYMOVE, place),
            };
            // Each fails only if it is empty.
            let _ =
                (mm::munmap(room, before), mm::munmap(place.byte_add(extent), alignment - before));
            moved.inspect_err(|_| _ = mm::munmap(place, extent))
        };
        self.start = NonNull::new(moved.map_err(Error::system("align memory"))?.cast())
            .unwrap_or(self.start);
        if self.pages == Pages::Transparent {
            // It was accepted for the old mapping.
            let _ = self.advise(libc::MADV_HUGEPAGE);
        }
        Ok(self)
    }

    /// Maps the whole of another process's shared memory. Keeps no descriptor.
    pub(crate) fn attach(file: OwnedFd) -> Result<Self> {
        let status = rustix::fs::fstat(&file).map_err(Error::system("inspect shared memory"))?;
        let length = status.st_size as usize;
        let mut memory = Self::map(length, length, Some(file))?;
        memory.take_file();
        Ok(memory)
    }

    /// Makes shared memory that we will only read show zeros from now on, in this mapping alone.
    pub(crate) fn detach(&self) {
        assert!(matches!(self.backing, Backing::Mapping { .. }));
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: it replaces our own mapping in one step, which to a reader is a peer's write.
        // Being read-only it needs no memory, so the kernel has no cause to refuse.
        unsafe {
            libc::mmap(self.start.as_ptr().cast(), self.extent, libc::PROT_READ, flags, -1, 0)
        };
    }

    /// A page that reads as zeros in a forked child.
    pub(crate) fn wiped_on_fork(length: usize) -> Result<Self> {
        let memory = Self::private(length, false)?;
        memory.advise(libc::MADV_WIPEONFORK).map_err(Error::system("protect memory from fork"))?;
        Ok(memory)
    }

    pub(crate) fn from_vec(mut bytes: Vec<u8>) -> Self {
        // The pointer stays valid while the vector is moved but not otherwise used.
        let start = NonNull::new(bytes.as_mut_ptr()).unwrap_or(NonNull::dangling());
        let length = bytes.len();
        Self { start, length, extent: length, pages: Pages::Plain, backing: Backing::Vec(bytes) }
    }

    /// # Safety
    /// The bytes stay mapped and writable, and free of Rust references, while this exists.
    pub(crate) unsafe fn borrowed(start: NonNull<u8>, length: usize) -> Self {
        Self { start, length, extent: length, pages: Pages::Plain, backing: Backing::Borrowed }
    }

    /// # Safety
    /// All of `file` is mapped at `start`, and stays so.
    pub(super) unsafe fn adopted(start: NonNull<u8>, length: usize, file: OwnedFd) -> Self {
        Self { start, length, extent: length, pages: Pages::Plain, backing: Backing::Adopted(file) }
    }

    fn map(length: usize, extent: usize, file: Option<OwnedFd>) -> Result<Self> {
        let (flags, descriptor) = match &file {
            Some(file) => (libc::MAP_SHARED, file.as_raw_fd()),
            None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1),
        };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), extent, access, flags, descriptor, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        let start =
            start.ok_or_else(io::Error::last_os_error).map_err(Error::system("map memory"))?;
        #[cfg(tagwire_loom)]
        // SAFETY: the mapping is new, and no model attaches another's.
        unsafe {
            crate::sync::adopt(start, length)
        };
        Ok(Self { start, length, extent, pages: Pages::Plain, backing: Backing::Mapping { file } })
    }

    fn with_transparent_pages(mut self, wanted: bool, switch: &str) -> Self {
        let is_on = || {
            fs::read_to_string(format!("/sys/kernel/mm/transparent_hugepage/{switch}"))
                .is_ok_and(|mode| !mode.contains("[never]") && !mode.contains("[deny]"))
        };
        if wanted && is_on() && self.advise(libc::MADV_HUGEPAGE).is_ok() {
            self.pages = Pages::Transparent;
        }
        self
    }

    pub(super) fn advise(&self, advice: i32) -> io::Result<()> {
        // SAFETY: the mapping is ours, and no advice that we give changes what this process reads in it.
        match unsafe { libc::madvise(self.start.as_ptr().cast(), self.extent, advice) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> Exposed<'_> {
        // SAFETY: the bytes live as long as `self`, which makes no reference to them.
        unsafe { Exposed::new(self.start, self.length) }
    }

    pub(crate) fn extent(&self) -> usize {
        self.extent
    }

    pub(crate) fn pages(&self) -> Pages {
        self.pages
    }

    /// A file for another process to [attach](Self::attach), if the memory has one.
    pub(crate) fn share(&self) -> Result<Option<OwnedFd>> {
        self.file().map(OwnedFd::try_clone).transpose().map_err(Error::system("share memory"))
    }

    pub(crate) fn file(&self) -> Option<&OwnedFd> {
        match &self.backing {
            Backing::Mapping { file } => file.as_ref(),
            Backing::Adopted(file) => Some(file),
            _ => None,
        }
    }

    pub(crate) fn take_file(&mut self) -> Option<OwnedFd> {
        match &mut self.backing {
            Backing::Mapping { file } => file.take(),
            _ => None,
        }
    }

    pub(crate) fn into_vec(mut self) -> Option<Vec<u8>> {
        match &mut self.backing {
            Backing::Vec(bytes) => Some(std::mem::take(bytes)),
            _ => None,
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        match self.backing {
            // SAFETY: the mapping is ours, and nothing borrows it any more.
            Backing::Mapping { .. } => unsafe {
                libc::munmap(self.start.as_ptr().cast(), self.extent);
            },
            // SAFETY: it came from `hugepage_rs::alloc` with this layout.
            Backing::HugePages(layout) => unsafe {
                hugepage_rs::dealloc(self.start.as_ptr(), layout)
            },
            Backing::Adopted(_) | Backing::Vec(_) | Backing::Borrowed => {}
        }
    }
}

/// A mapping larger than the machine would succeed now and get the process killed later.
fn check_size(length: usize) -> Result<()> {
    let system = rustix::system::sysinfo();
    let total = system.totalram as usize * system.mem_unit as usize;
    Error::check_limit("the size of the allocation", length, total)
}

fn page_extent(length: usize) -> usize {
    length.max(1).next_multiple_of(rustix::param::page_size())
}

/// The huge page size, if the kernel has one and `length` would fill at least half a page.
fn huge_page_for(length: usize, wanted: bool) -> Option<usize> {
    const SMALLEST_HUGE_PAGE: usize = 2 << 20;
    if !wanted || length < SMALLEST_HUGE_PAGE / 2 {
        return None;
    }
    let facts = fs::read_to_string("/proc/meminfo").ok()?;
    let line = facts.lines().find_map(|line| line.strip_prefix("Hugepagesize:"))?;
    let page = line.trim().strip_suffix(" kB")?.parse::<usize>().ok()? * 1024;
    (page > 0 && length >= page / 2).then_some(page)
}
