//! `tagwire doctor` without a device. `scripts/test-doctor` provokes the faults of one.

use serde_json::Value;

use crate::launch::{Launch, Outcome};
use crate::{finish, objects, tagwire};

fn start(arguments: &str, token: &str) -> Launch {
    let mut command = tagwire(&format!("doctor {arguments}"));
    Launch::start(command.env("TAGWIRE_DEVICE", "absent0").env("TAGWIRE_TOKEN", token))
}

fn address(test: &str) -> String {
    format!("@tagwire-doctor-test-{}-{test}", std::process::id())
}

#[track_caller]
fn check(outcome: &Outcome, code: i32, name: &str) -> Value {
    let report = objects(outcome).remove(0);
    assert_eq!((outcome.code, &report["ok"]), (Some(code), &(code == 0).into()), "{report}");
    report["checks"].as_array().unwrap().iter().find(|it| it["check"] == name).unwrap().clone()
}

#[test]
fn by_default_shared_memory_is_enough() {
    let outcome = start("", "").finish();
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
    for expected in ["Only shared memory is available", "verified 1 MiB", "fix: "] {
        assert!(outcome.lines.iter().any(|line| line.contains(expected)), "{expected}");
    }
}

#[test]
fn the_status_follows_the_transport() {
    for (transport, code, verdict) in
        [("auto", 0, "warn"), ("SHM", 0, "skip"), ("verbs", 1, "fail")]
    {
        let outcome = start(&format!("--json --transport {transport}"), "").finish();
        assert_eq!(check(&outcome, code, "device")["verdict"], verdict);
    }
}

#[test]
fn a_nonsense_setting_is_a_finding() {
    let outcome = finish(tagwire("doctor --json").env("TAGWIRE_MTU", "1500"));
    assert!(check(&outcome, 1, "settings").to_string().contains("TAGWIRE_MTU"));
}

#[test]
fn both_sides_verify_the_path_and_a_wrong_token_does_not_end_the_listener() {
    let [listen, connect] =
        ["listen", "connect"].map(|it| format!("--json --{it} {}", address("path")));
    start(&listen, "").finish().assert_failed(1, "TAGWIRE_TOKEN");
    let listener = start(&listen, "secret");
    assert!(
        check(&start(&connect, "another").finish(), 1, "peer").to_string().contains("wrong token")
    );
    for side in [start(&connect, "secret"), listener] {
        assert_eq!(check(&side.finish(), 0, "path-transfer")["verdict"], "ok");
    }
}

#[test]
fn a_benchmark_is_no_partner() {
    let mut bench = tagwire(&format!("bench --listen {}", address("bench")));
    let bench = Launch::start(bench.env("TAGWIRE_TOKEN", "secret"));
    let doctor = start(&format!("--json --connect {}", address("bench")), "secret").finish();
    assert!(check(&doctor, 1, "peer").to_string().contains("is not `tagwire doctor`"));
    assert_eq!(bench.finish().code, Some(1));
}
