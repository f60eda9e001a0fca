//! The start of a trace, which says whose it is. `tagwire trace merge` reads its first line.

use std::time::SystemTime;

use crate::tool::Tools;

/// Escaped for a JSON string.
fn from_kernel(name: &str) -> String {
    let text = std::fs::read(format!("/proc/sys/kernel/{name}")).unwrap_or_default();
    json_escape::escape_str(String::from_utf8_lossy(&text).trim()).to_string()
}

/// The file up to the end of its first event. The two clocks' readings let nodes be aligned.
pub(super) fn head(tools: &Tools) -> String {
    let (job, rank, size, pid) = (tools.job_id(), tools.rank(), tools.size(), std::process::id());
    let (host, boot) = (from_kernel("hostname"), from_kernel("random/boot_id"));
    let (now, wall) =
        (tools.now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
    [
        r#"{"displayTimeUnit":"ns","otherData":{"tagwire_trace":1,"#,
        &format!(r#""job":"{job:08x}","rank":{rank},"size":{size},"process":{pid},"#),
        &format!(r#""host":"{host}","boot":"{boot}","monotonic_ns":{now},"wall_ns":{wall}}},"#),
        "\"traceEvents\":[\n",
        &format!(r#"{{"ts":0,"ph":"M","name":"process_name","pid":{rank},"tid":1,"#),
        &format!(r#""args":{{"name":"rank {rank} on {host}"}}}}"#),
    ]
    .concat()
}
