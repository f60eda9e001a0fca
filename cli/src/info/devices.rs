//! The RDMA devices, and the engine's choice among them.

use std::fmt::{self, Write};

use tagwire::{DeviceInfo, GidInfo, Link, PortInfo, Settings, Transport};
use tagwire_microbench::Size;

use super::field;

pub fn list(out: &mut String) -> fmt::Result {
    match tagwire::devices() {
        Err(error) => writeln!(out, "\nNo RDMA devices: {error}"),
        Ok(devices) if devices.is_empty() => writeln!(out, "\nNo RDMA devices"),
        Ok(devices) => devices.iter().try_for_each(|device| describe_device(out, device)),
    }
}

pub fn choice(out: &mut String, settings: &Settings) -> fmt::Result {
    let (within, between) = match settings.transport {
        Transport::Auto => ("shared memory", "verbs"),
        Transport::Shm => ("shared memory", "nothing: the transport is shm"),
        Transport::Verbs => ("verbs", "verbs"),
    };
    writeln!(out, "\nThe engine would choose")?;
    field(out, "within a node", within)?;
    field(out, "between nodes", between)?;
    let nic = match tagwire::probe(settings) {
        Ok(nic) => nic,
        Err(error) => return field(out, "device for verbs", format!("none ({error})")),
    };
    field(out, "device for verbs", format!("{} port {}", nic.device.name, nic.port.number))?;
    field(out, &format!("GID {}", nic.gid.index), describe_gid(&nic.gid))?;
    field(out, "partition key", format!("{:#06x}", nic.pkey))?;
    field(out, "MTU", nic.mtu)?;
    field(out, "traffic class", nic.traffic_class)?;
    field(out, "inline limit", Size(nic.inline_limit))?;
    field(out, "path", with_reason(nic.path(), &nic.direct_path))?;
    field(out, "atomics", if nic.atomics { "by the device" } else { "by the owner's CPU" })?;
    let has_masked = if nic.masked_atomics.is_ok() { "yes" } else { "no" };
    field(out, "masked atomics", with_reason(has_masked, &nic.masked_atomics))?;
    nic.self_test_failures.iter().try_for_each(|failure| field(out, "failed self-test", failure))
}

/// The text, with the reason if something is not in use.
pub fn with_reason(text: &str, usable: &Result<(), String>) -> String {
    usable.as_ref().map_or_else(|why| format!("{text} ({why})"), |()| text.into())
}

fn describe_device(out: &mut String, device: &DeviceInfo) -> fmt::Result {
    let kind = if device.is_software { " (soft-RoCE: software)" } else { "" };
    writeln!(out, "\nDevice {}{kind}", device.name)?;
    if let Some(reason) = &device.refusal {
        field(out, "not usable", reason)?;
    }
    field(out, "nearest cores", describe_cores(&device.cores))?;
    field(out, "64-bit atomics", if device.atomics { "yes" } else { "no" })?;
    field(out, "most queue pairs", device.max_queue_pairs)?;
    field(out, "deepest queue", device.max_queue_depth)?;
    field(out, "deepest completion queue", device.max_completions)?;
    let reads = format!("{} issued, {} served", device.max_reads_issued, device.max_reads_served);
    field(out, "reads in flight", reads)?;
    device.ports.iter().try_for_each(|port| describe_port(out, port))
}

fn describe_port(out: &mut String, port: &PortInfo) -> fmt::Result {
    let state = if port.active { "active" } else { "not active" };
    field(out, &format!("port {}", port.number), format!("{}, {state}", port.link))?;
    if port.link == Link::InfiniBand {
        field(out, "  LID", port.lid)?;
    }
    field(out, "  MTU", port.mtu)?;
    field(out, "  longest message", Size(port.max_message))?;
    port.gids
        .iter()
        .try_for_each(|gid| field(out, &format!("  GID {}", gid.index), describe_gid(gid)))
}

fn describe_gid(gid: &GidInfo) -> String {
    let owner = if gid.is_ours { "" } else { ", of another network namespace" };
    format!("{}, {}{owner}", gid.address.to_canonical(), gid.kind)
}

pub fn describe_cores(cores: &[usize]) -> String {
    let ranges = cores.chunk_by(|core, next| core + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    if cores.is_empty() { "unknown".into() } else { ranges.collect::<Vec<_>>().join(",") }
}
