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

use super::wqe::{BLOCK, Block, SendRing};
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
    next_half: Cell<*mut u8>,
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
// `next_half` is under the lock.
unsafe impl Sync for Register {}

impl Register {
    /// # Safety
    /// The register is mapped whenever it is rung.
    pub(super) unsafe fn new(start: *mut u8, blueflame_size: u32) -> Self {
        Self {
            thread: NO_BLUEFLAME.into(),
            next_half: start.into(),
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
    pub(super) fn ring_with_copy(&self, ring: &SendRing, first: Block, blocks: u32) {
        if self.thread.get() == cpu::this_thread() && blocks as usize <= HALF / BLOCK {
            self.copy(ring, first, blocks);
        } else {
            self.ring_with_fence(ring, first, blocks);
        }
    }

    #[cold]
    #[inline(never)]
    fn ring_with_fence(&self, ring: &SendRing, first: Block, blocks: u32) {
        if blocks as usize > HALF / BLOCK || self.enter() == NO_BLUEFLAME {
            return self.ring(first);
        }
        self.copy(ring, first, blocks);
        // UCX's `ucs_memory_cpu_wc_fence` in its mode `bf_post_mt`.
        cpu::fence_stores();
    }

    #[inline(always)]
    fn copy(&self, ring: &SendRing, first: Block, blocks: u32) {
        let half = self.take_half();
        // The record comes before the doorbell: UCX's `ucs_memory_bus_store_fence`.
        cpu::fence_stores();
        // SAFETY: the callers have checked that the WQE fits the half, and both are aligned to a block.
        unsafe {
            cpu::copy_block(half, first.start());
            let (mut to, mut from) = (half, first);
            for _ in 1..blocks {
                (to, from) = (to.add(BLOCK), ring.after(from));
                cpu::copy_block(to, from.start());
            }
        }
        cpu::end_copies();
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
            unsafe { self.take_half().cast::<u64>().write_volatile(last.start().cast().read()) };
        }
        // Less than a line would linger: UCX's second `ucs_memory_bus_store_fence`.
        cpu::fence_stores();
    }

    #[inline(always)]
    fn take_half(&self) -> *mut u8 {
        let half = self.next_half.get();
        self.next_half.set(half.map_addr(|address| address ^ HALF));
        half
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

#[cfg(target_arch = "x86_64")]
pub(super) mod cpu {
    use std::arch::asm;
    use std::ptr::NonNull;

    pub(in super::super) fn is_suitable() -> bool {
        std::arch::is_x86_feature_detected!("avx")
    }

    /// The address of its control block. A thread-local would cost a call in a shared library.
    #[inline(always)]
    pub(super) fn this_thread() -> usize {
        let thread;
        // SAFETY: on x86-64 Linux each thread's control block starts with its own address.
        unsafe {
            asm!("mov {}, fs:0", out(reg) thread, options(nostack, readonly, preserves_flags))
        };
        thread
    }

    #[inline(always)]
    pub(in super::super) fn fence_stores() {
        // SAFETY: it accesses nothing. The compiler keeps all accesses on their side of it.
        unsafe { asm!("sfence", options(nostack, preserves_flags)) };
    }

    /// # Safety
    /// Both are aligned blocks.
    #[inline(always)]
    pub(super) unsafe fn copy_block(to: *mut u8, from: NonNull<u8>) {
        // SAFETY: the caller vouches for both, and `Access::new` for the processor.
        unsafe {
            asm!(
                "vmovdqa ymm0, [{from}]",
                "vmovdqa ymm1, [{from} + 32]",
                "vmovdqa [{to}], ymm0",
                "vmovdqa [{to} + 32], ymm1",
                from = in(reg) from.as_ptr(),
                to = in(reg) to,
                out("xmm0") _,
                out("xmm1") _,
                options(nostack, preserves_flags),
            );
        }
    }

    /// Code that was compiled without AVX is slow until the upper halves are cleared.
    #[inline(always)]
    pub(super) fn end_copies() {
        // SAFETY: it changes only these registers.
        unsafe {
            asm!(
                "vzeroupper",
                out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
                out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
                out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
                out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
                options(nomem, nostack, preserves_flags),
            );
        }
    }
}

/// `Access::new` refuses other processors.
#[cfg(not(target_arch = "x86_64"))]
pub(super) mod cpu {
    pub(in super::super) fn is_suitable() -> bool {
        false
    }

    pub(super) fn end_copies() {}

    pub(super) fn this_thread() -> usize {
        unreachable!()
    }

    pub(in super::super) fn fence_stores() {
        unreachable!()
    }

    pub(super) unsafe fn copy_block(_to: *mut u8, _from: std::ptr::NonNull<u8>) {
        unreachable!()
    }
}
