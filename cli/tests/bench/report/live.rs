//! The outputs and thresholds of a run that really measures.

use std::process::Command;

use super::{Folder, assert_has, plot};
use crate::finish;
use crate::launch::TAGWIRE;

const WORK: &str = "put --sizes 8,4k --iterations 3";

#[test]
fn rows_are_printed_saved_and_plotted_at_once() {
    let folder = Folder::new();
    folder.write("a.csv", "older and longer\n".repeat(1000));
    let table = folder.text(&format!("{WORK} --save a.csv --plot a.svg --min-rate 0"));
    assert_eq!(folder.text("show a.csv"), table);
    assert_has(&plot::text_of(&folder.read("a.svg")), &["shared memory", "4 KiB", "Bandwidth"]);
    let csv = folder.text(&format!("{WORK} --csv --save a.jsonl"));
    assert_eq!((csv.lines().count(), folder.text("show a.jsonl --csv")), (5, csv));
}

#[test]
fn a_missed_threshold_is_all_that_stderr_says() {
    let outcome = Folder::new().bench(&format!("{WORK} --min-rate 1e18"));
    outcome.assert_failed(3, "missed --min-rate");
    assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
}

#[test]
fn a_path_that_cannot_be_written_fails_before_the_run() {
    for (flag, code, cause) in [
        ("--save absent/a.csv", 1, "cannot write absent/a.csv"),
        ("--plot absent/a.svg", 1, "cannot write absent/a.svg"),
        ("--save a.xlsx", 2, "must end in .jsonl"),
        ("--plot a.png", 2, "must end in .svg"),
    ] {
        let outcome = Folder::new().bench(&format!("{WORK} {flag}"));
        outcome.assert_failed(code, cause);
        assert!(outcome.lines.is_empty());
    }
}

#[test]
fn a_run_that_fails_before_its_first_row_leaves_files_as_they_were() {
    let folder = Folder::new();
    folder.write("a.jsonl", "precious");
    let outcome = folder.bench("--save a.jsonl --plot a.svg --connect @unused");
    outcome.assert_failed(1, "set TAGWIRE_TOKEN");
    assert_eq!(folder.read("a.jsonl"), "precious");
    assert!(!folder.0.path().join("a.svg").exists());
}

#[test]
fn a_closed_pipe_does_not_cut_short_a_run_that_is_saved() {
    let folder = Folder::new();
    let script = format!(
        r#"{{ (while echo; do :; done) 2>/dev/null; "$0" bench {WORK} --save a.jsonl; }} | :"#
    );
    finish(Command::new("sh").args(["-c", &script, TAGWIRE]).current_dir(&folder.0));
    assert_eq!(folder.rows("a.jsonl").len(), 4);
}

#[test]
fn a_file_that_lacks_rows_passes_nothing_even_once_converted() {
    let folder = Folder::new();
    folder.text(&format!("{WORK} --save whole.jsonl"));
    folder.save("cut.jsonl", &folder.rows("whole.jsonl")[..1]);
    folder.text("show cut.jsonl --save cut.csv");
    for judge in ["show cut.csv --max-latency 1s", "compare whole.jsonl cut.csv --max-slowdown 5%"]
    {
        folder.bench(judge).assert_failed(3, "cut.csv has 1 of its 4 rows");
    }
}
