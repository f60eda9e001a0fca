//! The flags that change how operations are issued, and by whom.

use serde_json::{Value, json};
use tagwire_microbench::machine::Cores;

use crate::launch::TAGWIRE;
use crate::{finish, tagwire, verified_objects};

fn rows(arguments: &str) -> Vec<Value> {
    let rows = verified_objects(&finish(&mut tagwire(&format!("bench --json {arguments}"))));
    assert!(!rows.is_empty(), "{arguments}");
    rows
}

/// Runs every operation that the flags fit, timed and then verified, and checks what the rows say.
fn run_all(flags: &str, expected: Value) {
    for verify in ["", "--verify"] {
        for row in rows(&format!("all --sizes 8,5001 --iterations 70 {flags} {verify}")) {
            assert!(row["iterations"] == 70 && row["verify"] == !verify.is_empty(), "{row}");
            for (name, value) in expected.as_object().unwrap() {
                assert_eq!(&row[name], value, "{name} of {row}");
            }
        }
    }
}

#[test]
fn every_operation_runs_at_any_offset() {
    run_all("", json!({ "offset": 0 }));
    run_all("--offset 3", json!({ "offset": 3 }));
}

#[test]
fn buffers_are_of_either_kind() {
    run_all("--buffers registered", json!({ "buffers": "registered" }));
    run_all("--buffers unregistered --offset 4095", json!({ "buffers": "unregistered" }));
}

#[test]
fn each_completion_kind_runs_alone_and_in_batches() {
    for kind in ["counter", "queue", "handler", "request", "persistent"] {
        run_all(&format!("--completion {kind}"), json!({ "completion": kind }));
        run_all(&format!("--completion {kind} --depth 12 --batch 5"), json!({ "batch": 5 }));
    }
    run_all("--depth 600 --batch 7", json!({ "depth": 600, "batch": 7, "mode": "rate" }));
}

#[test]
fn a_sliding_window_of_one_burst_still_has_a_sample() {
    let rows = rows("put --mode rate --sizes 8 --iterations 64 --warm-up 640 --completion queue");
    assert!(rows[0]["iterations"] == 64 && rows[0]["samples"] == 1, "{}", rows[0]);
}

#[test]
fn both_sides_send_from_several_threads() {
    run_all("-b --threads 2", json!({ "both_ways": true, "threads": 2 }));
}

#[test]
fn many_send_to_one_while_others_idle() {
    let row =
        &rows("tagged-put --mode bandwidth --sizes 8 --senders 3 --threads 2 --iterations 9")[0];
    let streams = row["ns_per_op"].as_f64().unwrap() * row["ops_per_s"].as_f64().unwrap() / 1e9;
    assert!((streams - 6.0).abs() < 1e-6, "{row}");
    run_all("--senders 2 --ranks 5", json!({ "senders": 2, "ranks": 5 }));
}

#[test]
fn a_progress_thread_drains_the_inboxes() {
    for mode in ["spin", "sleep"] {
        let work =
            "tagged-put put-signal-slot message-handled --sizes 100 --iterations 70 --verify";
        assert!(rows(&format!("{work} --progress {mode}")).iter().all(|it| it["progress"] == mode));
    }
}

#[test]
fn it_joins_the_job_that_it_was_started_in() {
    let run = |ranks| {
        let work = "add --mode rate --iterations 5 --json";
        finish(tagwire(&format!("run -n {ranks}")).args([TAGWIRE, "bench"]).args(work.split(' ')))
    };
    assert_eq!(verified_objects(&run(4))[0]["ranks"], 4);
    assert_eq!(verified_objects(&run(1))[0]["ranks"], 2, "alone, it starts its own");
}

#[test]
fn a_sweep_runs_for_a_duration_on_the_cores_that_were_named() {
    let core = Cores::allowed().unwrap().0[0].to_string();
    let rows =
        rows(&format!("get --mode rate --sizes 1..4 --duration 5ms --warm-up 3 --cores {core}"));
    assert_eq!(rows.iter().map(|row| &row["size"]).collect::<Vec<_>>(), [1, 2, 4]);
    for row in rows {
        assert!(row["cores"] == core && row["peer_cores"] == core, "{row}");
        assert!(row["shared_core"] == true && row["warm_up"] == 3, "{row}");
    }
}

#[test]
fn flags_that_do_not_go_together_are_refused_with_the_cause() {
    for (arguments, code, cause) in [
        ("--mode latency --depth 8", 2, "no --depth or --batch in latency mode"),
        ("--mode latency -b", 2, "no --both-ways in latency mode"),
        ("put --depth 4 --batch 5", 2, "--depth of at least its --batch"),
        ("--depth 2049", 2, "from 1 to 2048"),
        ("--threads 0", 2, "from 1 to 64"),
        ("--threads 64 --ranks 65", 2, "4096 --threads in all"),
        ("-b --senders 2", 2, "several --senders"),
        ("--senders 2 --ranks 2", 2, "at least 3 --ranks"),
        ("--senders 2 --connect @unused", 2, "mpirun or srun"),
        ("--threads 2 --listen @unused", 2, "cannot be used with"),
        ("put fetch-add --offset 1", 2, "fetch-add has no buffer"),
        ("message --buffers registered", 2, "always comes from unregistered"),
        ("get --mode rate --buffers unregistered", 2, "has no rate"),
        ("swap --completion persistent", 2, "changes its operand"),
        ("register --verify", 2, "no data for --verify"),
        ("put-signal --relaxed-ordering", 2, "signal word"),
        ("--duration 1s --iterations 5", 2, "cannot be used with"),
        ("--duration 0", 2, "above 0"),
        ("--sizes 8..4", 2, "smaller size first"),
        ("--huge-pages maybe", 2, "huge_pages"),
        ("--cores 1023", 1, "cores 1023"),
        ("--mtu 1024", 1, "add --transport verbs"),
        ("put --verify --sizes 1g --depth 2048", 1, "lower --depth"),
    ] {
        finish(&mut tagwire(&format!("bench {arguments}"))).assert_failed(code, cause);
    }
}
