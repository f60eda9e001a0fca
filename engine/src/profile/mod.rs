//! The tools that an engine starts by itself. They use nothing that another tool could not.

mod exit;
mod plug_in;
mod stats;
mod trace;

use crate::Result;
use crate::tool::{ControlVariable, Registration, Tools, Value};

/// Starts those that the settings ask for. The built-in ones end with their registrations.
pub(crate) fn start(tools: &Tools) -> Result<Vec<Registration>> {
    let read = |name| ControlVariable::find(name).map(|variable| tools.read_control(variable));
    let mut registrations = Vec::new();
    if let (Value::Text(folder), Value::Number(limit)) = (read("trace")?, read("trace_limit")?)
        && !folder.is_empty()
    {
        registrations.extend(trace::start(tools, folder.as_ref(), limit)?);
    }
    if read("stats")? == Value::Switch(true) {
        registrations.push(stats::start(tools)?);
    }
    if let Value::Text(libraries) = read("tool")? {
        let mut libraries = libraries.split(':').filter(|library| !library.is_empty());
        libraries.try_for_each(|library| plug_in::start(tools.another(), library))?;
    }
    Ok(registrations)
}

/// In one write, so that other ranks' output cannot split it. A closed stderr is no reason to panic.
fn print(text: &str) {
    let _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
}
