//! The routines of the symmetric heap.

use std::ffi::c_void;

use super::{HEAP_ALIGNMENT, Symmetric};
use crate::collective::barrier_all;
use crate::failure::Routine;
use crate::runtime::{Runtime, locked};

impl Symmetric {
    fn pointer(&self, offset: usize) -> *mut u8 {
        self.heap.region.as_ptr().cast::<u8>().as_ptr().wrapping_add(offset)
    }

    /// The offset and the length of a block.
    fn block(&self, block: *mut c_void, routine: Routine) -> (usize, usize) {
        let offset = block.addr().wrapping_sub(self.heap.start);
        let length = locked(&self.allocator).length_of(offset);
        length.map(|length| (offset, length)).unwrap_or_else(|| {
            routine
                .fail(format_args!("{block:p} is not a block of the symmetric heap, or was freed"))
        })
    }
}

fn hand_out(offset: Option<usize>, size: usize, routine: Routine) -> *mut c_void {
    let runtime = Runtime::get(routine);
    if offset.is_none() {
        let heap = runtime.memory.heap.length;
        let cause = format_args!(
            "no room for {size} bytes in a heap of {heap} (SHMEM_SYMMETRIC_SIZE), or an alignment \
             that is not a power of two up to {HEAP_ALIGNMENT}"
        );
        runtime.debug(routine, cause);
    }
    barrier_all(routine);
    offset.map(|offset| runtime.memory.pointer(offset).cast()).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn tws_allocate(
    size: usize,
    alignment: usize,
    zeroes: bool,
    routine: Routine,
) -> *mut c_void {
    let memory = &Runtime::get(routine).memory;
    if size == 0 {
        return std::ptr::null_mut();
    }
    let mut allocator = locked(&memory.allocator);
    let (untouched, can_align) =
        (allocator.untouched(), alignment.is_power_of_two() && alignment <= HEAP_ALIGNMENT);
    let offset = can_align.then(|| allocator.allocate(size, alignment)).flatten();
    drop(allocator);
    if let (Some(offset), true) = (offset, zeroes) {
        // SAFETY: the block is in the heap. Pages that were never given out are zero, and stay unused.
        unsafe {
            memory.pointer(offset).write_bytes(0, size.min(untouched.saturating_sub(offset)))
        };
    }
    hand_out(offset, size, routine)
}

#[unsafe(no_mangle)]
extern "C" fn tws_free(block: *mut c_void, routine: Routine) {
    if !block.is_null() {
        let memory = &Runtime::get(routine).memory;
        let (offset, _) = memory.block(block, routine);
        barrier_all(routine);
        locked(&memory.allocator).free(offset);
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_realloc(block: *mut c_void, size: usize, routine: Routine) -> *mut c_void {
    if block.is_null() {
        return tws_allocate(size, 1, false, routine);
    }
    if size == 0 {
        tws_free(block, routine);
        return std::ptr::null_mut();
    }
    let memory = &Runtime::get(routine).memory;
    let (old, length) = memory.block(block, routine);
    barrier_all(routine);
    let new = locked(&memory.allocator).resize(old, size);
    if let Some(new) = new.filter(|&new| new != old) {
        // SAFETY: both places are in the heap, and the barriers keep other PEs away.
        unsafe { memory.pointer(new).copy_from(memory.pointer(old), length.min(size)) };
    }
    hand_out(new, size, routine)
}
