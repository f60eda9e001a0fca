//! Choosing the device, port, GID and partition.

use std::net::IpAddr;

use crate::device::{DeviceInfo, GidInfo, GidKind, Link, PortInfo};
use crate::{Error, Result, Settings};

/// The port that an engine uses, and what it found that the device can do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NicInfo {
    /// The device.
    pub device: DeviceInfo,
    /// Its port.
    pub port: PortInfo,
    /// The entry of the port's GID table.
    pub gid: GidInfo,
    /// The partition key.
    pub pkey: u16,
    /// The largest path MTU that this end offers.
    pub mtu: usize,
    /// The traffic class.
    pub traffic_class: u8,
    /// The most bytes that go inside a work request.
    pub inline_limit: usize,
    /// Whether the device's atomics are allowed and passed a self-test.
    pub atomics: bool,
    /// `Ok` if this rank writes the device's queues itself, which it does on mlx5 after a self-test.
    /// Otherwise it posts through libibverbs, and this says why.
    pub direct_path: Result<(), String>,
    /// `Ok` if the device's masked atomics passed a self-test, and otherwise why they are not used.
    /// A job uses them if all its ranks can: see [`Engine::uses_masked_atomics`](crate::Engine::uses_masked_atomics).
    pub masked_atomics: Result<(), String>,
    /// What has failed its self-test, and how. Empty on a sound device.
    pub self_test_failures: Vec<String>,
    pub(super) pkey_index: u16,
}

impl NicInfo {
    /// The name of the path in use: `direct` or `portable`.
    pub fn path(&self) -> &'static str {
        if self.direct_path.is_ok() { "direct" } else { "portable" }
    }

    /// Notes a failure, and words it as the reason for doing without.
    pub(super) fn judge(&mut self, what: &str, verdict: Result<(), String>) -> Result<(), String> {
        verdict.map_err(|cause| {
            self.self_test_failures.push(format!("{what}: {cause}"));
            format!("the self-test failed: {cause}")
        })
    }
}

const FULL_MEMBER: u16 = 0x8000;
/// DSCP 26 with ECN, which lossless RoCE fabrics are usually set up for.
const ROCE_V2_TRAFFIC_CLASS: u8 = 106;

/// `home` is the address that the job started over: the peers are known to reach its network.
pub(super) fn choose(
    devices: &[DeviceInfo],
    settings: &Settings,
    cores: &[usize],
    home: Option<IpAddr>,
) -> Result<NicInfo> {
    let mut reasons = Vec::new();
    let mut usable = Vec::new();
    for device in devices
        .iter()
        .filter(|device| settings.device.as_ref().is_none_or(|name| *name == device.name))
    {
        match choose_port(device, settings, home) {
            Ok(choice) => usable.push(choice),
            Err(reason) => reasons.push(format!("{}: {reason}", device.name)),
        }
    }
    // Names keep ties the same on all nodes.
    let far_cores =
        |choice: &NicInfo| cores.iter().filter(|core| !choice.device.cores.contains(core)).count();
    let rank = |choice: &NicInfo| {
        (
            choice.device.is_software,
            far_cores(choice),
            choice.port.link == Link::Roce,
            choice.device.name.clone(),
        )
    };
    usable.into_iter().min_by_key(rank).ok_or_else(|| {
        let names: Vec<_> = devices.iter().map(|device| device.name.as_str()).collect();
        Error::Device(match &settings.device {
            _ if devices.is_empty() => "this machine has none, or its driver is not loaded".into(),
            Some(name) if reasons.is_empty() => {
                format!("none is named {name:?}; there are {}", names.join(", "))
            }
            _ => reasons.join("; "),
        })
    })
}

fn choose_port(
    device: &DeviceInfo,
    settings: &Settings,
    home: Option<IpAddr>,
) -> Result<NicInfo, String> {
    if let Some(refusal) = &device.refusal {
        return Err(refusal.clone());
    }
    let mut reason =
        settings.port.map_or("it has no port".into(), |number| format!("it has no port {number}"));
    for port in
        device.ports.iter().filter(|port| settings.port.is_none_or(|number| number == port.number))
    {
        match use_port(device, port, settings, home) {
            Ok(choice) => return Ok(choice),
            Err(problem) => reason = format!("port {} {problem}", port.number),
        }
    }
    Err(reason)
}

fn use_port(
    device: &DeviceInfo,
    port: &PortInfo,
    settings: &Settings,
    home: Option<IpAddr>,
) -> Result<NicInfo, String> {
    if !port.active {
        return Err("is not active".into());
    }
    let gid = *match settings.gid_index {
        Some(index) => {
            port.gids.iter().find(|gid| gid.index == index).ok_or(format!("has no GID {index}"))
        }
        None => port.gids.iter().min_by_key(|gid| gid_rank(gid, home)).ok_or("has no GID".into()),
    }?;
    let partition = |key: u16| key & !FULL_MEMBER;
    let keys = (0..).zip(port.partition_keys.iter().copied());
    let (pkey_index, pkey) = keys
        .filter(|&(_, key)| {
            partition(key) != 0 && settings.pkey.is_none_or(|set| partition(set) == partition(key))
        })
        .min_by_key(|&(_, key)| key & FULL_MEMBER == 0)
        .ok_or(settings.pkey.map_or("has no partition key".into(), |key| {
            format!("has no partition key {key:#x}")
        }))?;
    let usual_class = if gid.kind == GidKind::RoceV2 { ROCE_V2_TRAFFIC_CLASS } else { 0 };
    Ok(NicInfo {
        device: device.clone(),
        port: port.clone(),
        gid,
        pkey,
        mtu: settings.mtu.map_or(port.mtu, |mtu| mtu.min(port.mtu)),
        traffic_class: settings.traffic_class.unwrap_or(usual_class),
        inline_limit: settings.inline_limit,
        atomics: device.atomics && settings.nic_atomics != Some(false),
        direct_path: settings
            .mlx5_direct
            .then_some(())
            .ok_or("the setting `mlx5_direct` is off".into()),
        masked_atomics: Err("they need the direct path".into()),
        self_test_failures: Vec::new(),
        pkey_index,
    })
}

/// Lower is better.
fn gid_rank(gid: &GidInfo, home: Option<IpAddr>) -> [bool; 5] {
    let address = gid.address.to_canonical();
    let is_link_local = match address {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    };
    [
        !gid.is_ours,
        gid.kind == GidKind::RoceV1,
        Some(address) != home,
        is_link_local,
        address.is_ipv6(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gid(index: u8, address: &str, kind: GidKind) -> GidInfo {
        GidInfo { index, address: address.parse().unwrap(), kind, is_ours: true }
    }

    fn device(name: &str, cores: &[usize]) -> DeviceInfo {
        let gids = vec![
            gid(4, "fe80::1", GidKind::RoceV1),
            gid(5, "fe80::1", GidKind::RoceV2),
            GidInfo { is_ours: false, ..gid(6, "::ffff:192.0.2.9", GidKind::RoceV2) },
            gid(7, "::ffff:192.0.2.1", GidKind::RoceV1),
            gid(8, "::ffff:192.0.2.1", GidKind::RoceV2),
            gid(9, "::ffff:198.51.100.1", GidKind::RoceV2),
        ];
        let partition_keys = vec![0x7fff, 0x8001, 0];
        let port = PortInfo {
            number: 1,
            active: true,
            mtu: 4096,
            gids,
            partition_keys,
            ..Default::default()
        };
        DeviceInfo {
            name: name.into(),
            cores: cores.into(),
            ports: vec![port],
            ..Default::default()
        }
    }

    #[test]
    fn takes_the_nearest_active_device() {
        let mut devices = [
            device("a", &[0, 1]),
            device("b", &[2, 3]),
            device("c", &[2, 3]),
            DeviceInfo { is_software: true, ..device("0", &[3]) },
        ];
        let chosen = |devices: &[DeviceInfo]| {
            choose(devices, &Settings::default(), &[3], None).unwrap().device.name
        };
        assert_eq!(chosen(&devices), "b");
        devices[1].ports[0].active = false;
        assert_eq!(chosen(&devices), "c");
        devices[2].ports[0].active = false;
        assert_eq!(chosen(&devices), "a");
    }

    #[test]
    fn finds_the_gid_and_partition_in_sparse_tables() {
        let chosen = |home| choose(&[device("a", &[])], &Settings::default(), &[], home).unwrap();
        assert_eq!((chosen(None).gid.index, chosen(None).pkey_index), (8, 1));
        assert_eq!(chosen("198.51.100.1".parse().ok()).gid.index, 9);
    }

    #[test]
    fn says_why_nothing_can_be_used() {
        let iwarp =
            DeviceInfo { refusal: Some("iWARP is not supported".into()), ..device("w", &[]) };
        let devices = [device("a", &[]), iwarp];
        for (setting, value, cause) in [
            ("device", "x", "none is named \"x\"; there are a, w"),
            ("device", "w", "w: iWARP is not supported"),
            ("port", "2", "a: it has no port 2"),
            ("gid_index", "0", "a: port 1 has no GID 0"),
            ("pkey", "0x8002", "has no partition key 0x8002"),
        ] {
            let mut settings = Settings::default();
            settings.set(setting, value).unwrap();
            let message = choose(&devices, &settings, &[], None).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
