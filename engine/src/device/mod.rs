//! The seam between the verbs transport and a device.
//!
//! Set-up goes through the [`Device`] trait. The data path goes through a [`Queue`], which either
//! writes mlx5's rings itself or calls the function pointers that set-up returned.
#![allow(unsafe_code)]

mod ibverbs;
mod info;
pub(crate) mod mlx5;
mod next_cqes;
mod objects;
mod portable;
mod queue;
mod receives;
pub(crate) mod work;

use std::ffi::c_void;
use std::io;
use std::net::Ipv6Addr;
use std::os::fd::RawFd;
use std::sync::Arc;

pub(crate) use ibverbs::Ibverbs;
pub(crate) use info::Protocol;
pub use info::{DeviceInfo, GidInfo, GidKind, Link, PortInfo};
pub(crate) use mlx5::CqeRun;
pub(crate) use next_cqes::NextCqes;
pub(crate) use objects::{Channel, CompletionQueue, QueuePair, Registration, ThreadDomain};
pub(crate) use queue::{Doorbell, Flags, Local, Masked, Queue, Verb, Work, encoders};
pub(crate) use receives::{PolledReceives, Receives};

use crate::Rights;
use crate::memory::Memory;

/// Lists and opens devices.
pub(crate) trait Provider {
    fn devices(&self) -> io::Result<Vec<DeviceInfo>>;
    fn open(&self, name: &str) -> io::Result<Arc<dyn Device>>;
}

/// An open device with one protection domain. Use it through the owners in [`objects`].
///
/// Each `unsafe` method needs live handles of the right kind that this device made.
pub(crate) trait Device: Send + Sync {
    /// The memory must stay mapped until the registration is destroyed.
    unsafe fn register(
        &self,
        memory: &Arc<Memory>,
        iova: u64,
        access: Access,
    ) -> io::Result<(Raw, Keys)>;
    /// Whether memory can be registered at an iova other than its address.
    fn takes_any_iova(&self) -> bool;
    fn create_channel(&self) -> io::Result<(Raw, Option<RawFd>)>;
    fn create_thread_domain(&self) -> Option<Raw>;
    unsafe fn create_completion_queue(
        &self,
        entries: usize,
        channel: Option<Raw>,
    ) -> io::Result<(Raw, work::Poll)>;
    unsafe fn create_queue_pair(
        &self,
        completions: Raw,
        domain: Option<Raw>,
        shape: Shape,
    ) -> io::Result<RawQueuePair>;
    /// Takes a new queue pair to the state in which it sends and receives.
    unsafe fn connect(&self, queue_pair: Raw, route: &Route) -> io::Result<()>;
    /// Takes a queue pair to the error state. Each request that has not completed then fails, in order.
    unsafe fn abort(&self, queue_pair: Raw) -> bool;
    /// Asks for one event on the queue's channel at its next completion.
    unsafe fn arm(&self, completions: Raw);
    /// Takes and acknowledges the channel's events without waiting.
    unsafe fn clear_channel(&self, channel: Raw);
    unsafe fn destroy(&self, kind: Kind, handle: Raw);
    /// Restarts send queues that have missed a wake-up, on a device where they can. Call it regularly.
    fn nudge(&self) {}
    /// The same for one queue pair, now.
    unsafe fn nudge_queue_pair(&self, _queue_pair: Raw) {}
    /// What lets us write the device's rings ourselves, or why there is no such thing.
    fn mlx5(&self) -> Result<&mlx5::Access, String> {
        Err(mlx5::OTHER_DEVICE.into())
    }
    /// Stops a queue pair for good, but keeps its number. False if it must be destroyed instead.
    unsafe fn reset(&self, _queue_pair: Raw) -> bool {
        false
    }
    /// Acknowledges the device's events, and describes one that it cannot recover from.
    fn fatal_event(&self) -> Option<String>;
    fn describe_status(&self, status: u32) -> String;
    fn locked_memory_limit(&self) -> Option<u64>;
}

/// A device's handle for one of its objects.
#[derive(Clone, Copy)]
pub(crate) struct Raw(pub *mut c_void);

// SAFETY: verbs objects belong to no thread.
unsafe impl Send for Raw {}
// SAFETY: the handle alone allows nothing; every use of it is `unsafe`.
unsafe impl Sync for Raw {}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Registration,
    Channel,
    ThreadDomain,
    CompletionQueue,
    QueuePair,
}

/// What peers may do to registered memory. The device itself may always read and write it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub rights: Rights,
    pub relaxed: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Keys {
    pub local: u32,
    pub remote: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub sends: usize,
    pub receives: usize,
    pub inline: usize,
}

pub(crate) struct RawQueuePair {
    pub handle: Raw,
    pub number: u32,
    /// What the device granted, which may be less than was asked.
    pub inline: usize,
    pub post_send: work::PostSend,
    pub post_receive: work::PostReceive,
}

/// Everything that connects a queue pair to its far end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub port: u8,
    pub partition_index: u16,
    pub mtu: usize,
    pub remote_queue_pair: u32,
    pub first_packet_out: u32,
    pub first_packet_in: u32,
    pub remote_lid: u16,
    /// The local GID index and the peer's GID, where packets carry a global route header.
    pub global: Option<(u8, Ipv6Addr)>,
    pub service_level: u8,
    pub traffic_class: u8,
    pub ack_timeout: u8,
    pub retries: u8,
    pub reads_issued: u8,
    pub reads_served: u8,
    pub atomics: bool,
}
