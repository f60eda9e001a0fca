//! Callgrind's client requests, as in `valgrind/callgrind.h`. Without valgrind they do nothing.
//!
//! A crate of bindings would need that header whenever the workspace is built.
#![allow(unsafe_code)]

use std::ffi::CStr;

const BASE: usize = (b'C' as usize) << 24 | (b'T' as usize) << 16;
const ZERO_STATS: usize = BASE + 1;
const TOGGLE_COLLECT: usize = BASE + 2;
const DUMP_STATS_AT: usize = BASE + 3;

/// Forgets what has been counted.
pub fn zero() {
    request(ZERO_STATS, 0);
}

/// Starts or stops counting, for the calling thread only. Inlined, it would misplace the
/// instructions since the last jump.
#[inline(never)]
pub fn toggle_collection() {
    request(TOGGLE_COLLECT, 0);
}

/// Writes what has been counted to a profile of its own.
pub fn dump(label: &CStr) {
    request(DUMP_STATS_AT, label.as_ptr().expose_provenance());
}

#[inline(always)]
fn request(code: usize, argument: usize) {
    let block = [code, argument, 0, 0, 0, 0];
    // SAFETY: the rotations add up to whole turns and the last instruction changes nothing.
    // Valgrind recognises the sequence, reads the block and writes only the declared register.
    unsafe {
        std::cfg_select! {
            target_arch = "x86_64" => {
                std::arch::asm!(
                    "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                    in("rax") block.as_ptr(), out("rdx") _, options(nostack),
                );
            }
            target_arch = "aarch64" => {
                std::arch::asm!(
                    "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51",
                    "ror x12, x12, #61", "orr x10, x10, x10",
                    in("x4") block.as_ptr(), out("x3") _, options(nostack),
                );
            }
            _ => {
                panic!("cannot make the request {block:?} on this architecture");
            }
        }
    }
}
