//! `--listen` and `--connect`: a job of two ranks that were started apart.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueHint;
use tagwire::{Bootstrap, Engine, Rendezvous, Settings, Transport};

const LISTENER: usize = 0;
pub const CONNECTOR: usize = 1;

#[derive(clap::Args)]
pub struct Sides {
    /// Wait here for one --connect with the same TAGWIRE_TOKEN
    #[arg(long, value_name = "ADDR:PORT", value_hint = ValueHint::Other, conflicts_with = "connect")]
    pub listen: Option<String>,

    /// Join a --listen with the same TAGWIRE_TOKEN, waiting for it to start
    #[arg(long, value_name = "ADDR:PORT", value_hint = ValueHint::Other)]
    pub connect: Option<String>,
}

impl Sides {
    pub fn are_wanted(&self) -> bool {
        self.listen.is_some() || self.connect.is_some()
    }

    /// The way to the other side of `subcommand`, if either flag was given.
    pub fn meet(&self, subcommand: &str, settings: &Settings) -> Result<Option<Rendezvous>> {
        let Some(address) = self.listen.as_ref().or(self.connect.as_ref()) else { return Ok(None) };
        let token = token()?;
        let (rank, patience) = if self.listen.is_some() {
            crate::report(format_args!(
                "waiting at {address} for `tagwire {subcommand} --connect`"
            ));
            (LISTENER, Duration::MAX)
        } else {
            let shown = humantime::format_duration(settings.start_timeout);
            crate::report(format_args!("connecting to {address}, for up to {shown}"));
            (CONNECTOR, settings.start_timeout)
        };
        Ok(Some(Rendezvous::new(rank, 2, address, &token, patience)?))
    }
}

pub fn token() -> Result<String> {
    let token = std::env::var("TAGWIRE_TOKEN").ok().filter(|token| !token.trim().is_empty());
    token.context("set TAGWIRE_TOKEN to the same secret on both sides")
}

/// A side that names no transport takes the other's. The engine refuses two different ones.
pub fn join(mut rendezvous: Rendezvous, mut settings: Settings) -> Result<Engine> {
    let transports = rendezvous.allgather(settings.transport.to_string().as_bytes())?;
    if settings.transport == Transport::Auto {
        settings.transport = str::from_utf8(&transports[1 - rendezvous.rank()])?.parse()?;
    }
    Ok(Engine::join(&mut rendezvous, settings)?)
}
