//! A register in plain memory: what is stored where, and when doorbells begin to end with a fence.

use std::ptr::NonNull;

use super::*;

#[repr(C, align(512))]
struct Aligned([u8; 2 * HALF]);

/// A register, and a send ring of eight blocks that each hold their place plus one.
struct Bench {
    register: Register,
    page: *mut Aligned,
    blocks: Box<Aligned>,
}

// SAFETY: the tests' threads take turns.
unsafe impl Sync for Bench {}

impl Bench {
    fn new(blueflame_size: usize, domain: Option<u64>) -> Self {
        let page = Box::into_raw(Box::new(Aligned([0; 2 * HALF])));
        // SAFETY: the page is freed only with the register.
        let register = unsafe { Register::new(page.cast(), blueflame_size as u32) };
        register.assign_to(domain);
        let blocks = Box::new(Aligned(std::array::from_fn(|byte| (byte / BLOCK) as u8 + 1)));
        Self { register, page, blocks }
    }

    /// Rings for a WQE, and returns the offset and the bytes of what was stored.
    fn ring(&self, index: u32, blocks: u32) -> (usize, Vec<u8>) {
        // SAFETY: the register only reads the ring.
        let ring = unsafe { SendRing::new(NonNull::from(&*self.blocks).cast(), 8, 0) };
        self.register.ring_with_copy(&ring, ring.wqe(ring.block(index), blocks));
        // SAFETY: the page is ours between doorbells.
        let page = unsafe { self.page.replace(Aligned([0; 2 * HALF])) }.0;
        let start = page.iter().position(|&byte| byte != 0).unwrap();
        (start, page.into_iter().filter(|&byte| byte != 0).collect())
    }

    fn ring_elsewhere(&self) -> (usize, Vec<u8>) {
        std::thread::scope(|scope| scope.spawn(|| self.ring(0, 1)).join().unwrap())
    }

    /// Only the thread that it names may leave out the closing fence.
    fn always_fences(&self) -> bool {
        matches!(self.register.thread.get(), SEVERAL | NO_BLUEFLAME)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and the register is not used again.
        drop(unsafe { Box::from_raw(self.page) });
    }
}

fn whole(blocks: &[u8]) -> Vec<u8> {
    blocks.iter().flat_map(|&block| [block; BLOCK]).collect()
}

#[test]
fn whole_wqes_go_to_alternate_halves() {
    let bench = Bench::new(HALF, Some(1));
    assert_eq!(bench.ring(0, 1), (0, whole(&[1])));
    assert_eq!(bench.ring(6, 4), (HALF, whole(&[7, 8, 1, 2])));
    assert_eq!(bench.ring(2, 5), (0, vec![3; 8]), "it is too long for a half");
    assert_eq!(bench.ring(u32::MAX, 2), (HALF, whole(&[8, 1])));
}

#[test]
fn blueflame_needs_a_domain_and_a_register_that_has_it() {
    for bench in [Bench::new(HALF, None), Bench::new(0, Some(1))] {
        assert_eq!(bench.ring(1, 2).1, [2; 8]);
        bench.register.share();
        assert_eq!(bench.ring_elsewhere().1, [1; 8]);
    }
}

#[test]
fn after_a_move_every_doorbell_ends_with_a_fence() {
    let bench = Bench::new(HALF, Some(1));
    bench.ring(0, 1);
    assert!(!bench.always_fences());
    assert_eq!(bench.ring_elsewhere(), (HALF, whole(&[1])));
    assert!(bench.always_fences());
    bench.register.assign_to(Some(1));
    assert_eq!(bench.ring(0, 1), (0, whole(&[1])));
    assert!(bench.always_fences(), "neither a new queue pair nor the first thread ends that");
    bench.register.assign_to(Some(2));
    assert_eq!(bench.ring(0, 1), (HALF, whole(&[1])));
    assert!(!bench.always_fences(), "a new domain starts afresh");
}

#[test]
fn a_shared_register_fences_from_the_start() {
    let bench = Bench::new(HALF, Some(1));
    bench.register.share();
    assert_eq!(bench.ring(0, 1), (0, whole(&[1])));
    assert!(bench.always_fences());
}
