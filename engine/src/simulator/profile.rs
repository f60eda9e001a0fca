//! The kinds of NIC that can be simulated.

use std::net::{Ipv4Addr, Ipv6Addr};

use crate::device::Protocol;
use crate::{DeviceInfo, GidInfo, GidKind, Link, PortInfo};

/// The partition that the simulated InfiniBand fabric forwards.
pub(super) const PARTITION: u16 = 0x8001;

/// What a NIC can do. Start from one of the constants, whose figures are those of Linux 6.1's drivers
/// or, where firmware sets them, usual ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The device's name.
    pub name: &'static str,
    /// The link layer. On InfiniBand peers are reached by LID, and the usable partition key is not
    /// the first. On RoCE only the RoCE v2 IPv4 GID reaches them.
    pub link: Link,
    /// A queue pair with a larger inline limit cannot be created.
    pub inline_limit: usize,
    /// How it does atomics.
    pub atomics: Atomics,
    /// The longest single transfer in bytes.
    pub max_message: usize,
    /// The most reads and atomics in flight on one queue pair, each way.
    pub max_reads: u8,
    /// The most entries in one completion queue.
    pub max_completions: usize,
    /// The port's MTU in bytes.
    pub mtu: usize,
    /// Where its GID table begins. In a container that is not 0.
    pub first_gid_index: u8,
    /// The bytes that each rank may pin, queues included.
    pub locked_memory: Option<usize>,
    pub(super) has_thread_domains: bool,
    /// Otherwise it removes them, and soon uses the queue pair's number again.
    pub(super) keeps_completions_of_destroyed: bool,
    /// An 8-byte write tears, from the low byte up.
    pub(super) is_software: bool,
    /// It reuses no key, and finds local bytes by their address, whatever the iova.
    pub(super) is_rdmavt: bool,
    protocol: Protocol,
}

/// A NIC's 64-bit atomics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomics {
    /// It has none.
    None,
    /// They are atomic only against its own. A failed compare-swap writes the old value back.
    Device,
    /// They are atomic against the CPU too.
    Global,
    /// As `Device`, but it replies in the other byte order.
    Swapped,
}

impl Profile {
    /// ConnectX-4 and later, on RoCE.
    pub const MLX5: Self = Self {
        name: "mlx5_0",
        link: Link::Roce,
        inline_limit: 828,
        atomics: Atomics::Device,
        max_message: 1 << 30,
        max_reads: 16,
        max_completions: (1 << 22) - 1,
        mtu: 4096,
        first_gid_index: 0,
        locked_memory: None,
        has_thread_domains: true,
        keeps_completions_of_destroyed: false,
        is_software: false,
        is_rdmavt: false,
        protocol: Protocol::InfiniBand,
    };
    /// The same on an InfiniBand port.
    pub const MLX5_INFINIBAND: Self = Self { link: Link::InfiniBand, ..Self::MLX5 };
    /// ConnectX-3.
    pub const MLX4: Self =
        Self { name: "mlx4_0", mtu: 1024, has_thread_domains: false, ..Self::MLX5 };
    /// Broadcom NetXtreme, with PCIe atomics.
    pub const BNXT_RE: Self = Self {
        name: "bnxt_re0",
        inline_limit: 96,
        atomics: Atomics::Global,
        max_reads: 126,
        ..Self::MLX4
    };
    /// Intel E810, on RoCE.
    pub const IRDMA: Self = Self {
        name: "irdma0",
        inline_limit: 101,
        atomics: Atomics::None,
        max_message: (1 << 31) - 1,
        max_reads: 127,
        ..Self::MLX4
    };
    /// Omni-Path.
    pub const HFI1: Self = Self {
        name: "hfi1_0",
        link: Link::InfiniBand,
        inline_limit: 0,
        atomics: Atomics::Global,
        max_message: 1 << 31,
        mtu: 4096,
        keeps_completions_of_destroyed: true,
        is_rdmavt: true,
        ..Self::MLX4
    };
    /// Soft-RoCE's limits and torn words, without its forgiving order.
    pub const RXE: Self = Self {
        name: "rxe0",
        inline_limit: 512,
        max_message: 8 << 20,
        max_reads: 128,
        max_completions: 32767,
        keeps_completions_of_destroyed: true,
        is_software: true,
        ..Self::MLX4
    };
    /// Amazon's EFA, which the engine refuses.
    pub const EFA: Self = Self { name: "efa_0", protocol: Protocol::Other, ..Self::IRDMA };
    /// Intel X722, on iWARP, which the engine refuses.
    pub const IWARP: Self = Self { inline_limit: 48, protocol: Protocol::Iwarp, ..Self::IRDMA };

    /// Those on which the engine runs.
    pub const USABLE: [Self; 7] = [
        Self::MLX5,
        Self::MLX5_INFINIBAND,
        Self::MLX4,
        Self::BNXT_RE,
        Self::IRDMA,
        Self::HFI1,
        Self::RXE,
    ];

    pub(super) fn describe(&self, node: usize) -> DeviceInfo {
        let (lid, partition_keys) = match self.link {
            Link::InfiniBand => (node as u16 + 1, vec![0x7fff, PARTITION, 0]),
            Link::Roce => (0, vec![0xffff]),
        };
        let port = PortInfo {
            number: 1,
            active: true,
            link: self.link,
            mtu: self.mtu,
            max_message: self.max_message,
            lid,
            needs_global_route: false,
            gids: self.gids(node),
            partition_keys,
        };
        DeviceInfo {
            name: self.name.into(),
            refusal: self.protocol.refusal(),
            cores: Vec::new(),
            is_software: self.is_software,
            atomics: self.atomics != Atomics::None,
            max_queue_pairs: 1 << 17,
            max_queue_depth: 1 << 15,
            max_completions: self.max_completions,
            max_reads_issued: self.max_reads,
            max_reads_served: self.max_reads,
            ports: vec![port],
        }
    }

    /// The last is the one that the fabric routes. Its low 16 bits are the node.
    pub(super) fn gids(&self, node: usize) -> Vec<GidInfo> {
        let link_local = Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 1, node as u16);
        let routed = Ipv4Addr::from_bits(198 << 24 | 18 << 16 | node as u32).to_ipv6_mapped();
        let entries: &[_] = match self.link {
            Link::InfiniBand => &[(link_local, GidKind::InfiniBand)],
            Link::Roce => &[
                (link_local, GidKind::RoceV1),
                (link_local, GidKind::RoceV2),
                (routed, GidKind::RoceV1),
                (routed, GidKind::RoceV2),
            ],
        };
        let entry = |(index, &(address, kind))| GidInfo { index, address, kind, is_ours: true };
        (self.first_gid_index..=u8::MAX).zip(entries).map(entry).collect()
    }
}
