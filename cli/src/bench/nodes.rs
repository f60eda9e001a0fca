//! `--listen` and `--connect`: a job of two ranks that were started apart.

use std::time::Duration;

use anyhow::{Context, Result};
use tagwire::{Bootstrap, Engine, Rendezvous, Settings, Transport};

const LISTENER: usize = 0;
const CONNECTOR: usize = 1;

pub fn listen(address: &str, settings: Settings) -> Result<Engine> {
    let token = token()?;
    crate::report(format_args!("waiting at {address} for `tagwire bench --connect`"));
    join(Rendezvous::new(LISTENER, 2, address, &token, Duration::MAX)?, settings)
}

pub fn connect(address: &str, settings: Settings) -> Result<Engine> {
    let (token, patience) = (token()?, settings.start_timeout);
    let shown = humantime::format_duration(patience);
    crate::report(format_args!("connecting to {address}, for up to {shown}"));
    join(Rendezvous::new(CONNECTOR, 2, address, &token, patience)?, settings)
}

fn token() -> Result<String> {
    let token = std::env::var("TAGWIRE_TOKEN").ok().filter(|token| !token.trim().is_empty());
    token.context("set TAGWIRE_TOKEN to the same secret on both sides")
}

/// A side that names no transport takes the other's. The engine refuses two different ones.
fn join(mut rendezvous: Rendezvous, mut settings: Settings) -> Result<Engine> {
    let transports = rendezvous.allgather(settings.transport.to_string().as_bytes())?;
    if settings.transport == Transport::Auto {
        settings.transport = str::from_utf8(&transports[1 - rendezvous.rank()])?.parse()?;
    }
    Ok(Engine::join(&mut rendezvous, settings)?)
}
