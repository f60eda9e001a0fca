//! What one thread of a rank keeps for the whole run.

use tagwire::{Context, Counter, Engine, Inbox, Queue, Rank, Result, Target, Wakeup};

use crate::work::Window;
use crate::{BURST, Shape};

/// The queue that tags and messages go to.
pub(crate) const ARRIVALS: Target = 0;
/// The counter that slot signals go to.
pub(crate) const SLOT: Target = 1;

pub(crate) struct Lane {
    pub thread: usize,
    /// Whether it starts each round of a ping-pong.
    pub serves: bool,
    /// The core that its thread is pinned to.
    pub core: Option<usize>,
    pub window: Window,
    pub context: Context,
    pub inbox: Inbox,
    pub arrivals: Queue,
    pub slot: Counter,
    /// The watchdog ends its waits for arrivals with this.
    pub wakeup: Wakeup,
}

impl Lane {
    pub fn new(engine: &Engine, shape: Shape, thread: usize, serves: bool) -> Result<Self> {
        let (mut context, inbox) = (engine.context_for(thread)?, engine.inbox(thread)?);
        let depth = shape.depth.unwrap_or(BURST);
        Ok(Self {
            thread,
            serves,
            core: None,
            window: Window::new(&mut context, shape.completion, depth)?,
            context,
            arrivals: inbox.queue(ARRIVALS, 4 * depth.max(BURST))?,
            slot: inbox.counter(SLOT)?,
            inbox,
            wakeup: Wakeup::new(),
        })
    }

    /// Connects to the inboxes of these ranks, and waits until they have connected to this one.
    pub fn greet(&mut self, ranks: &[Rank]) -> Result<()> {
        ranks.iter().try_for_each(|&rank| self.context.send(rank, SLOT, &[]))?;
        self.context.flush()?;
        self.slot.wait(ranks.len() as u64, &mut self.context).map(drop)
    }
}
