//! Prints the findings: as text when they come, or as JSON at the end.

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use tagwire::Transport;

use super::checks::{SHM_TRANSFER, VERBS_TRANSFER};
use super::finding::{Finding, Verdict};
use crate::output;

/// Changes if a field is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

pub struct Report {
    json: bool,
    findings: Vec<Finding>,
}

impl Report {
    pub fn new(json: bool) -> Self {
        Self { json, findings: Vec::new() }
    }

    pub fn add(&mut self, findings: Vec<Finding>) -> Result<()> {
        if !self.json {
            let mut text = String::new();
            for Finding { check, verdict, detail, fixes } in &findings {
                let verdict = match verdict {
                    Verdict::Ok => "ok",
                    Verdict::Skip => "skip",
                    Verdict::Warn => "WARN",
                    Verdict::Fail => "FAIL",
                };
                writeln!(text, "{verdict:<4}  {check:<18}  {detail}")?;
                fixes.iter().try_for_each(|fix| writeln!(text, "{:21}fix: {fix}", ""))?;
            }
            // The exit status counts even if nobody reads.
            let _ = output::print(&text)?;
        }
        self.findings.extend(findings);
        Ok(())
    }

    /// `transport` is the one that was asked for, if the settings could be read.
    pub fn finish(self, transport: Option<Transport>) -> Result<ExitCode> {
        let works = self.findings.iter().all(|finding| finding.verdict != Verdict::Fail);
        let passed = |check| {
            self.findings.iter().any(|found| found.check == check && found.verdict == Verdict::Ok)
        };
        let (shm, verbs) = (passed(SHM_TRANSFER), passed(VERBS_TRANSFER));
        let summary = match (works, shm, verbs) {
            (false, ..) => "The transport that was asked for cannot work.",
            (_, true, true) => "Shared memory and verbs work.",
            (_, false, _) => "Verbs works.",
            _ if transport == Some(Transport::Shm) => "Shared memory works.",
            _ => "Only shared memory is available: jobs run within this node.",
        };
        let text = if self.json {
            let available = [("shm", shm), ("verbs", verbs)].map(|(name, is)| is.then_some(name));
            let object = json!({
                "format_version": FORMAT_VERSION,
                "version": env!("CARGO_PKG_VERSION"),
                "host": super::gather::host_name(),
                "transport": transport.map(|transport| transport.to_string()),
                "ok": works,
                "available": available.iter().flatten().collect::<Vec<_>>(),
                "summary": summary,
                "checks": self.findings,
            });
            format!("{object}\n")
        } else {
            format!("\n{summary}\n")
        };
        output::print(&text).map(|_| if works { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
