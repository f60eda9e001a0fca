//! This rank's regions.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null_mut};

use tagwire::abi::{array, array_mut, guard, invalid, required, tw_error_t};
use tagwire::{Engine, Pages, Region, RegionOptions, Result, Rights, SharedPages};

use crate::arguments::{NONE, create, free, query};

/// A region flag: peers may not get from it.
pub const TW_NO_READ: u32 = 1;
/// A region flag: peers may not put to it, or set a signal word in it.
pub const TW_NO_WRITE: u32 = 2;
/// A region flag: peers may not use atomics on it, or add to a signal word in it.
pub const TW_NO_ATOMIC: u32 = 4;
/// A region flag: the NIC may place writes in any order. Only a tag, a slot signal or a flush then
/// proves arrival, and a signal word is refused.
pub const TW_RELAXED: u32 = 8;
/// A region flag: the node's other ranks cannot map it, so they reach it more slowly.
pub const TW_PRIVATE: u32 = 16;

/// The kind of page behind a region.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum tw_pages_t {
    /// Base pages, or the caller's own memory.
    TW_PAGES_PLAIN = 0,
    /// Transparent huge pages.
    TW_PAGES_TRANSPARENT = 1,
    /// Reserved huge pages.
    TW_PAGES_HUGE = 2,
}

fn options(flags: u32) -> Result<RegionOptions> {
    if flags & !(TW_NO_READ | TW_NO_WRITE | TW_NO_ATOMIC | TW_RELAXED | TW_PRIVATE) != 0 {
        return Err(invalid("flags", "has an unknown bit"));
    }
    let options = RegionOptions::default().rights(Rights::from_bits_truncate(!flags as u8));
    let options = if flags & TW_RELAXED == 0 { options } else { options.relaxed() };
    Ok(if flags & TW_PRIVATE == 0 { options } else { options.private() })
}

/// Allocates a zeroed, page-aligned region. With `flags` 0 it has all rights, and the node's other
/// ranks can map it, which is the fastest path. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_allocate(
    engine: Option<&Engine>,
    length: usize,
    flags: u32,
    region: Option<&mut MaybeUninit<Option<Box<Region>>>>,
) -> tw_error_t {
    create(region, "region", || required(engine, "engine")?.allocate_with(length, options(flags)?))
}

/// The same, at a multiple of `alignment`, which is a power of two. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_allocate_aligned(
    engine: Option<&Engine>,
    length: usize,
    alignment: usize,
    flags: u32,
    region: Option<&mut MaybeUninit<Option<Box<Region>>>>,
) -> tw_error_t {
    create(region, "region", || {
        required(engine, "engine")?.allocate_with(length, options(flags)?.aligned(alignment))
    })
}

/// Remaps whole pages onto shared memory in place, with their contents, and exposes them. The node's
/// other ranks can then map them, as they can an allocated region. The pages must be private, writable
/// and not registered, and no other thread may use them during the call. They must stay mapped for
/// good, and a forked child shares them, perhaps even after an error. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_region_adopt(
    engine: Option<&Engine>,
    address: *mut c_void,
    length: usize,
    flags: u32,
    region: Option<&mut MaybeUninit<Option<Box<Region>>>>,
) -> tw_error_t {
    create(region, "region", || {
        let (engine, options) = (required(engine, "engine")?, options(flags)?);
        let start = required(NonNull::new(address.cast()), "address")?;
        // SAFETY: the header asks the same of the caller.
        let pages = unsafe { SharedPages::adopt(NonNull::slice_from_raw_parts(start, length)) }?;
        engine.register_shared(&pages, options)
    })
}

/// Exposes the caller's memory, which must stay mapped and writable until `tw_region_deregister`
/// succeeds. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_region_register(
    engine: Option<&Engine>,
    address: *mut c_void,
    length: usize,
    flags: u32,
    region: Option<&mut MaybeUninit<Option<Box<Region>>>>,
) -> tw_error_t {
    create(region, "region", || {
        let start = NonNull::new(address.cast()).or((length == 0).then(NonNull::dangling));
        let bytes = NonNull::slice_from_raw_parts(required(start, "address")?, length);
        // SAFETY: the header asks the same of the caller.
        unsafe { required(engine, "engine")?.register_raw(bytes, options(flags)?) }
    })
}

/// Deregisters and frees the region. On success nothing touches its memory any more. After an error
/// it is still the caller's: `TW_WOULD_BLOCK` while an operation of this rank holds it, so flush
/// first, and in a handler also while a peer's copy is under way. Threads: one per region.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_region_deregister(region: *mut Region) -> tw_error_t {
    guard(|| {
        let place = required(NonNull::new(region), "region")?;
        // SAFETY: it is a box of ours. Its value is put back, or else the box is freed as empty.
        unsafe {
            match place.read().deregister() {
                Ok(_) => drop(Box::from_raw(region.cast::<MaybeUninit<Region>>())),
                Err(refused) => {
                    place.write(*refused.value);
                    return Err(refused.error);
                }
            }
        }
        Ok(())
    })
}

/// Frees the region without waiting. Allocated memory goes once no operation holds it. Registered
/// memory must stay valid for good, so use `tw_region_deregister` to get it back.
/// Threads: one per region.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_free(region: Option<Box<Region>>) {
    free(region);
}

/// The region's memory, or null for null. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_address(region: Option<&Region>) -> *mut c_void {
    query(region, null_mut(), |region| region.as_ptr().as_ptr().cast())
}

/// Its size in bytes, or 0 for null. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_length(region: Option<&Region>) -> usize {
    query(region, 0, Region::len)
}

/// The kind of page that it got. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_pages(region: Option<&Region>) -> tw_pages_t {
    query(region, tw_pages_t::TW_PAGES_PLAIN, |region| match region.pages() {
        Pages::Plain => tw_pages_t::TW_PAGES_PLAIN,
        Pages::Transparent => tw_pages_t::TW_PAGES_TRANSPARENT,
        Pages::Huge => tw_pages_t::TW_PAGES_HUGE,
    })
}

/// The offset of the byte at `address`, or `TW_NONE` if it is outside the region. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_offset_of(region: Option<&Region>, address: *const c_void) -> usize {
    query(region, NONE, |region| region.offset_of(address).unwrap_or(NONE))
}

/// Copies bytes out. A race with a writer gives a mix of old and new bytes. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_region_read(
    region: Option<&Region>,
    offset: usize,
    buffer: *mut c_void,
    length: usize,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let buffer = unsafe { array_mut(buffer.cast(), length, "buffer") }?;
        required(region, "region")?.read(offset, buffer)
    })
}

/// Copies bytes in. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_region_write(
    region: Option<&Region>,
    offset: usize,
    bytes: *const c_void,
    length: usize,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let bytes = unsafe { array(bytes.cast(), length, "bytes") }?;
        required(region, "region")?.write(offset, bytes)
    })
}

/// Reads an aligned word. If it is a signal, the data that it announces is visible afterwards.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_load(
    region: Option<&Region>,
    offset: usize,
    value: Option<&mut MaybeUninit<u64>>,
) -> tw_error_t {
    guard(|| {
        required(value, "value")?.write(required(region, "region")?.load(offset)?);
        Ok(())
    })
}

/// Writes an aligned word whole. It is not atomic against a NIC's atomics. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_region_store(
    region: Option<&Region>,
    offset: usize,
    value: u64,
) -> tw_error_t {
    guard(|| required(region, "region")?.store(offset, value))
}
