//! Thread domains. `verbs.h` reaches them through inline functions, which have no bindings.

use super::sys::{self, ibv_context, ibv_pd, ibv_td};
use crate::device::Raw;

/// The end of `struct verbs_context`, which lies just before the `ibv_context` and only ever grows
/// at its front.
#[repr(C)]
#[derive(Clone, Copy)]
struct Extensions {
    alloc_parent_domain: Option<
        unsafe extern "C" fn(
            *mut ibv_context,
            *mut sys::ibv_parent_domain_init_attr,
        ) -> *mut ibv_pd,
    >,
    dealloc_td: Option<unsafe extern "C" fn(*mut ibv_td) -> i32>,
    alloc_td:
        Option<unsafe extern "C" fn(*mut ibv_context, *mut sys::ibv_td_init_attr) -> *mut ibv_td>,
    other_operations: [usize; 21],
    placeholder: u64,
    /// Of the whole `verbs_context`.
    size: usize,
}

struct Domain {
    parent: *mut ibv_pd,
    thread: *mut ibv_td,
    dealloc_td: unsafe extern "C" fn(*mut ibv_td) -> i32,
}

/// # Safety
/// The context is open and `protection` is one of its domains.
pub(super) unsafe fn create(context: *mut ibv_context, protection: *mut ibv_pd) -> Option<Raw> {
    // SAFETY: an extended context is preceded by its size, which says how much else precedes it.
    let extensions = unsafe {
        let is_extended = (*context).abi_compat.addr() == usize::MAX;
        let needed = size_of::<Extensions>() + size_of::<ibv_context>();
        if !is_extended || *context.cast::<usize>().sub(1) < needed {
            return None;
        }
        *context.cast::<Extensions>().sub(1)
    };
    let (alloc_parent, dealloc_td) = (extensions.alloc_parent_domain?, extensions.dealloc_td?);
    // SAFETY: these are the calls that `ibv_alloc_td` and `ibv_alloc_parent_domain` make.
    unsafe {
        let thread = extensions.alloc_td?(context, &mut Default::default());
        if thread.is_null() {
            return None;
        }
        let mut attributes =
            sys::ibv_parent_domain_init_attr { pd: protection, td: thread, ..Default::default() };
        let parent = alloc_parent(context, &mut attributes);
        if parent.is_null() {
            dealloc_td(thread);
            return None;
        }
        Some(Raw(Box::into_raw(Box::new(Domain { parent, thread, dealloc_td })).cast()))
    }
}

/// The protection domain on which to create the thread domain's queue pairs.
///
/// # Safety
/// The handle came from [`create`] and is live.
pub(super) unsafe fn parent(handle: Raw) -> *mut ibv_pd {
    // SAFETY: the caller vouches for it.
    unsafe { (*handle.0.cast::<Domain>()).parent }
}

/// # Safety
/// The handle came from [`create`], has no queue pair left, and is not used again.
pub(super) unsafe fn destroy(handle: Raw) -> i32 {
    // SAFETY: the caller vouches for it.
    unsafe {
        let domain = Box::from_raw(handle.0.cast::<Domain>());
        sys::ibv_dealloc_pd(domain.parent);
        (domain.dealloc_td)(domain.thread)
    }
}
