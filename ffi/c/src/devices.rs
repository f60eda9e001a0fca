//! The machine's RDMA devices, and the port that an engine uses.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use tagwire::abi::{guard, invalid, required, tw_error_t};
use tagwire::{
    DeviceInfo, Engine, Error, GidInfo, GidKind, Link, NicInfo, PortInfo, Result, Settings,
};

use crate::arguments::fixed_text;
use crate::start::given_or_from_env;

/// An RDMA device.
#[repr(C)]
pub struct tw_device_t {
    /// The kernel's name for it, such as "mlx5_0".
    pub name: [c_char; 64],
    /// Why the engine cannot use it. Empty if it can.
    pub refusal: [c_char; 256],
    /// A bit for each of the first 1,024 cores that is next to it. None if the kernel does not say.
    pub cores: [u64; 16],
    /// The number of its ports.
    pub ports: usize,
    /// The most queue pairs.
    pub max_queue_pairs: usize,
    /// The most requests in one send or receive queue.
    pub max_queue_depth: usize,
    /// The most entries in one completion queue.
    pub max_completions: usize,
    /// Whether the kernel emulates it, as with soft-RoCE.
    pub is_software: bool,
    /// Whether it claims 64-bit atomics.
    pub has_atomics: bool,
}

/// One port of a device.
#[repr(C)]
pub struct tw_port_t {
    /// The active MTU in bytes.
    pub mtu: usize,
    /// The longest single transfer in bytes.
    pub max_message: usize,
    /// The number of valid entries in its GID table.
    pub gids: usize,
    /// Its InfiniBand address; 0 on RoCE.
    pub lid: u16,
    /// Its number, from 1.
    pub number: u8,
    /// Whether it can carry traffic.
    pub is_active: bool,
    /// RoCE, or else InfiniBand.
    pub is_roce: bool,
}

/// One entry of a port's GID table.
#[repr(C)]
pub struct tw_gid_t {
    /// The GID. On RoCE it is an IPv6 address, or an IPv4 one mapped to that.
    pub address: [u8; 16],
    /// Its place in the table.
    pub index: u8,
    /// 1 or 2, or 0 for InfiniBand.
    pub roce_version: u8,
    /// False for an address of another network namespace.
    pub is_ours: bool,
}

/// The port that an engine uses, and how.
#[repr(C)]
pub struct tw_nic_t {
    /// The device.
    pub device: tw_device_t,
    /// Its port.
    pub port: tw_port_t,
    /// The entry of the port's GID table.
    pub gid: tw_gid_t,
    /// The largest path MTU that this end offers.
    pub mtu: usize,
    /// The most bytes that go inside a work request.
    pub inline_limit: usize,
    /// The partition key.
    pub pkey: u16,
    /// The traffic class.
    pub traffic_class: u8,
    /// Whether the device's atomics are allowed and passed a self-test.
    pub has_atomics: bool,
}

impl From<&DeviceInfo> for tw_device_t {
    fn from(device: &DeviceInfo) -> Self {
        let mut cores = [0; 16];
        for core in device.cores.iter().filter(|&&core| core < 1024) {
            cores[core / 64] |= 1 << (core % 64);
        }
        Self {
            name: fixed_text(&device.name),
            refusal: fixed_text(device.refusal.as_deref().unwrap_or("")),
            cores,
            ports: device.ports.len(),
            max_queue_pairs: device.max_queue_pairs,
            max_queue_depth: device.max_queue_depth,
            max_completions: device.max_completions,
            is_software: device.is_software,
            has_atomics: device.atomics,
        }
    }
}

impl From<&PortInfo> for tw_port_t {
    fn from(port: &PortInfo) -> Self {
        let &PortInfo { mtu, max_message, lid, number, active: is_active, link, .. } = port;
        Self {
            mtu,
            max_message,
            gids: port.gids.len(),
            lid,
            number,
            is_active,
            is_roce: link == Link::Roce,
        }
    }
}

impl From<&GidInfo> for tw_gid_t {
    fn from(gid: &GidInfo) -> Self {
        let roce_version = match gid.kind {
            GidKind::InfiniBand => 0,
            GidKind::RoceV1 => 1,
            GidKind::RoceV2 => 2,
        };
        Self { address: gid.address.octets(), index: gid.index, roce_version, is_ours: gid.is_ours }
    }
}

impl From<&NicInfo> for tw_nic_t {
    fn from(nic: &NicInfo) -> Self {
        let &NicInfo { mtu, inline_limit, pkey, traffic_class, atomics: has_atomics, .. } = nic;
        let (device, port, gid) = ((&nic.device).into(), (&nic.port).into(), (&nic.gid).into());
        Self { device, port, gid, mtu, inline_limit, pkey, traffic_class, has_atomics }
    }
}

fn nth<'a, T>(all: &'a [T], index: usize, name: &'static str) -> Result<&'a T> {
    all.get(index).ok_or_else(|| invalid(name, "is past the last"))
}

/// How many RDMA devices the machine has, usable or not. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_device_count(count: Option<&mut MaybeUninit<usize>>) -> tw_error_t {
    guard(|| {
        required(count, "count")?.write(tagwire::devices()?.len());
        Ok(())
    })
}

/// Describes a device. Devices, ports and GIDs are counted from 0 here. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_device_info(
    device: usize,
    info: Option<&mut MaybeUninit<tw_device_t>>,
) -> tw_error_t {
    guard(|| {
        required(info, "info")?.write(nth(&tagwire::devices()?, device, "device")?.into());
        Ok(())
    })
}

/// Describes a port. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_port_info(
    device: usize,
    port: usize,
    info: Option<&mut MaybeUninit<tw_port_t>>,
) -> tw_error_t {
    guard(|| {
        let devices = tagwire::devices()?;
        required(info, "info")?
            .write(nth(&nth(&devices, device, "device")?.ports, port, "port")?.into());
        Ok(())
    })
}

/// Describes a GID. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_gid_info(
    device: usize,
    port: usize,
    gid: usize,
    info: Option<&mut MaybeUninit<tw_gid_t>>,
) -> tw_error_t {
    guard(|| {
        let devices = tagwire::devices()?;
        let port = nth(&nth(&devices, device, "device")?.ports, port, "port")?;
        required(info, "info")?.write(nth(&port.gids, gid, "gid")?.into());
        Ok(())
    })
}

/// Opens and tests the device that an engine with these settings would use for verbs. `settings` is
/// optional, as for `tw_start`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_probe(
    settings: Option<&Settings>,
    nic: Option<&mut MaybeUninit<tw_nic_t>>,
) -> tw_error_t {
    guard(|| {
        required(nic, "nic")?.write((&tagwire::probe(&given_or_from_env(settings)?)?).into());
        Ok(())
    })
}

/// The port in use, or `TW_NO_DEVICE` if the job needs none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_engine_nic(
    engine: Option<&Engine>,
    nic: Option<&mut MaybeUninit<tw_nic_t>>,
) -> tw_error_t {
    guard(|| {
        let found = required(engine, "engine")?.nic();
        required(nic, "nic")?
            .write(found.ok_or_else(|| Error::Device("the job uses none".into()))?.into());
        Ok(())
    })
}
