//! `tagwire info`: what this machine offers, and what the engine would make of it.

mod devices;
mod memory;

use std::fmt::{self, Write};
use std::process::ExitCode;

use tagwire::Settings;

pub fn main() -> anyhow::Result<ExitCode> {
    let settings = Settings::from_env()?;
    let mut text = format!("tagwire {}\n", env!("CARGO_PKG_VERSION"));
    devices::list(&mut text)?;
    devices::choice(&mut text, &settings)?;
    memory::describe(&mut text)?;
    list_settings(&mut text, &settings)?;
    crate::output::print(&text).map(|_| ExitCode::SUCCESS)
}

fn list_settings(out: &mut String, settings: &Settings) -> fmt::Result {
    writeln!(out, "\nSettings")?;
    for setting in Settings::TABLE {
        let (value, default) = (setting.value(settings), setting.value(&Settings::default()));
        let note = if value == default { String::new() } else { format!(" (default: {default})") };
        field(out, &setting.variable(), value + &note)?;
    }
    Ok(())
}

fn field(out: &mut String, name: &str, value: impl fmt::Display) -> fmt::Result {
    writeln!(out, "  {name:<27} {value}")
}
