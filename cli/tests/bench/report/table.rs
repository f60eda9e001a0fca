//! The table for people.

use serde_json::json;

use super::{Folder, assert_has, row, with};

#[test]
fn it_shows_the_set_up_and_every_figure_in_110_columns() {
    let rows = [row("put", "latency", 8, 900.0), row("message-handled", "rate", 4096, 400.0)];
    let folder = Folder::with("a.jsonl", &rows);
    let text = folder.text("show a.jsonl");
    assert_has(
        &text,
        &[
            "verbs on mlx5_0, InfiniBand, 200 Gb/s, MTU 4096\n",
            "a to b, tagwire 0.1.0, cores 2 and 3, huge pages, page size 2 MiB\n",
            "put 8 B 1000 450 ns 900 ns 900 ns 1.80 us 2.70 us 3.60 us one way verified\n",
            "Rate: depth 64\n",
            "message-handled 4 KiB 1000 400 ns 2.50 M/s 81.9 10.2 400 ns 800 ns verified\n",
            "counters: none changed\n",
        ],
    );
    assert!(!text.contains("!!") && !text.contains('*'), "{text}");
    assert!(folder.bench("show a.jsonl").lines.iter().all(|line| line.len() <= 110));
}

#[test]
fn it_marks_what_would_mislead() {
    let marks = json!({"software": true, "port_counters": {"port_ack_timeouts": 2}});
    let later = json!({"shared_core": true, "threads": 2, "pages": "plain", "interrupted": true});
    let first = with(row("put", "latency", 8, 30.0), marks);
    let text = Folder::with("a.jsonl", &[first.clone(), with(first, later)]).text("show a.jsonl");
    assert_has(
        &text,
        &[
            "!! SHARED CORE",
            " 30.0 ns* ",
            "* Reading the clock adds up to 20.0 ns",
            "verified, 2 threads, plain pages, port counters +2, INTERRUPTED\n",
            "counters: port_ack_timeouts +4\n",
        ],
    );
    assert_eq!(text.matches("!! SOFTWARE DEVICE").count(), 1);
}

#[test]
fn wrong_data_in_a_saved_run_still_fails() {
    let wrong = with(row("put", "rate", 8, 30.0), json!({"verified": false}));
    let outcome = Folder::with("a.jsonl", &[wrong]).bench("show a.jsonl --min-rate 1G");
    outcome.assert_failed(1, "verification failed");
    assert_has(&outcome.lines.concat(), &["WRONG"]);
}
