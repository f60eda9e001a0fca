//! Starts that must fail, at every rank and with a reason.

use std::env;
use std::time::Duration;

use tagwire::{Engine, Error, Rank, Rendezvous, Settings, Transport};

use crate::case::{Case, Need};
use crate::job::Job;
use crate::outcome::{Outcome, assert_fails};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(a_wrong_token_is_turned_away).ranks(2).once(),
        Case::new(conflicting_settings).once(),
        Case::new(a_nonsense_setting).ranks(1).once(),
        Case::new(verbs_never_falls_back).once(),
        Case::new(shm_refuses_two_nodes).needs(Need::TwoNodes).once(),
    ]
}

fn own_rank() -> Outcome<Rank> {
    Ok(env::var("TAGWIRE_RANK")?.parse()?)
}

fn start_with(change: impl FnOnce(&mut Settings)) -> tagwire::Result<Engine> {
    let mut settings = Settings::from_env()?;
    change(&mut settings);
    Engine::start_with(settings)
}

fn a_wrong_token_is_turned_away(run: &Run) -> Outcome {
    if own_rank()? == 1 {
        let address = env::var("TAGWIRE_ADDRESS")?;
        assert_fails!(
            Rendezvous::new(1, 2, &address, "not the token", Duration::from_secs(30)),
            Error::Bootstrap(reason) if reason.contains("token"),
        );
    }
    // Rank 0 still waits for the real one.
    Ok(Job::start(run)?.barrier()?)
}

fn conflicting_settings(_: &Run) -> Outcome {
    let inboxes = if own_rank()? == 1 { 2 } else { 1 };
    assert_fails!(
        start_with(|settings| settings.inboxes = inboxes),
        Error::Bootstrap(reason) if reason.contains("TAGWIRE_INBOXES"),
    );
    Ok(())
}

fn a_nonsense_setting(_: &Run) -> Outcome {
    assert_fails!(
        start_with(|settings| settings.send_depth = 0),
        Error::Setting { name, .. } if name == "send_depth",
    );
    Ok(())
}

/// Only rank 0 is told to use a missing device, and no other may hang or go on.
fn verbs_never_falls_back(_: &Run) -> Outcome {
    let rank = own_rank()?;
    let outcome = start_with(|settings| {
        settings.transport = Transport::Verbs;
        settings.device =
            if rank == 0 { Some("no_such_device".into()) } else { settings.device.take() };
    });
    match rank {
        0 => assert_fails!(outcome, Error::Device(_)),
        _ => assert_fails!(outcome, Error::Device(_) | Error::Bootstrap(_)),
    }
    Ok(())
}

fn shm_refuses_two_nodes(_: &Run) -> Outcome {
    assert_fails!(
        start_with(|settings| settings.transport = Transport::Shm),
        Error::Setting { name, .. } if name == "transport",
    );
    Ok(())
}
