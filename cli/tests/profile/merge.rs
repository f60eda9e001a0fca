//! `tagwire trace merge`.

use crate::ranks::ROUNDS;
use crate::*;

fn merge(folder: &Folder) -> Command {
    let mut command = Command::new(TAGWIRE);
    command.args(["trace", "merge"]).arg(&folder.0);
    command
}

pub fn merged(folder: &Folder, options: &[&str]) -> Vec<Value> {
    let output = folder.0.join("merged.json");
    let outcome = finish(merge(folder).args(options).arg("-o").arg(&output));
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    events(&output)
}

fn flights(events: &[Value]) -> Vec<i64> {
    let arrows = trace::arrows(events).into_iter();
    arrows.map(|(from, to)| nanoseconds(&to["ts"]) - nanoseconds(&from["ts"])).collect()
}

#[test]
fn a_node_keeps_its_times_and_others_follow_the_wall_clock() {
    let folder = Folder::new("clocks");
    assert_quiet(folder.trace(2, "drop"));
    let (before, second) = (folder.events(), folder.files().remove(1));
    let edit = |from, to| {
        fs::write(&second, fs::read_to_string(&second).unwrap().replace(from, to)).unwrap();
    };
    // Puts that rank's wall clock far ahead.
    edit("\"wall_ns\":1", "\"wall_ns\":2");
    let after = merged(&folder, &[]);
    assert_eq!((after.len(), flights(&after)), (before.len(), flights(&before)));
    edit("\"boot\":\"", "\"boot\":\"another ");
    let flights = flights(&merged(&folder, &[]));
    assert_eq!(flights.len(), 8 * ROUNDS);
    assert!(flights.iter().all(|time| (time.abs() - 10i64.pow(18)).abs() < 10i64.pow(11)));
}

#[test]
fn jobs_in_one_folder_stay_apart() {
    let folder = Folder::new("jobs");
    assert_quiet(folder.trace(2, "drop"));
    let first = folder.files().remove(0);
    assert_quiet(folder.trace(1, "drop"));
    assert_eq!(folder.files().len(), 3);
    assert!(finish(&mut merge(&folder)).stderr.contains("the latest job"));
    assert_eq!(named(&merged(&folder, &[]), "put").count(), ROUNDS);
    let job = &first.file_name().unwrap().to_str().unwrap()[4..12];
    assert_eq!(named(&merged(&folder, &["--job", job]), "put").count(), 2 * ROUNDS);
    finish(merge(&folder).args(["--job", "x"])).assert_failed(1, job);
    finish(merge(&folder).arg("-o").arg(&first)).assert_failed(1, "name another output");
}

#[test]
fn what_is_missing_or_cut_short_is_reported() {
    let folder = Folder::new("damaged");
    finish(&mut merge(&folder)).assert_failed(1, "cannot read");
    fs::create_dir(&folder.0).unwrap();
    finish(&mut merge(&folder)).assert_failed(1, "holds no rank's trace");
    assert_quiet(folder.trace(2, "drop"));
    let files = folder.files();
    let text = fs::read_to_string(&files[0]).unwrap();
    fs::write(&files[0], &text[..text.rfind("\"ph\"").unwrap()]).unwrap();
    fs::remove_file(&files[1]).unwrap();
    let stderr = finish(&mut merge(&folder)).stderr;
    assert!(stderr.contains("only 1 of 2 ranks") && stderr.contains("left out: 1"), "{stderr}");
    assert_eq!(named(&merged(&folder, &[]), "put").count(), ROUNDS);
}
