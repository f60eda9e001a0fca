//! What one thread does in one trial. The timed loops are in `rate`, `window` and `latency`.

mod atomics;
mod chores;
mod expected;
mod latency;
mod lockstep;
mod pace;
mod payload;
mod rate;
mod reader;
mod receiver;
mod sender;
mod transfer;
mod window;

use tagwire::{Engine, Remote, Result, Target};

pub(crate) use pace::{Pace, Sampling};
pub(crate) use receiver::Receiver;
pub(crate) use window::Window;

use crate::Case;
use crate::case::Kind;
use crate::memory::{Arena, Epoch, Findings};
use crate::team::{Lane, Part, Patience};
use payload::Ends;

/// A thread's memory for one peer, and that peer's.
pub(crate) struct Link {
    pub arena: Arena,
    pub remote: Remote,
}

/// What one thread holds for one case.
pub(crate) struct Station {
    pub case: Case,
    pub part: Part,
    /// A sender has one, and the target one for each sender.
    pub links: Vec<Link>,
    pub receiver: Receiver,
    /// Where this thread's tags and messages go.
    pub target: Target,
    pub epoch: Epoch,
}

/// One thread's share of a trial.
pub(crate) struct Work<'a> {
    pub engine: &'a Engine,
    pub lane: &'a mut Lane,
    pub station: &'a mut Station,
    pub findings: &'a mut Findings,
    pub patience: &'a mut Patience,
}

impl Link {
    fn ends(&self, target: Target) -> Ends<'_> {
        let Self { arena, remote } = self;
        Ends { local: &arena.region, plain: &arena.plain, remote, rank: arena.rank, target }
    }
}

impl Station {
    /// Removes every trace of the last trial.
    pub fn reset(&mut self, lane: &Lane) -> Result<()> {
        self.epoch.trial += 1;
        self.receiver.reset(lane);
        self.links.iter_mut().try_for_each(|link| link.arena.reset())
    }

    /// Checks what a trial has left, once every rank has flushed.
    pub fn check(&mut self, lane: &mut Lane, iterations: u64, found: &mut Findings) -> Result<()> {
        self.receiver.check(lane, iterations, found)?;
        self.links.iter().try_for_each(|link| link.arena.check_trial(iterations, found))
    }
}

impl Work<'_> {
    /// A loss ends it early, as a finding.
    pub fn run(&mut self, pace: &mut Pace) -> Result<()> {
        let outcome = self.run_loops(pace);
        match &self.patience.loss {
            Some(loss) => self.findings.note(loss),
            None => outcome?,
        }
        self.lane.context.flush()
    }

    fn run_loops(&mut self, pace: &mut Pace) -> Result<()> {
        let Station { case, part, .. } = *self.station;
        if case.shape.verify {
            pace.run(&mut |numbers| self.in_lockstep(numbers))?;
        } else if case.is_ping_pong() {
            self.ping_pong(pace)?;
        } else {
            match case.op.kind() {
                _ if !part.sends => {}
                Kind::Chore => self.chore(pace)?,
                _ => self.send(pace)?,
            }
            self.station.receiver.take(
                self.lane,
                pace.numbers.end,
                self.patience,
                self.findings,
            )?;
        }
        Ok(())
    }
}

/// Calls `poll`, which says how much it did, until `is_done`.
#[inline(always)]
fn poll_until(is_done: impl Fn() -> bool, mut poll: impl FnMut() -> Result<usize>) -> Result<()> {
    const SPINS: u32 = 1024;
    let mut idle = 0;
    while !is_done() {
        idle = if poll()? > 0 { 0 } else { SPINS.min(idle + 1) };
        if idle == SPINS {
            std::thread::yield_now();
        }
    }
    Ok(())
}
