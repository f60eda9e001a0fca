//! The sending end of a ring.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::doorbell::Doorbell;
use super::verbs::{Pinned, SendQueue};
use super::{Sleeper, ring};
use crate::device::{Local, Verb, Work};
use crate::memory::{Memory, Readable};
use crate::sync::fence;
use crate::wire::{Immediate, Record, RecordKind, RemoteAddress};

/// So that the receiver can start on a long batch.
const LONGEST_PACKED: usize = 16 << 10;

pub(crate) struct Outlet {
    pub ring: ring::Writer,
    /// A notification has been written since the last [`Self::confirm`].
    is_unconfirmed: bool,
    reader: Reader,
}

#[repr(u8)]
enum Reader {
    Mapped {
        doorbell: Doorbell,
        sleeper: Sleeper,
    },
    /// Our registered copy of the ring, and the reader's.
    Mirrored {
        mirror: Pinned,
        ring: RemoteAddress,
        packed: Packed,
    },
}

/// The records that share the last write of a batch.
#[derive(Clone, Copy)]
struct Packed {
    /// Of that request.
    number: u64,
    immediate: Immediate,
    /// The offsets of its first byte, and of the unit after its last.
    start: usize,
    next: usize,
}

impl Outlet {
    pub(crate) fn mapped(ring: &Arc<Memory>, doorbell: &Arc<Memory>, sleeper: Sleeper) -> Self {
        Self::new(
            ring::Writer::new(ring),
            Reader::Mapped { doorbell: Doorbell::new(doorbell), sleeper },
        )
    }

    pub(crate) fn mirrored(mirror: Pinned, ring: RemoteAddress) -> Self {
        let packed = Packed { number: 0, immediate: Immediate::RECORD, start: 0, next: 0 };
        Self::new(ring::Writer::new(&mirror.memory), Reader::Mirrored { mirror, ring, packed })
    }

    fn new(ring: ring::Writer, reader: Reader) -> Self {
        Self { ring, is_unconfirmed: false, reader }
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

    /// Sends a request through a mapped ring that has room.
    pub(crate) fn request_mapped(&mut self, record: Record, payload: Readable<'_>) {
        self.ring.write(record, payload);
        // Pairs with the fence in `Arrivals::arm`: it sees our record, or we its request.
        fence(SeqCst);
        self.call_if_asked();
    }

    /// Writes a record into our copy of a mirrored ring that has room, and has `post` take it to the
    /// reader's. With `may_pack` that write may replace the queue's last request. The queue is known to
    /// take `always_inline` bytes inline.
    #[inline(always)]
    pub(super) fn carry(
        &mut self,
        (record, payload): (Record, Readable<'_>),
        queue: &mut SendQueue,
        (may_pack, always_inline): (bool, usize),
        post: impl FnOnce(&mut SendQueue, Work<'_>),
    ) {
        let Reader::Mirrored { mirror, ring, packed } = &mut self.reader else { return };
        let (unit, length) = self.ring.write(record, payload);
        let (implied, mut immediate) = match record.kind {
            RecordKind::Message => (ring::IMPLIED, Immediate::MESSAGE),
            _ => (ring::STAMP, Immediate::RECORD),
        };
        let (mut start, size) = (unit + implied, length - implied);
        let mut packed_bytes = None;
        if may_pack {
            let (next, end) = (unit + length.next_multiple_of(ring::UNIT), unit + length);
            let follows = std::mem::replace(&mut packed.next, next) == unit;
            if follows && end - packed.start <= LONGEST_PACKED && queue.retract(packed.number) {
                (immediate, start, packed_bytes) =
                    (packed.immediate, packed.start, Some(end - packed.start));
            } else {
                *packed = Packed { number: queue.posted() + 1, immediate, start, next };
            }
        }
        let (verb, remote) = (Verb::Notify(immediate), ring.offset(start));
        let inline = || Local::Inline(self.ring.written(start, size));
        let local = match packed_bytes {
            // Apart, since the encoder then knows that it is short.
            None if size <= always_inline => {
                return post(queue, Work { verb, local: inline(), remote });
            }
            None if size <= queue.inline_limit() => inline(),
            _ => Local::Registered(mirror.segment(start, packed_bytes.unwrap_or(size))),
        };
        post(queue, Work { verb, local, remote })
    }

    #[inline(always)]
    fn call_if_asked(&self) {
        if self.ring.owes_call() {
            self.call();
        }
    }

    #[cold]
    fn call(&self) {
        if let Reader::Mapped { doorbell, sleeper } = &self.reader {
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
