//! A queue pair's send and receive rings, and their doorbell record.

use std::io;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::doorbell::Register;
use super::wqe::{self, BLOCK, Block, SendRing, Wqe};
use super::{cpu, dv, unknown_layout};
use crate::device::{Flags, Local, Shape, Work};
use crate::memory::Readable;

/// A receive with no buffer, as libmlx5 writes it: no bytes, and the key that ends a list.
const NO_BUFFER: [u32; 4] = [0, 0x100_u32.to_be(), 0, 0];

#[repr(C)]
struct Record {
    receives: AtomicU32,
    sends: AtomicU32,
}

pub(crate) struct Rings {
    sends: SendRing,
    /// The blocks written so far.
    produced: u32,
    /// For the next WQE, beside its own.
    next_flags: u64,
    /// Where the last WQE that was left without a doorbell starts.
    last_staged: u32,
    record: NonNull<Record>,
    register: Arc<Register>,
    /// By place in the ring: the number of the WQE that starts there, if it wants a CQE.
    numbers: Box<[u32]>,
    receives: u16,
}

// SAFETY: the rings belong to no thread, and `Register` looks after the doorbell when they move.
unsafe impl Send for Rings {}

impl Rings {
    /// # Safety
    /// The layout is that of a new queue pair of this shape, which outlives the rings.
    pub(super) unsafe fn new(
        layout: &dv::QueuePair,
        number: u32,
        shape: Shape,
        register: Arc<Register>,
    ) -> io::Result<Self> {
        let dv::QueuePair { sends, receives, .. } = layout;
        // Its user counts requests, not blocks.
        let is_known = sends.stride as usize == BLOCK
            && sends.count.is_power_of_two()
            && (shape.sends * wqe::most_blocks(shape.inline)..=1 << 15)
                .contains(&(sends.count as usize))
            && receives.stride as usize == size_of_val(&NO_BUFFER)
            && receives.count as usize >= shape.receives;
        let (true, Some(start), Some(record)) =
            (is_known, NonNull::new(sends.start), NonNull::new(layout.record))
        else {
            return Err(unknown_layout("a queue pair"));
        };
        // All receives are alike, so posting one only counts it.
        for index in 0..receives.count as usize {
            // SAFETY: the entry lies in the ring, which the device has not been told to read.
            unsafe { receives.start.cast::<[u32; 4]>().add(index).write(NO_BUFFER) };
        }
        Ok(Self {
            // SAFETY: the caller vouches for the ring, and the count has been checked.
            sends: unsafe { SendRing::new(start, sends.count, number) },
            produced: 0,
            next_flags: 0,
            last_staged: 0,
            record: record.cast(),
            register,
            numbers: vec![0; sends.count as usize].into(),
            receives: 0,
        })
    }

    #[inline(always)]
    fn record(&self) -> &Record {
        // SAFETY: the queue pair outlives us.
        unsafe { self.record.as_ref() }
    }

    #[inline(always)]
    pub(in crate::device) fn post<const MAY_INLINE: bool>(
        &mut self,
        work: Work<'_>,
        (number, flags): (u32, Flags),
        rings: bool,
    ) {
        if flags.wants_cqe {
            self.note_number(number);
        }
        let own = (u64::from(flags.wants_cqe) * wqe::WANTS_CQE)
            | (u64::from(flags.is_fenced) * wqe::FENCE);
        let (index, flags) = (self.produced, std::mem::take(&mut self.next_flags) | own);
        if MAY_INLINE
            && let Local::Inline(bytes) = work.local
            && bytes.len() > wqe::SHORT
        {
            let first = self.sends.encode(index, work, flags).first;
            return if rings {
                self.ring_long(first, bytes)
            } else {
                self.finish_long(first, bytes, false)
            };
        }
        let wqe = self.sends.encode(index, work, flags);
        if MAY_INLINE && let Local::Inline(bytes) = work.local {
            wqe.first.fill(bytes);
        }
        self.finish(index, wqe, rings)
    }

    /// Apart, so that a WQE of one block needs no call.
    #[inline(never)]
    fn finish_long(&mut self, first: Block, bytes: Readable<'_>, rings: bool) {
        let wqe = self.sends.append(first, 0, bytes);
        self.finish(self.produced, wqe, rings);
    }

    /// The same, but where BlueFlame can take it in one piece, nothing is called and no register saved.
    #[inline(never)]
    fn ring_long(&mut self, first: Block, bytes: Readable<'_>) {
        if (wqe::SHORT + 1..=wqe::LONGEST_COPIED).contains(&bytes.len())
            && self.sends.inline_wqe(first, bytes.len()).is_straight
        {
            let wqe = self.sends.append(first, 0, bytes);
            return self.finish(self.produced, wqe, true);
        }
        self.finish_long(first, bytes, true)
    }

    #[inline(always)]
    fn finish(&mut self, index: u32, wqe: Wqe, rings: bool) {
        let produced = index.wrapping_add(wqe.blocks);
        self.produced = produced;
        if rings {
            self.publish(produced);
            self.register.ring_with_copy(&self.sends, wqe);
        } else {
            self.last_staged = index;
        }
    }

    #[inline(always)]
    pub(in crate::device) fn ask_cqe_of_next(&mut self, number: u32) {
        self.note_number(number);
        self.next_flags = wqe::WANTS_CQE;
    }

    #[inline(always)]
    fn note_number(&mut self, number: u32) {
        // SAFETY: there is a number for each place.
        *unsafe { self.numbers.get_unchecked_mut(self.sends.place(self.produced)) } = number;
    }

    #[inline(always)]
    fn publish(&self, produced: u32) {
        // The WQE comes before the record: UCX's `ucs_memory_cpu_store_fence`.
        // SAFETY: those are the low bytes of its count of sends.
        unsafe { cpu::store_be16::<6>(self.record.as_ptr().cast(), produced) };
    }

    /// The blocks that have had their doorbell.
    #[inline]
    fn rung(&self) -> u16 {
        u32::from_be(self.record().sends.load(Relaxed)) as u16
    }

    #[inline(always)]
    pub(in crate::device) fn has_staged(&self) -> bool {
        self.rung() != self.produced as u16
    }

    #[inline]
    pub(in crate::device) fn ring(&mut self) {
        let (rung, last) = (self.rung(), self.sends.block(self.last_staged));
        self.publish(self.produced);
        // As in libmlx5, BlueFlame is for a WQE that comes alone.
        if rung == self.last_staged as u16 {
            let blocks = self.produced.wrapping_sub(self.last_staged);
            self.register.ring_with_copy(&self.sends, self.sends.wqe(last, blocks));
        } else {
            self.register.ring(last);
        }
    }

    #[inline(always)]
    pub(in crate::device) fn append(&mut self, length: usize, bytes: Readable<'_>) {
        let Wqe { blocks, .. } =
            self.sends.append(self.sends.block(self.last_staged), length, bytes);
        self.produced = self.last_staged.wrapping_add(blocks);
    }

    #[inline(always)]
    pub(in crate::device) fn retract(&mut self) {
        self.produced = self.last_staged;
    }

    /// Of the WQE that a CQE names, if it asked for one.
    #[inline(always)]
    pub(in crate::device) fn number_at(&self, index: u16) -> u32 {
        self.numbers[self.sends.place(index.into())]
    }

    pub(in crate::device) fn post_receives(&mut self, count: usize) {
        self.receives = self.receives.wrapping_add(count as u16);
        // The entries come before the record: libmlx5's `udma_to_device_barrier`.
        self.record().receives.store(u32::from(self.receives).to_be(), Release);
    }

    pub(in crate::device) fn share(&self) {
        self.register.share();
    }
}
