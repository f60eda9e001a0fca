//! `tagwire info`: what this machine offers, and what the engine would make of it.

mod devices;
mod memory;
mod tools;

use std::fmt::{self, Write};
use std::process::ExitCode;

pub use devices::{describe_cores, with_reason};
pub use memory::transparent_policy;
use tagwire::Settings;
use tagwire::tool::{Scope, Value};

#[derive(clap::Args)]
pub struct Args {
    /// List what tools can use instead: variables, events, categories and what a callback may call
    #[arg(long)]
    tools: bool,
    /// Print that list as one JSON object
    #[arg(long, requires = "tools")]
    json: bool,
}

pub fn main(args: &Args) -> anyhow::Result<ExitCode> {
    let text = match (args.tools, args.json) {
        (true, true) => format!("{:#}\n", tools::json()),
        (true, false) => tools::text()?,
        (false, _) => machine()?,
    };
    crate::output::print(&text).map(|_| ExitCode::SUCCESS)
}

fn machine() -> anyhow::Result<String> {
    let settings = Settings::from_env()?;
    let mut text = format!("tagwire {}\n", env!("CARGO_PKG_VERSION"));
    devices::list(&mut text)?;
    devices::choice(&mut text, &settings)?;
    memory::describe(&mut text)?;
    list_settings(&mut text, &settings)?;
    Ok(text)
}

fn list_settings(out: &mut String, settings: &Settings) -> fmt::Result {
    let (constants, variables): (Vec<_>, Vec<_>) =
        Settings::TABLE.iter().partition(|setting| setting.scope == Scope::Constant);
    writeln!(out, "\nSettings")?;
    for setting in variables {
        let (value, default) = (shown(setting.read(settings)), shown(setting.default_value()));
        let note = if value == default { String::new() } else { format!(" (default: {default})") };
        field(out, &setting.variable(), value + &note)?;
    }
    writeln!(out, "\nLimits of this version")?;
    constants.iter().try_for_each(|constant| field(out, constant.name, constant.default_value()))
}

fn shown(value: Value<'_>) -> String {
    if value == Value::Text("") { "none".into() } else { value.to_string() }
}

fn field(out: &mut String, name: &str, value: impl fmt::Display) -> fmt::Result {
    writeln!(out, "  {name:<27} {value}")
}
