//! The two functions of `mlx5dv.h` that we call, found at run time.

use std::ffi::{c_int, c_void};
use std::io;
use std::ptr::null_mut;

use libloading::os::unix::{Library as Loaded, RTLD_NOW};

use super::OTHER_DEVICE;
use crate::device::Raw;

/// `mlx5dv_qp`.
#[repr(C)]
pub(super) struct QueuePair {
    /// The doorbell record: the count of receives, then that of sends.
    pub record: *mut u32,
    pub sends: Ring,
    pub receives: Ring,
    pub register: *mut u8,
    /// Of each of the register's two halves. Zero if it has no BlueFlame.
    pub blueflame_size: u32,
    /// Asks for none of the optional fields.
    mask: u64,
    optional: [u64; 4],
}

#[repr(C)]
pub(super) struct Ring {
    pub start: *mut u8,
    pub count: u32,
    pub stride: u32,
}

/// `mlx5dv_cq`.
#[repr(C)]
pub(super) struct CompletionQueue {
    pub start: *mut u8,
    /// The doorbell record: the count of entries polled, then the last request for an event.
    pub record: *mut u32,
    pub count: u32,
    pub stride: u32,
    pub page: *mut u8,
    pub number: u32,
    mask: u64,
}

/// `mlx5dv_obj`: an object and the place for its layout, for each kind. Only that of the kind is read.
type Objects = [[*mut c_void; 2]; 2];
const QUEUE_PAIR: usize = 0;
const COMPLETION_QUEUE: usize = 1;

type IsSupported = unsafe extern "C" fn(*mut c_void) -> bool;
type InitObject = unsafe extern "C" fn(*mut Objects, u64) -> c_int;

pub(super) struct Library {
    init_object: InitObject,
    _loaded: Loaded,
}

impl Library {
    /// # Safety
    /// `device` is a live `ibv_device`.
    pub(super) unsafe fn of(device: *mut c_void) -> Result<Self, String> {
        // SAFETY: libibverbs has loaded the provider of its device, so nothing new is loaded or run.
        // The types are those of `mlx5dv.h`, and the caller vouches for the device.
        unsafe {
            let loaded = Loaded::open(Some("libmlx5.so.1"), RTLD_NOW | libc::RTLD_NOLOAD)
                .map_err(|_| OTHER_DEVICE)?;
            let missing = |error: libloading::Error| error.to_string();
            let is_supported =
                *loaded.get::<IsSupported>(b"mlx5dv_is_supported").map_err(missing)?;
            let init_object = *loaded.get::<InitObject>(b"mlx5dv_init_obj").map_err(missing)?;
            let library = Self { init_object, _loaded: loaded };
            is_supported(device).then_some(library).ok_or(OTHER_DEVICE.into())
        }
    }

    /// # Safety
    /// The handle is a live queue pair of an mlx5 device.
    pub(super) unsafe fn queue_pair(&self, handle: Raw) -> io::Result<QueuePair> {
        // SAFETY: the caller vouches for the handle, and this is the type of its kind.
        unsafe { self.layout(QUEUE_PAIR, handle) }
    }

    /// From then on libmlx5 leaves its entries alone.
    ///
    /// # Safety
    /// The handle is a live completion queue of an mlx5 device.
    pub(super) unsafe fn completion_queue(&self, handle: Raw) -> io::Result<CompletionQueue> {
        // SAFETY: the caller vouches for the handle, and this is the type of its kind.
        unsafe { self.layout(COMPLETION_QUEUE, handle) }
    }

    unsafe fn layout<T>(&self, kind: usize, handle: Raw) -> io::Result<T> {
        // SAFETY: both layouts are pointers and numbers, and the callers match handle, kind and type.
        unsafe {
            let (mut layout, mut objects): (T, Objects) =
                (std::mem::zeroed(), [[null_mut(); 2]; 2]);
            objects[kind] = [handle.0, (&raw mut layout).cast()];
            match (self.init_object)(&mut objects, 1 << kind) {
                0 => Ok(layout),
                errno => Err(io::Error::from_raw_os_error(errno.abs())),
            }
        }
    }
}
