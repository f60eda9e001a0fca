//! Waking the send queues of a software device.
//!
//! Soft-RoCE's sender finds that it must wait, for acknowledgements or for buffers, and only then
//! asks to be woken. If the wait ends in between, it sleeps until the next doorbell. No packet is
//! outstanding then, so nothing is resent and nothing fails.

use std::collections::VecDeque;
use std::os::fd::RawFd;

use super::sys;

/// Each costs a system call, also in an idle engine.
const MOST_AT_ONCE: usize = 64;

/// The kernel's handles of connected queue pairs, in the order of their turns.
#[derive(Default)]
pub(super) struct Nudges(VecDeque<u32>);

impl Nudges {
    pub(super) fn add(&mut self, handle: u32) {
        self.0.push_back(handle);
    }

    pub(super) fn remove(&mut self, handle: u32) {
        self.0.retain(|&listed| listed != handle);
    }

    pub(super) fn take_turns(&mut self, mut nudge: impl FnMut(u32)) {
        let count = self.0.len().min(MOST_AT_ONCE);
        self.0.range(..count).for_each(|&handle| nudge(handle));
        self.0.rotate_left(count);
    }
}

/// The kernel's `ib_uverbs_cmd_hdr`, then its `ib_uverbs_post_send`.
#[repr(C)]
struct PostSend {
    command: u32,
    words_in: u16,
    words_out: u16,
    response: u64,
    queue_pair: u32,
    requests: u32,
    segments: u32,
    request_size: u32,
}

/// Writes the provider's own doorbell, which `ibv_post_send` does only with a request. This takes
/// no send slot and touches no queue in user space, so any thread may do it.
pub(super) fn ring_doorbell(commands: RawFd, queue_pair: u32) {
    const POST_SEND: u32 = 28;
    let mut refused = 0_u32;
    let post = PostSend {
        command: POST_SEND,
        words_in: (size_of::<PostSend>() / 4) as u16,
        words_out: 1,
        response: &raw mut refused as u64,
        queue_pair,
        requests: 0,
        segments: 0,
        request_size: size_of::<sys::ibv_send_wr>() as u32,
    };
    // SAFETY: the kernel reads `post` and writes `refused`. If it fails, so do the owner's posts.
    unsafe { libc::write(commands, (&raw const post).cast(), size_of::<PostSend>()) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_queue_pair_gets_a_turn() {
        let mut nudges = Nudges::default();
        let count = 2 * MOST_AT_ONCE as u32;
        (0..=count).for_each(|handle| nudges.add(handle));
        nudges.remove(0);
        let mut nudged = Vec::new();
        (0..3).for_each(|_| nudges.take_turns(|handle| nudged.push(handle)));
        assert!(nudged.into_iter().eq((1..=count).chain(1..=count / 2)));
    }
}
