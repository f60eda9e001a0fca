//! Lets tests read a queue pair's rings as the device does, whoever has written them.

use super::dv;
use crate::device::Queue;

/// Copies of the two rings, and the counts in the doorbell record.
pub(crate) struct RingImage {
    pub sends: Vec<u8>,
    pub receives: Vec<u8>,
    pub blocks_posted: u32,
    pub receives_posted: u32,
}

impl RingImage {
    pub(crate) fn of(queue: &Queue) -> Self {
        let (device, handle) = queue.queue_pair().raw();
        // SAFETY: the queue is borrowed, so its rings are live and nobody writes them.
        unsafe {
            let layout = device.mlx5().unwrap().library.queue_pair(handle).unwrap();
            let copy = |dv::Ring { start, count, stride }| {
                std::slice::from_raw_parts(start, (count * stride) as usize).to_vec()
            };
            let [receives_posted, blocks_posted] =
                layout.record.cast::<[u32; 2]>().read().map(u32::from_be);
            let (sends, receives) = (copy(layout.sends), copy(layout.receives));
            Self { sends, receives, blocks_posted, receives_posted }
        }
    }

    pub(crate) fn blocks(&self) -> usize {
        self.sends.len() / 64
    }

    /// The WQE that starts at this running count of blocks, as long as it says it is.
    pub(crate) fn wqe(&self, index: u32) -> Vec<u8> {
        let start = index as usize * 64 % self.sends.len();
        let segments = usize::from(self.sends[start + 7]);
        self.sends[start..].iter().chain(&self.sends).take(16 * segments).copied().collect()
    }
}
