//! Everything that can be tuned, in code or by a `TAGWIRE_*` variable.

mod current;
mod table;
mod value;

use std::time::Duration;

pub(crate) use current::Current;
pub use table::{Scope, Setting};

use crate::{Error, Result};

/// Which transports a job uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// Shared memory within a node, verbs between nodes.
    Auto,
    /// Shared memory only. Needs no device.
    Shm,
    /// The device for every peer, with no fallback.
    Verbs,
}

/// Who drains the inboxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The caller, in `progress` and in every wait.
    Caller,
    /// A pinned thread that never sleeps.
    Spin,
    /// A pinned thread that spins after work and then sleeps.
    Sleep,
}

/// The settings of one engine. [`Settings::TABLE`] describes each; `None` lets the engine choose.
///
/// ```
/// let mut settings = tagwire::Settings::from_env()?;
/// settings.traffic_class = Some(106);
/// settings.set("pool_size", "4MiB")?;
/// # Ok::<(), tagwire::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Which transports the job uses.
    pub transport: Transport,
    /// The RDMA device.
    pub device: Option<String>,
    /// The device's port.
    pub port: Option<u8>,
    /// The entry of the port's GID table.
    pub gid_index: Option<u8>,
    /// The InfiniBand partition key.
    pub pkey: Option<u16>,
    /// An upper bound for the path MTU.
    pub mtu: Option<usize>,
    /// The traffic class of packets that have a global route header.
    pub traffic_class: Option<u8>,
    /// The InfiniBand service level or Ethernet priority.
    pub service_level: u8,
    /// The exponent of the device's acknowledgement timeout.
    pub ack_timeout: u8,
    /// The most bytes to send inside a work request.
    pub inline_limit: usize,
    /// The work requests that one connection may have outstanding.
    pub send_depth: usize,
    /// Each context's registered pool, in bytes.
    pub pool_size: usize,
    /// Whether the fabric may place writes out of order.
    pub out_of_order: bool,
    /// Whether atomics may use the device.
    pub nic_atomics: Option<bool>,
    /// Whether 32-bit atomics use the NIC, in a job that has masked atomics.
    pub nic_atomics32: bool,
    /// Whether to write an mlx5 device's queues directly.
    pub mlx5_direct: bool,
    /// Whether the device places an aligned 8-byte write whole.
    pub whole_word_writes: Option<bool>,
    /// Whether to try huge pages.
    pub huge_pages: bool,
    /// Whether to try `process_vm_writev` for memory that a peer cannot map.
    pub cross_process_copy: bool,
    /// The number of inboxes.
    pub inboxes: usize,
    /// Who drains the inboxes.
    pub progress: Progress,
    /// The progress thread's core.
    pub progress_core: Option<usize>,
    /// The silence after which a rank counts as dead.
    pub peer_timeout: Duration,
    /// How long start-up waits for the other ranks.
    pub start_timeout: Duration,
    /// The interface, address or subnet over which ranks of different nodes talk out of band.
    pub interface: Option<String>,
    /// The file of libpmix.
    pub pmix_library: Option<String>,
    /// The folder for a trace of each rank. Empty for none.
    pub trace: String,
    /// The most bytes in one rank's trace.
    pub trace_limit: u64,
    /// Whether to print a summary when the rank leaves.
    pub stats: bool,
    /// The shared libraries to load as tools, with colons between them. Empty for none.
    pub tool: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self::DEFAULT
    }
}

const PREFIX: &str = "TAGWIRE_";

impl Settings {
    const DEFAULT: Self = Self {
        transport: Transport::Auto,
        device: None,
        port: None,
        gid_index: None,
        pkey: None,
        mtu: None,
        traffic_class: None,
        service_level: 0,
        ack_timeout: 17,
        inline_limit: 220,
        send_depth: 128,
        pool_size: 2 << 20,
        out_of_order: false,
        nic_atomics: None,
        nic_atomics32: true,
        mlx5_direct: true,
        whole_word_writes: None,
        huge_pages: true,
        cross_process_copy: true,
        inboxes: 1,
        progress: Progress::Caller,
        progress_core: None,
        peer_timeout: Duration::from_secs(6),
        start_timeout: Duration::from_secs(120),
        interface: None,
        pmix_library: None,
        trace: String::new(),
        trace_limit: 256 << 20,
        stats: false,
        tool: String::new(),
    };

    /// Every setting, with its description.
    pub const TABLE: &[Setting] = table::TABLE;

    /// The defaults, changed by the `TAGWIRE_*` variables that are set and not empty.
    ///
    /// A variable whose name is a near miss of a setting's is an error, so a typo cannot pass.
    /// A set-uid program ignores `TAGWIRE_TRACE` and `TAGWIRE_TOOL`, which would let its caller create
    /// files and run code.
    /// It also ignores `TAGWIRE_PMIX_LIBRARY`.
    pub fn from_env() -> Result<Self> {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        let mut settings = Self::from_variables(variables)?;
        if crate::process::is_privileged() {
            settings.trace.clear();
            settings.tool.clear();
            settings.pmix_library = None;
        }
        Ok(settings)
    }

    fn from_variables(variables: impl Iterator<Item = (String, String)>) -> Result<Self> {
        let mut settings = Self::default();
        for (variable, value) in variables {
            let Some(name) = variable.strip_prefix(PREFIX) else { continue };
            if !value.trim().is_empty() && Self::nearest(name).is_some() {
                settings.set(&variable, &value)?;
            }
        }
        Ok(settings)
    }

    /// Sets one setting from text. `name` is the setting's or its variable's, in any letter case.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let error = |reason| Error::Setting { name: name.into(), reason };
        let upper = name.trim().to_ascii_uppercase().replace('-', "_");
        let bare = upper.strip_prefix(PREFIX).unwrap_or(&upper);
        match Self::nearest(bare) {
            Some(setting) if setting.name.eq_ignore_ascii_case(bare) => {
                setting.parse(self, value.trim()).map_err(error)
            }
            Some(near) => Err(error(format!("no such setting; did you mean {}?", near.variable()))),
            None => Err(error("no such setting".into())),
        }
    }

    fn nearest(name: &str) -> Option<&'static Setting> {
        let name = name.to_ascii_lowercase();
        let distance = |setting: &&Setting| strsim::damerau_levenshtein(setting.name, &name);
        Self::TABLE.iter().min_by_key(distance).filter(|near| distance(near) <= near.name.len() / 5)
    }

    /// Holds values that were assigned in code to the same rules as text.
    pub(crate) fn validate(&self) -> Result<()> {
        let mut copy = self.clone();
        Self::TABLE.iter().try_for_each(|setting| {
            let error = |reason| Error::Setting { name: setting.name.into(), reason };
            setting.parse(&mut copy, setting.value(self).trim()).map_err(error)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(variables: &[(&str, &str)]) -> Result<Settings> {
        Settings::from_variables(variables.iter().map(|&(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn every_default_reads_back() {
        let mut settings = Settings::default();
        for setting in Settings::TABLE {
            settings.set(&setting.variable(), &setting.value(&Settings::default())).unwrap();
        }
        assert_eq!(settings, Settings::default());
    }

    #[test]
    fn what_people_type_means_the_same() {
        for size in ["4194304", "4m", "4M", "4MiB", "4 MB", "4096k\r\n"] {
            assert_eq!(from(&[("TAGWIRE_POOL_SIZE", size)]).unwrap().pool_size, 4 << 20, "{size}");
        }
        for time in ["90", "90s", "1m 30s", "90.0", "90000MS"] {
            let timeout = from(&[("TAGWIRE_PEER_TIMEOUT", time)]).unwrap().peer_timeout;
            assert_eq!(timeout, Duration::from_secs(90), "{time}");
        }
        let settings = from(&[
            ("TAGWIRE_TRANSPORT", " Verbs\r"),
            ("TAGWIRE_PKEY", "0X8001"),
            ("TAGWIRE_HUGE_PAGES", "No"),
            ("TAGWIRE_MTU", "2K"),
            ("TAGWIRE_DEVICE", ""),
            ("TAGWIRE_HOME", "/somewhere"),
        ]);
        let expected = Settings {
            transport: Transport::Verbs,
            pkey: Some(0x8001),
            huge_pages: false,
            mtu: Some(2048),
            ..Settings::default()
        };
        assert_eq!(settings, Ok(expected));
    }

    #[test]
    fn nonsense_names_the_variable_and_the_cause() {
        for (variable, value, cause) in [
            ("TAGWIRE_TRANSPORT", "tcp", "auto, shm or verbs"),
            ("TAGWIRE_TRANSPROT", "shm", "did you mean TAGWIRE_TRANSPORT"),
            ("TAGWIRE_MTU", "1500", "256, 512, 1024, 2048 or 4096"),
            ("TAGWIRE_SERVICE_LEVEL", "16", "0 to 15"),
            ("TAGWIRE_SEND_DEPTH", "-1", "16 to 4096"),
            ("TAGWIRE_PEER_TIMEOUT", "-3", "a time"),
        ] {
            let message = from(&[(variable, value)]).unwrap_err().to_string();
            assert!(message.starts_with(variable) && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn values_from_code_are_checked_too() {
        let error = Settings { inboxes: 0, ..Settings::default() }.validate().unwrap_err();
        assert!(matches!(error, Error::Setting { name, .. } if name == "inboxes"));
    }

    #[test]
    fn the_manual_lists_the_table() {
        let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");
        let manual = std::fs::read_to_string(manual).unwrap();
        let row = |setting: &Setting| {
            let default = match setting.value(&Settings::default()) {
                text if text.is_empty() => "Empty".into(),
                text => format!("`{text}`"),
            };
            let (kind, scope) = (setting.value_type.name(), setting.scope.name());
            let writable = if setting.is_writable { ", writable" } else { "" };
            format!(
                "| `{}` | {kind} | {default} | {scope}{writable} | {} |\n",
                setting.variable(),
                setting.description
            )
        };
        let rows: String = Settings::TABLE.iter().map(row).collect();
        assert!(manual.contains(&rows), "docs/settings.md should hold:\n{rows}");
    }
}
