//! What a device says about itself.

use std::fmt;
use std::net::Ipv6Addr;

use borsh::{BorshDeserialize, BorshSerialize};

/// An RDMA device, as listed by [`devices`](crate::devices).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The kernel's name for it, such as `mlx5_0`.
    pub name: String,
    /// Why the engine cannot use it, if it cannot.
    pub refusal: Option<String>,
    /// The cores next to it. Empty if the kernel does not say.
    pub cores: Vec<usize>,
    /// Whether the kernel emulates it, as with soft-RoCE.
    pub is_software: bool,
    /// Whether it claims 64-bit atomics.
    pub atomics: bool,
    /// The most queue pairs.
    pub max_queue_pairs: usize,
    /// The most requests in one send or receive queue.
    pub max_queue_depth: usize,
    /// The most entries in one completion queue.
    pub max_completions: usize,
    /// The most reads and atomics that one queue pair may have in flight.
    pub max_reads_issued: u8,
    /// The most reads and atomics that one queue pair may serve at a time.
    pub max_reads_served: u8,
    /// Its ports.
    pub ports: Vec<PortInfo>,
}

/// A device's transport protocol. RoCE carries InfiniBand's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    InfiniBand,
    Iwarp,
    Other,
}

impl Protocol {
    pub(crate) fn refusal(self) -> Option<String> {
        match self {
            Self::InfiniBand => None,
            Self::Iwarp => Some("iWARP is not supported".into()),
            Self::Other => Some("it has no reliable connections (EFA or usNIC)".into()),
        }
    }
}

/// One port of a device.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PortInfo {
    /// Its number, from 1.
    pub number: u8,
    /// Whether it can carry traffic.
    pub active: bool,
    /// InfiniBand or RoCE.
    pub link: Link,
    /// The active MTU in bytes.
    pub mtu: usize,
    /// The longest single transfer in bytes.
    pub max_message: usize,
    /// Its InfiniBand address; 0 on RoCE.
    pub lid: u16,
    /// Whether packets need a global route header even inside the subnet.
    pub needs_global_route: bool,
    /// The valid entries of its GID table.
    pub gids: Vec<GidInfo>,
    /// Its partition keys, by index.
    pub partition_keys: Vec<u16>,
}

/// The link layer of a port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Link {
    /// InfiniBand.
    #[default]
    InfiniBand,
    /// RDMA over Ethernet.
    Roce,
}

/// One entry of a port's GID table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GidInfo {
    /// Its place in the table, which means nothing on another node.
    pub index: u8,
    /// The GID. On RoCE it is an IP address.
    pub address: Ipv6Addr,
    /// The protocol that it selects.
    pub kind: GidKind,
    /// False for an address of another network namespace.
    pub is_ours: bool,
}

/// The protocol behind a GID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GidKind {
    /// InfiniBand.
    InfiniBand,
    /// RoCE v1, which does not cross routers.
    RoceV1,
    /// RoCE v2, over UDP.
    RoceV2,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InfiniBand => "InfiniBand",
            Self::Roce => "RoCE",
        })
    }
}

impl fmt::Display for GidKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InfiniBand => "InfiniBand",
            Self::RoceV1 => "RoCE v1",
            Self::RoceV2 => "RoCE v2",
        })
    }
}
