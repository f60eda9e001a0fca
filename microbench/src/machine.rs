//! Facts about this machine that bear on a measurement.

use std::fs;

use anyhow::ensure;

use crate::{Case, Layout, Size};

/// The number in a line of `/proc/meminfo`, in bytes if it has a unit.
pub fn meminfo(key: &str) -> Option<usize> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    parse_size::Config::new().with_binary().parse_size(value.trim()).ok()?.try_into().ok()
}

/// Refuses a case that `ranks` ranks on this machine have no memory for, before the kernel would
/// kill one of them.
pub fn require_memory(case: Case, ranks: usize) -> anyhow::Result<()> {
    let Some(ordinary) = meminfo("MemAvailable") else { return Ok(()) };
    let reserved = meminfo("HugePages_Free").unwrap_or(0) * meminfo("Hugepagesize").unwrap_or(0);
    let (needed, available) = (ranks * Layout::of(case).length(), ordinary + reserved);
    ensure!(
        needed <= available,
        "a size of {} needs {} MiB of memory, and this machine has {} MiB available",
        Size(case.size),
        needed >> 20,
        available >> 20
    );
    Ok(())
}
