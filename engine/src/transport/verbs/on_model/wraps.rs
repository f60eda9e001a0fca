//! Every index goes past its end.

use super::rig::{Outcome, Rig, SMALL, random_bytes};
use crate::device::{Doorbell, Flags, Shape, Verb, Work};
use crate::wire::Immediate;

/// The 16-bit counts of blocks and of receives, the requests' 32-bit numbers, and all three rings many
/// times. The device reports a completion queue that overruns, as one would whose record stood still.
#[test]
fn a_long_stream_arrives_whole() {
    const PLACE: usize = 256;
    let (rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(1));
    let shape = Shape { sends: 1024, receives: 1024, ..SMALL };
    let mut loopback = rig.loopback(rig.plan(shape));
    let source = random_bytes(&mut random, shape.sends + shape.inline);
    let (mut number, mut sent) = (u32::MAX - 30_000, 0);
    while sent < (1 << 16) + 2000 {
        let count = random.usize(1..=shape.sends);
        let lengths = Vec::from_iter((0..count).map(|_| random.usize(1..=shape.inline)));
        let mut received = Vec::new();
        loopback.queue.post_receives(count).unwrap();
        for (place, &length) in lengths.iter().enumerate() {
            number = number.wrapping_add(1);
            let write = rig.write(place * PLACE, &source[place..][..length]);
            let wants_cqe = place + 1 == count || random.u8(..8) == 0;
            let doorbell = if random.u8(..) == 0 { Doorbell::Now } else { Doorbell::Later };
            let work = Work { verb: Verb::Notify(Immediate(number)), ..write };
            loopback.post(work, number, Flags { wants_cqe, is_fenced: false }, doorbell);
            received.push((number, length as u32));
        }
        assert!(loopback.finish(number, count) == Outcome { retired: Some(number), received });
        for (place, length) in lengths.into_iter().enumerate() {
            assert_eq!(rig.read(place * PLACE, length), source[place..][..length]);
        }
        assert!(loopback.poll().is_empty(), "an entry of an earlier lap came again");
        sent += count;
    }
}
