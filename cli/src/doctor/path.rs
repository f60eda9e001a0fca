//! Tries the path to another `tagwire doctor`.

use anyhow::{Context, Result};
use tagwire::{Bootstrap, Rendezvous, Settings};

use super::facts::{End, Facts, Link, Path};
use super::transfer::{self, Failure};
use crate::two_sides::{self, Sides};

pub fn examine(sides: &Sides, settings: &Settings, facts: &Facts) -> Path {
    let (rendezvous, ends) = match meet(sides, settings, facts) {
        Ok(met) => met,
        Err(error) => return Path::Unmet(format!("{error:#}")),
    };
    let engine = two_sides::join(rendezvous, settings.clone()).map_err(|error| {
        error.downcast::<tagwire::Error>().map_or_else(Failure::new, Failure::from)
    });
    Path::Met { ends, transfer: engine.and_then(|engine| transfer::run(&engine)) }
}

/// Gives our end first.
fn meet(sides: &Sides, settings: &Settings, facts: &Facts) -> Result<(Rendezvous, [End; 2])> {
    let link = facts.chosen().map(|(device, port)| Link {
        device: device.name.clone(),
        is_roce: port.is_roce,
        mtu: port.mtu,
    });
    let ours = End { host: super::gather::host_name(), link };
    let mut rendezvous = sides.meet("doctor", settings)?.context("no address was given")?;
    let both = rendezvous.allgather(&serde_json::to_vec(&ours)?)?;
    let theirs = serde_json::from_slice(&both[1 - rendezvous.rank()]).ok();
    Ok((rendezvous, [ours, theirs.context("the other side is not `tagwire doctor`")?]))
}
