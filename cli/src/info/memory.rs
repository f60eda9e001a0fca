//! Huge pages and the locked-memory limit.

use std::fmt::{self, Write};
use std::fs;

use rustix::process::{Resource, getrlimit};
use tagwire_microbench::Size;
use tagwire_microbench::machine::meminfo;

use super::field;

pub fn describe(out: &mut String) -> fmt::Result {
    let reserved = match ["HugePages_Free", "HugePages_Total", "Hugepagesize"].map(meminfo) {
        [Some(free), Some(total), Some(size)] => format!("{free} free of {total}, {}", Size(size)),
        _ => "not supported".into(),
    };
    let limit = getrlimit(Resource::Memlock).current;
    let limit = limit.map_or("unlimited".into(), |bytes| Size(bytes as usize).to_string());

    writeln!(out, "\nMemory")?;
    field(out, "reserved huge pages", reserved)?;
    let [private, shared] = ["enabled", "shmem_enabled"].map(transparent_policy);
    field(out, "transparent huge pages", format!("private: {private}, shared: {shared}"))?;
    field(out, "locked-memory limit", limit)
}

/// The kernel lists the choices, with the one in force in brackets.
pub fn transparent_policy(file: &str) -> String {
    let choices = fs::read_to_string(format!("/sys/kernel/mm/transparent_hugepage/{file}"));
    choices.unwrap_or_default().split(['[', ']']).nth(1).unwrap_or("not supported").into()
}
