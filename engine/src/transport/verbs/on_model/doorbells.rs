//! Doorbells from several queues and threads, and requests for events. With traps, the model checks each store.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};

use super::rig::{Loopback, PATIENCE, Plan, Rig, SMALL, WANTS_CQE};
use crate::device::{Channel, Doorbell, Flags, Shape};
use crate::process;

const PLACE: usize = 512;
/// Up to WQEs that are too long for BlueFlame.
const SHAPE: Shape = Shape { inline: 400, ..SMALL };

/// Writes of one to five blocks and more: alone, staged alone, and in a batch.
fn write_and_check(rig: &Rig, loopback: &mut Loopback, place: usize, round: u8) {
    for length in [1, 28, 29, 100, 220, 221, SHAPE.inline] {
        let bytes = vec![round ^ length as u8; length];
        let (work, unflagged) = (rig.write(place * PLACE, &bytes), Flags::default());
        loopback.post(work, 1, unflagged, Doorbell::Now);
        loopback.post(work, 2, unflagged, Doorbell::Later);
        loopback.ring();
        loopback.post(work, 3, unflagged, Doorbell::Later);
        loopback.post(work, 4, WANTS_CQE, Doorbell::Later);
        loopback.finish(4, 0);
        assert_eq!(rig.read(place * PLACE, length), bytes);
    }
}

#[test]
fn queues_take_turns_at_their_domains_register() {
    let rig = Rig::new();
    let plan = rig.plan(SHAPE);
    let mut lasting = rig.loopback(plan.clone());
    for round in 0..4 {
        write_and_check(&rig, &mut lasting, 0, round);
        // An odd number of doorbells, so the next queue must begin with the other half.
        rig.loopback(plan.clone()).run(rig.write(PLACE, &[round]), 1);
        assert_eq!(rig.read(PLACE, 1), [round]);
    }
}

#[test]
fn a_queue_moves_between_threads_or_is_shared() {
    let rig = Rig::new();
    for is_shared in [false, true] {
        let mut loopback = rig.loopback(rig.plan(SHAPE));
        if is_shared {
            loopback.queue.share();
        }
        for round in [0, 2] {
            write_and_check(&rig, &mut loopback, 0, round);
            thread::scope(|scope| {
                scope.spawn(|| write_and_check(&rig, &mut loopback, 0, round + 1));
            });
        }
    }
}

#[test]
fn queues_without_a_domain_ring_from_several_threads_at_once() {
    let rig = &Rig::new();
    thread::scope(|scope| {
        for place in 0..3 {
            let mut loopback = rig.loopback(Plan { domain: None, ..rig.plan(SHAPE) });
            scope.spawn(move || write_and_check(rig, &mut loopback, place, place as u8));
        }
    });
}

/// More often than the sequence number of an arming has values.
#[test]
fn each_arming_brings_one_event_at_the_next_completion() {
    let rig = Rig::new();
    let channel = Arc::new(Channel::new(rig.nic.device()).unwrap());
    let mut loopback = rig.loopback(Plan { channel: Some(channel.clone()), ..rig.plan(SMALL) });
    let has_event_within = |time| {
        let mut events = [PollFd::from_borrowed_fd(channel.descriptor().unwrap(), PollFlags::IN)];
        process::poll(&mut events, time);
        !events[0].revents().is_empty()
    };
    for round in 0..6 {
        loopback.run(rig.write(0, &[round]), 1);
        loopback.completions.arm();
        assert!(!has_event_within(Duration::from_millis(20)), "round {round}: an event too soon");
        loopback.run(rig.write(0, &[round]), 2);
        assert!(has_event_within(PATIENCE), "round {round}: no event");
        channel.clear();
    }
}
