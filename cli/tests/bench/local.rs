//! A benchmark that starts its own second rank.

use std::process::Command;

use serde_json::json;

use crate::launch::TAGWIRE;
use crate::{finish, tagwire, verified_objects};

#[test]
fn no_arguments_give_a_verified_table_of_everything() {
    let outcome = finish(&mut tagwire("bench"));
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
    for (op, trip, sizes) in [
        ("put ", "one way", 3),
        ("get ", "round trip", 3),
        ("tagged-put ", "one way", 3),
        ("put-signal ", "one way", 3),
        ("fetch-add ", "round trip", 1),
    ] {
        let rows = || outcome.lines.iter().filter(|line| line.starts_with(op));
        assert_eq!(rows().filter(|row| row.ends_with("verified")).count(), 2 * sizes, "{op}");
        assert_eq!(rows().filter(|row| row.contains(trip)).count(), sizes, "{op}");
    }
}

#[test]
fn json_has_its_fields() {
    let command = "bench PUT-SIGNAL --mode Latency --sizes 4KiB --iterations 7 --json";
    let mut objects = verified_objects(&finish(&mut tagwire(command)));
    let object = objects[0].as_object_mut().unwrap();
    assert!(object.remove("ns_per_op").unwrap().as_f64().unwrap() > 0.0);
    assert!(object.remove("pages").unwrap().is_string());
    let expected = json!({
        "format_version": 1, "op": "put-signal", "transport": "shm", "device": null,
        "software": false, "mode": "latency", "trip": "one-way", "size": 4096, "iterations": 7,
        "verified": true,
    });
    assert_eq!(objects, [expected]);
}

/// Verification counts the signals, tags and adds, so it also proves the number of iterations.
#[test]
fn odd_sizes_and_counts_are_run_exactly() {
    for iterations in [1, 2, 64, 131] {
        let command =
            format!("bench --sizes 0,1,7,8,9,1000,70001 --iterations {iterations} --json");
        let objects = verified_objects(&finish(&mut tagwire(&command)));
        assert_eq!(objects.len(), 2 * (4 * 7 + 1));
        assert!(objects.iter().all(|object| object["iterations"] == iterations));
    }
}

#[test]
fn nonsense_is_refused_with_the_cause() {
    for (arguments, code, cause) in [
        ("send", 2, "possible values: put, get"),
        ("--sizes 4x", 2, "such as 8, 4k or 1MiB"),
        ("--sizes 8,,16", 2, "expected a size"),
        ("--sizes -1", 2, "expected a size"),
        ("--sizes 999t", 2, "from 0 to 1 TiB"),
        ("put --sizes 1t", 1, "MiB available"),
        ("--iterations 0", 2, "at least 1"),
        ("--transport tcp", 2, "auto, shm or verbs"),
        ("put --listen @unused", 2, "cannot be used with"),
        ("--listen @unused", 1, "set TAGWIRE_TOKEN"),
    ] {
        finish(&mut tagwire(&format!("bench {arguments}"))).assert_failed(code, cause);
    }
}

#[test]
fn the_option_overrides_the_variable_and_verbs_never_falls_back() {
    let run = |option| {
        let mut command = tagwire(&format!("bench fetch-add --iterations 1 --json {option}"));
        finish(command.env("TAGWIRE_TRANSPORT", "verbs").env("TAGWIRE_DEVICE", "absent0"))
    };
    run("").assert_failed(1, "no usable RDMA device");
    assert_eq!(verified_objects(&run("--transport shm"))[0]["transport"], "shm");
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    for arguments in ["bench --iterations 10", "info"] {
        // The subcommand starts once a write to its pipe has failed.
        let script = format!(
            r#"{{ (while echo; do :; done) 2>/dev/null; "$0" {arguments}; echo $? >&3; }} 3>&2 | :"#
        );
        let outcome = finish(Command::new("sh").args(["-c", &script, TAGWIRE]));
        assert_eq!(outcome.stderr, "0\n", "{arguments}");
    }
}
