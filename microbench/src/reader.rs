//! A handler that reads one case's messages.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use tagwire::{Inbox, Rank, Result, Target};

use crate::Layout;
use crate::letters::Letters;
use crate::payload::{Payload, Registered, Word};
use crate::transfer::Turn;

pub(crate) struct Reader {
    inbox: Inbox,
    tally: Arc<Tally>,
}

/// One thread at a time runs the handler, so it needs no atomic add.
#[derive(Default)]
struct Tally {
    count: AtomicU64,
    is_wrong: AtomicBool,
}

impl Reader {
    pub fn new(inbox: Inbox, target: Target, sender: Rank, layout: Layout) -> Result<Self> {
        let reader = Self { inbox, tally: Arc::default() };
        match layout.size == size_of::<u64>() {
            true => reader.install(target, Letters::sent_by(sender, Word::<false>, layout)),
            false => reader.install(target, Letters::sent_by(sender, Registered(layout), layout)),
        }
    }

    fn install(self, target: Target, letters: Letters<impl Payload>) -> Result<Self> {
        let tally = self.tally.clone();
        self.inbox.message_handler(target, move |_, event, bytes| {
            let number = tally.count.load(Relaxed);
            if !letters.is_right(Turn::in_burst(number), &event, bytes) {
                tally.is_wrong.store(true, Relaxed);
            }
            tally.count.store(number + 1, Relaxed);
        })?;
        Ok(self)
    }

    /// Drives the inbox until the trial's messages have been read.
    pub fn wait_for(&self, count: u64) -> Result<()> {
        const SPINS: u32 = 1024;
        let mut idle = 0;
        while self.tally.count.load(Relaxed) < count {
            idle = if self.inbox.progress()? > 0 { 0 } else { SPINS.min(idle + 1) };
            if idle == SPINS {
                std::thread::yield_now();
            }
        }
        Ok(())
    }

    /// Ends a trial. True if exactly `count` messages came, and all were right.
    pub fn has_read(&self, count: u64) -> bool {
        self.tally.count.swap(0, Relaxed) == count && !self.tally.is_wrong.load(Relaxed)
    }
}
