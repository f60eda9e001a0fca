//! Shares the allowed cores out among the ranks.

use anyhow::Context;
use rustix::thread::{CpuSet, sched_getaffinity};

/// The cores that this process may use, in ascending order.
pub fn allowed() -> anyhow::Result<Vec<usize>> {
    let mask = sched_getaffinity(None).context("cannot list the allowed cores; try --no-bind")?;
    Ok((0..CpuSet::MAX_CPU).filter(|&core| mask.is_set(core)).collect())
}

pub fn mask_of_rank(allowed: &[usize], rank: usize, ranks: usize) -> CpuSet {
    let mut mask = CpuSet::new();
    share(allowed, rank, ranks).iter().for_each(|&core| mask.set(core));
    mask
}

/// A contiguous block, or single cores in turn when there are too few.
pub fn share(cores: &[usize], rank: usize, ranks: usize) -> &[usize] {
    if ranks > cores.len() {
        std::slice::from_ref(&cores[rank % cores.len()])
    } else {
        &cores[rank * cores.len() / ranks..(rank + 1) * cores.len() / ranks]
    }
}

#[cfg(test)]
mod tests {
    use super::share;

    fn shares(cores: &[usize], ranks: usize) -> Vec<&[usize]> {
        (0..ranks).map(|rank| share(cores, rank, ranks)).collect()
    }

    #[test]
    fn blocks_cover_a_sparse_mask() {
        let cores = [2, 3, 8, 9, 10, 40, 41];
        assert_eq!(shares(&cores, 1), [&cores]);
        assert_eq!(shares(&cores, 3), [&[2, 3][..], &[8, 9], &[10, 40, 41]]);
    }

    #[test]
    fn surplus_ranks_take_single_cores_in_turn() {
        assert_eq!(shares(&[4, 6], 5), [[4], [6], [4], [6], [4]]);
    }
}
