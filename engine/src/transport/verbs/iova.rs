//! The addresses by which a device knows registered memory.
//!
//! A driver may hand a freed key straight to the next registration, as mlx5 and hns do, and the
//! system does the same with a freed address. So each registration gets a range of iovas that no
//! earlier one had, and the device refuses a stale handle as out of range. Keys hold only within a
//! protection domain, so each domain counts for itself.
//!
//! Local segments go by the iova too, so no provider may take one for a pointer. Those that do,
//! for a reply or a message that arrives inside its completion, never get the chance: receives
//! have no buffer, and mlx5 scatters a reply only on a queue pair that signals every request or
//! was created with `MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE`.

use std::ops::Range;
use std::sync::Mutex;

use crate::process::lock;

/// Above every virtual address, so that taking one for the other fails at once.
const SPACE: Range<u64> = 1 << 57..1 << 63;

/// An iova equals its address modulo this, the largest page of a device. Less would not only cost
/// large pages: mlx4 chooses the page by the address, and finds the offset in it by the iova.
const LARGEST_PAGE: u64 = 1 << 31;

/// Holds the first iova that has not been given out.
pub(super) struct Iovas(Mutex<u64>);

impl Iovas {
    pub(super) fn new() -> Self {
        Self(Mutex::new(SPACE.start))
    }

    /// Starts over when the space is used up, which takes about 2³² registrations.
    pub(super) fn take(&self, address: u64, length: usize) -> u64 {
        let first_from = |free: u64| free + address.wrapping_sub(free) % LARGEST_PAGE;
        let mut free = lock(&self.0);
        if first_from(*free).saturating_add(length as u64) > SPACE.end {
            *free = SPACE.start;
        }
        let iova = first_from(*free);
        *free = iova + length as u64;
        iova
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_never_overlap_and_keep_the_offset_in_any_page() {
        let (iovas, mut random) = (Iovas::new(), fastrand::Rng::with_seed(1));
        let addresses = [0x7f12_3456_7008, 0x7f12_3456_8008, (1 << 56) - 4096];
        let mut end = SPACE.start;
        for _ in 0..100_000 {
            let (address, bits) = (addresses[random.usize(..3)], random.u32(1..40));
            let length = random.usize(1..1 << bits);
            let iova = iovas.take(address, length);
            assert!((end..end + LARGEST_PAGE).contains(&iova));
            assert_eq!(iova % LARGEST_PAGE, address % LARGEST_PAGE);
            end = iova + length as u64;
        }
    }

    #[test]
    fn the_space_starts_over_at_its_end() {
        let iovas = Iovas(Mutex::new(SPACE.end - LARGEST_PAGE));
        assert_eq!(iovas.take(4096, 8), SPACE.end - LARGEST_PAGE + 4096);
        assert_eq!(iovas.take(4096, 8), SPACE.start + 4096);
    }
}
