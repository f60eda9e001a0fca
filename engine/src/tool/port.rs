//! A port's own counters, which the kernel shows as files. They count for every user of the port.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::{Error, NicInfo, Result};

pub(super) struct PortCounter(File);

impl PortCounter {
    pub(super) fn open(nic: Option<&NicInfo>, names: &[&str]) -> Result<Self> {
        let nic = nic.ok_or(Error::Unavailable("this job uses no device"))?;
        let (device, port) = (&nic.device.name, nic.port.number);
        let folder = PathBuf::from(format!("/sys/class/infiniband/{device}/ports/{port}"));
        // Some drivers list a counter and then refuse to read it.
        let mut found = names.iter().flat_map(|name| File::open(folder.join(name))).map(Self);
        found
            .find(|counter| counter.read().is_ok())
            .ok_or(Error::Unavailable("the port's driver does not keep it"))
    }

    /// It is async-signal-safe.
    pub(super) fn read(&self) -> Result<u64> {
        let mut text = [0; 24];
        let length =
            self.0.read_at(&mut text, 0).map_err(Error::system("read a port's counter"))?;
        let count = str::from_utf8(&text[..length]).ok().and_then(|text| text.trim().parse().ok());
        count.ok_or(Error::Unavailable("the port's driver gives no number"))
    }
}
