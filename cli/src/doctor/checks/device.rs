//! Whether there is a device that this user can open.

use tagwire::Transport;

use super::sift;
use crate::doctor::facts::{Access, Device, Facts};
use crate::doctor::finding::Finding;
use crate::info::with_reason;

/// Fills `devices` with those that the settings allow.
pub fn presence<'a>(facts: &'a Facts, devices: &mut Vec<&'a Device>) -> Finding {
    if facts.settings.transport == Transport::Shm {
        return Finding::skip("the transport is shm");
    }
    if facts.devices.is_empty() {
        return none_at_all(&facts.adapters);
    }
    let wanted = facts.settings.device.as_ref();
    devices.extend(facts.devices.iter().filter(|it| wanted.is_none_or(|name| *name == it.name)));
    if let Some(name) = wanted.filter(|_| devices.is_empty()) {
        let names: Vec<_> = facts.devices.iter().map(|device| device.name.as_str()).collect();
        let fix = format!("Unset TAGWIRE_DEVICE, or set it to one of: {}", names.join(", "));
        return Finding::fail(format!("no device is named {name}"), [fix]);
    }
    let fault = |device: &&Device| {
        // A refusal for want of access is the business of `permissions`.
        let reason = device.refusal.as_ref().filter(|_| device.access == Access::Granted)?;
        let fix = "Use an InfiniBand or RoCE device. If it is one, look for its errors in `dmesg`.";
        Some((format!("{}: {reason}", device.name), fix.into()))
    };
    sift(devices, fault, |device| format!("{} (driver {})", device.name, driver(device)))
}

fn none_at_all(adapters: &[String]) -> Finding {
    let container = "In a container, pass the device in: --device /dev/infiniband --network host";
    match adapters {
        [] => Finding::fail(
            "no RDMA device",
            [
                "With a RoCE adapter, load its RDMA driver: modprobe irdma, bnxt_re or mlx5_ib",
                "To try verbs without one: modprobe rdma_rxe; rdma link add rxe0 type rxe netdev INTERFACE",
                container,
            ],
        ),
        [first, ..] => Finding::fail(
            format!("no RDMA device, though there is an adapter at PCI {}", adapters.join(", ")),
            [
                &format!(
                    "Load its RDMA driver, as in `modprobe mlx5_ib`; see `lspci -k -s {first}` and `dmesg`"
                ),
                container,
            ],
        ),
    }
}

pub fn provider(devices: &mut Vec<&Device>) -> Finding {
    let fault = |device: &&Device| {
        match (&device.node, device.is_listed) {
        (None, false) => Some((
            format!("the kernel does not offer {} to programs", device.name),
            "modprobe ib_uverbs".into(),
        )),
        (_, false) if device.access != Access::Missing => Some((
            format!("libibverbs has no provider for {} (driver {})", device.name, driver(device)),
            "apt install ibverbs-providers, or dnf install libibverbs; with a vendor's driver, install its rdma-core".into(),
        )),
        _ => None,
    }
    };
    // libibverbs does not list a device without a file, whether or not it has a provider.
    if !devices.is_empty() && devices.iter().all(|device| device.access == Access::Missing) {
        return Finding::skip("unknown while the device's file is missing");
    }
    sift(devices, fault, |device| format!("libibverbs drives {}", device.name))
}

pub fn permissions(devices: &mut Vec<&Device>) -> Finding {
    let node = |device: &Device| device.node.clone().unwrap_or_else(|| device.name.clone());
    let fault = |device: &&Device| {
        let (problem, fix) = match device.access {
            Access::Granted => return None,
            Access::Missing => (
                "does not exist",
                "In a container, pass --device /dev/infiniband; on a host, run `udevadm trigger`",
            ),
            Access::Denied => (
                "is closed to this user",
                "chmod a+rw /dev/infiniband/uverbs*; the udev rules of the package rdma-core make that last",
            ),
            Access::Forbidden => (
                "is barred by a control group",
                "Ask for the device: --device /dev/infiniband for a container, DeviceAllow= for systemd, --gres for Slurm",
            ),
        };
        Some((format!("{} {problem}", node(device)), fix.into()))
    };
    sift(devices, fault, |device| format!("{} opens", node(device)))
}

/// Only a failed self-test is a fault: another vendor's device or a setting is none.
pub fn data_path(facts: &Facts) -> Finding {
    let Ok(choice) = &facts.choice else { return Finding::skip("no usable device") };
    let path = if choice.direct_path.is_ok() { "direct" } else { "portable" };
    let masked = if choice.masked_atomics.is_ok() { "with" } else { "without" };
    let masked = format!("{masked} masked atomics");
    if choice.self_test_failures.is_empty() {
        let masked = with_reason(&masked, &choice.masked_atomics);
        return Finding::ok(format!("{}, {masked}", with_reason(path, &choice.direct_path)));
    }
    let failures = choice.self_test_failures.join("; and of ");
    Finding::warn(
        format!("{path}, {masked}, after a failed self-test of {failures}"),
        [
            "Jobs work without it, more slowly. Unset any MLX5_* variable, and update rdma-core and the \
          firmware. If it remains, report it with the output of `tagwire info`.",
        ],
    )
}

fn driver(device: &Device) -> &str {
    device.driver.as_deref().unwrap_or("unknown")
}
