//! One rank's file.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tagwire::{Engine, Settings};

use crate::ranks::{FLOOD, ROUNDS};
use crate::*;

/// The slices at the two ends of each whole arrow.
pub fn arrows(events: &[Value]) -> Vec<(&Value, &Value)> {
    let place = |it: &Value| (it["pid"].as_u64(), it["tid"].as_u64(), nanoseconds(&it["ts"]));
    let phase = |phase| events.iter().filter(move |event| event["ph"] == phase);
    let slices: HashMap<_, _> = phase("X").map(|slice| (place(slice), slice)).collect();
    let tails: HashMap<_, _> = phase("s").map(|it| (&it["id"], slices[&place(it)])).collect();
    phase("f").filter_map(|it| Some((*tails.get(&it["id"])?, slices[&place(it)]))).collect()
}

fn dropped(events: &[Value]) -> usize {
    named(events, "dropped").map(|it| it["args"]["count"].as_u64().unwrap() as usize).sum()
}

#[test]
fn every_operation_and_arrow_is_there_however_the_rank_ends() {
    for (ranks, scenario) in [(3, "drop"), (1, "exit")] {
        let folder = Folder::new(scenario);
        assert_quiet(folder.trace(ranks, scenario));
        let events = folder.events();
        assert_eq!((folder.files().len(), dropped(&events)), (ranks, 0));
        for name in ["put", "tagged_put", "tagged_get", "message", "put_signal"] {
            assert_eq!(named(&events, name).count(), ranks * ROUNDS, "{name}");
        }
        for name in ["flush", "barrier", "connect", "registration"] {
            assert!(named(&events, name).count() >= ranks, "{name}");
        }
        let count = |phase| events.iter().filter(|event| event["ph"] == phase).count();
        assert_eq!(count("b"), count("e"));
        let arrows = arrows(&events);
        assert_eq!(arrows.len(), 4 * ranks * ROUNDS);
        for (post, notification) in arrows {
            let (sent, received) = (&post["args"], &notification["args"]);
            assert_eq!((&sent["rank"], &received["rank"]), (&notification["pid"], &post["pid"]));
            assert!(received["notice"] == "signal" || sent["tag"] == received["tag"]);
            assert!(post["ts"].as_f64() <= notification["ts"].as_f64());
        }
    }
}

#[test]
fn a_forked_child_leaves_the_trace_alone() {
    let folder = Folder::new("fork");
    assert_quiet(folder.trace(1, "fork"));
    assert_eq!(named(&folder.events(), "put").count(), ROUNDS + 1);
}

#[test]
fn a_flood_stays_within_the_limit_and_its_drops_are_counted() {
    let folder = Folder::new("flood");
    let mut job = job(1, "flood");
    assert_quiet(finish(job.env("TAGWIRE_TRACE", &folder.0).env("TAGWIRE_TRACE_LIMIT", "1M")));
    assert!(folder.files()[0].metadata().unwrap().len() <= 1 << 20);
    let events = folder.events();
    assert_eq!(named(&events, "trace_limit").count(), 1);
    let shown = 2 * (named(&events, "message").count() - ROUNDS)
        + (named(&events, "notification").count() - 4 * ROUNDS);
    // Stalls and leaving are dropped too.
    let all = shown + dropped(&events);
    assert!((3 * FLOOD..3 * FLOOD + FLOOD / 50).contains(&all), "{all}");
}

#[test]
fn stalls_show_and_a_post_that_timed_out_shifts_no_arrow() {
    let folder = Folder::new("blocked");
    assert_quiet(folder.trace(1, "blocked"));
    let events = folder.events();
    let refusals = named(&events, "stall").filter(|stall| stall["args"]["refused"] == true);
    assert_eq!(refusals.map(|it| it["args"]["count"].as_u64().unwrap_or(1)).sum::<u64>(), 100);
    assert_eq!(events.iter().filter(|event| event["args"]["failed"] == true).count(), 1);
    assert!(arrows(&events).iter().any(|(post, _)| post["args"]["tag"] == 77));
}

#[test]
fn a_death_and_an_operation_that_never_ends_are_shown() {
    let folder = Folder::new("abandoned");
    assert_quiet(folder.trace(2, "abandoned"));
    let events = events(&folder.files()[0]);
    assert!(named(&events, "peer_failure").any(|event| event["args"]["dead"] == true));
    assert!(events.iter().any(|it| it["name"] == "barrier" && it["args"]["unfinished"] == true));
}

#[test]
fn a_rank_that_is_killed_while_it_writes_leaves_a_trace() {
    let folder = Folder::new("killed");
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(AS_RANK).env("SCENARIO", "endless").env("TAGWIRE_TRACE", &folder.0);
    let (rank, deadline) = (Launch::start(&mut command), Instant::now() + Duration::from_secs(20));
    let is_long = |path: &PathBuf| path.metadata().unwrap().len() > 1 << 20;
    while !(folder.0.exists() && folder.files().iter().any(is_long)) {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(1));
    }
    drop(rank);
    // Through a merge, which also mends the one moment in which the file has two ends.
    assert!(named(&merge::merged(&folder, &[]), "put").count() > 1000);
}

#[test]
fn one_rank_without_its_folder_fails_all_and_names_the_path() {
    let folder = Folder::new("refused");
    let script = r#"[ "$TAGWIRE_RANK" = 1 ] && TAGWIRE_TRACE=/dev/null/traces; "$0" "$@"; true"#;
    let mut command = Command::new(TAGWIRE);
    launch::with_job(&mut command, "-n 2", script).arg(env::current_exe().unwrap()).args(AS_RANK);
    let outcome = finish(command.env("SCENARIO", "drop").env("TAGWIRE_TRACE", &folder.0));
    let errors = outcome.stderr.matches("TAGWIRE_TRACE: cannot create /dev/null/traces/job-");
    assert_eq!(errors.count(), 2, "{}", outcome.stderr);
    assert_eq!(named(&folder.events(), "put").count(), 0);
}

#[test]
fn engines_of_one_process_have_a_file_each() {
    let (folder, mut settings) = (Folder::new("engines"), Settings::default());
    settings.trace = folder.0.display().to_string();
    drop([(); 2].map(|()| Engine::start_with(settings.clone()).unwrap()));
    assert_eq!((folder.files().len(), named(&folder.events(), "leave").count()), (2, 2));
}
