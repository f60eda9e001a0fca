//! The direct path: writing the rings and doorbells of an mlx5 device ourselves.
//!
//! libibverbs still creates and connects every object, and libmlx5's public interface, `mlx5dv`, says
//! where its rings lie. No test here sees write-combining or memory order, so each barrier is the one
//! that UCX or libmlx5 has at the same point, and says which.

mod completion_ring;
mod cpu;
mod doorbell;
mod dv;
#[cfg(all(test, feature = "mlx5-tests"))]
mod inspect;
mod rings;
mod wqe;

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::io;
use std::sync::{Arc, Mutex};

pub(crate) use completion_ring::{CompletionRing, CqeRun};
use doorbell::Register;
#[cfg(all(test, feature = "mlx5-tests"))]
pub(crate) use inspect::RingImage;
pub(crate) use rings::Rings;
pub(super) use wqe::LEAST_INLINE;

use super::{Raw, Shape};
use crate::process::lock;

pub(super) const OTHER_DEVICE: &str = "the device is not mlx5";

/// Reads how many events of a live completion queue have been acknowledged.
type CountEvents = unsafe fn(Raw) -> u32;

/// The way to the rings of one open device.
pub(crate) struct Access {
    library: dv::Library,
    count_events: CountEvents,
    /// By address. They outlast their queue pairs, since the next user must take the other half.
    registers: Mutex<BTreeMap<usize, Arc<Register>>>,
}

impl Access {
    /// # Safety
    /// `device` is a live `ibv_device`.
    pub(super) unsafe fn new(
        device: *mut c_void,
        count_events: CountEvents,
    ) -> Result<Self, String> {
        // SAFETY: the caller vouches for the device.
        let library = unsafe { dv::Library::of(device) }?;
        if !cpu::is_suitable() {
            return Err("it needs an x86-64 processor with AVX and MOVBE".into());
        }
        Ok(Self { library, count_events, registers: Mutex::default() })
    }

    /// # Safety
    /// The handle is a new completion queue of this device, and outlives the ring.
    pub(super) unsafe fn completion_ring(&self, handle: Raw) -> io::Result<CompletionRing> {
        // SAFETY: the caller vouches for the handle, and so for what the library says of it.
        unsafe {
            CompletionRing::new(self.library.completion_queue(handle)?, handle, self.count_events)
        }
    }

    /// `domain` is the serial of its thread domain, which has a doorbell register of its own.
    ///
    /// # Safety
    /// The handle is a new queue pair of this device, and outlives the rings.
    pub(super) unsafe fn rings(
        &self,
        handle: Raw,
        number: u32,
        shape: Shape,
        domain: Option<u64>,
    ) -> io::Result<Rings> {
        // SAFETY: the caller vouches for the handle.
        let layout = unsafe { self.library.queue_pair(handle) }?;
        let mut registers = lock(&self.registers);
        // SAFETY: the library has said so, and each user of the register holds a queue pair that maps it.
        let new = || Arc::new(unsafe { Register::new(layout.register, layout.blueflame_size) });
        let register = registers.entry(layout.register.addr()).or_insert_with(new);
        register.assign_to(domain);
        // SAFETY: the layout is that of the caller's queue pair.
        unsafe { Rings::new(&layout, number, shape, register.clone()) }
    }
}

fn unknown_layout(what: &str) -> io::Error {
    io::Error::other(format!("libmlx5 has laid out {what} in a way that we do not know"))
}
