//! Thresholds and the exit status.

use serde_json::{Value, json};

use super::{Folder, RELEASED, assert_has, row, with};

fn sweep() -> Vec<Value> {
    vec![
        row("put", "latency", 0, 100.0),
        row("put", "latency", 8, 1000.0),
        row("put", "latency", 4096, 5000.0),
        row("put", "rate", 8, 100.0),
        row("put", "rate", 4096, 320.0),
        row("get", "rate", 8, 200.0),
        row("get", "rate", 4096, 640.0),
        row("fetch-add", "rate", 8, 200.0),
    ]
}

#[test]
fn each_operation_is_judged_at_its_best_size() {
    let folder = Folder::with("a.jsonl", &sweep());
    let limits = "--min-bandwidth 50Gb/s --min-rate 5M --max-latency 1us --max-p99 2us";
    folder.text(&format!("show a.jsonl {limits} --max-port-errors 0"));
    for (limit, miss) in [
        ("--min-bandwidth 7GB/s", "56.0 Gb/s: get 4 KiB has 51.2 Gb/s, and is its best size"),
        ("--max-latency 999ns", "999 ns: put 8 B has 1.00 us"),
        ("--max-p99 1999ns", "2.00 us: put 8 B just misses it"),
    ] {
        let outcome = folder.bench(&format!("show a.jsonl {limit}"));
        outcome.assert_failed(3, miss);
        assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
    }
    let outcome = folder.bench("show a.jsonl --min-rate 6M");
    assert_has(&outcome.stderr, &["get 8 B has 5.00 M/s", "fetch-add 8 B has 5.00 M/s"]);
}

#[test]
fn a_good_run_or_shape_does_not_cover_for_a_bad_one() {
    let (fast, slow) = (row("put", "rate", 8, 100.0), row("put", "rate", 8, 500.0));
    for (other, name) in
        [(slow.clone(), "(a.jsonl #2)"), (with(slow, json!({"depth": 2})), "(depth 2)")]
    {
        let folder = Folder::with("a.jsonl", &[fast.clone(), other]);
        folder.bench("show a.jsonl --min-rate 5M").assert_failed(3, name);
    }
}

#[test]
fn port_errors_are_summed_over_the_run() {
    let errors = json!({"port_counters": {"port_ack_timeouts": 1, "peer_port_link_downs": 1}});
    let rows = [8, 16].map(|size| with(row("put", "rate", size, 9.0), errors.clone()));
    let folder = Folder::with("a.jsonl", &rows);
    folder.text("show a.jsonl --max-port-errors 4");
    let miss = "put 16 B rate of a.jsonl has peer_port_link_downs +1, port_ack_timeouts +1";
    folder.bench("show a.jsonl --max-port-errors 3").assert_failed(3, miss);
}

#[test]
fn congestion_notices_are_shown_and_not_judged() {
    let notices = json!({"port_congestion_notices": 5, "peer_port_congestion_notices": 2});
    let rows = [with(row("put", "rate", 8, 9.0), json!({"port_counters": notices}))];
    let text = Folder::with("a.jsonl", &rows).text("show a.jsonl --max-port-errors 0");
    assert_has(&text, &["port counters +7", " port_congestion_notices +5"]);
}

#[test]
fn an_interrupted_run_never_passes() {
    let mut rows = sweep();
    rows[7]["interrupted"] = true.into();
    let outcome = Folder::with("a.jsonl", &rows).bench("show a.jsonl --max-latency 1s");
    outcome.assert_failed(3, "a.jsonl was interrupted");
}

#[test]
fn a_threshold_that_is_unclear_or_applies_to_nothing_is_an_error() {
    let folder = Folder::with("atomic.jsonl", &sweep()[7..]);
    folder.write("old.jsonl", RELEASED);
    for (arguments, cause) in [
        ("--min-bandwidth 90", "bits or bytes"),
        ("--min-bandwidth 90gb/s", "bits or bytes"),
        ("--max-p99 3", "with its unit"),
        ("put --mode rate --max-p99 3us", "--max-p99 applies to no row"),
        ("fetch-add --min-bandwidth 1Gb/s", "--min-bandwidth applies to no row"),
        ("put --max-port-errors 0", "on shared memory; add --transport verbs"),
        ("--listen @unused --min-rate 1", "cannot be used with"),
        ("show atomic.jsonl --min-bandwidth 1b/s", "applies to no row"),
        ("show old.jsonl --max-latency 1s", "cannot judge put 8 B"),
        ("show old.jsonl --max-port-errors 0", "applies to no row"),
    ] {
        let outcome = folder.bench(arguments);
        outcome.assert_failed(2, cause);
        assert!(arguments.starts_with("show") || outcome.lines.is_empty(), "{arguments} ran");
    }
}
