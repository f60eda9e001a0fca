//! Opening saved runs.

use serde_json::{Value, json};

use super::{Folder, RELEASED, assert_has, row, with};

#[test]
fn a_file_of_the_first_release_opens_whole_and_keeps_its_values_through_csv() {
    let folder = Folder::new();
    folder.write("old.jsonl", RELEASED);
    let text = folder.text("show old.jsonl --save old.csv");
    assert_eq!(text.matches("verified\n").count(), 10);
    assert_has(&text, &["put 4 KiB 7270784 105 ns 9.56 M/s 313 39.2 - - verified"]);
    folder.text("show old.csv --save again.jsonl");
    let (old, again) = (folder.rows("old.jsonl"), folder.rows("again.jsonl"));
    assert_eq!(old.len(), again.len());
    for (old, again) in old.into_iter().zip(again) {
        assert_eq!(with(again.clone(), old), again);
    }
}

#[test]
fn names_stay_text_in_csv_and_read_back_the_same() {
    let names = ["=1+1", "-x", "@a,\"b\"", "'=c", "'d", "TRUE", "007", "1e5", "nan", "nœud\n2"];
    let rows = names.map(|host| with(row("put", "rate", 8, 9.0), json!({"host": host})));
    let folder = Folder::with("a.jsonl", &rows);
    folder.text("show a.jsonl --save a.csv");
    assert_has(&folder.read("a.csv"), &[",'=1+1,", ",'-x,", r#","'@a,""b""","#]);
    folder.text("show a.csv --save b.jsonl");
    for (row, again) in rows.into_iter().zip(folder.rows("b.jsonl")) {
        assert_eq!(with(again.clone(), row), again);
    }
}

#[test]
fn what_editors_jq_and_spreadsheets_make_of_a_file_reads_the_same() {
    let folder = Folder::new();
    folder.write("file", RELEASED);
    let expected = folder.text("show file --save a.csv");
    let (csv, rows) = (folder.read("a.csv"), folder.rows("file"));
    let windows = |text: &str| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n\r\n"));
    let utf16 = windows(RELEASED).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        windows(RELEASED),
        windows(&csv),
        RELEASED.trim_end().into(),
        csv.trim_end().into(),
        rows.iter().map(|row| format!("{row:#}\n")).collect(),
        format!("{:#}", Value::Array(rows)),
        RELEASED.replace("\"op\"", "\"added_later\":[1],\"op\""),
        format!("My results\n{},,,\n", csv.replace("true", "TRUE").replace("false", "False")),
    ];
    for contents in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        folder.write("file", &contents);
        assert_eq!(folder.text("show file"), expected, "{}", String::from_utf8_lossy(&contents));
    }
}

#[test]
fn appended_runs_are_told_apart() {
    let folder = Folder::new();
    folder.write("a.jsonl", RELEASED);
    folder.text("show a.jsonl --save a.csv");
    for name in ["a.jsonl", "a.csv"] {
        folder.write(name, folder.read(name).repeat(2));
        let text = folder.text(&format!("show {name}"));
        assert_has(&text, &[&format!("== {name} #1 =="), &format!("== {name} #2 ==")]);
        assert_eq!(text.matches("verified\n").count(), 20);
    }
}

#[test]
fn a_row_that_is_cut_off_or_unknown_is_named_and_lets_no_threshold_pass() {
    let folder = Folder::new();
    folder.write("file", RELEASED);
    folder.text("show file --save a.csv");
    let csv = folder.read("a.csv");
    let unknown = |text: &str| text.replacen("fetch-add", "teleport", 1);
    for (contents, message) in [
        (&RELEASED[..RELEASED.len() - 30], "cut off in the row at line 10"),
        (&csv[..csv.len() - 30], "cut off in the row at line 11"),
        (&csv[..csv.len() - 2], "cut off in the row at line 11"),
        (&unknown(RELEASED), "line 3 has `teleport`, which this tagwire does not know"),
        (&unknown(&csv), "line 4 has `teleport`"),
    ] {
        folder.write("file", contents);
        let outcome = folder.bench("show file --json");
        outcome.assert_failed(0, message);
        assert_eq!(outcome.lines.len(), 9);
        folder.bench("show file --min-rate 1").assert_failed(3, "could not be read whole");
    }
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let folder = Folder::new();
    folder.bench("show absent").assert_failed(1, "cannot read absent: No such file");
    for (contents, cause) in [
        ("", "it has no row"),
        ("{\"format_version\":2}", "line 1 has format version 2, and this tagwire reads up to 1"),
        ("format_version,new\n2,x\n", "line 2 has format version 2"),
        ("{\"traceEvents\":[]}", "no result of `tagwire bench`"),
        ("Transport: shm\n", "expected what `tagwire bench` writes"),
        ("format_version;op\n1;put\n", "comma-separated"),
        ("format_version,size\n1,4k\n", "line 2: size is \"4k\""),
        ("format_version,ns_per_op\n1,NaN\n", "line 2: ns_per_op is NaN"),
        ("format_version,ops_per_s\n1,inf\n", "line 2: ops_per_s is inf"),
        (&RELEASED.replacen("4096", "\"4k\"", 1), "line 2: size: invalid type"),
        (&RELEASED.replacen("}\n", "\n", 1), "not valid JSON: expected `,` or `}` at line 2"),
    ] {
        folder.write("file", contents);
        folder.bench("show file").assert_failed(1, cause);
    }
    folder.write("a.jsonl", RELEASED);
    folder.bench("show a.jsonl --save ./a.jsonl").assert_failed(1, "would overwrite");
    assert_eq!(folder.read("a.jsonl"), RELEASED);
}
