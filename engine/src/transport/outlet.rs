//! The sending end of a ring.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::doorbell::Doorbell;
use super::verbs::{Pinned, RemoteAddress, SendQueue, Verb, Work};
use super::{Immediate, Record, ring};
use crate::memory::{Memory, Readable};
use crate::process::Waker;
use crate::sync::fence;

pub(crate) struct Outlet {
    pub ring: ring::Writer,
    /// A notification has been written since the last [`Self::confirm`].
    is_unconfirmed: bool,
    link: Link,
}

enum Link {
    /// The waker is for a reader that sleeps until it is woken.
    Mapped { doorbell: Doorbell, waker: Option<Waker> },
    /// Our registered copy of the ring, and the reader's.
    Mirrored { mirror: Pinned, ring: RemoteAddress },
}

impl Outlet {
    pub(crate) fn mapped(ring: &Arc<Memory>, doorbell: &Arc<Memory>, waker: Option<Waker>) -> Self {
        Self::new(
            ring::Writer::new(ring),
            Link::Mapped { doorbell: Doorbell::new(doorbell), waker },
        )
    }

    pub(crate) fn mirrored(mirror: Pinned, ring: RemoteAddress) -> Self {
        Self::new(ring::Writer::new(&mirror.memory), Link::Mirrored { mirror, ring })
    }

    fn new(ring: ring::Writer, link: Link) -> Self {
        Self { ring, is_unconfirmed: false, link }
    }

    /// Whether one more notification fits. Looks for new credit only when it must.
    #[inline(always)]
    pub(crate) fn has_credit(&mut self) -> bool {
        if self.ring.room() == 0 {
            self.ring.reclaim(self.ring.credit());
        }
        self.ring.room() > 0
    }

    /// Sends a notification through a mapped ring that has credit. Returns true if the outlet has
    /// just come to need [`Self::confirm`].
    #[inline(always)]
    #[must_use]
    pub(crate) fn notify_mapped(&mut self, record: Record) -> bool {
        self.ring.write(record, [][..].into());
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
                let local = mirror.source(offset, length, queue.inline_limit());
                queue.stage(Work {
                    verb: Verb::Notify(Immediate::RECORD),
                    local,
                    remote: ring.offset(offset),
                });
            }
            _ => {
                // Pairs with the fence in `Arrivals::arm`: it sees our record, or we its request.
                fence(SeqCst);
                self.call_if_asked();
            }
        }
    }

    #[inline(always)]
    fn call_if_asked(&self) {
        if self.ring.owes_call() {
            self.call();
        }
    }

    #[cold]
    fn call(&self) {
        if let Link::Mapped { doorbell, waker } = &self.link {
            doorbell.ring(self.ring.take_call());
            waker.iter().for_each(Waker::wake);
        }
    }
}
