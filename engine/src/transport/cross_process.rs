//! Copying to and from memory of a process on this node that we cannot map.
#![allow(unsafe_code)]

use std::io;

use crate::memory::{Exposed, Readable};

/// Returns how many bytes it copied.
pub(crate) fn write(pid: u32, to: u64, from: Readable<'_>) -> io::Result<usize> {
    let (local, remote) = (span(from.address(), from.len()), span(to, from.len()));
    // SAFETY: the local bytes are readable. The remote ones, even in this process, are a region
    // that the caller's copying word keeps registered.
    copied(unsafe { libc::process_vm_writev(pid as i32, &local, 1, &remote, 1, 0) })
}

/// Returns how many bytes it copied.
pub(crate) fn read(pid: u32, from: u64, to: Exposed<'_>) -> io::Result<usize> {
    let (local, remote) = (span(to.address(), to.len()), span(from, to.len()));
    // SAFETY: the local bytes are writable, and the kernel checks the remote ones.
    copied(unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) })
}

fn span(address: u64, length: usize) -> libc::iovec {
    libc::iovec {
        iov_base: std::ptr::with_exposed_provenance_mut(address as usize),
        iov_len: length,
    }
}

fn copied(count: isize) -> io::Result<usize> {
    usize::try_from(count).map_err(|_| io::Error::last_os_error())
}

/// Whether the process has ended, even if nobody has reaped it yet.
pub(crate) fn has_ended(pid: u32) -> bool {
    read(pid, 0, (&mut [0][..]).into())
        .is_err_and(|error| error.raw_os_error() == Some(libc::ESRCH))
}
