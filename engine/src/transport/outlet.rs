//! The sending end of a ring.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::doorbell::Doorbell;
use super::verbs::{Pinned, RemoteAddress, SendQueue, Verb, Work};
use super::{Immediate, Record, Sleeper, ring};
use crate::memory::{Memory, Readable};
use crate::sync::fence;

pub(crate) struct Outlet {
    pub ring: ring::Writer,
    /// A notification has been written since the last [`Self::confirm`].
    is_unconfirmed: bool,
    link: Link,
}

enum Link {
    Mapped {
        doorbell: Doorbell,
        sleeper: Sleeper,
    },
    /// Our registered copy of the ring, and the reader's.
    Mirrored {
        mirror: Pinned,
        ring: RemoteAddress,
    },
}

impl Outlet {
    pub(crate) fn mapped(ring: &Arc<Memory>, doorbell: &Arc<Memory>, sleeper: Sleeper) -> Self {
        Self::new(
            ring::Writer::new(ring),
            Link::Mapped { doorbell: Doorbell::new(doorbell), sleeper },
        )
    }

    pub(crate) fn mirrored(mirror: Pinned, ring: RemoteAddress) -> Self {
        Self::new(ring::Writer::new(&mirror.memory), Link::Mirrored { mirror, ring })
    }

    fn new(ring: ring::Writer, link: Link) -> Self {
        Self { ring, is_unconfirmed: false, link }
    }

    /// Whether a notification with this many bytes of payload fits. Looks for new credit only when it must.
    #[inline(always)]
    pub(crate) fn has_credit(&mut self, payload: usize) -> bool {
        let units = ring::units(payload);
        if self.ring.room() < units {
            self.ring.reclaim(self.ring.credit());
        }
        self.ring.room() >= units
    }

    /// Sends a notification through a mapped ring that has credit. Returns true if the outlet has
    /// just come to need [`Self::confirm`].
    #[inline(always)]
    #[must_use]
    pub(crate) fn notify_mapped(&mut self, record: Record, payload: &[u8]) -> bool {
        self.ring.write(record, payload.into());
        // A real fence would cost more than the message. Without one, the processor may look for
        // the reader's request before the record is visible; `Roster` says what covers that.
        compiler_fence(SeqCst);
        self.call_if_asked();
        if self.is_unconfirmed {
            return false;
        }
        std::hint::cold_path();
        self.is_unconfirmed = true;
        true
    }

    /// Makes sure that the reader will look at the notifications so far. Call it after a sequentially
    /// consistent fence, which pairs with the one in `Roster::cool`.
    #[inline]
    pub(crate) fn confirm(&mut self) {
        self.is_unconfirmed = false;
        self.call_if_asked();
    }

    /// Sends any record for which the ring, and the queue of a mirrored ring, have room.
    pub(crate) fn send(
        &mut self,
        record: Record,
        payload: Readable<'_>,
        queue: Option<&mut SendQueue>,
    ) {
        let (offset, length) = self.ring.write(record, payload);
        match (&self.link, queue) {
            (Link::Mirrored { mirror, ring }, Some(queue)) => {
                queue.stage(carry(mirror, *ring, (offset, length), queue));
            }
            _ => {
                // Pairs with the fence in `Arrivals::arm`: it sees our record, or we its request.
                fence(SeqCst);
                self.call_if_asked();
            }
        }
    }

    /// Sends a notification through a mirrored ring that has credit, on a queue that has admitted it. In a
    /// batch, records that lie next to each other share one work request. False if the device
    /// refused.
    #[inline(always)]
    pub(crate) fn notify_mirrored<const BATCH: bool>(
        &mut self,
        record: Record,
        payload: &[u8],
        queue: &mut SendQueue,
        signalled: bool,
    ) -> bool {
        let Link::Mirrored { mirror, ring } = &self.link else { return false };
        let (offset, length) = self.ring.write(record, payload.into());
        let (start, padded) = (ring.offset(offset), length.next_multiple_of(ring::UNIT));
        let is_sent = BATCH && queue.chain().extend(start, mirror.segment(offset, length))
            || queue.send::<BATCH>(None, carry(mirror, *ring, (offset, length), queue), signalled);
        if BATCH {
            queue.chain().leave_open(start.offset(padded));
        }
        is_sent
    }

    #[inline(always)]
    fn call_if_asked(&self) {
        if self.ring.owes_call() {
            self.call();
        }
    }

    #[cold]
    fn call(&self) {
        if let Link::Mapped { doorbell, sleeper } = &self.link {
            let (bit, is_asleep) = self.ring.take_call();
            doorbell.ring(bit);
            match sleeper {
                Sleeper::Service(_) if doorbell.is_muted() => {}
                Sleeper::Service(waker) => waker.wake(),
                Sleeper::Inbox(waker) if is_asleep => waker.wake(),
                Sleeper::Inbox(_) => {}
            }
        }
    }
}

/// The write that takes a record from our copy of a ring to the reader's.
#[inline(always)]
fn carry<'a>(
    mirror: &'a Pinned,
    ring: RemoteAddress,
    (offset, length): (usize, usize),
    queue: &SendQueue,
) -> Work<'a> {
    let local = mirror.source(offset, length, queue.inline_limit());
    Work { verb: Verb::Notify(Immediate::RECORD), local, remote: ring.offset(offset) }
}
