//! The sending end of a ring.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::verbs::{Pinned, RemoteAddress, SendQueue, Verb, Work};
use super::{Immediate, Record, ring};
use crate::memory::{Memory, Readable};
use crate::process::Waker;

pub(crate) struct Outlet {
    pub ring: ring::Writer,
    /// Our registered copy of the ring, and the reader's.
    mirror: Option<(Pinned, RemoteAddress)>,
    /// For a reader that sleeps until it is woken.
    waker: Option<Waker>,
}

impl Outlet {
    pub(crate) fn mapped(memory: Memory, waker: Option<Waker>) -> Self {
        Self { ring: ring::Writer::new(&Arc::new(memory)), mirror: None, waker }
    }

    pub(crate) fn mirrored(mirror: Pinned, ring: RemoteAddress) -> Self {
        Self { ring: ring::Writer::new(&mirror.memory), mirror: Some((mirror, ring)), waker: None }
    }

    /// Whether one more notification fits. Looks for new credit only when it must.
    #[inline(always)]
    pub(crate) fn has_credit(&mut self) -> bool {
        if self.ring.room() == 0 {
            self.ring.reclaim(self.ring.credit());
        }
        self.ring.room() > 0
    }

    /// Sends a notification through a mapped ring that has credit.
    #[inline(always)]
    pub(crate) fn notify_mapped(&mut self, record: Record) {
        self.ring.write(record, [][..].into());
    }

    /// Sends any record for which the ring, and the queue of a mirrored ring, have room.
    pub(crate) fn send(
        &mut self,
        record: Record,
        payload: Readable<'_>,
        queue: Option<&mut SendQueue>,
    ) {
        let (offset, length) = self.ring.write(record, payload);
        if let (Some((mirror, ring)), Some(queue)) = (&self.mirror, queue) {
            let local = mirror.source(offset, length, queue.inline_limit());
            queue.stage(Work {
                verb: Verb::Notify(Immediate::RECORD),
                local,
                remote: ring.offset(offset),
            });
        }
        if let Some(waker) = &self.waker {
            // Pairs with the fence in `Arrivals::arm`: it sees our record, or we see its flag.
            fence(SeqCst);
            if self.ring.sleeping().load(Relaxed) != 0 {
                self.ring.sleeping().store(0, Relaxed);
                waker.wake();
            }
        }
    }
}
