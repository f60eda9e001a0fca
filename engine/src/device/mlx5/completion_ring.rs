//! Reading CQEs, and asking for an event at the next one.
//!
//! The device writes each entry's last byte last. Its lowest bit tells the lap, and an entry that has
//! never been written has the opcode `INVALID`.

#[cfg(test)]
mod tests;

use std::io;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32};

use super::{CountEvents, cpu, dv, unknown_layout};
use crate::device::work::{Completion, OWNER_SHIFT, RECEIVE, status};
use crate::device::{Raw, Receives};
use crate::wire::Immediate;

/// `mlx5_cqe64`, big-endian, with the two fields that `mlx5_err_cqe` lays over the time.
#[repr(C, align(64))]
struct Cqe {
    unused: [u8; 36],
    immediate: u32,
    application: u32,
    length: u32,
    time: [u8; 6],
    vendor_error: u8,
    syndrome: u8,
    /// Below the request's opcode.
    queue_pair: u32,
    wqe_index: u16,
    signature: u8,
    /// From the top: four bits of opcode, two of format, one for solicited, and the lap.
    kind: AtomicU8,
}

const _: () = assert!(size_of::<Cqe>() == 64);

const LAP: u8 = 1;
const SOLICITED: u8 = 2;
const SENT: u8 = 0x00;
const RECEIVED_WRITE: u8 = 0x10;
const SEND_FAILED: u8 = 0xd0;
const RECEIVE_FAILED: u8 = 0xe0;
const INVALID: u8 = 0xf0;

/// Counts in the record and in doorbells have 24 bits, as have queue pairs' numbers.
const LOW_24: u32 = (1 << 24) - 1;
/// For one [`CompletionRing::offer_receives`], so that credit flows and other queues get their turn.
const MOST_OFFERED: u32 = 128;
/// In the doorbell page.
const ARMING_REGISTER: usize = 0x20;

/// Each syndrome, with the `ibv_wc_status` that libmlx5 gives it.
const STATUSES: [(u8, u32); 13] = [
    (0x01, 1),
    (0x02, 2),
    (0x04, 4),
    (0x05, 5),
    (0x06, 6),
    (0x10, 7),
    (0x11, 8),
    (0x12, 9),
    (0x13, status::REMOTE_ACCESS_ERROR),
    (0x14, 11),
    (0x15, 12),
    (0x16, 13),
    (0x22, 16),
];

#[repr(C)]
struct Record {
    consumed: AtomicU32,
    armed: AtomicU32,
}

pub(crate) struct CompletionRing {
    entries: Entries,
    /// Only the thread that is polling writes it.
    consumed: AtomicU32,
    record: NonNull<Record>,
    page: *mut u8,
    number: u32,
    handle: Raw,
    count_events: CountEvents,
}

// SAFETY: the ring belongs to no thread.
unsafe impl Send for CompletionRing {}
// SAFETY: all that we write is atomic or the device's register, and the entries are plain numbers.
unsafe impl Sync for CompletionRing {}

/// Those of a live ring. A copy in registers outlasts the loads that acquire.
#[derive(Clone, Copy)]
struct Entries {
    start: NonNull<Cqe>,
    /// A power of two.
    count: u32,
}

impl Entries {
    #[inline(always)]
    fn lap(self, index: u32) -> u8 {
        u8::from(index & self.count != 0)
    }

    /// The entry, and its last byte with the lap's bit cleared if it is of this lap.
    #[inline(always)]
    fn entry(self, index: u32) -> (*const Cqe, u8) {
        // SAFETY: the entry lies in the ring, and only its atomic byte is referred to.
        unsafe {
            let entry = self.start.as_ptr().add((index & (self.count - 1)) as usize);
            // The rest of the entry is read after this: UCX's `ucs_memory_cpu_load_fence`.
            (entry, (*entry).kind.load(Acquire) ^ self.lap(index))
        }
    }

    /// For an entry that has been written, with what [`Self::entry`] says of it.
    #[inline(always)]
    fn run_from<'a>(self, index: u32, next: *const Cqe, kind: u8, most: u32) -> CqeRun<'a> {
        // SAFETY: the device leaves an entry alone until the record has passed it.
        let (queue_pair, kind) = (unsafe { (*next).queue_pair }, kind ^ self.lap(index));
        let most = (self.count - (index & (self.count - 1))).min(most) as usize;
        CqeRun { next, most, queue_pair, kind, ring: PhantomData }
    }
}

impl CompletionRing {
    /// # Safety
    /// The layout is that of this new completion queue, which outlives the ring.
    pub(super) unsafe fn new(
        layout: dv::CompletionQueue,
        handle: Raw,
        count_events: CountEvents,
    ) -> io::Result<Self> {
        let dv::CompletionQueue { count, page, number, .. } = layout;
        let is_known = layout.stride as usize == size_of::<Cqe>() && count.is_power_of_two();
        let (true, Some(entries), Some(record)) =
            (is_known, NonNull::new(layout.start.cast()), NonNull::new(layout.record.cast()))
        else {
            return Err(unknown_layout("a completion queue"));
        };
        let entries = Entries { start: entries, count };
        Ok(Self { entries, consumed: 0.into(), record, page, number, handle, count_events })
    }

    #[inline(always)]
    fn record(&self) -> &Record {
        // SAFETY: the completion queue outlives us.
        unsafe { self.record.as_ref() }
    }

    #[inline(always)]
    pub(in crate::device) fn is_empty(&self) -> bool {
        !is_new(self.entries.entry(self.consumed.load(Relaxed)).1)
    }

    /// The next entry's last byte and its present value, unless that entry has been written.
    #[inline]
    pub(in crate::device) fn unwritten_byte(&self) -> Option<(&AtomicU8, u8)> {
        let index = self.consumed.load(Relaxed);
        let (entry, kind) = self.entries.entry(index);
        // SAFETY: the entry lies in the ring, and only its atomic byte is referred to.
        (!is_new(kind)).then(|| (unsafe { &(*entry).kind }, kind ^ self.entries.lap(index)))
    }

    /// While the next entry is a receive, lets `read` take it and those that follow, in place. That gets
    /// their owner, and returns how many it took. Returns the total.
    #[inline(always)]
    pub(in crate::device) fn offer_receives(
        &self,
        mut read: impl FnMut(u32, CqeRun<'_>) -> usize,
    ) -> usize {
        let (entries, mut index, mut total) = (self.entries, self.consumed.load(Relaxed), 0);
        while let (next, kind) = entries.entry(index)
            && kind & !SOLICITED == RECEIVED_WRITE
            && total < MOST_OFFERED
        {
            let cqes = entries.run_from(index, next, kind, MOST_OFFERED - total);
            let count = read(u32::from_be(cqes.queue_pair) & LOW_24, cqes).min(cqes.most) as u32;
            if count == 0 {
                break;
            }
            (index, total) = (index.wrapping_add(count), total + count);
            self.consume_to(index);
        }
        total as usize
    }

    /// Fills the start of `into`. Of successes that follow each other on one send queue it gives only
    /// the last, which says it all.
    pub(in crate::device) fn poll(&self, into: &mut [Completion]) -> usize {
        let (entries, mut index, mut count) = (self.entries, self.consumed.load(Relaxed), 0);
        for completion in into {
            let (first, kind) = entries.entry(index);
            if !is_new(kind) {
                break;
            }
            let run = entries.run_from(index, first, kind, u32::MAX);
            // SAFETY: the device leaves an entry alone until the record has passed it.
            let mut entry = unsafe { &*first };
            index = index.wrapping_add(1);
            completion.queue_pair = u32::from_be(entry.queue_pair) & LOW_24;
            completion.id = u64::from(completion.queue_pair) << OWNER_SHIFT;
            completion.status = status::SUCCESS;
            match kind & !SOLICITED {
                RECEIVED_WRITE => {
                    completion.id |= RECEIVE;
                    (completion.immediate, completion.length) =
                        (entry.immediate, u32::from_be(entry.length));
                }
                SENT => {
                    let later = (1..).take_while(|&index| run.entry(index).is_some()).count();
                    // SAFETY: it lies in the run, and has been written.
                    entry = unsafe { &*first.add(later) };
                    index = index.wrapping_add(later as u32);
                    completion.id |= u64::from(u16::from_be(entry.wqe_index));
                }
                other => decode_failure(entry, other, completion),
            }
            count += 1;
        }
        self.consume_to(index);
        count
    }

    #[inline(always)]
    fn consume_to(&self, index: u32) {
        self.consumed.store(index, Relaxed);
        // The entries are read before the device may reuse them: UCX's `uct_ib_mlx5_update_db_cq_ci`.
        self.record().consumed.store((index & LOW_24).to_be(), Release);
    }

    /// As libmlx5's `mlx5_arm_cq`, whose own count of polled entries stands still.
    pub(in crate::device) fn arm(&self) {
        // SAFETY: the completion queue outlives us.
        let events = unsafe { (self.count_events)(self.handle) };
        let request = (events % 4) << 28 | self.consumed.load(Relaxed) & LOW_24;
        self.record().armed.store(request.to_be(), Relaxed);
        // The record comes before the doorbell: libmlx5's `mmio_wc_start`.
        cpu::fence_stores();
        let doorbell = u64::from(request) << 32 | u64::from(self.number);
        // SAFETY: the page is mapped while the device is open.
        unsafe { self.page.add(ARMING_REGISTER).cast::<u64>().write_volatile(doorbell.to_be()) };
        // libmlx5's `mmio_flush_writes`.
        cpu::fence_stores();
    }
}

/// The entries from one up to the ring's end at most, so all of one lap.
#[derive(Clone, Copy)]
pub(crate) struct CqeRun<'a> {
    next: *const Cqe,
    most: usize,
    /// As they are in the first.
    queue_pair: u32,
    kind: u8,
    ring: PhantomData<&'a CompletionRing>,
}

impl<'a> CqeRun<'a> {
    /// If it has been written, and is like the first.
    #[inline(always)]
    fn entry(&self, index: usize) -> Option<&'a Cqe> {
        // SAFETY: the entry lies in the ring. Only its atomic byte is referred to, until that has shown
        // that the device has written it, as in `Entries::entry`.
        let entry = unsafe {
            let entry = (index < self.most).then(|| self.next.add(index))?;
            ((*entry).kind.load(Acquire) == self.kind).then(|| &*entry)?
        };
        (entry.queue_pair == self.queue_pair).then_some(entry)
    }
}

impl Receives for CqeRun<'_> {
    #[inline(always)]
    fn most(&self) -> usize {
        self.most
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Option<(Immediate, u32)> {
        let entry = self.entry(index)?;
        Some((Immediate(u32::from_be(entry.immediate)), u32::from_be(entry.length)))
    }

    #[inline(always)]
    fn skip(&mut self, count: usize) {
        let count = count.min(self.most);
        (self.next, self.most) = (self.next.wrapping_add(count), self.most - count);
    }
}

#[inline(always)]
fn is_new(kind: u8) -> bool {
    kind & LAP == 0 && kind < INVALID
}

/// An entry of a kind that we never ask for is a failure too. If it has data scattered into it, say,
/// that data has not reached its buffer.
#[cold]
fn decode_failure(entry: &Cqe, kind: u8, completion: &mut Completion) {
    let is_error = matches!(kind & INVALID, SEND_FAILED | RECEIVE_FAILED);
    let known = STATUSES.iter().find(|&&(syndrome, _)| is_error && syndrome == entry.syndrome);
    completion.id |= u64::from(u16::from_be(entry.wqe_index));
    completion.status = known.map_or(status::GENERAL_ERROR, |&(_, status)| status);
    completion.vendor_error = if is_error { entry.vendor_error } else { kind }.into();
}
