//! Telling without a poll that completion queues are empty.

use super::rig::{Rig, SMALL, WANTS_CQE, wait_until};
use crate::device::{Doorbell, NextCqes};

#[test]
fn a_completion_on_any_of_the_queues_shows() {
    let (rig, mut next, mut loopbacks) = (Rig::new(), NextCqes::default(), Vec::new());
    assert!(next.are_unwritten(), "there are none");
    for _ in 0..3 {
        loopbacks.push(rig.loopback(rig.plan(SMALL)));
        next.add(&loopbacks.last().unwrap().completions);
        for loopback in &mut loopbacks {
            assert!(!next.are_unwritten(), "it has yet to be refreshed");
            next.refresh();
            let mut copy = NextCqes::default();
            copy.copy_from(&next);
            assert!(next.are_unwritten() && copy.are_unwritten());
            loopback.post(rig.write(0, &[1]), 1, WANTS_CQE, Doorbell::Now);
            wait_until("the completion", || !copy.are_unwritten());
            next.refresh();
            assert!(!next.are_unwritten(), "it has yet to be polled");
            loopback.finish(1, 0);
            next.forget();
        }
    }
}
