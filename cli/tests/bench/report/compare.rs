//! `tagwire bench compare`.

use serde_json::{Value, json};

use super::{Folder, RELEASED, assert_has, row, with};

fn pair(old: &[Value], new: &[Value]) -> Folder {
    let folder = Folder::with("old", old);
    folder.save("new", new);
    folder
}

fn put(depth: usize, ns: f64) -> Value {
    with(row("put", "rate", 8, ns), json!({"depth": depth}))
}

#[test]
fn it_gives_ratios_lists_the_rest_and_judges_the_slowdown() {
    let folder = pair(
        &[row("put", "latency", 8, 1000.0), put(64, 200.0), row("get", "rate", 8, 1.0)],
        &[put(64, 100.0), row("put", "latency", 8, 1100.0), row("put", "rate", 16, 1.0)],
    );
    assert_has(
        &folder.text("compare old new --max-slowdown 10%"),
        &[
            "put 8 B median 1.00 us 1.10 us 2.00 us 2.20 us 0.909x\n",
            "put 8 B rate 5.00 M/s 10.0 M/s 0.320 0.640 2.00x\n",
            "Only in old:",
            "get 8 B rate (depth 64)\n",
            "put 16 B rate (depth 64)\n",
        ],
    );
    let outcome = folder.bench("compare old new --max-slowdown 9%");
    outcome.assert_failed(3, "put 8 B latency takes 10.0% longer");
    folder.bench("compare old new --max-slowdown 0.1").assert_failed(2, "such as 10%");
}

#[test]
fn runs_that_differ_in_shape_or_transport_match_and_say_so() {
    let on_shm = with(put(16, 50.0), json!({"transport": "shm", "device": null}));
    assert_has(
        &pair(&[put(64, 100.0)], &[on_shm]).text("compare old new"),
        &["Differs: verbs on mlx5_0 -> shm (shared memory); depth 64 -> depth 16\n", " 2.00x\n"],
    );
}

#[test]
fn the_nearest_shape_is_chosen_and_a_tie_is_not_guessed() {
    let threaded = |row| with(row, json!({"threads": 2}));
    let new = [threaded(put(2, 25.0)), threaded(put(1, 200.0))];
    let text = pair(&[put(1, 100.0), put(2, 50.0)], &new).text("compare old new");
    assert_has(&text, &["1 thread -> 2 threads", " 0.500x depth 1\n", " 2.00x depth 2\n"]);
    let outcome = pair(&[put(4, 100.0)], &new).bench("compare old new --max-slowdown 5%");
    outcome.assert_failed(1, "nothing to compare");
}

#[test]
fn of_repeated_runs_the_middle_one_counts() {
    let folder = pair(&[put(1, 900.0), put(1, 10.0), put(1, 100.0)], &[put(1, 100.0)]);
    assert_has(&folder.text("compare old new"), &["repeat up to 3 times", " 1.00x\n"]);
}

#[test]
fn means_are_compared_where_medians_are_absent_or_mostly_clock() {
    let fast = |median| with(row("put", "latency", 8, 4.0), json!({"median_ns": median}));
    let folder = pair(&[fast(24.0)], &[fast(48.0)]);
    assert_has(&folder.text("compare old new"), &["put 8 B mean 4.00 ns 4.00 ns"]);
    folder.write("old", RELEASED);
    assert_has(&folder.text("compare old new"), &["put 8 B mean 189 ns 4.00 ns"]);
}

#[test]
fn an_interrupted_run_never_passes() {
    let folder = pair(&[put(1, 9.0)], &[with(put(1, 9.0), json!({"interrupted": true}))]);
    folder.bench("compare old new --max-slowdown 5%").assert_failed(3, "new was interrupted");
}

#[test]
fn latencies_of_different_trips_have_no_ratio_and_are_not_judged() {
    let old = row("put", "latency", 8, 1000.0);
    let local = with(row("put", "latency", 8, 100.0), json!({"trip": "local"}));
    let folder = pair(&[old, put(1, 9.0)], &[local, put(1, 9.0)]);
    assert_has(&folder.text("compare old new"), &[" - one way -> local\n", "mean is 1.00x"]);
    let outcome = folder.bench("compare old new --max-slowdown 5%");
    outcome.assert_failed(2, "it was one way, and is local");
}

#[test]
fn rows_that_were_placed_differently_are_no_repeats() {
    let on = |cores, ns| with(put(1, ns), json!({"cores": cores}));
    let folder = pair(&[on("1", 100.0), on("2", 10.0)], &[on("2", 10.0), on("1", 50.0)]);
    assert_has(&folder.text("compare old new"), &[" 2.00x cores 1 and 3", " 1.00x cores 2 and 3"]);
}
