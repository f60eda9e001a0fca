//! The instructions of x86-64 that the direct path needs. On other processors it is never used.
#![cfg_attr(not(target_arch = "x86_64"), allow(unused, reason = "no instruction is assembled"))]

use std::ptr::NonNull;

macro_rules! x86 {
    ($($assembly:tt)*) => {
        std::cfg_select! {
            target_arch = "x86_64" => { std::arch::asm!($($assembly)*) }
            _ => { unreachable!("`Access::new` refuses this processor") }
        }
    };
}

pub(super) fn is_suitable() -> bool {
    std::cfg_select! {
        target_arch = "x86_64" => {
            is_x86_feature_detected!("avx") && is_x86_feature_detected!("movbe")
        }
        _ => { false }
    }
}

/// The address of its control block. A thread-local would cost a call in a shared library.
#[inline(always)]
pub(super) fn this_thread() -> usize {
    let thread: usize;
    // SAFETY: on x86-64 Linux each thread's control block starts with its own address.
    unsafe { x86!("mov {}, fs:0", out(reg) thread, options(nostack, nomem, preserves_flags)) };
    thread
}

#[inline(always)]
pub(super) fn fence_stores() {
    // SAFETY: it accesses nothing. The compiler keeps all accesses on their side of it.
    unsafe { x86!("sfence", options(nostack, preserves_flags)) };
}

/// The same pointer. The compiler would rather keep the two terms of a sum, in two registers.
#[inline(always)]
#[expect(clippy::pointers_in_nomem_asm_block, reason = "it does not follow the pointer")]
pub(super) fn opaque(pointer: NonNull<u8>) -> NonNull<u8> {
    let mut pointer = pointer.as_ptr();
    // SAFETY: there is no instruction, so it is still not null.
    unsafe {
        x86!("/* {} */", inout(reg) pointer, options(pure, nomem, nostack, preserves_flags));
        NonNull::new_unchecked(pointer)
    }
}

/// Stores the low 16 bits big-endian, after all earlier stores.
///
/// # Safety
/// They are writable at `OFFSET` from `to`.
#[inline(always)]
pub(super) unsafe fn store_be16<const OFFSET: usize>(to: *mut u8, value: u32) {
    // SAFETY: the caller vouches for the bytes, and `Access::new` for the processor.
    unsafe {
        x86!(
            "movbe word ptr [{} + {}], {:x}", in(reg) to, const OFFSET, in(reg) value,
            options(nostack, preserves_flags),
        );
    }
}

/// # Safety
/// As for [`store_be16`].
#[inline(always)]
pub(super) unsafe fn store_be32<const OFFSET: usize>(to: *mut u8, value: u32) {
    // SAFETY: the caller vouches for the bytes, and `Access::new` for the processor.
    unsafe {
        x86!(
            "movbe dword ptr [{} + {}], {:e}", in(reg) to, const OFFSET, in(reg) value,
            options(nostack, preserves_flags),
        );
    }
}

/// # Safety
/// As for [`store_be16`].
#[inline(always)]
pub(super) unsafe fn store_be64<const OFFSET: usize>(to: *mut u8, value: u64) {
    // SAFETY: the caller vouches for the bytes, and `Access::new` for the processor.
    unsafe {
        x86!(
            "movbe qword ptr [{} + {}], {}", in(reg) to, const OFFSET, in(reg) value,
            options(nostack, preserves_flags),
        );
    }
}

/// Copies one to four blocks of 64 bytes, in order. Call [`end_copies`] after the last.
///
/// # Safety
/// They are readable on one side and writable on the other.
#[inline(always)]
pub(super) unsafe fn copy_blocks(to: *mut u8, from: *const u8, count: u32) {
    // SAFETY: the caller vouches for them.
    unsafe {
        copy_block::<0>(to, from);
        if count > 1 {
            copy_block::<64>(to, from);
            if count > 2 {
                copy_block::<128>(to, from);
                if count > 3 {
                    copy_block::<192>(to, from);
                }
            }
        }
    }
}

/// Copies 64 to 256 bytes, with no call. Call [`end_copies`] afterwards.
///
/// # Safety
/// They are readable on one side and writable on the other, and do not overlap.
#[inline(always)]
pub(super) unsafe fn copy_bytes(to: *mut u8, from: *const u8, length: usize) {
    // SAFETY: the caller vouches for them, and each copy lies among them.
    unsafe {
        copy_block::<-64>(to.add(length), from.add(length));
        copy_blocks(to, from, (length as u32 - 1) / 64);
    }
}

#[inline(always)]
unsafe fn copy_block<const OFFSET: isize>(to: *mut u8, from: *const u8) {
    // SAFETY: the caller vouches for the bytes, and `Access::new` for the processor.
    unsafe {
        x86!(
            "vmovdqu ymm0, [{from} + {offset}]",
            "vmovdqu ymm1, [{from} + {offset} + 32]",
            "vmovdqu [{to} + {offset}], ymm0",
            "vmovdqu [{to} + {offset} + 32], ymm1",
            from = in(reg) from,
            to = in(reg) to,
            offset = const OFFSET,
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
        x86!(
            "vzeroupper",
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            options(nomem, nostack, preserves_flags),
        );
    }
}
