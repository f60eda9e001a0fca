//! `--transport`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tagwire::{Settings, Transport};

#[derive(clap::Args)]
pub struct TransportFlag {
    /// The transport [default: TAGWIRE_TRANSPORT, or auto]
    #[arg(long, value_name = "T", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(["auto", "shm", "verbs"]).try_map(|name| name.parse::<Transport>()))]
    transport: Option<Transport>,
}

impl TransportFlag {
    /// The environment's settings, with the flag taking precedence.
    pub fn settings(&self) -> tagwire::Result<Settings> {
        let mut settings = Settings::from_env()?;
        settings.transport = self.transport.unwrap_or(settings.transport);
        Ok(settings)
    }
}
