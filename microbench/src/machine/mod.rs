//! Facts about this machine that bear on a measurement.

mod clock;
mod cores;
mod port;

use std::fs;

use anyhow::ensure;
use tagwire::Pages;

pub(crate) use clock::{clock_name, now};
pub use cores::Cores;
pub(crate) use cores::{Core, Seating, pin};
pub(crate) use port::{PortCounters, link};

use crate::{Case, Layout, Op, Size};

/// The text of one of the kernel's small files.
pub(crate) fn read(path: &str) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

pub(crate) fn page_size(pages: Pages) -> Option<usize> {
    match pages {
        Pages::Huge => meminfo("Hugepagesize"),
        Pages::Transparent => {
            read("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size")?.parse().ok()
        }
        Pages::Plain => Some(rustix::param::page_size()),
    }
}

/// The number in a line of `/proc/meminfo`, in bytes if it has a unit.
pub fn meminfo(key: &str) -> Option<usize> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    parse_size::Config::new().with_binary().parse_size(value.trim()).ok()?.try_into().ok()
}

/// Refuses a case that this machine has no memory for, before the kernel would kill a rank. Each
/// sending thread and its target have an end each, and `ends` of those are on this machine.
pub fn require_memory(case: Case, ends: usize) -> anyhow::Result<()> {
    let Some(ordinary) = meminfo("MemAvailable") else { return Ok(()) };
    let reserved = meminfo("HugePages_Free").unwrap_or(0) * meminfo("Hugepagesize").unwrap_or(0);
    let layout = Layout::of(case);
    let own = if matches!(case.op, Op::Register | Op::Allocate) { case.size } else { 0 };
    let plain = if case.uses_plain_memory() { layout.versions * layout.area() } else { 0 };
    let needed = ends.saturating_mul(layout.length() + own + plain);
    let available = ordinary + reserved;
    let hint = match case.shape.verify && case.depth() > 1 {
        true => "; --verify gives each outstanding transfer a buffer, so lower --depth",
        false => "",
    };
    ensure!(
        needed <= available,
        "a size of {} needs {} MiB of memory, and this machine has {} MiB available{hint}",
        Size(case.size),
        needed >> 20,
        available >> 20
    );
    Ok(())
}
