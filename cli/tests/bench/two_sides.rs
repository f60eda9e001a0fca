//! `--listen` and `--connect`.

use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use tagwire::{Bootstrap, Engine, Rendezvous, Settings};
use tagwire_microbench::machine::Cores;
use tagwire_microbench::{Bench, Case, Op, Shape, Team};

use crate::launch::Launch;
use crate::{objects, tagwire, verified_objects};

const TOKEN: &str = "a shared secret";

fn start(arguments: &str, token: &str) -> Launch {
    Launch::start(tagwire(&format!("bench {arguments}")).env("TAGWIRE_TOKEN", token))
}

fn local_address(test: &str) -> String {
    format!("@tagwire-bench-test-{}-{test}", std::process::id())
}

#[test]
fn the_connector_waits_for_a_late_listener_and_chooses_the_work() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let work = "get --mode rate --sizes 3k --iterations 70 --transport shm --json";
    let connector = start(&format!("{work} --connect {address}"), TOKEN);
    thread::sleep(Duration::from_millis(500));
    let listener = start(&format!("--listen {address}"), TOKEN).finish();
    let objects = verified_objects(&connector.finish());
    assert_eq!((listener.code, listener.lines.len(), objects.len()), (Some(0), 0, 1));
    assert!(objects[0]["op"] == "get" && objects[0]["size"] == 3072);
}

#[test]
fn the_listener_takes_the_shape_and_keeps_its_own_cores() {
    let (address, core) = (local_address("shape"), Cores::allowed().unwrap().0[0].to_string());
    let listener = start(&format!("--listen {address} --cores {core}"), TOKEN);
    let work =
        "message --sizes 999 --iterations 200 -b --threads 2 --progress sleep --verify --json";
    let objects = verified_objects(&start(&format!("{work} --connect {address}"), TOKEN).finish());
    assert_eq!((listener.finish().code, objects.len()), (Some(0), 1));
    assert!(objects[0]["peer_cores"] == core && objects[0]["shared_core"] == true);
}

#[test]
fn the_listener_outlasts_a_wrong_token_and_the_start_timeout() {
    let address = local_address("patient");
    let mut listen = tagwire(&format!("bench --listen {address}"));
    let listener =
        Launch::start(listen.env("TAGWIRE_TOKEN", TOKEN).env("TAGWIRE_START_TIMEOUT", "1s"));
    let connect = format!("fetch-add --iterations 5 --json --connect {address}");
    start(&connect, "another").finish().assert_failed(1, "wrong token");
    thread::sleep(Duration::from_millis(1500));
    assert_eq!(verified_objects(&start(&connect, TOKEN).finish()).len(), 2);
    assert_eq!(listener.finish().code, Some(0));
}

#[test]
fn the_listener_fails_when_the_connector_dies() {
    let address = local_address("dies");
    let listener = start(&format!("--listen {address}"), TOKEN);
    let connector = start(&format!("--json --connect {address}"), TOKEN);
    connector.read_lines(1);
    drop(connector);
    listener.finish().assert_failed(1, "rank 1");
}

/// The listener's side, in this process.
fn listen(address: &str) -> anyhow::Result<Team> {
    let (mut settings, shape) = (Settings::default(), Shape::default());
    shape.fit(&mut settings);
    let mut rendezvous = Rendezvous::new(0, 2, address, TOKEN, settings.start_timeout)?;
    rendezvous.allgather(&serde_json::to_vec(&(shape, None::<String>))?)?;
    rendezvous.allgather(settings.transport.to_string().as_bytes())?;
    let team = Team::new(Engine::join(&mut rendezvous, settings)?, 1, shape)?;
    team.engine().barrier(())?;
    Ok(team)
}

/// Takes each case for another, so that what arrives is not what it expects.
fn follow_mistaken(mut team: Team, mistake: impl Fn(Case) -> Case) -> anyhow::Result<()> {
    while let Some(case) = team.next_case()? {
        Bench::set_up(&mut team, mistake(case).shaped(case.shape))?.follow()?;
    }
    Ok(())
}

#[test]
fn wrong_data_is_not_verified_and_fails_the_command() {
    let one_byte_more: fn(Case) -> Case = |case| Case::new(case.op, case.mode, case.size + 1);
    let with_a_signal: fn(Case) -> Case = |case| Case::new(Op::PutSignal, case.mode, case.size);
    let as_a_put: fn(Case) -> Case = |case| Case::new(Op::TaggedPut, case.mode, case.size);
    for (name, op, mistake) in [
        ("fresh", "put --verify", one_byte_more),
        ("byte", "put", one_byte_more),
        ("signal", "put", with_a_signal),
        ("letter", "message", one_byte_more),
        ("handler", "message-handled", one_byte_more),
        ("kind", "tagged-get", as_a_put),
    ] {
        let address = local_address(name);
        let work = "--mode rate --sizes 63 --iterations 100 --json";
        let connector = start(&format!("{op} {work} --connect {address}"), TOKEN);
        let listener = thread::spawn(move || follow_mistaken(listen(&address)?, mistake));
        let outcome = connector.finish();
        outcome.assert_failed(1, "verification failed");
        assert_eq!(objects(&outcome)[0]["verified"], false);
        if name == "fresh" {
            outcome.assert_failed(
                1,
                "put of 63 bytes: rank 0, thread 0, iteration 0: offset 63 holds",
            );
        }
        listener.join().unwrap().unwrap();
    }
}

#[test]
fn a_notification_that_never_comes_fails_the_row() {
    let runs = [
        ("put --mode rate", Op::TaggedPut, "notifications"),
        ("put --mode rate", Op::PutSignalSlot, "notifications"),
        ("put --mode rate", Op::MessageHandled, "notifications"),
        ("put --mode rate --verify", Op::PutSignal, "signals"),
        ("add --mode latency", Op::PutSignalSlot, "transfers"),
        ("add --mode latency", Op::Put, "transfers"),
    ]
    .map(|(work, awaited, what)| {
        let address = local_address(&format!("lost-{awaited}-{what}"));
        let work = format!("{work} --sizes 8 --iterations 1 --json --connect {address}");
        let listener = thread::spawn(move || {
            let mut team = listen(&address)?;
            team.set_patience(Duration::from_secs(2));
            follow_mistaken(team, |case| Case::new(awaited, case.mode, case.size))
        });
        (start(&work, TOKEN), listener, what)
    });
    for (connector, listener, what) in runs {
        let outcome = connector.finish();
        outcome.assert_failed(1, &format!("0 of 1 {what} came"));
        assert_eq!(objects(&outcome)[0]["verified"], false);
        listener.join().unwrap().unwrap();
    }
}

#[test]
fn an_engine_error_keeps_the_running_row_as_a_failed_one() {
    let address = local_address("broken");
    let connector =
        start(&format!("put -b --sizes 8 --duration 1h --json --connect {address}"), TOKEN);
    // Its first put overruns the connector's region, so it ends the job in the middle of a trial.
    let too_large = |case: Case| Case::new(case.op, case.mode, 4 << 20);
    let listener = thread::spawn(move || follow_mistaken(listen(&address)?, too_large));
    let outcome = connector.finish();
    // The connector finds either the job ended or the region gone.
    outcome.assert_failed(1, "put of 8 bytes: rank 0 ");
    let [row] = &objects(&outcome)[..] else { panic!("not one row: {}", outcome.stderr) };
    assert!(
        row["verified"] == false && row["failure"].is_string() && row["ns_per_op"] == 0.0,
        "{row}"
    );
    listener.join().unwrap().unwrap_err();
}
