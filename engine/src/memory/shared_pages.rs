//! Moving memory that is in use onto pages that peers can map, and giving a forked child its own copy.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::Arc;

use rustix::fs::SeekFrom;
use rustix::io::Errno;
use rustix::mm::MremapFlags;

use super::Memory;
use crate::{Error, Result};

/// Pages of this process that the node's other ranks can map.
#[derive(Clone)]
pub struct SharedPages(pub(crate) Arc<Memory>);

/// A private copy of [`SharedPages`], for a child that is about to be forked.
pub struct Snapshot {
    copy: Memory,
    home: NonNull<u8>,
}

impl SharedPages {
    /// Remaps these pages onto shared memory in place, for good, with their contents. This is how a
    /// runtime gives a program's global variables the fastest path: see
    /// [`Engine::register_shared`](crate::Engine::register_shared). Pages of zeros take no memory.
    ///
    /// # Safety
    /// They are whole pages, mapped privately and writable, that stay mapped and that no device has
    /// pinned. No other thread uses them during the call. From now on a forked child shares them,
    /// unless they are [withheld](Self::withhold_from_children). Safe code can register the result,
    /// and then read and write any of the bytes: see that it cannot harm what lives there.
    pub unsafe fn adopt(pages: NonNull<[u8]>) -> Result<Self> {
        let (start, length, page) = (pages.cast::<u8>(), pages.len(), rustix::param::page_size());
        if length == 0 || !(start.addr().get() | length).is_multiple_of(page) {
            return Err(Error::Misuse("only whole pages can be adopted"));
        }
        let mut fresh = Memory::shared(length, false)?;
        let file = fresh.take_file().ok_or(Error::Misuse("shared memory has a file"))?;
        // A signal handler's write between the copy and the move would be lost.
        crate::process::without_signals(|| {
            for offset in (0..length).step_by(page) {
                // SAFETY: the page is readable, and nothing writes it meanwhile.
                let words = unsafe {
                    NonNull::slice_from_raw_parts(start.add(offset).cast::<u64>(), page / 8)
                        .as_ref()
                };
                if words.iter().fold(0, |all, word| all | word) != 0 {
                    // Not by `memcpy`, which a sanitizer checks against the bounds of each variable.
                    // SAFETY: any words are bytes.
                    write_all(&file, unsafe { words.align_to().1 }, offset)?;
                }
            }
            // SAFETY: the caller vouches for the pages, which keep their contents.
            unsafe { move_over(&fresh, start) }
        })
        .map_err(Error::system("move pages onto shared memory"))?;
        std::mem::forget(fresh);
        // SAFETY: the file is mapped there now, for good.
        Ok(Self(Arc::new(unsafe { Memory::adopted(start, length, file) })))
    }

    /// Leaves these addresses unmapped in a forked child, so that it cannot write into its parent.
    ///
    /// # Safety
    /// A child must not use them before it has [restored](Snapshot::restore) them.
    pub unsafe fn withhold_from_children(&self) -> Result<()> {
        self.0
            .advise(libc::MADV_DONTFORK)
            .map_err(Error::system("keep memory from forked children"))
    }

    /// Copies the pages that have ever been touched. Call it just before a fork.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let (copy, file) = (Memory::private(self.0.extent(), false)?, self.0.file());
        let read = |file: &OwnedFd| {
            let mut offset = 0;
            loop {
                offset = match rustix::fs::seek(file, SeekFrom::Data(offset)) {
                    Err(Errno::NXIO) => return Ok::<_, Errno>(()),
                    data => data?,
                };
                let end = rustix::fs::seek(file, SeekFrom::Hole(offset))?;
                let part = copy.bytes().part(offset as usize, (end - offset) as usize);
                let part = NonNull::slice_from_raw_parts(
                    part.start().cast::<MaybeUninit<u8>>(),
                    part.len(),
                );
                // SAFETY: the copy is new, and ours alone.
                offset +=
                    rustix::io::pread(file, unsafe { &mut *part.as_ptr() }, offset)?.0.len() as u64;
            }
        };
        file.map(read).transpose().map_err(Error::system("copy shared memory"))?;
        Ok(Snapshot { copy, home: self.0.bytes().start() })
    }
}

impl Snapshot {
    /// Moves the copy to where the shared pages were. It is one system call, and touches no static.
    ///
    /// # Safety
    /// Call it only in the forked child, and only once. Then leak the snapshot.
    pub unsafe fn restore(&self) -> Result<()> {
        // SAFETY: in the child those addresses are unmapped, or show the parent's pages.
        unsafe { move_over(&self.copy, self.home) }
            .map_err(Error::system("restore a copy of memory"))
    }
}

/// # Safety
/// Whatever is at `place` may be replaced. `memory` is gone afterwards, and must not be dropped.
unsafe fn move_over(memory: &Memory, place: NonNull<u8>) -> Result<(), Errno> {
    let (from, length) = (memory.bytes().start().as_ptr().cast(), memory.extent());
    // SAFETY: the caller's promise.
    unsafe {
        rustix::mm::mremap_fixed(from, length, length, MremapFlags::MAYMOVE, place.as_ptr().cast())
    }
    .map(drop)
}

/// A file in memory takes a page whole or not at all.
fn write_all(file: &OwnedFd, page: &[u8], offset: usize) -> Result<(), Errno> {
    let written = rustix::io::pwrite(file, page, offset as u64)?;
    if written == page.len() { Ok(()) } else { Err(Errno::NOSPC) }
}
