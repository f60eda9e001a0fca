//! Two nodes whose addresses or MTUs differ, or whose link is bad.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use tagwire::{Engine, Error, Rank, Settings, Signal};

use super::departures::DEATH_IS_KNOWN_WITHIN;
use crate::case::{Case, Need};
use crate::guest;
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::pattern::random;
use crate::run::Run;
use crate::traffic::all_to_all;

pub fn cases() -> Vec<Vec<Case>> {
    let in_guests = |case: Case| case.needs(Need::TwoNodes).needs(Need::Guest);
    let pair = |case: Case| in_guests(case).ranks(2).once();
    vec![
        pair(Case::new(gid_tables_differ)),
        pair(Case::new(a_gid_of_the_other_family)),
        pair(Case::new(a_gid_in_another_subnet)),
        pair(Case::new(a_gid_that_never_answers)),
        pair(Case::new(the_smaller_mtu_connects_first)),
        pair(Case::new(the_larger_mtu_connects_first)),
        in_guests(Case::new(all_to_all_on_a_bad_link)).slow().under(&["nic_atomics=auto"]),
        in_guests(Case::new(adds_on_a_bad_link)).slow().under(&["nic_atomics=true"]),
    ]
}

/// The address that `scripts/soft-roce` gives a node.
fn home(node: Rank) -> String {
    format!("192.0.2.{}", node + 1)
}

/// An address in a second subnet on the same wire.
fn spare(node: Rank) -> String {
    format!("198.51.100.{}", node + 1)
}

/// Returns its GID index.
fn add_address(address: &str) -> Outcome<u8> {
    let command = |verb| format!("ip address {verb} {address}/24 dev eth0");
    guest::change(&command("add"), &command("del"))?;
    gid_index(address)
}

/// Waits, since the kernel fills the table a little after an address is added.
fn gid_index(address: &str) -> Outcome<u8> {
    let address: IpAddr = address.parse()?;
    loop {
        let gids = &tagwire::devices()?[0].ports[0].gids;
        match gids.iter().find(|gid| gid.address.to_canonical() == address) {
            Some(gid) => return Ok(gid.index),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
}

/// On node 1, addresses that node 0 cannot reach come first in the table.
fn gid_tables_differ(run: &Run) -> Outcome {
    let home = home(run.rank());
    if run.rank() == 1 {
        let flush = "ip -4 address flush dev eth0";
        let add = |address: &str| format!("ip address add {address}/24 dev eth0");
        let (extra, usual) = ([add(&spare(1)), add("203.0.113.2")].join("; "), add(&home));
        guest::change(&format!("{flush}; {extra}; {usual}"), &format!("{flush}; {usual}"))?;
    }
    let index = gid_index(&home)?;
    let mut job = Job::start(run)?;
    assert_eq!(job.engine.nic().ok_or("no device")?.gid.index, index);
    let indices = job.gather(index.into())?;
    assert!(indices[0] < indices[1], "the tables do not differ: {indices:?}");
    all_to_all(&mut job, &[8, 5000])
}

/// Node 1 is told to use its link-local IPv6 address.
fn a_gid_of_the_other_family(run: &Run) -> Outcome {
    let gids = [home(0), "fe80::5054:ff:fe00:2".into()];
    fail_to_connect(gid_index(&gids[run.rank()])?, gids)
}

/// Neither node answers ARP from outside its subnet, so the queue pairs cannot be connected.
fn a_gid_in_another_subnet(run: &Run) -> Outcome {
    let ignore = |level| format!("echo {level} >/proc/sys/net/ipv4/conf/eth0/arp_ignore");
    guest::change(&ignore(2), &ignore(0))?;
    let index = if run.rank() == 1 { add_address(&spare(1))? } else { gid_index(&home(0))? };
    fail_to_connect(index, [home(0), spare(1)])
}

/// The queue pairs connect, but their packets go to a hardware address that neither node has.
fn a_gid_that_never_answers(run: &Run) -> Outcome {
    let (index, far) = (add_address(&spare(run.rank()))?, spare(1 - run.rank()));
    guest::change(
        &format!("ip neighbour replace {far} lladdr 52:54:00:00:00:99 dev eth0"),
        &format!("ip neighbour del {far} dev eth0"),
    )?;
    fail_to_connect(index, [spare(0), spare(1)])
}

fn fail_to_connect(gid_index: u8, gids: [String; 2]) -> Outcome {
    let mut settings = Settings::from_env()?;
    settings.gid_index = Some(gid_index);
    let mut job = Job::of(Engine::start_with(settings)?)?;
    let (peer, started) = (1 - job.rank, Instant::now());
    assert_fails!(
        job.context.connect(peer),
        Error::ConnectionFailed { rank, reason } if *rank == peer
            && reason.contains("rxe0")
            && gids.iter().all(|gid| reason.contains(gid)),
    );
    assert!(started.elapsed() < DEATH_IS_KNOWN_WITHIN, "told after {:?}", started.elapsed());
    // A start is a barrier that does without this route, and keeps us here until both have failed.
    Engine::start()?;
    Ok(())
}

fn the_smaller_mtu_connects_first(run: &Run) -> Outcome {
    mtus_differ(run, 0)
}

fn the_larger_mtu_connects_first(run: &Run) -> Outcome {
    mtus_differ(run, 1)
}

/// Rank 0 connects first. The node of rank `narrow` has an Ethernet MTU of 1500, the other 9000.
fn mtus_differ(run: &Run, narrow: Rank) -> Outcome {
    const SMALLER: usize = 1024;
    const LENGTHS: [usize; 8] = [1023, 1024, 1025, 2048, 2049, 4096, 4097, 200_000];
    if run.rank() == narrow {
        guest::change("ip link set eth0 mtu 1500", "ip link set eth0 mtu 9000")?;
    }
    let mut job = Job::start(run)?;
    let offered = job.engine.nic().ok_or("no device")?.mtu;
    assert_eq!(offered, if job.rank == narrow { SMALLER } else { 4096 });
    if job.rank == 0 {
        job.context.connect(1)?;
    }
    job.barrier()?;
    let sent = || -> Outcome<usize> {
        Ok(std::fs::read_to_string("/sys/class/net/eth0/statistics/tx_packets")?.trim().parse()?)
    };
    let before = sent()?;
    all_to_all(&mut job, &LENGTHS)?;
    // Two puts of each length, and the replies to the other's get.
    let (packets, bytes) = (sent()? - before, 4 * LENGTHS.iter().sum::<usize>());
    assert!(packets >= bytes / SMALLER, "{bytes} bytes went in {packets} packets");
    Ok(())
}

/// Runs `work` with packets lost, duplicated and reordered both ways, and checks that it met some.
fn on_a_bad_link(run: &Run, work: impl FnOnce(&mut Job) -> Outcome) -> Outcome {
    let faults = || -> Outcome<[u64; 2]> {
        let count = guest::device_counter;
        Ok([count("out_of_seq_request")?, count("duplicate_request")?])
    };
    let before = faults()?;
    if run.is_first_on_node() {
        // Resending would overflow the usual limit, and lose far more than was asked for.
        guest::impair_link("limit 100000 loss 2% duplicate 2% delay 1ms reorder 2%")?;
    }
    work(&mut Job::start(run)?)?;
    let after = faults()?;
    assert!(before.iter().zip(after).all(|(&before, after)| after > before), "nothing went wrong");
    Ok(())
}

fn all_to_all_on_a_bad_link(run: &Run) -> Outcome {
    let length = |round| [0, 8, 300, 4097, 20_000][random(round) as usize % 5];
    let lengths: Vec<_> = (0..run.count("rounds", 40, 600)).map(length).collect();
    on_a_bad_link(run, |job| all_to_all(job, &lengths))
}

/// An add that the device sends again must not count again.
fn adds_on_a_bad_link(run: &Run) -> Outcome {
    let count = run.count("adds from each rank", 150, 3000);
    on_a_bad_link(run, |job| {
        assert!(job.engine.uses_nic_atomics());
        let (region, remotes) = job.expose(Memory::Allocated, 16)?;
        let far = &remotes[job.rank ^ 2];
        for _ in 0..count {
            job.context.put_signal(far.at(8), &[1; 8], Signal::add(far.at(0), 1))?;
        }
        job.settle()?;
        assert_eq!(region.load(0)?, count as u64);
        Ok(())
    })
}
