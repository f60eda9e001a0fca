//! Telling that completion queues are still empty, by one byte of each.
//!
//! That is the last byte of the entry that the device will write next. Any thread may look at it, but
//! not in a forked child, and it says nothing once the queue has been polled past that entry.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::CompletionQueue;

/// What [`NO_ENTRY`] never holds.
const UNKNOWN: u8 = 1;
static NO_ENTRY: AtomicU8 = AtomicU8::new(0);

struct NextCqe {
    last_byte: NonNull<AtomicU8>,
    while_empty: u8,
    queue: Option<Arc<CompletionQueue>>,
}

// SAFETY: the byte is atomic, and the queue may be shared.
unsafe impl Send for NextCqe {}
// SAFETY: as above.
unsafe impl Sync for NextCqe {}

impl Default for NextCqe {
    fn default() -> Self {
        Self { last_byte: NonNull::from(&NO_ENTRY), while_empty: 0, queue: None }
    }
}

impl Clone for NextCqe {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), ..*self }
    }

    /// Leaves the queue's count of owners alone if it can, since threads share that.
    #[inline]
    fn clone_from(&mut self, other: &Self) {
        if self.queue.as_ref().map(Arc::as_ptr) != other.queue.as_ref().map(Arc::as_ptr) {
            self.queue.clone_from(&other.queue);
        }
        (self.last_byte, self.while_empty) = (other.last_byte, other.while_empty);
    }
}

impl NextCqe {
    #[inline(always)]
    fn is_unwritten(&self) -> bool {
        // SAFETY: the byte is static, or lies in the queue that we hold.
        unsafe { self.last_byte.as_ref() }.load(Relaxed) == self.while_empty
    }

    #[inline]
    fn refresh(&mut self) {
        let next = self.queue.as_ref().map_or(Some((&NO_ENTRY, 0)), |queue| queue.unwritten_byte());
        let (last_byte, value) = next.unwrap_or((&NO_ENTRY, UNKNOWN));
        (self.last_byte, self.while_empty) = (last_byte.into(), value);
    }
}

/// The next entries of a set of queues.
#[derive(Default)]
pub(crate) struct NextCqes {
    /// That of the only queue, if there is no other, which spares most callers a loop.
    only: NextCqe,
    several: Vec<NextCqe>,
    /// Whether those have been refreshed since they were forgotten.
    are_known: bool,
}

impl NextCqes {
    pub(crate) fn add(&mut self, queue: &Arc<CompletionQueue>) {
        self.forget();
        let next = NextCqe { while_empty: UNKNOWN, queue: Some(queue.clone()), ..<_>::default() };
        if self.only.queue.is_none() && self.several.is_empty() {
            return self.only = next;
        }
        let earlier = self.only.queue.take().map(|queue| NextCqe { queue: Some(queue), ..next });
        self.several.extend(earlier.into_iter().chain([next]));
    }

    /// Always false for a queue on the portable path.
    #[inline(always)]
    pub(crate) fn are_unwritten(&self) -> bool {
        self.only.is_unwritten() || self.are_known && self.several.iter().all(NextCqe::is_unwritten)
    }

    /// For the thread that polls the queues.
    #[inline]
    pub(crate) fn refresh(&mut self) {
        if self.several.is_empty() {
            return self.only.refresh();
        }
        self.several.iter_mut().for_each(NextCqe::refresh);
        self.are_known = true;
    }

    /// Until the next refresh, [`Self::are_unwritten`] is false.
    #[inline(always)]
    pub(crate) fn forget(&mut self) {
        (self.only.last_byte, self.only.while_empty) = (NonNull::from(&NO_ENTRY), UNKNOWN);
        self.are_known = false;
    }

    #[inline]
    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.only.clone_from(&other.only);
        self.are_known = other.are_known;
        if !(self.several.is_empty() && other.several.is_empty()) {
            self.several.clone_from(&other.several);
        }
    }
}
