//! Error CQEs, and those that a stopped queue pair leaves behind.

use std::sync::Arc;

use super::super::{Nic, Poller, QueueSpace, Role};
use super::rig::{Plan, Rig, SMALL, WANTS_CQE, wait_until};
use crate::Settings;
use crate::clock::SystemClock;
use crate::device::work::{Segment, status};
use crate::device::{Doorbell, Flags, Ibverbs, Local, ThreadDomain, Verb, Work};
use crate::memory::Readable;
use crate::wire::{Immediate, RemoteAddress};

/// Of `ibv_wc_status`.
const LOCAL_PROTECTION_ERROR: u32 = 4;
const INVALID_REQUEST: u32 = 9;

/// Between a request that succeeds and two that are flushed, as are three receives.
#[test]
fn a_failure_has_the_status_that_libmlx5_gives() {
    let rig = Rig::new();
    let (good, word) = (rig.write(0, &[1]), rig.memory.segment(8, 8));
    let wrong_lkey = Local::Registered(Segment { key: word.key ^ 0x4000_0000, ..word });
    let wrong_rkey = RemoteAddress { key: good.remote.key ^ 0x4000_0000, ..good.remote };
    let misaligned =
        Work { verb: Verb::FetchAdd(1), local: Local::Registered(word), remote: rig.at(4) };
    for (bad, cause) in [
        (Work { remote: wrong_rkey, ..good }, status::REMOTE_ACCESS_ERROR),
        (Work { local: wrong_lkey, ..good }, LOCAL_PROTECTION_ERROR),
        (misaligned, INVALID_REQUEST),
    ] {
        for is_direct in [false, true] {
            let mut loopback = rig.loopback(Plan { is_direct, ..rig.plan(SMALL) });
            loopback.queue.post_receives(3).unwrap();
            loopback.post(good, 1, WANTS_CQE, Doorbell::Later);
            for (number, work) in (2..).zip([bad, good, good]) {
                loopback.post(work, number, Flags::default(), Doorbell::Later);
            }
            loopback.ring();
            let mut polled = Vec::new();
            wait_until("seven completions", || {
                polled.extend(loopback.poll());
                polled.len() >= 7
            });
            let statuses = Vec::from_iter(polled.iter().map(|it| it.status));
            assert_eq!(statuses, [&[status::SUCCESS, cause][..], &[status::FLUSHED; 5]].concat());
            assert_eq!(loopback.queue.number_of(&polled[0]), 1);
            assert!(polled.iter().all(|it| it.owner() == loopback.queue.owner()));
        }
    }
}

/// CQEs name a queue pair only by its number, which the device may hand out again once it is destroyed.
#[test]
fn a_stopped_queue_pair_keeps_its_number_until_its_cqes_have_been_read() {
    let nic = Nic::open(&Ibverbs, &Settings::default(), None, &SystemClock).unwrap();
    // The queue pair holds it for as long as it exists.
    let domain = Arc::new(ThreadDomain::new(nic.device()).unwrap());
    let exists = || Arc::strong_count(&domain) > 1;
    let reserve = |entries| QueueSpace::default().reserve(&nic, entries, None);
    let near = nic.create(Role::Responder, Some(domain.clone()), reserve).unwrap();
    let (mut poller, itself) = (Poller::default(), near.endpoint.clone());
    poller.watch(&near.reservation);
    let mut queue = nic.connect(near, &itself).unwrap();
    let (owner, memory) = (queue.owner(), nic.pin_ring().unwrap());
    queue.post_receives(queue.room() as usize).unwrap();
    // With the sends' own CQEs, these are more than one poll takes.
    let notify = Work {
        verb: Verb::Notify(Immediate(0)),
        local: Local::Nothing,
        remote: memory.remote_address(),
    };
    (1..queue.room()).for_each(|_| queue.stage(notify));
    queue.stage(Work { verb: Verb::Write, local: Local::Inline([1][..].into()), ..notify });
    assert!(queue.ring());
    wait_until("the last write", || Readable::from(memory.bytes(0, 1)).to_vec() == [1]);

    let sent = queue.posted() as usize - 1;
    poller.release_later(Some(queue.stop()));
    let (mut received, mut polls) = (0, 0);
    while let count @ 1.. = poller.poll() {
        assert!(exists(), "its number is free while its completions are being read");
        assert!(poller.polled()[..count].iter().all(|it| it.owner() == owner));
        received += poller.polled()[..count].iter().filter(|it| it.is_receive()).count();
        polls += 1;
    }
    assert_eq!((received, polls), (sent, 2));
    assert!(!exists(), "it is never destroyed");
}
