//! Judges facts. Nothing here looks at the machine.

mod device;
mod host;
mod port;
#[cfg(test)]
mod tests;
mod transfers;

use tagwire::Transport;

pub use transfers::path;

use super::facts::Facts;
use super::finding::{Finding, Verdict};

pub const SHM_TRANSFER: &str = "shm-transfer";
pub const VERBS_TRANSFER: &str = "verbs-transfer";

/// Every check of one node, always in the same order.
pub fn node(facts: &Facts) -> Vec<Finding> {
    // Each of these looks only at what passed the one before.
    let (mut devices, mut ports) = (Vec::new(), Vec::new());
    let mut findings = vec![
        device::presence(facts, &mut devices).of("device"),
        device::provider(&mut devices).of("provider"),
        device::permissions(&mut devices).of("permissions"),
        port::state(facts, &devices, &mut ports).of("port"),
        port::gid(facts, &mut ports).of("gid"),
        port::mtu(facts).of("mtu"),
        device::data_path(facts).of("data-path"),
        host::locked_memory(facts, !devices.is_empty()).of("locked-memory"),
        host::huge_pages(facts).of("huge-pages"),
        host::cross_process_copy(facts).of("cross-process-copy"),
        host::cores(facts).of("cores"),
        transfers::shm(facts).of(SHM_TRANSFER),
        transfers::verbs(facts).of(VERBS_TRANSFER),
    ];
    // The transfer has the last word on whether verbs works.
    let lacks_verbs =
        facts.settings.transport == Transport::Verbs && !matches!(facts.verbs, Some(Ok(_)));
    for finding in &mut findings {
        if finding.verdict == Verdict::Fail && finding.check != SHM_TRANSFER && !lacks_verbs {
            finding.verdict = Verdict::Warn;
        }
    }
    findings
}

/// What is wrong with one device or port, and the fix.
type Fault = (String, String);

/// Removes the faulty candidates. That fails only if none is left: a spare port is often down.
fn sift<T>(
    candidates: &mut Vec<T>,
    fault: impl Fn(&T) -> Option<Fault>,
    describe: impl Fn(&T) -> String,
) -> Finding {
    if candidates.is_empty() {
        return Finding::skip("no usable device");
    }
    let (faults, fixes): (Vec<_>, Vec<_>) = candidates.iter().filter_map(&fault).unzip();
    candidates.retain(|candidate| fault(candidate).is_none());
    let (good, bad) = (candidates.iter().map(describe).collect::<Vec<_>>(), faults.join("; "));
    match (good.is_empty(), bad.is_empty()) {
        (true, _) => Finding::fail(bad, fixes),
        (_, true) => Finding::ok(good.join("; ")),
        _ => Finding::ok(format!("{} (left out: {bad})", good.join("; "))),
    }
}
