//! Listing devices and asking them what they can do.

use std::ffi::CStr;
use std::io;
use std::net::{Ipv6Addr, SocketAddr, SocketAddrV6, UdpSocket};
use std::path::{Path, PathBuf};

use super::{created, succeeded, sys};
use crate::device::{DeviceInfo, GidInfo, GidKind, Link, PortInfo, Protocol, Raw};
use crate::process::Creator;

/// `IBV_QPF_GRH_REQUIRED`, which has no binding.
const GLOBAL_ROUTE_REQUIRED: u8 = 1;

/// Hardware has a parent on a bus.
pub(super) fn is_software(name: &str) -> bool {
    !parent(name).exists()
}

/// The drivers that are built on rdmavt look local bytes up by their address, whatever the iova.
/// They need none of their own: they go through their whole table before a key returns.
pub(super) fn takes_any_iova(name: &str) -> bool {
    let driver = parent(name).join("driver").read_link().unwrap_or_default();
    !["hfi1", "hfi2", "ib_qib"].iter().any(|rdmavt| driver.ends_with(rdmavt))
}

fn parent(name: &str) -> PathBuf {
    format!("/sys/class/infiniband/{name}/device").into()
}

pub(super) struct DeviceList {
    list: *mut *mut sys::ibv_device,
    count: usize,
}

impl DeviceList {
    pub(super) fn new() -> io::Result<Self> {
        let mut count = 0;
        // SAFETY: it only writes the count.
        let list = unsafe { sys::ibv_get_device_list(&mut count) };
        match created(list) {
            // A kernel without RDMA support simply has no devices.
            Err(error) if error.raw_os_error() != Some(libc::ENOSYS) => Err(error),
            _ => Ok(Self { list, count: count as usize }),
        }
    }

    fn named(&self) -> impl Iterator<Item = (String, *mut sys::ibv_device)> {
        // SAFETY: the list holds `count` devices, each with a name, until it is freed.
        (0..self.count).map(|index| unsafe {
            let device = *self.list.add(index);
            (
                CStr::from_ptr(sys::ibv_get_device_name(device)).to_string_lossy().into_owned(),
                device,
            )
        })
    }

    pub(super) fn open(&self, name: &str) -> io::Result<OpenContext> {
        let (_, device) =
            self.named().find(|(found, _)| found == name).ok_or(rustix::io::Errno::NODEV)?;
        // SAFETY: the device is in the list.
        let handle = created(unsafe { sys::ibv_open_device(device) })?;
        Ok(OpenContext { handle, creator: Creator::this_process() })
    }

    pub(super) fn describe(&self) -> Vec<DeviceInfo> {
        let describe = |(name, device): (String, *mut sys::ibv_device)| {
            let mut info =
                self.open(&name).and_then(|context| context.describe()).unwrap_or_else(|error| {
                    DeviceInfo {
                        refusal: Some(format!("cannot be opened: {error}")),
                        ..Default::default()
                    }
                });
            // SAFETY: the device is in the list.
            let protocol = match unsafe { (*device).transport_type } {
                sys::IBV_TRANSPORT_IB => Protocol::InfiniBand,
                sys::IBV_TRANSPORT_IWARP => Protocol::Iwarp,
                _ => Protocol::Other,
            };
            info.refusal = protocol.refusal().or(info.refusal);
            DeviceInfo {
                cores: cores_near(&parent(&name)),
                is_software: is_software(&name),
                name,
                ..info
            }
        };
        self.named().map(describe).collect()
    }
}

impl Drop for DeviceList {
    fn drop(&mut self) {
        if !self.list.is_null() {
            // SAFETY: the list is ours. Open devices stay valid without it.
            unsafe { sys::ibv_free_device_list(self.list) }
        }
    }
}

pub(super) struct OpenContext {
    handle: Raw,
    creator: Creator,
}

impl OpenContext {
    pub(super) fn raw(&self) -> *mut sys::ibv_context {
        self.handle.0.cast()
    }

    fn describe(&self) -> io::Result<DeviceInfo> {
        let mut device = sys::ibv_device_attr::default();
        // SAFETY: the context is open.
        succeeded(unsafe { sys::ibv_query_device(self.raw(), &mut device) })?;
        let ports = (1..=device.phys_port_cnt).map(|number| self.describe_port(number));
        Ok(DeviceInfo {
            atomics: device.atomic_cap != sys::IBV_ATOMIC_NONE,
            max_queue_pairs: device.max_qp as usize,
            max_queue_depth: device.max_qp_wr as usize,
            max_completions: device.max_cqe as usize,
            max_reads_issued: device.max_qp_init_rd_atom.min(128) as u8,
            max_reads_served: device.max_qp_rd_atom.min(128) as u8,
            ports: ports.collect::<io::Result<_>>()?,
            ..Default::default()
        })
    }

    fn describe_port(&self, number: u8) -> io::Result<PortInfo> {
        let mut port = sys::ibv_port_attr::default();
        // SAFETY: the context is open, and the symbol fills the front of this structure.
        succeeded(unsafe { sys::ibv_query_port(self.raw(), number, (&raw mut port).cast()) })?;
        let is_ethernet = u32::from(port.link_layer) == sys::IBV_LINK_LAYER_ETHERNET;
        // A route can name only the first 256 entries.
        let indices = (0..=u8::MAX).take(port.gid_tbl_len as usize);
        Ok(PortInfo {
            number,
            active: port.state == sys::ibv_port_state::IBV_PORT_ACTIVE,
            link: if is_ethernet { Link::Roce } else { Link::InfiniBand },
            mtu: 128 << port.active_mtu.clamp(sys::IBV_MTU_256, sys::IBV_MTU_4096),
            max_message: port.max_msg_sz as usize,
            lid: port.lid,
            needs_global_route: port.flags & GLOBAL_ROUTE_REQUIRED != 0,
            gids: indices.filter_map(|index| self.gid(number, index)).collect(),
            partition_keys: (0..port.pkey_tbl_len)
                .map(|index| self.partition_key(number, index))
                .collect(),
        })
    }

    /// Tables are sparse in containers, so an empty or unreadable entry is no error.
    fn gid(&self, port: u8, index: u8) -> Option<GidInfo> {
        let mut entry = sys::ibv_gid_entry::default();
        let size = size_of_val(&entry);
        // SAFETY: the context is open, and any bytes are a valid GID.
        let address = unsafe {
            succeeded(sys::_ibv_query_gid_ex(
                self.raw(),
                port.into(),
                index.into(),
                &mut entry,
                0,
                size,
            ))
            .ok()?;
            Ipv6Addr::from(entry.gid.raw)
        };
        let kind = match entry.gid_type {
            sys::IBV_GID_TYPE_ROCE_V1 => GidKind::RoceV1,
            sys::IBV_GID_TYPE_ROCE_V2 => GidKind::RoceV2,
            _ => GidKind::InfiniBand,
        };
        let is_ours = kind == GidKind::InfiniBand || is_own_address(address, entry.ndev_ifindex);
        (!address.is_unspecified()).then_some(GidInfo { index, address, kind, is_ours })
    }

    /// Zero, the invalid key, if the entry cannot be read.
    fn partition_key(&self, port: u8, index: u16) -> u16 {
        let mut key = 0;
        // SAFETY: the context is open.
        unsafe { sys::ibv_query_pkey(self.raw(), port, index.into(), &mut key) };
        u16::from_be(key)
    }
}

impl Drop for OpenContext {
    fn drop(&mut self) {
        if self.creator.is_this_process() {
            // SAFETY: the context is ours, and its objects are gone.
            unsafe { sys::ibv_close_device(self.raw()) };
        }
    }
}

/// Only an address of this network namespace can be bound.
fn is_own_address(address: Ipv6Addr, interface: u32) -> bool {
    let address = match address.to_ipv4_mapped() {
        Some(v4) => SocketAddr::from((v4, 0)),
        None => SocketAddrV6::new(address, 0, 0, interface).into(),
    };
    UdpSocket::bind(address).is_ok()
}

fn cores_near(parent: &Path) -> Vec<usize> {
    let list = std::fs::read_to_string(parent.join("local_cpulist")).unwrap_or_default();
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.parse::<usize>().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten().collect()
}
