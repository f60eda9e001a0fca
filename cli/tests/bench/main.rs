//! `tagwire bench`, `tagwire doctor` and `tagwire info`, on shared memory.

mod doctor;
mod info;
#[path = "../run/launch.rs"]
#[expect(dead_code, reason = "the rest is for `tagwire run`")]
mod launch;
mod local;
mod report;
mod shapes;
mod two_sides;

use std::process::Command;

use launch::{Launch, Outcome, TAGWIRE};
use serde_json::Value;

/// `tagwire ARGUMENTS`, without the caller's settings.
fn tagwire(arguments: &str) -> Command {
    let mut command = Command::new(TAGWIRE);
    command.args(arguments.split_whitespace());
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"TAGWIRE_") {
            command.env_remove(name);
        }
    }
    command
}

fn finish(command: &mut Command) -> Outcome {
    Launch::start(command).finish()
}

fn objects(outcome: &Outcome) -> Vec<Value> {
    outcome.lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn verified_objects(outcome: &Outcome) -> Vec<Value> {
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    let objects = objects(outcome);
    objects.iter().for_each(|object| assert_eq!(object["verified"], true, "{object}"));
    objects
}
