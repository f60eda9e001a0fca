//! Starts that must fail, at every rank and with a reason.

use std::env;
use std::time::{Duration, Instant};

use tagwire::{Engine, Error, Rendezvous, Settings, Transport};

use super::departures::DEATH_IS_KNOWN_WITHIN;
use crate::case::{Case, Need};
use crate::child::kill_self;
use crate::job::Job;
use crate::meddler::{GREETINGS, Meddler, REPORTS};
use crate::outcome::{Outcome, assert_fails};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(a_wrong_token_is_turned_away).ranks(2).once(),
        Case::new(conflicting_settings).once(),
        Case::new(another_wire_version).once(),
        Case::new(a_rank_is_killed_half_way).ranks(4).killing(1).once(),
        Case::new(a_nonsense_setting).ranks(1).once(),
        Case::new(verbs_never_falls_back).once(),
        Case::new(shm_refuses_two_nodes).needs(Need::TwoNodes).once(),
    ]
}

fn start_with(change: impl FnOnce(&mut Settings)) -> tagwire::Result<Engine> {
    let mut settings = Settings::from_env()?;
    change(&mut settings);
    Engine::start_with(settings)
}

fn a_wrong_token_is_turned_away(run: &Run) -> Outcome {
    if run.rank() == 1 {
        let address = env::var("TAGWIRE_ADDRESS")?;
        assert_fails!(
            Rendezvous::new(1, 2, &address, "not the token", Duration::from_secs(30)),
            Error::Bootstrap(reason) if reason.contains("token"),
        );
    }
    // Rank 0 still waits for the real one.
    Ok(Job::start(run)?.barrier()?)
}

/// Asserts that the start failed over a difference between rank 1 and this rank, or rank 0.
#[track_caller]
fn assert_differs(outcome: tagwire::Result<Engine>, what: &str, run: &Run) {
    let ranks = [1, if run.rank() == 1 { 0 } else { run.rank() }];
    assert_fails!(
        outcome,
        Error::Bootstrap(reason) if reason.contains(what)
            && ranks.iter().all(|rank| reason.contains(&format!("at rank {rank}"))),
    );
}

fn conflicting_settings(run: &Run) -> Outcome {
    let conflicts = [
        ("transport", ["auto", "verbs"]),
        ("out_of_order", ["false", "true"]),
        ("inboxes", ["1", "2"]),
        ("peer_timeout", ["6s", "7s"]),
    ];
    let job_wide =
        Settings::TABLE.iter().filter(|setting| setting.scope == tagwire::tool::Scope::AllRanks);
    assert_eq!(job_wide.count(), conflicts.len(), "a job-wide setting is not tried");
    for (name, values) in conflicts {
        let mut settings = Settings::from_env()?;
        settings.set(name, values[usize::from(run.rank() == 1)])?;
        let variable = format!("TAGWIRE_{}", name.to_uppercase());
        assert_differs(Engine::start_with(settings), &variable, run);
    }
    Ok(())
}

/// A greeting starts with the version. To rank 1 the others' seem changed, and to them rank 1's.
fn another_wire_version(run: &Run) -> Outcome {
    let meddle = |exchange, bytes: &mut [u8]| {
        bytes[3] ^= u8::from(exchange == GREETINGS && run.rank() == 1);
    };
    assert_differs(Meddler::meet(run.rank(), run.size(), meddle)?.start(), "wire version", run);
    Ok(())
}

fn a_rank_is_killed_half_way(run: &Run) -> Outcome {
    let meddle = |exchange, _: &mut [u8]| {
        if exchange == REPORTS && run.rank() == 1 {
            kill_self()
        }
    };
    let (meddler, started) = (Meddler::meet(run.rank(), run.size(), meddle)?, Instant::now());
    assert_fails!(meddler.start(), Error::Bootstrap(reason) if reason.contains("lost rank 1"));
    assert!(started.elapsed() < DEATH_IS_KNOWN_WITHIN, "told after {:?}", started.elapsed());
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
fn verbs_never_falls_back(run: &Run) -> Outcome {
    let rank = run.rank();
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
