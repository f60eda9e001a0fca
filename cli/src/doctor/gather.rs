//! Reads the facts from sysfs, procfs and the engine.
//!
//! libibverbs silently leaves out a device that it has no provider or no file for, so the kernel's
//! list is read beside it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, CpuSet, capabilities, sched_getaffinity};
use tagwire::{DeviceInfo, Link, PortInfo, Settings, Transport};
use tagwire_microbench::machine::meminfo;

use super::facts::{Access, Choice, Device, Facts, Gid, HugePages, LockedMemory, Port};
use super::transfer::Failure;
use crate::info::transparent_policy;

const DEVICES: &str = "/sys/class/infiniband";

pub fn facts(settings: &Settings) -> Facts {
    let wants_device = settings.transport != Transport::Shm;
    Facts {
        settings: settings.clone(),
        adapters: adapters(),
        devices: if wants_device { devices() } else { Vec::new() },
        choice: if wants_device { choice(settings) } else { Err(Failure::new("not asked for")) },
        locked_memory: locked_memory(),
        huge_pages: HugePages {
            free: meminfo("HugePages_Free").unwrap_or(0),
            reserved: meminfo("HugePages_Total").unwrap_or(0),
            private: transparent_policy("enabled"),
            shared: transparent_policy("shmem_enabled"),
        },
        ptrace_scope: read("/proc/sys/kernel/yama/ptrace_scope").and_then(|text| text.parse().ok()),
        allowed_cores: sched_getaffinity(None)
            .map(|mask| (0..CpuSet::MAX_CPU).filter(|&core| mask.is_set(core)).collect())
            .unwrap_or_default(),
        shm: None,
        verbs: None,
    }
}

pub fn host_name() -> String {
    read("/proc/sys/kernel/hostname").unwrap_or_default()
}

fn choice(settings: &Settings) -> Result<Choice, Failure> {
    let nic = tagwire::probe(settings)?;
    Ok(Choice {
        device: nic.device.name,
        port: nic.port.number,
        gid_index: nic.gid.index,
        direct_path: nic.direct_path,
        masked_atomics: nic.masked_atomics,
        self_test_failures: nic.self_test_failures,
    })
}

fn adapters() -> Vec<String> {
    const INFINIBAND_CLASSES: [&str; 2] = ["0x0207", "0x0c06"];
    const ETHERNET_CLASS: &str = "0x0200";
    const MELLANOX: &str = "0x15b3";
    let is_adapter = |function: &PathBuf| {
        let class = read(function.join("class")).unwrap_or_default();
        INFINIBAND_CLASSES.iter().any(|prefix| class.starts_with(prefix))
            || class.starts_with(ETHERNET_CLASS)
                && read(function.join("vendor")).is_some_and(|vendor| vendor == MELLANOX)
    };
    entries("/sys/bus/pci/devices").filter(is_adapter).filter_map(last_part).collect()
}

fn devices() -> Vec<Device> {
    let listed = tagwire::devices().unwrap_or_default();
    let mut names: BTreeSet<_> = entries(DEVICES).filter_map(last_part).collect();
    names.extend(listed.iter().map(|info| info.name.clone()));
    let describe = |name: String| device(listed.iter().find(|info| info.name == name), name);
    names.into_iter().map(describe).collect()
}

fn device(info: Option<&DeviceInfo>, name: String) -> Device {
    let folder = Path::new(DEVICES).join(&name);
    let node = entries("/sys/class/infiniband_verbs")
        .find(|entry| read(entry.join("ibdev")).is_some_and(|owner| owner == name))
        .and_then(last_part)
        .map(|file| format!("/dev/infiniband/{file}"));
    let ports = info.iter().flat_map(|info| &info.ports);
    Device {
        // A software device has no parent on a bus, and names its driver as its description.
        driver: fs::read_link(folder.join("device/driver"))
            .map_or_else(|_| read(folder.join("node_desc")), last_part),
        access: node.as_deref().map_or(Access::Granted, access),
        node,
        is_listed: info.is_some(),
        refusal: info.and_then(|info| info.refusal.clone()),
        cores: info.map(|info| info.cores.clone()).unwrap_or_default(),
        ports: ports.map(|info| port(&folder, info)).collect(),
        name,
    }
}

fn access(node: &str) -> Access {
    match File::options().read(true).write(true).open(node).map_err(|error| error.raw_os_error()) {
        Err(Some(libc::ENOENT)) => Access::Missing,
        Err(Some(libc::EACCES)) => Access::Denied,
        Err(Some(libc::EPERM)) => Access::Forbidden,
        // Any other error shows as the engine's refusal.
        _ => Access::Granted,
    }
}

fn port(device: &Path, info: &PortInfo) -> Port {
    let folder = device.join(format!("ports/{}", info.number));
    // Such as `4: ACTIVE`.
    let state = |file| Some(read(folder.join(file))?.split_once(": ")?.1.to_owned());
    let gids = info.gids.iter().map(|gid| Gid {
        index: gid.index,
        address: gid.address.to_canonical(),
        kind: gid.kind,
        is_ours: gid.is_ours,
    });
    Port {
        number: info.number,
        is_active: info.active,
        state: state("state").unwrap_or_else(|| "not active".into()),
        physical_state: state("phys_state").unwrap_or_else(|| "unknown".into()),
        is_roce: info.link == Link::Roce,
        // A port that is down may have no GID to name its interface.
        interface: read(folder.join("gid_attrs/ndevs/0"))
            .or_else(|| read(device.join("parent")))
            .or_else(|| entries(device.join("device/net")).find_map(last_part)),
        mtu: info.mtu,
        gids: gids.collect(),
    }
}

fn locked_memory() -> LockedMemory {
    let limit = getrlimit(Resource::Memlock);
    let is_capable =
        capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::IPC_LOCK));
    // The capability counts only in the first user namespace, which maps every id.
    let is_outermost = read("/proc/self/uid_map").is_none_or(|map| map.ends_with(" 4294967295"));
    LockedMemory {
        soft: limit.current,
        hard: limit.maximum,
        is_exempt: is_capable && is_outermost,
        installed: meminfo("MemTotal").unwrap_or(0) as u64,
    }
}

fn read(file: impl AsRef<Path>) -> Option<String> {
    fs::read_to_string(file).ok().map(|text| text.trim().to_owned())
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn last_part(path: PathBuf) -> Option<String> {
    Some(path.file_name()?.to_string_lossy().into_owned())
}
