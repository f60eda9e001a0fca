//! Finds out whether a job spans nodes, and at which address the other nodes reach this one.

use std::collections::BTreeSet;
use std::net::IpAddr;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::oob::encode;
use crate::{Error, Rank, Result};

/// Every rank gets every rank's, and a host of containers may have hundreds.
const MOST_OFFERS: usize = 16;

/// An address, and the length of its subnet's prefix.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
struct Subnet(IpAddr, u8);

impl Subnet {
    fn only(address: IpAddr) -> Self {
        Self(address, if address.is_ipv4() { 32 } else { 128 })
    }

    /// Reads `ADDRESS` or `ADDRESS/PREFIX`.
    fn parse(text: &str) -> Option<Self> {
        match text.split_once('/') {
            Some((address, prefix)) => Some(Self(address.parse().ok()?, prefix.parse().ok()?)),
            None => text.parse().ok().map(Self::only),
        }
    }

    fn holds(self, address: IpAddr) -> bool {
        let common = match (self.0, address) {
            (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            _ => return false,
        };
        common >= self.1.into()
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Survey {
    node: [u8; 32],
    /// The best first. Having none matters only if there are other nodes.
    offers: Result<Vec<Subnet>, String>,
}

/// One allgather. `known` is the bootstrap's address and `interface` the setting.
pub(crate) fn agree(
    rank: Rank,
    node: [u8; 32],
    known: Option<IpAddr>,
    interface: Option<&str>,
    allgather: impl FnOnce(Vec<u8>) -> Result<Vec<Vec<u8>>>,
) -> Result<Option<IpAddr>> {
    let offers = match (interface, known) {
        (None, Some(address)) => Ok(vec![Subnet::only(address)]),
        _ => offers(interface),
    };
    let read = |(rank, bytes): (Rank, &Vec<u8>)| {
        borsh::from_slice(bytes).map_err(|error| {
            Error::Bootstrap(format!("cannot read what rank {rank} sent: {error}"))
        })
    };
    let all = allgather(encode(&Survey { node, offers }))?;
    let all = all.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
    Ok(choose(rank, &all).map_err(Error::Bootstrap)?.or(known))
}

fn offers(wanted: Option<&str>) -> Result<Vec<Subnet>, String> {
    let mut interfaces =
        if_addrs::get_if_addrs().map_err(|error| format!("cannot list its addresses: {error}"))?;
    interfaces.retain(|it| it.is_oper_up() || wanted.is_some());
    // An IPv6 link-local address means nothing without the peer's own interface.
    interfaces.retain(|it| !(it.is_loopback() || it.ip().is_ipv6() && it.is_link_local()));
    let routed = default_interface();
    interfaces.sort_by_key(|it| {
        (it.is_link_local(), it.ip().is_ipv6(), Some(&it.name) != routed.as_ref())
    });
    let is_wanted = |it: &&if_addrs::Interface| {
        wanted.is_none_or(|text| {
            Subnet::parse(text).map_or(it.name == text, |subnet| subnet.holds(it.ip()))
        })
    };
    let subnet = |it: &if_addrs::Interface| match &it.addr {
        if_addrs::IfAddr::V4(v4) => Subnet(it.ip(), v4.prefixlen),
        if_addrs::IfAddr::V6(v6) => Subnet(it.ip(), v6.prefixlen),
    };
    let offers: Vec<_> =
        interfaces.iter().filter(is_wanted).map(subnet).take(MOST_OFFERS).collect();
    match wanted {
        _ if !offers.is_empty() => Ok(offers),
        Some(wanted) if !interfaces.is_empty() => {
            let has: Vec<_> =
                interfaces.iter().map(|it| format!("{} {}", it.name, it.ip())).collect();
            Err(format!("TAGWIRE_INTERFACE is {wanted}, and it has {}", has.join(", ")))
        }
        _ => Err("no interface but loopback is up".into()),
    }
}

/// The one with IPv4's default route.
fn default_interface() -> Option<String> {
    let routes = std::fs::read_to_string("/proc/thread-self/net/route").ok()?;
    routes.lines().find_map(|line| {
        let mut fields = line.split_whitespace();
        let name = fields.next()?;
        (fields.next()? == "00000000").then(|| name.to_owned())
    })
}

/// `None` on one node. It fails on every rank or on none.
fn choose(rank: Rank, all: &[Survey]) -> Result<Option<IpAddr>, String> {
    let node = all[rank].node;
    if all.iter().all(|survey| survey.node == node) {
        return Ok(None);
    }
    let (mut ours, mut theirs) = (&[][..], Vec::new());
    for (other, survey) in all.iter().enumerate() {
        let offers = survey.offers.as_ref().map_err(|reason| {
            format!("rank {other} has no address that other nodes reach: {reason}")
        })?;
        if other == rank {
            ours = offers;
        } else if survey.node != node {
            theirs.extend(offers.iter().map(|offer| (&survey.node, offer.0)));
        }
    }
    let demerits = |offer: &&Subnet| {
        // Such as a container bridge's, which is the same on every node and leads to none.
        let is_ambiguous = theirs.iter().any(|&(_, address)| address == offer.0);
        let neighbours = theirs.iter().filter(|&&(_, address)| offer.holds(address));
        let nodes: BTreeSet<_> = neighbours.map(|&(node, _)| node).collect();
        (is_ambiguous, std::cmp::Reverse(nodes.len()))
    };
    Ok(ours.iter().min_by_key(demerits).map(|offer| offer.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each rank's choice, given its node and its offers.
    fn choices(ranks: &[(u8, &str)]) -> Vec<String> {
        let survey = |&(node, offers): &(u8, &str)| Survey {
            node: [node; 32],
            offers: offers.split(' ').map(|text| Subnet::parse(text).ok_or(text.into())).collect(),
        };
        let all: Vec<_> = ranks.iter().map(survey).collect();
        let show = |home: Option<IpAddr>| home.map_or("none".into(), |home| home.to_string());
        (0..all.len()).map(|rank| choose(rank, &all).map_or_else(|error| error, show)).collect()
    }

    #[test]
    fn one_node_needs_no_address() {
        assert_eq!(choices(&[(0, "10.0.0.1/8"), (0, "unplugged")]), ["none", "none"]);
    }

    #[test]
    fn the_shared_subnet_beats_an_uplink_and_a_bridge() {
        let head = "203.0.113.5/24 172.17.0.1/16 10.1.0.1/16";
        let ranks = [(0, head), (0, head), (1, "172.17.0.1/16 10.1.2.3/16")];
        assert_eq!(choices(&ranks), ["10.1.0.1", "10.1.0.1", "10.1.2.3"]);
    }

    #[test]
    fn routed_nodes_use_their_first_address() {
        let ranks = [(0, "10.1.0.1/24 fd00:1::1/64"), (1, "10.2.0.1/24 fd00:2::1/64")];
        assert_eq!(choices(&ranks), ["10.1.0.1", "10.2.0.1"]);
    }

    #[test]
    fn a_node_without_an_address_fails_every_rank() {
        let error = "rank 1 has no address that other nodes reach: unplugged";
        assert_eq!(choices(&[(0, "10.0.0.1/8"), (1, "unplugged")]), [error, error]);
    }
}
