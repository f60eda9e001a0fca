//! A benchmark that starts its own second rank.

use std::process::Command;

use serde_json::json;

use crate::launch::TAGWIRE;
use crate::{finish, tagwire, verified_objects};

#[test]
fn no_arguments_give_a_verified_table_of_everything() {
    let outcome = finish(&mut tagwire("bench"));
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
    for (op, trip, latencies, rates) in [
        ("put ", "one way", 3, 3),
        ("get ", "round trip", 3, 3),
        ("tagged-put ", "one way", 3, 3),
        ("put-signal ", "one way", 3, 3),
        ("fetch-add ", "round trip", 1, 1),
        ("fetch-add-32 ", "round trip", 1, 1),
        ("swap ", "round trip", 1, 1),
        ("wait-then-set ", "round trip", 1, 0),
        ("message ", "one way", 3, 3),
        ("tagged-get ", "round trip", 3, 3),
        ("strided-put ", "round trip", 3, 3),
        ("put-batched ", "trip", 0, 3),
        ("put-adjacent ", "trip", 0, 3),
        ("message-batched ", "way", 0, 3),
        ("message-handled ", "way", 0, 3),
    ] {
        let rows = || outcome.lines.iter().filter(|line| line.starts_with(op));
        let verified = rows().filter(|row| row.contains(" verified")).count();
        assert_eq!(verified, latencies + rates, "{op}");
        assert_eq!(rows().filter(|row| row.contains(trip)).count(), latencies, "{op}");
    }
}

#[test]
fn json_has_its_fields() {
    let command = "bench PUT-SIGNAL --mode Latency --sizes 4KiB --iterations 7 --json";
    let objects = verified_objects(&finish(&mut tagwire(command)));
    let [object] = &objects[..] else { panic!("{objects:?}") };
    let expected = json!({
        "format_version": 1, "op": "put-signal", "transport": "shm", "device": null,
        "software": false, "mode": "latency", "trip": "one-way", "size": 4096, "iterations": 7,
        "verified": true, "failure": null, "samples": 7, "warm_up": 7, "depth": 1, "batch": 1,
        "threads": 1, "senders": 1, "ranks": 2, "both_ways": false, "completion": "flush",
        "progress": "caller", "offset": 0, "verify": false, "mtu": null, "link": null,
        "version": env!("CARGO_PKG_VERSION"), "interrupted": false, "port_counters": {},
    });
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(object.get(name), Some(value), "{name}");
    }
    for name in ["pages", "host", "peer_host", "cores", "peer_cores"] {
        assert!(object[name].is_string(), "{name}");
    }
    let number = |name| object[name].as_f64().unwrap();
    assert!(["min_ns", "median_ns", "p99_ns", "p999_ns", "max_ns"].map(number).is_sorted());
    assert!((number("ns_per_op") * number("ops_per_s") / 1e9 - 1.0).abs() < 1e-6);
}

/// Verification counts the signals, tags and adds, so it also proves the number of iterations.
#[test]
fn odd_sizes_and_counts_are_run_exactly() {
    for iterations in [1, 2, 64, 131] {
        let command =
            format!("bench --sizes 0,1,7,8,9,1000,70001 --iterations {iterations} --json");
        let objects = verified_objects(&finish(&mut tagwire(&command)));
        // Rows at every size, of strided puts, whose sizes round to five, and of atomics.
        assert_eq!(objects.len(), 16 * 7 + 2 * 5 + 7);
        assert!(objects.iter().all(|object| object["iterations"] == iterations));
    }
}

#[test]
fn a_row_shows_the_size_that_its_operation_could_move() {
    let ops = "message strided-put fetch-add-32 swap";
    let command = format!("bench {ops} --mode rate --sizes 70001 --iterations 3 --json");
    let objects = verified_objects(&finish(&mut tagwire(&command)));
    let rows = objects.iter().map(|object| format!("{} {}", object["op"], object["size"]));
    let expected =
        [r#""fetch-add-32" 4"#, r#""message" 8192"#, r#""strided-put" 70008"#, r#""swap" 8"#];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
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
        ("put wait-then-set --mode rate", 2, "wait-then-set has no rate mode"),
        ("put-batched --mode latency", 2, "put-batched has no latency mode"),
        ("--iterations 0", 2, "at least 1"),
        ("--transport tcp", 2, "auto, shm, verbs"),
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
