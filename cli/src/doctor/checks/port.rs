//! Whether a port is up, has an address, and takes large packets.

use std::net::IpAddr;

use tagwire::GidKind;

use super::{Fault, sift};
use crate::doctor::facts::{Device, Facts, Gid, Port};
use crate::doctor::finding::Finding;

const LARGEST_MTU: usize = 4096;

type Candidate<'a> = (&'a Device, &'a Port);

/// Fills `ports` with the active ones that the settings allow.
pub fn state<'a>(facts: &Facts, devices: &[&'a Device], ports: &mut Vec<Candidate<'a>>) -> Finding {
    let wanted = facts.settings.port;
    let all =
        devices.iter().flat_map(|&device| device.ports.iter().map(move |port| (device, port)));
    ports.extend(all.filter(|(_, port)| wanted.is_none_or(|number| number == port.number)));
    if let Some(number) = wanted.filter(|_| ports.is_empty() && !devices.is_empty()) {
        let fix = "Unset TAGWIRE_PORT, or set it to a port that `tagwire info` lists";
        return Finding::fail(format!("there is no port {number}"), [fix]);
    }
    sift(ports, inactivity, |candidate| {
        let link = if candidate.1.is_roce { "RoCE" } else { "InfiniBand" };
        format!("{} is active ({link})", name(candidate))
    })
}

fn inactivity(candidate @ (device, port): &Candidate) -> Option<Fault> {
    if port.is_active {
        return None;
    }
    let fix = match port.physical_state.as_str() {
        _ if port.is_roce => {
            format!("ip link set {} up; if it stays down, check the cable and the switch", interface(port))
        }
        "LinkUp" => "No subnet manager has set the port up: start one on the switch, or `systemctl start opensm`".into(),
        "Disabled" => format!("ibportstate -C {0} -P {1} -D 0 {1} enable", device.name, port.number),
        _ => "Check the cable and the switch's port; `ibstat` shows when the link is up".into(),
    };
    Some((format!("{} is {} (link: {})", name(candidate), port.state, port.physical_state), fix))
}

pub fn gid(facts: &Facts, ports: &mut Vec<Candidate>) -> Finding {
    let chosen = facts.chosen().zip(facts.choice.as_ref().ok()).and_then(|(candidate, choice)| {
        Some((candidate, candidate.1.gids.iter().find(|gid| gid.index == choice.gid_index)?))
    });
    if let Some((candidate, gid)) = chosen {
        return judge_gid(facts, &candidate, gid);
    }
    let fault = |candidate @ (_, port): &Candidate| match facts.settings.gid_index {
        _ if port.gids.is_empty() => {
            Some((format!("{} has no GID", name(candidate)), add_address(port)))
        }
        Some(index) if port.gids.iter().all(|gid| gid.index != index) => {
            Some((format!("{} has no GID {index}", name(candidate)), UNSET_INDEX.into()))
        }
        _ => None,
    };
    sift(ports, fault, |candidate| format!("{} has GIDs", name(candidate)))
}

const UNSET_INDEX: &str = "Unset TAGWIRE_GID_INDEX: an index means another address on each node";

fn judge_gid(facts: &Facts, candidate @ (_, port): &Candidate, gid: &Gid) -> Finding {
    let shown =
        format!("GID {} of {} is {}, {}", gid.index, name(candidate), gid.address, gid.kind);
    let unset = facts.settings.gid_index.map(|_| UNSET_INDEX.to_owned());
    let fixes = |fix: String| unset.into_iter().chain([fix]);
    let is_link_local = match gid.address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    match gid.kind {
        GidKind::InfiniBand => Finding::ok(shown),
        _ if !gid.is_ours => Finding::fail(
            format!("{shown}, which is no address of this network namespace"),
            fixes(add_address(port)).chain(["In a container, use --network host".into()]),
        ),
        _ if is_link_local => Finding::warn(
            format!("{shown}: link-local, so it crosses no router"),
            fixes(add_address(port)),
        ),
        GidKind::RoceV1 => Finding::warn(
            format!("{shown}, which crosses no router and reaches no RoCE v2 peer"),
            fixes("Turn on RoCE v2 in the adapter's driver or firmware".into()),
        ),
        GidKind::RoceV2 => Finding::ok(shown),
    }
}

pub fn mtu(facts: &Facts) -> Finding {
    let Some(candidate @ (_, port)) = facts.chosen() else {
        return Finding::skip("no usable device");
    };
    let shown = format!("{} bytes on {}", port.mtu, name(&candidate));
    match facts.settings.mtu {
        Some(bound) if bound <= port.mtu => Finding::ok(format!("{shown}; TAGWIRE_MTU is {bound}")),
        _ if port.mtu >= LARGEST_MTU => Finding::ok(shown),
        _ => Finding::warn(
            format!("{shown}; {LARGEST_MTU} gives more bandwidth"),
            [if port.is_roce {
                format!(
                    "If the switches take jumbo frames, on every node: ip link set {} mtu 9000",
                    interface(port)
                )
            } else {
                "Raise the MTU of the switch's ports, in the subnet manager".into()
            }],
        ),
    }
}

fn add_address(port: &Port) -> String {
    format!("Give the interface an address: ip address add ADDRESS/PREFIX dev {}", interface(port))
}

fn name((device, port): &Candidate) -> String {
    format!("{} port {}", device.name, port.number)
}

fn interface(port: &Port) -> &str {
    port.interface.as_deref().unwrap_or("INTERFACE")
}
