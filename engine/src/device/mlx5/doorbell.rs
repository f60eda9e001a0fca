//! A doorbell register, which lies in write-combining memory.
//!
//! A store to it can linger in its core until a fence. One thread needs no fence after a BlueFlame
//! copy: the copy fills whole lines, which leave by themselves, and the fence before its next one
//! keeps their order. Another thread's fence would not cover it. So the first post from a second thread
//! interrupts all the process's cores, and from then on each doorbell ends with a fence.

#[cfg(all(test, target_arch = "x86_64"))]
mod tests;

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustix::thread::{MembarrierCommand, membarrier, membarrier_query};

use super::cpu;
use super::wqe::{BLOCK, Block, SendRing, Wqe};
use crate::process::lock;

/// Doorbells alternate between the register's two halves.
const HALF: usize = 256;

/// What [`Register::thread`] holds if not a thread. No thread has such an address.
const UNUSED: usize = 0;
const SEVERAL: usize = 1;
const NO_BLUEFLAME: usize = 2;

const NO_DOMAIN: u64 = 0;

pub(super) struct Register {
    /// The only thread that has rung it.
    thread: Cell<usize>,
    last_half: Cell<*mut u8>,
    has_blueflame: bool,
    /// The serial of its thread domain.
    domain: AtomicU64,
    /// Without a domain, any threads may ring it at once.
    turn: Mutex<()>,
}

// SAFETY: it is an address of the process's mapping, and belongs to no thread.
unsafe impl Send for Register {}
// SAFETY: a domain's queue pairs belong to one context, which one thread uses at a time, and the next
// domain gets the register only once they are gone. Without a domain, `thread` never changes and
// `last_half` is under the lock.
unsafe impl Sync for Register {}

impl Register {
    /// # Safety
    /// The register is mapped whenever it is rung.
    pub(super) unsafe fn new(start: *mut u8, blueflame_size: u32) -> Self {
        Self {
            thread: NO_BLUEFLAME.into(),
            last_half: start.map_addr(|address| address ^ HALF).into(),
            has_blueflame: blueflame_size as usize == HALF && start.addr().is_multiple_of(2 * HALF),
            domain: NO_DOMAIN.into(),
            turn: Mutex::default(),
        }
    }

    /// For each new queue pair. As in UCX's `uct_ib_mlx5_get_mmio_mode`, BlueFlame needs a domain.
    pub(super) fn assign_to(&self, domain: Option<u64>) {
        let domain = domain.unwrap_or(NO_DOMAIN);
        if self.domain.swap(domain, Relaxed) != domain {
            let can_interrupt =
                || membarrier_query().contains_command(MembarrierCommand::PrivateExpedited);
            let thread = match self.has_blueflame && domain != NO_DOMAIN {
                true if can_interrupt() => UNUSED,
                true => SEVERAL,
                false => NO_BLUEFLAME,
            };
            self.thread.set(thread);
        }
    }

    pub(super) fn share(&self) {
        if self.enter() != NO_BLUEFLAME {
            cpu::fence_stores();
            self.thread.set(SEVERAL);
        }
    }

    /// Announces one WQE, after its record, and hands it over too if BlueFlame can.
    #[inline(always)]
    pub(super) fn ring_with_copy(&self, ring: &SendRing, Wqe { first, blocks, is_straight }: Wqe) {
        if blocks as usize <= HALF / BLOCK && is_straight && cpu::this_thread() == self.thread.get()
        {
            let (half, from) = (self.begin_copy(), first.start());
            // SAFETY: the WQE fits the half, and its blocks follow each other.
            unsafe { cpu::copy_blocks(half, from, blocks) };
            return cpu::end_copies();
        }
        self.ring_otherwise(ring, first, blocks);
    }

    #[cold]
    #[inline(never)]
    fn ring_otherwise(&self, ring: &SendRing, first: Block, blocks: u32) {
        let thread = self.enter();
        if blocks as usize > HALF / BLOCK || thread == NO_BLUEFLAME {
            return self.ring(first);
        }
        let (half, mut from) = (self.begin_copy(), first);
        for index in 0..blocks as usize {
            // SAFETY: the WQE fits the half.
            unsafe { cpu::copy_blocks(half.add(index * BLOCK), from.start(), 1) };
            from = ring.after(from);
        }
        cpu::end_copies();
        if thread == SEVERAL {
            // UCX's `ucs_memory_cpu_wc_fence` in its mode `bf_post_mt`.
            cpu::fence_stores();
        }
    }

    #[inline(always)]
    fn begin_copy(&self) -> *mut u8 {
        let half = self.take_half();
        // The record comes before the doorbell: UCX's `ucs_memory_bus_store_fence`.
        cpu::fence_stores();
        half
    }

    /// Announces the WQEs up to this one, after their record. The device fetches them.
    pub(super) fn ring(&self, last: Block) {
        self.enter();
        // The record comes before the doorbell: UCX's `ucs_memory_bus_store_fence`.
        cpu::fence_stores();
        {
            // As in UCX's mode `db_lock`.
            let _turn = (self.domain.load(Relaxed) == NO_DOMAIN).then(|| lock(&self.turn));
            // SAFETY: the register is mapped, and a block is aligned.
            unsafe {
                self.take_half().cast::<u64>().write_volatile(last.start().cast::<u64>().read())
            };
        }
        // Less than a line would linger: UCX's second `ucs_memory_bus_store_fence`.
        cpu::fence_stores();
    }

    #[inline(always)]
    fn take_half(&self) -> *mut u8 {
        self.last_half.update(|half| half.map_addr(|address| address ^ HALF));
        self.last_half.get()
    }

    /// Sees to it that no other thread's doorbell lingers, and returns [`Self::thread`].
    fn enter(&self) -> usize {
        let (last, this) = (self.thread.get(), cpu::this_thread());
        let next = match last {
            SEVERAL | NO_BLUEFLAME => return last,
            _ if last == UNUSED || last == this => this,
            _ => {
                // An interrupt empties a core's write-combining buffers, as did the switch that took a
                // thread off its core. `assign_to` has seen that the kernel has these commands.
                let _ = membarrier(MembarrierCommand::RegisterPrivateExpedited)
                    .and_then(|()| membarrier(MembarrierCommand::PrivateExpedited));
                SEVERAL
            }
        };
        self.thread.set(next);
        next
    }
}
