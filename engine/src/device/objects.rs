//! Owners of a device's objects.
//!
//! Each holds what it depends on, after its own handle, so that teardown goes in the right order:
//! queue pair, then completion queue, channel and domain, then the device; a registration before
//! its memory.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

use super::work::{self, Completion, ReceiveRequest, SendRequest};
use super::{Access, Device, Keys, Kind, Raw, Route, Shape, mlx5};
use crate::clock::turn;
use crate::memory::Memory;
use crate::process::Creator;

struct Object {
    handle: Raw,
    kind: Kind,
    creator: Creator,
    device: Arc<dyn Device>,
}

impl Object {
    fn new(device: &Arc<dyn Device>, kind: Kind, handle: Raw) -> Self {
        Self { handle, kind, creator: Creator::this_process(), device: device.clone() }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if self.creator.is_this_process() {
            // SAFETY: this is the handle's only owner, and what depends on it is gone.
            unsafe { self.device.destroy(self.kind, self.handle) }
        }
    }
}

pub(crate) struct Registration {
    _object: Object,
    pub keys: Keys,
    pub iova: u64,
    _memory: Arc<Memory>,
}

impl Registration {
    pub(crate) fn new(
        device: &Arc<dyn Device>,
        memory: &Arc<Memory>,
        iova: u64,
        access: Access,
    ) -> io::Result<Self> {
        // SAFETY: the registration holds the memory, which is made to be written by others.
        let (handle, keys) = unsafe { device.register(memory, iova, access) }?;
        let object = Object::new(device, Kind::Registration, handle);
        Ok(Self { _object: object, keys, iova, _memory: memory.clone() })
    }
}

/// Becomes readable when an armed completion queue gets an entry.
pub(crate) struct Channel {
    object: Object,
    descriptor: Option<RawFd>,
}

impl Channel {
    pub(crate) fn new(device: &Arc<dyn Device>) -> io::Result<Self> {
        let (handle, descriptor) = device.create_channel()?;
        Ok(Self { object: Object::new(device, Kind::Channel, handle), descriptor })
    }

    pub(crate) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: the descriptor is open until the channel is destroyed.
        self.descriptor.map(|descriptor| unsafe { BorrowedFd::borrow_raw(descriptor) })
    }

    pub(crate) fn clear(&self) {
        // SAFETY: the handle is a live channel of this device.
        unsafe { self.object.device.clear_channel(self.object.handle) }
    }
}

/// Lets the device drop its locks for queue pairs that one thread uses at a time.
pub(crate) struct ThreadDomain {
    object: Object,
    /// Tells it from an earlier one that had its doorbell register. Never zero.
    serial: u64,
}

impl ThreadDomain {
    pub(crate) fn new(device: &Arc<dyn Device>) -> Option<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        let object = Object::new(device, Kind::ThreadDomain, device.create_thread_domain()?);
        Some(Self { object, serial: SERIALS.fetch_add(1, Relaxed) })
    }
}

/// One thread at a time polls and arms it.
pub(crate) struct CompletionQueue {
    /// On the direct path, where the provider no longer knows what has been polled.
    direct: Option<mlx5::CompletionRing>,
    object: Object,
    poll: work::Poll,
    _channel: Option<Arc<Channel>>,
}

impl CompletionQueue {
    pub(crate) fn new(
        device: &Arc<dyn Device>,
        entries: usize,
        channel: Option<Arc<Channel>>,
        is_direct: bool,
    ) -> io::Result<Self> {
        let raw_channel = channel.as_ref().map(|channel| channel.object.handle);
        // SAFETY: the channel is live, and the queue holds it.
        let (handle, poll) = unsafe { device.create_completion_queue(entries, raw_channel) }?;
        let object = Object::new(device, Kind::CompletionQueue, handle);
        // SAFETY: the handle is a live completion queue, and the ring is dropped before it.
        let ring = || unsafe { device.mlx5().map_err(io::Error::other)?.completion_ring(handle) };
        Ok(Self { direct: is_direct.then(ring).transpose()?, object, poll, _channel: channel })
    }

    pub(crate) fn is_direct(&self) -> bool {
        self.direct.is_some()
    }

    /// Fills the start of `into`. A queue that has failed reads as empty and raises a device event.
    #[inline(always)]
    pub(crate) fn poll(&self, into: &mut [Completion]) -> usize {
        turn::offer();
        if let Some(ring) = &self.direct {
            return if ring.is_empty() { 0 } else { ring.poll(into) };
        }
        // SAFETY: the handle is live, and the buffer has room for the count given.
        let count =
            unsafe { (self.poll)(self.object.handle.0, into.len() as i32, into.as_mut_ptr()) };
        count.max(0) as usize
    }

    /// On the direct path, lets `read` take leading receives in place, ahead of a poll. It gets their
    /// owner, and returns how many it took. Returns the total.
    #[inline(always)]
    pub(crate) fn offer_receives(&self, read: impl FnMut(u32, mlx5::CqeRun<'_>) -> usize) -> usize {
        self.direct.as_ref().map_or(0, |ring| ring.offer_receives(read))
    }

    /// If it is empty and on the direct path: a byte that the next entry will change, and its value.
    #[inline]
    pub(super) fn unwritten_byte(&self) -> Option<(&AtomicU8, u8)> {
        self.direct.as_ref()?.unwritten_byte()
    }

    pub(crate) fn arm(&self) {
        match &self.direct {
            Some(ring) => ring.arm(),
            // SAFETY: the handle is a live completion queue of this device.
            None => unsafe { self.object.device.arm(self.object.handle) },
        }
    }
}

/// A reliable connection. Dropping it stops all of its access to memory.
pub(crate) struct QueuePair {
    object: Object,
    post_send: work::PostSend,
    post_receive: work::PostReceive,
    pub number: u32,
    pub shape: Shape,
    completions: Arc<CompletionQueue>,
    domain: Option<Arc<ThreadDomain>>,
}

impl QueuePair {
    pub(crate) fn new(
        completions: &Arc<CompletionQueue>,
        domain: Option<Arc<ThreadDomain>>,
        shape: Shape,
    ) -> io::Result<Self> {
        let device = &completions.object.device;
        let raw_domain = domain.as_ref().map(|domain| domain.object.handle);
        // The send ring is sized by the inline limit, and must hold masked atomics too.
        let least_inline = if completions.direct.is_some() { mlx5::LEAST_INLINE } else { 0 };
        let asked = Shape { inline: shape.inline.max(least_inline), ..shape };
        // SAFETY: both handles are live, and the queue pair holds their owners.
        let raw =
            unsafe { device.create_queue_pair(completions.object.handle, raw_domain, asked) }?;
        Ok(Self {
            object: Object::new(device, Kind::QueuePair, raw.handle),
            post_send: raw.post_send,
            post_receive: raw.post_receive,
            number: raw.number,
            shape: Shape { inline: raw.inline.min(shape.inline), ..shape },
            completions: completions.clone(),
            domain,
        })
    }

    pub(crate) fn connect(&mut self, route: &Route) -> io::Result<()> {
        // SAFETY: the handle is a live queue pair of this device.
        unsafe { self.object.device.connect(self.object.handle, route) }
    }

    /// Its rings, if its completion queue is on the direct path. Drop them before the queue pair.
    pub(super) fn direct_rings(&self) -> io::Result<Option<mlx5::Rings>> {
        let domain = self.domain.as_ref().map(|domain| domain.serial);
        let rings = |_| {
            let access = self.object.device.mlx5().map_err(io::Error::other)?;
            // SAFETY: the handle is a live queue pair of this device.
            unsafe { access.rings(self.object.handle, self.number, self.shape, domain) }
        };
        self.completions.direct.as_ref().map(rings).transpose()
    }

    #[cfg(all(test, feature = "mlx5-tests"))]
    pub(super) fn raw(&self) -> (&dyn Device, Raw) {
        (&*self.object.device, self.object.handle)
    }

    pub(crate) fn abort(&self) -> bool {
        // SAFETY: the handle is a live queue pair of this device.
        unsafe { self.object.device.abort(self.object.handle) }
    }

    /// Stops it, as a drop would, but keeps its number from being used again.
    pub(super) fn reset(self) -> Option<Self> {
        // SAFETY: the handle is a live queue pair of this device.
        let reset = || unsafe { self.object.device.reset(self.object.handle) };
        (self.object.creator.is_this_process() && reset()).then_some(self)
    }

    pub(super) fn nudge(&self) {
        // SAFETY: the handle is a live queue pair of this device.
        unsafe { self.object.device.nudge_queue_pair(self.object.handle) }
    }

    /// Rings one doorbell for a chain. Returns zero or an error number.
    ///
    /// # Safety
    /// The chain is well formed, and its inline segments are readable.
    #[inline(always)]
    pub(super) unsafe fn post_send(&mut self, first: *mut SendRequest) -> i32 {
        turn::offer();
        turn::note_work();
        // SAFETY: the handle is live, and the caller vouches for the chain.
        unsafe { (self.post_send)(self.object.handle.0, first, &raw mut (*first).refused) }
    }

    /// Posts receives that have no buffer: each takes one write with an immediate.
    pub(super) fn post_receives(&mut self, id: u64, mut count: usize) -> io::Result<()> {
        const CHAIN: usize = 32;
        let null = std::ptr::null_mut();
        let mut chain =
            [ReceiveRequest { id, next: null, segments: null.cast(), segment_count: 0 }; CHAIN];
        let first = chain.as_mut_ptr();
        for index in 1..CHAIN {
            // SAFETY: both elements lie inside the array.
            unsafe { (*first.add(index - 1)).next = first.add(index) };
        }
        while count > 0 {
            let length = count.min(CHAIN);
            // SAFETY: the handle is live, and the array's last `length` elements are a chain.
            let errno = unsafe {
                let start = first.add(CHAIN - length);
                (self.post_receive)(self.object.handle.0, start, MaybeUninit::uninit().as_mut_ptr())
            };
            if errno != 0 {
                return Err(io::Error::from_raw_os_error(errno.abs()));
            }
            count -= length;
        }
        Ok(())
    }
}
