//! Blocking: what a wait drives, how long it may take, and the loop behind every wait.

mod compare;
mod rotation;
mod set;
mod word;

use std::time::Duration;

pub use compare::Compare;
pub(crate) use rotation::Rotation;
pub use set::WaitSet;

use crate::clock::Backoff;
use crate::completion::refuse_in_handler;
use crate::engine::Core;
use crate::{Context, Result, Wakeup};

/// How to wait: which contexts to drive meanwhile, and for how long.
///
/// Waits take anything that converts: `&mut context`, a timeout, `&wakeup`, or `()` for none.
///
/// ```
/// # use std::time::Duration;
/// # use tagwire::{Compare, Engine, Error, Wait};
/// # let engine = Engine::start()?;
/// # let (mut context, region) = (engine.context()?, engine.allocate(8)?);
/// let wait = Wait::default().driving(&mut context).timeout(Duration::from_millis(1));
/// assert_eq!(region.wait_until(0, Compare::Equal, 1, wait), Err(Error::TimedOut));
/// # Ok::<(), Error>(())
/// ```
#[derive(Default)]
pub struct Wait<'a> {
    // Apart, so that the usual case allocates nothing.
    first: Option<&'a mut Context>,
    others: Vec<&'a mut Context>,
    timeout: Option<Duration>,
    wakeup: Option<&'a Wakeup>,
}

/// What one look at a wait's condition found.
pub(crate) enum Poll<T> {
    Ready(T),
    Advanced,
    Idle,
}

impl<T> From<Option<T>> for Poll<T> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Idle, Self::Ready)
    }
}

/// After this long with nothing to do, a wait asks whether it is in vain. Until then another thread of
/// this rank may still be delivering what the last peer sent.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);
/// Enough to deliver all that a dead peer had sent.
const LOOKS_AFTER_ALARM: u32 = 64;

impl<'a> Wait<'a> {
    /// Also drives this context and its inbox.
    #[inline]
    pub fn driving(mut self, context: &'a mut Context) -> Self {
        self.others.extend(self.first.replace(context));
        self
    }

    /// Gives up with [`Error::TimedOut`](crate::Error::TimedOut) after this long, cancelling nothing.
    #[inline]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Gives up with [`Error::Woken`](crate::Error::Woken) once `wakeup` is woken, cancelling nothing.
    #[inline]
    pub fn woken_by(mut self, wakeup: &'a Wakeup) -> Self {
        self.wakeup = Some(wakeup);
        self
    }

    #[inline(always)]
    pub(crate) fn first_context(&mut self) -> Option<&mut Context> {
        self.first.as_deref_mut()
    }

    #[inline]
    pub(crate) fn contexts(&mut self) -> impl Iterator<Item = &mut Context> {
        self.first.iter_mut().chain(&mut self.others).map(|context| &mut **context)
    }

    #[inline(never)]
    fn drive(&mut self) -> usize {
        let first = self.first.as_deref_mut().map_or(0, Context::drive);
        self.others.iter_mut().fold(first, |count, context| count + context.drive())
    }

    /// Looks for about a microsecond, if there is nothing to drive meanwhile. Most answers come within a
    /// cache miss, and a loop that does nothing else sees those soonest.
    #[inline(always)]
    pub(crate) fn glance<T>(&self, core: &Core, look: impl Fn() -> Option<T>) -> Result<Option<T>> {
        const LOOKS: usize = 32;
        core.require_unforked()?;
        refuse_in_handler()?;
        if self.first.is_none() && self.timeout.is_none_or(|timeout| timeout >= PATIENCE) {
            for _ in 0..LOOKS {
                if let seen @ Some(_) = look() {
                    return Ok(seen);
                }
                // Without it we would take the line back before the writer is done.
                std::hint::spin_loop();
            }
        }
        Ok(None)
    }

    #[inline]
    pub(crate) fn until<T>(
        &mut self,
        core: &Core,
        mut look: impl FnMut() -> Result<Poll<T>>,
    ) -> Result<T> {
        core.require_unforked()?;
        refuse_in_handler()?;
        let mut backoff = Backoff::new(self.timeout);
        let mut alarmed_looks = 0;
        loop {
            // Read first: what arrived before the bad news still ends the wait well.
            let is_alarmed = core.job.is_alarmed();
            let drove = self.first.is_some() && self.drive() > 0;
            let worked = match look()? {
                Poll::Ready(value) => return Ok(value),
                Poll::Advanced => true,
                Poll::Idle => drove,
            };
            // Not as work: a peer that keeps asking must not hide that the wait is in vain.
            if core.serve_requests() {
                backoff.stay_awake(core.server.served_at());
            }
            // Traffic from the living must not hide a death for ever.
            alarmed_looks += u32::from(is_alarmed);
            if is_alarmed && (!worked || alarmed_looks > LOOKS_AFTER_ALARM) {
                core.job.take_alarm()?;
            }
            if backoff.idle(&*core.clock) > PATIENCE {
                core.job.require_company()?;
                // It may be waiting for the answer to a lost operation.
                self.contexts().try_for_each(|context| context.require_nothing_lost())?;
            }
            backoff.pause_unless(self.wakeup, &*core.clock, worked)?;
        }
    }
}

impl From<()> for Wait<'_> {
    #[inline]
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl<'a> From<&'a mut Context> for Wait<'a> {
    #[inline]
    fn from(context: &'a mut Context) -> Self {
        Self::default().driving(context)
    }
}

impl<'a> From<&'a Wakeup> for Wait<'a> {
    #[inline]
    fn from(wakeup: &'a Wakeup) -> Self {
        Self::default().woken_by(wakeup)
    }
}

impl From<Duration> for Wait<'_> {
    #[inline]
    fn from(timeout: Duration) -> Self {
        Self::default().timeout(timeout)
    }
}
