//! An inbox in a host's own event loop: one descriptor, and the protocol for sleeping on it.
//!
//! The descriptor is an epoll set of three. The device's completion channel reports arrivals on verbs.
//! The inbox's waker reports those in mapped rings, new connections and news of the job. A timer covers
//! what nothing announces.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use rustix::event::epoll;
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use super::{Drainer, Inbox, InboxState};
use crate::completion::refuse_in_handler;
use crate::engine::Core;
use crate::{Context, Error, Progress, Result};

/// A sender has no fence, so it can miss a request that is made while its record is in its store
/// buffer. By this long after the request, such a record shows.
const GRACE: Duration = Duration::from_millis(1);
/// Held-up work is looked at after an eighth of the time that it has stood still, within these.
const SHORTEST_RETRY: Duration = Duration::from_micros(50);
const LONGEST_RETRY: Duration = Duration::from_millis(10);

/// A descriptor for `poll` or `epoll` that becomes readable when its [`Inbox`] needs attention.
///
/// ```
/// # let engine = tagwire::Engine::start()?;
/// # fn poll_readable(_: &impl std::os::fd::AsFd) {}
/// let inbox = engine.inbox(0)?;
/// let (mut queue, mut listener) = (inbox.queue(0, 64)?, inbox.listen()?);
/// # engine.context()?.send(0, 0, b"stop")?;
/// loop {
///     while let Some(message) = queue.try_receive() {
///         if message.bytes() == b"stop" {
///             return Ok(());
///         }
///     }
///     if listener.arm()? {
///         poll_readable(&listener);
///     }
/// }
/// # Ok::<(), tagwire::Error>(())
/// ```
pub struct Listener {
    inbox: Inbox,
    set: OwnedFd,
    timer: OwnedFd,
    is_timer_set: bool,
    /// The channel is made for the first queue pair.
    has_channel: bool,
    /// The inbox's count at the last call, and when that last changed.
    delivered: usize,
    idle_since: Option<Duration>,
    /// The end of the newest request's [`GRACE`].
    look_again_at: Duration,
}

fn add(set: &OwnedFd, descriptor: impl AsFd) -> Result<()> {
    epoll::add(set, descriptor, epoll::EventData::new_u64(0), epoll::EventFlags::IN)
        .map_err(Error::system("add to an epoll set"))
}

impl Listener {
    pub(super) fn new(inbox: &Inbox) -> Result<Self> {
        inbox.core.require_unforked()?;
        if inbox.core.settings.progress != Progress::Caller {
            return Err(Error::Misuse(
                "the progress thread drains the inbox; set `progress` to caller to listen to it",
            ));
        }
        let set = epoll::create(epoll::CreateFlags::CLOEXEC)
            .map_err(Error::system("create an epoll set"))?;
        let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)
            .map_err(Error::system("create a timer"))?;
        add(&set, &timer)?;
        add(&set, inbox.state().door.waker.open()?)?;
        // Each would clear the other's wake-ups.
        if inbox.state().has_listener.swap(true, Acquire) {
            return Err(Error::Misuse("the inbox has a listener already"));
        }
        Ok(Self {
            inbox: inbox.clone(),
            set,
            timer,
            is_timer_set: false,
            has_channel: false,
            delivered: 0,
            idle_since: None,
            look_again_at: Duration::ZERO,
        })
    }

    /// Drains the inbox, and returns whether the caller may now sleep until the descriptor is readable.
    ///
    /// False means that something has been delivered since the last call, by any thread: look at the
    /// targets, and call again. After true, any arrival, death or end of the job makes the descriptor
    /// readable until the next call. It can also become readable with nothing to deliver.
    ///
    /// It fails as [`Inbox::progress`] does, and is then not armed.
    pub fn arm(&mut self) -> Result<bool> {
        let Inbox { core, number } = self.inbox.clone();
        core.require_unforked()?;
        refuse_in_handler()?;
        let state = &core.inboxes[number];
        let mut drainer = state.lock_drainer();
        let drainer = drainer.as_mut().ok_or(Core::CLOSED)?;
        // Under traffic this is all, with no system call and no request to the senders.
        drainer.drain(&core);
        let may_sleep =
            drainer.delivered == self.delivered && self.prepare(&core, state, drainer)?;
        if std::mem::replace(&mut self.delivered, drainer.delivered) != drainer.delivered {
            self.idle_since = None;
        }
        // After the wake-ups have been cleared, so that later news leaves one.
        core.job.take_alarm().map(|()| may_sleep)
    }

    fn prepare(&mut self, core: &Core, state: &InboxState, drainer: &mut Drainer) -> Result<bool> {
        let now = core.clock.now();
        state.door.clear_wake_ups();
        if drainer.arrivals.arm_all() {
            self.look_again_at = core.clock.now() + GRACE;
        }
        if let (false, Some(channel)) = (self.has_channel, state.door.channel_descriptor()) {
            add(&self.set, channel)?;
            self.has_channel = true;
        }
        if drainer.drain(core) > 0 || drainer.arrivals.has_more() {
            return Ok(false);
        }
        let idle = now - *self.idle_since.get_or_insert(now);
        let is_sending = drainer.context.as_ref().is_some_and(Context::awaits_anything);
        let retry = (is_sending || drainer.arrivals.is_held_up())
            .then(|| (idle / 8).clamp(SHORTEST_RETRY, LONGEST_RETRY));
        let grace = self.look_again_at.checked_sub(now).filter(|left| !left.is_zero());
        self.set_timer(retry.into_iter().chain(grace).min()).map(|()| true)
    }

    /// Setting it also makes it unreadable.
    fn set_timer(&mut self, after: Option<Duration>) -> Result<()> {
        if std::mem::replace(&mut self.is_timer_set, after.is_some()) || after.is_some() {
            let it_value = after.and_then(|after| after.try_into().ok()).unwrap_or_default();
            let once = Itimerspec { it_interval: Timespec::default(), it_value };
            rustix::time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)
                .map_err(Error::system("set a timer"))?;
        }
        Ok(())
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.set.as_fd()
    }
}

impl AsRawFd for Listener {
    fn as_raw_fd(&self) -> RawFd {
        self.set.as_raw_fd()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.inbox.state().has_listener.store(false, Release);
    }
}
