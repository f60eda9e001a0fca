//! The fuzz target for a peer's endpoint: a route is made only if a device can be given it.

use super::{Endpoint, NicInfo, select};
use crate::Settings;
use crate::device::{DeviceInfo, GidInfo, GidKind, PortInfo};
use crate::fuzz::Target;
use crate::oob::encode;
use crate::wire::RemoteAddress;

pub(crate) const TARGET: Target =
    Target { name: "endpoints", seeds: || vec![encode(&endpoint())], run };

fn info() -> NicInfo {
    let address = std::net::Ipv6Addr::LOCALHOST;
    let port = PortInfo {
        number: 1,
        active: true,
        lid: 1,
        mtu: 1024,
        max_message: 1 << 30,
        gids: vec![GidInfo { index: 0, address, kind: GidKind::InfiniBand, is_ours: true }],
        partition_keys: vec![0xffff],
        ..Default::default()
    };
    let (max_reads_issued, max_reads_served, ports) = (16, 16, vec![port]);
    let device = DeviceInfo { max_reads_issued, max_reads_served, ports, ..Default::default() };
    select::choose(&[device], &Settings::default(), &[], None).unwrap()
}

pub(crate) fn endpoint() -> Endpoint {
    Endpoint::new(&info(), 7, 9, RemoteAddress::default())
}

fn run(input: &[u8]) {
    let Ok(far) = borsh::from_slice::<Endpoint>(input) else { return };
    drop(far.to_string());
    let Ok(route) = endpoint().route_to(&far, &info(), &Settings::default()) else { return };
    assert!([256, 512, 1024].contains(&route.mtu));
    assert!(route.remote_queue_pair.max(route.first_packet_in) < 1 << 24);
    // With none of either, a transfer or a flush would never end.
    assert!(far.max_message > 0 && route.reads_issued > 0);
}
