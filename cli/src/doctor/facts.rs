//! What the doctor found, as plain data that a test can make up.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use tagwire::{GidKind, Settings};

use super::transfer::{Failure, Outcome};

#[derive(Clone)]
pub struct Facts {
    pub settings: Settings,
    /// PCI functions that look like RDMA adapters.
    pub adapters: Vec<String>,
    pub devices: Vec<Device>,
    /// What the engine takes for verbs.
    pub choice: Result<Choice, Failure>,
    pub locked_memory: LockedMemory,
    pub huge_pages: HugePages,
    /// Yama's setting, if the kernel has it.
    pub ptrace_scope: Option<u8>,
    pub allowed_cores: Vec<usize>,
    /// The transfers between two processes on this node, where they were tried.
    pub shm: Option<Outcome>,
    pub verbs: Option<Outcome>,
}

/// A device that the kernel or libibverbs knows.
#[derive(Clone, Default)]
pub struct Device {
    pub name: String,
    pub driver: Option<String>,
    /// Its file in `/dev/infiniband`. It has none until `ib_uverbs` is loaded.
    pub node: Option<String>,
    pub access: Access,
    /// Whether libibverbs lists it.
    pub is_listed: bool,
    /// Why the engine does not take it.
    pub refusal: Option<String>,
    pub cores: Vec<usize>,
    pub ports: Vec<Port>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Access {
    #[default]
    Granted,
    Missing,
    /// By the file's mode.
    Denied,
    /// By a control group or a security module.
    Forbidden,
}

#[derive(Clone, Default)]
pub struct Port {
    pub number: u8,
    pub is_active: bool,
    /// As sysfs has them, such as `INIT` and `LinkUp`.
    pub state: String,
    pub physical_state: String,
    pub is_roce: bool,
    pub interface: Option<String>,
    pub mtu: usize,
    pub gids: Vec<Gid>,
}

#[derive(Clone)]
pub struct Gid {
    pub index: u8,
    pub address: IpAddr,
    pub kind: GidKind,
    pub is_ours: bool,
}

#[derive(Clone)]
pub struct Choice {
    pub device: String,
    pub port: u8,
    pub gid_index: u8,
    /// These two say why they are not in use.
    pub direct_path: Result<(), String>,
    pub masked_atomics: Result<(), String>,
    pub self_test_failures: Vec<String>,
}

/// In bytes. `None` is no limit.
#[derive(Clone, Default)]
pub struct LockedMemory {
    pub soft: Option<u64>,
    pub hard: Option<u64>,
    /// Whether the process has `CAP_IPC_LOCK`.
    pub is_exempt: bool,
    pub installed: u64,
}

#[derive(Clone, Default)]
pub struct HugePages {
    pub free: usize,
    pub reserved: usize,
    /// The policies for transparent ones.
    pub private: String,
    pub shared: String,
}

/// One end of a path between two nodes.
#[derive(Clone, Serialize, Deserialize)]
pub struct End {
    pub host: String,
    /// `None` without a usable port.
    pub link: Option<Link>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    pub device: String,
    pub is_roce: bool,
    pub mtu: usize,
}

pub enum Path {
    /// The two sides never spoke.
    Unmet(String),
    Met {
        ends: [End; 2],
        transfer: Outcome,
    },
}

impl Facts {
    /// The device and port that the engine takes.
    pub fn chosen(&self) -> Option<(&Device, &Port)> {
        let choice = self.choice.as_ref().ok()?;
        let device = self.devices.iter().find(|device| device.name == choice.device)?;
        Some((device, device.ports.iter().find(|port| port.number == choice.port)?))
    }
}
