//! What the two ends of a connection tell each other, and the route that follows from it.

use std::fmt;
use std::net::Ipv6Addr;

use borsh::{BorshDeserialize, BorshSerialize};

use super::NicInfo;
use crate::Settings;
use crate::device::{Link, Route};
use crate::wire::RemoteAddress;

/// Seven would mean "for ever" on soft-RoCE.
const RETRIES: u8 = 6;

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Endpoint {
    device: String,
    port: u8,
    link: Link,
    lid: u16,
    gid_index: u8,
    gid: Ipv6Addr,
    needs_global_route: bool,
    mtu: usize,
    reads_served: u8,
    queue_pair: u32,
    first_packet: u32,
    pub(super) max_message: usize,
    pub(super) anchor: RemoteAddress,
}

impl Endpoint {
    pub(super) fn new(
        info: &NicInfo,
        queue_pair: u32,
        first_packet: u32,
        anchor: RemoteAddress,
    ) -> Self {
        Self {
            device: info.device.name.clone(),
            port: info.port.number,
            link: info.port.link,
            lid: info.port.lid,
            gid_index: info.gid.index,
            gid: info.gid.address,
            needs_global_route: info.port.needs_global_route,
            mtu: info.mtu,
            reads_served: info.device.max_reads_served,
            queue_pair,
            first_packet: first_packet & 0xff_ffff,
            max_message: info.port.max_message,
            anchor,
        }
    }

    fn is_possible(&self) -> bool {
        [256, 512, 1024, 2048, 4096].contains(&self.mtu)
            && self.queue_pair.max(self.first_packet) < 1 << 24
            && self.max_message > 0
            && self.reads_served > 0
    }

    pub(super) fn route_to(
        &self,
        far: &Self,
        info: &NicInfo,
        settings: &Settings,
    ) -> Result<Route, String> {
        if !far.is_possible() {
            return Err("the peer's endpoint has an impossible MTU, number or limit".into());
        }
        if self.link != far.link {
            return Err("the link layers differ".into());
        }
        if self.gid.to_canonical().is_ipv4() != far.gid.to_canonical().is_ipv4() {
            return Err("one GID is IPv4 and the other IPv6".into());
        }
        let subnet = |end: &Self| end.gid.to_bits() >> 64;
        let is_global = self.link == Link::Roce
            || self.needs_global_route
            || far.needs_global_route
            || subnet(self) != subnet(far);
        Ok(Route {
            port: self.port,
            partition_index: info.pkey_index,
            mtu: self.mtu.min(far.mtu),
            remote_queue_pair: far.queue_pair,
            first_packet_out: self.first_packet,
            first_packet_in: far.first_packet,
            remote_lid: far.lid,
            global: is_global.then_some((self.gid_index, far.gid)),
            service_level: settings.service_level,
            traffic_class: info.traffic_class,
            ack_timeout: settings.ack_timeout,
            retries: RETRIES,
            reads_issued: info.device.max_reads_issued.min(far.reads_served),
            reads_served: self.reads_served,
            atomics: info.device.atomics,
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} port {} ({}, GID {} = {}",
            self.device, self.port, self.link, self.gid_index, self.gid
        )?;
        if self.link == Link::InfiniBand {
            write!(f, ", LID {}", self.lid)?;
        }
        write!(f, ")")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{DeviceInfo, GidInfo, GidKind, PortInfo};

    fn end(link: Link, gid: &str, lid: u16, mtu: usize, reads: u8) -> (NicInfo, Endpoint) {
        let gids = vec![GidInfo {
            index: 2,
            address: gid.parse().unwrap(),
            kind: GidKind::InfiniBand,
            is_ours: true,
        }];
        let partition_keys = vec![0, 0xffff];
        let port = PortInfo {
            number: 1,
            active: true,
            link,
            lid,
            mtu,
            max_message: 1 << 30,
            gids,
            partition_keys,
            ..Default::default()
        };
        let device = DeviceInfo {
            max_reads_issued: reads,
            max_reads_served: reads,
            ports: vec![port],
            ..Default::default()
        };
        let info =
            super::super::select::choose(&[device], &Settings::default(), &[], None).unwrap();
        let endpoint = Endpoint::new(&info, 7, 0, RemoteAddress::default());
        (info, endpoint)
    }

    fn route(near: &(NicInfo, Endpoint), far: &(NicInfo, Endpoint)) -> Result<Route, String> {
        near.1.route_to(&far.1, &near.0, &Settings::default())
    }

    #[test]
    fn infiniband_goes_by_lid_and_takes_the_smaller_limits() {
        let near = end(Link::InfiniBand, "fe80::1", 3, 4096, 128);
        let far = end(Link::InfiniBand, "fe80::2", 9, 1024, 16);
        let (out, back) = (route(&near, &far).unwrap(), route(&far, &near).unwrap());
        assert_eq!((out.remote_lid, out.global, out.partition_index), (9, None, 1));
        assert_eq!((out.mtu, back.mtu, out.reads_issued, back.reads_issued), (1024, 1024, 16, 16));
    }

    #[test]
    fn roce_and_other_subnets_get_a_global_route() {
        for (link, here, there) in
            [(Link::Roce, "fe80::1", "fe80::2"), (Link::InfiniBand, "fe80::1", "fec0::2")]
        {
            let global =
                route(&end(link, here, 0, 1024, 1), &end(link, there, 0, 1024, 1)).unwrap().global;
            assert_eq!(global, Some((2, there.parse().unwrap())));
        }
    }

    #[test]
    fn ends_that_cannot_talk_are_refused() {
        let near = end(Link::Roce, "fe80::1", 0, 1024, 1);
        assert!(
            route(&near, &end(Link::InfiniBand, "fe80::2", 1, 1024, 1))
                .unwrap_err()
                .contains("link")
        );
        assert!(
            route(&near, &end(Link::Roce, "::ffff:192.0.2.1", 0, 1024, 1))
                .unwrap_err()
                .contains("IPv4")
        );
        let garbled = (near.0.clone(), Endpoint { mtu: 0, ..near.1.clone() });
        assert!(route(&near, &garbled).unwrap_err().contains("MTU"));
    }
}
