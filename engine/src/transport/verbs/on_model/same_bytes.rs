//! Our WQEs are those of libmlx5, and for what it cannot post, those of UCX.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::rig::{Loopback, Plan, Rig, SMALL, WANTS_CQE, random_bytes};
use crate::device::mlx5::RingImage;
use crate::device::work::Segment;
use crate::device::{Doorbell, Flags, Local, Masked, Shape, Verb, Work};
use crate::wire::{Immediate, Width};

/// The same work goes to libmlx5's queue and to ours.
struct Twins<'a> {
    queues: [Loopback; 2],
    number: u32,
    limit: usize,
    random: Rng,
    rig: &'a Rig,
    /// The blocks that have been compared, and whether a WQE among them went round its ring's end.
    compared: u32,
    has_wrapped: bool,
    /// The opcode and flags of each.
    kinds: BTreeSet<(u8, u8)>,
}

impl<'a> Twins<'a> {
    fn new(rig: &'a Rig, shape: Shape, seed: u64) -> Self {
        let (plan, limit) = (|is_direct| Plan { is_direct, ..rig.plan(shape) }, shape.inline);
        let queues = [false, true].map(|is_direct| rig.loopback(plan(is_direct)));
        assert!(queues.iter().all(|it| it.queue.queue_pair().shape.inline == limit));
        let (random, kinds) = (Rng::with_seed(seed), BTreeSet::new());
        Self { queues, number: 0, limit, random, rig, compared: 0, has_wrapped: false, kinds }
    }

    fn post(&mut self, work: Work<'_>, flags: Flags, doorbell: Doorbell) {
        self.number += 1;
        self.queues.iter_mut().for_each(|it| it.post(work, self.number, flags, doorbell));
    }

    fn any_work<'b>(&mut self, bytes: &'b [u8]) -> Work<'b> {
        let random = &mut self.random;
        let verb = match random.u8(..7) {
            0 | 1 => Verb::Write,
            2 | 3 => Verb::Notify(Immediate(random.u32(..))),
            4 => Verb::Read,
            5 => Verb::FetchAdd(random.u64(..)),
            _ => Verb::CompareSwap { expected: random.u64(..), new: random.u64(..) },
        };
        let segment = self.rig.memory.segment(8 * random.usize(..4096), random.usize(1..3000));
        let local = match (verb, random.u8(..6)) {
            (Verb::FetchAdd(_) | Verb::CompareSwap { .. }, _) => {
                Local::Registered(Segment { length: 8, ..segment })
            }
            (_, 0) => Local::Nothing,
            (Verb::Write | Verb::Notify(_), 2..) if !bytes.is_empty() => {
                Local::Inline(bytes.into())
            }
            _ => Local::Registered(segment),
        };
        Work { verb, local, remote: self.rig.at(8 * random.usize(..100_000)) }
    }

    /// Posts a request that may be merged with more bytes, or take the place of another. Returns
    /// whether it needs a receive.
    fn post_any(&mut self, is_last: bool) -> bool {
        if self.random.u8(..6) == 0 {
            let bytes = random_bytes(&mut self.random, self.limit);
            let retracted = self.any_work(&bytes);
            self.post(retracted, Flags::default(), Doorbell::Later);
            self.queues.iter_mut().for_each(|it| it.queue.retract());
            self.number -= 1;
        }
        let length = self.random.usize(..=self.limit);
        let bytes = random_bytes(&mut self.random, length);
        let work = self.any_work(&bytes);
        let flags =
            Flags { wants_cqe: is_last || self.random.bool(), is_fenced: self.random.bool() };
        let doorbells = [Doorbell::Now, Doorbell::Later, Doorbell::WithNext];
        let doorbell = doorbells[self.random.usize(..3 - usize::from(is_last))];
        self.post(work, flags, doorbell);
        if doorbell == Doorbell::Later && matches!(work.local, Local::Inline(_)) {
            self.merge_after(length);
        }
        matches!(work.verb, Verb::Notify(_))
    }

    fn merge_after(&mut self, mut length: usize) {
        while length < self.limit && self.random.bool() {
            let added = self.random.usize(1..=self.limit - length);
            let bytes = random_bytes(&mut self.random, added);
            self.queues.iter_mut().for_each(|it| it.queue.append(length, bytes[..].into()));
            length += added;
        }
    }

    /// Lets both run what has been posted, and compares their WQEs and their completions.
    fn compare(&mut self, receives: usize) {
        let [expected, found] = self.queues.each_mut().map(|it| {
            it.queue.post_receives(receives).unwrap();
            (it.finish(self.number, receives), RingImage::of(&it.queue))
        });
        let counts = |image: &RingImage| (image.blocks_posted, image.receives_posted);
        assert_eq!((found.0, counts(&found.1)), (expected.0, counts(&expected.1)));
        while self.compared != expected.1.blocks_posted {
            let wqe = significant(found.1.wqe(self.compared), &self.queues[1]);
            let expected = significant(expected.1.wqe(self.compared), &self.queues[0]);
            assert_eq!(wqe, expected, "block {} with a limit of {}", self.compared, self.limit);
            let ring = found.1.sends.len();
            self.has_wrapped |= self.compared as usize * 64 % ring + wqe.len() > ring;
            self.kinds.insert((wqe[3], wqe[11]));
            self.compared += wqe.len().div_ceil(64) as u32;
        }
    }
}

/// Without the queue pair's number, and without the bytes that libmlx5 leaves as it finds them.
fn significant(mut wqe: Vec<u8>, of: &Loopback) -> Vec<u8> {
    const FETCH_ADD: u8 = 0x12;
    assert_eq!(wqe[4..7], of.queue.queue_pair().number.to_be_bytes()[1..]);
    wqe[4..7].fill(0);
    match wqe[..] {
        // A compare-swap's second operand.
        [_, _, _, FETCH_ADD, ..] => wqe[40..48].fill(0),
        // The padding behind inline bytes.
        [_, _, _, 0x08 | 0x09, ..] if wqe.get(32) == Some(&0x80) => {
            let length = usize::from(u16::from_be_bytes([wqe[34], wqe[35]]));
            wqe[36 + length..].fill(0);
        }
        _ => {}
    }
    wqe
}

#[test]
fn any_requests_are_encoded_as_by_libmlx5() {
    let rig = Rig::new();
    for (seed, limit) in (1..).zip([0, 28, 92, 220, 500]) {
        let mut twins = Twins::new(&rig, Shape { inline: limit, ..SMALL }, seed);
        for _ in 0..60 {
            let count = twins.random.usize(1..SMALL.sends);
            let receives = (1..=count).filter(|&nth| twins.post_any(nth == count)).count();
            twins.compare(receives);
        }
        assert_eq!(twins.kinds.len(), 5 * 4, "each opcode with each pair of flags");
        assert!(twins.has_wrapped || limit < 220, "no WQE wrapped with a limit of {limit}");
    }
}

/// Each at the last few blocks of the ring, so that it is cut at each of its boundaries.
#[test]
fn each_inline_length_wraps_as_with_libmlx5() {
    let rig = Rig::new();
    let shape = Shape { sends: 4, ..SMALL };
    let mut twins = Twins::new(&rig, shape, 0);
    let blocks_of = |length: usize| (36 + length).div_ceil(64);
    let (ring, mut next) = (RingImage::of(&twins.queues[1].queue).blocks(), 0usize);
    for length in 1..=shape.inline {
        for left in 1..blocks_of(length).max(2) {
            let mut lengths = Vec::new();
            while length > 28 && !(next + left).is_multiple_of(ring) {
                let filler = (ring - (next + left) % ring).min(4);
                lengths.push(64 * filler - 36);
                next += filler;
            }
            next += blocks_of(length);
            lengths.push(length);
            for lengths in lengths.chunks(shape.sends) {
                for &length in lengths {
                    let bytes = random_bytes(&mut twins.random, length);
                    twins.post(rig.write(0, &bytes), WANTS_CQE, Doorbell::Later);
                }
                twins.compare(0);
            }
        }
    }
    assert!(twins.has_wrapped);
}

#[test]
fn receives_are_those_of_libmlx5() {
    let rig = Rig::new();
    let [expected, found] = Twins::new(&rig, SMALL, 0).queues.map(|mut it| {
        it.queue.post_receives(SMALL.receives).unwrap();
        let image = RingImage::of(&it.queue);
        (image.receives, image.receives_posted)
    });
    assert_eq!(found, expected);
}

/// The reference is UCX's `uct_rc_mlx5_txqp_dptr_post`, with the segments of its `ib_mlx5.h`.
#[test]
fn masked_atomics_are_encoded_as_by_ucx() {
    let [a, b, c, d] = [
        0x0102_0304_0506_0708,
        0x1112_1314_1516_1718,
        0x2122_2324_2526_2728,
        0x3132_3334_3536_3738,
    ];
    let add = Masked::FetchAdd { value: a, boundaries: b };
    let swap = Masked::CompareSwap { new: a, expected: b, replaced: c, compared: d };
    let wide = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|it| it.to_be_bytes()));
    let narrow = |words: [u64; 4]| words.map(|it| (it as u32).to_be_bytes()).concat();
    // With the modifier, the opcode and the operands.
    let atomics = [
        (add, Width::Narrow, 0x08, 0x15, narrow([a, b, 0, 0])),
        (add, Width::Wide, 0x09, 0x15, wide(&[a, b])),
        (swap, Width::Narrow, 0x08, 0x14, narrow([a, b, c, d])),
        (swap, Width::Wide, 0x09, 0x14, wide(&[a, b, c, d])),
    ];
    let rig = Rig::new();
    let (mut loopback, mut index) =
        (rig.loopback(rig.plan(Shape { sends: 4, inline: 0, ..SMALL })), 0u16);
    let [_, queue_pair @ ..] = loopback.queue.queue_pair().number.to_be_bytes();
    // A round takes five blocks, so each comes to each place in the ring.
    let requests = atomics.len() * RingImage::of(&loopback.queue).blocks();
    for (number, (masked, width, modifier, opcode, operands)) in
        (1..).zip(atomics.iter().cycle()).take(requests)
    {
        let (result, remote) = (rig.memory.segment(64, *width as usize), rig.at(4096));
        let work =
            Work { verb: Verb::Masked(*masked, *width), local: Local::Registered(result), remote };
        loopback.run(work, number);
        let expected = [
            &[*modifier][..],
            &index.to_be_bytes(),
            &[*opcode],
            &queue_pair,
            &[3 + operands.len() as u8 / 16],
            &[0, 0, 0, 0x08, 0, 0, 0, 0],
            &remote.address.to_be_bytes(),
            &remote.key.to_be_bytes(),
            &[0; 4],
            operands,
            &result.length.to_be_bytes(),
            &result.key.to_be_bytes(),
            &result.address.to_be_bytes(),
        ]
        .concat();
        assert_eq!(RingImage::of(&loopback.queue).wqe(index.into()), expected, "block {index}");
        index += expected.len().div_ceil(64) as u16;
    }
}
