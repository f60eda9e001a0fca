//! The thread that empties the buffers.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::buffer::Buffer;
use super::timeline::Timeline;
use crate::Result;
use crate::process::{lock, spawn};
use crate::profile::exit::{self, AtExit};

const PERIOD: Duration = Duration::from_millis(10);
/// After a round with this many records it goes on without a pause.
const BUSY: usize = 1 << 13;
/// `exit` may come from a signal handler that has interrupted the holder of a buffer's lock.
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

/// Dropping it completes the file.
pub(super) struct Writer {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    /// By source.
    buffers: boxcar::Vec<Slot>,
    phase: Mutex<Phase>,
    changed: Condvar,
}

/// The writer holds the lock only to swap two lists.
#[derive(Default)]
#[repr(align(128))]
struct Slot(Mutex<Buffer>);

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Phase {
    #[default]
    Running,
    Finishing,
    Finished,
}

impl Writer {
    pub(super) fn start(timeline: Timeline) -> Result<Self> {
        let shared = Arc::<Shared>::default();
        let theirs = shared.clone();
        let thread = Some(spawn("tagwire-trace", move || theirs.write(timeline))?);
        exit::enrol(Arc::<Shared>::downgrade(&shared));
        Ok(Self { shared, thread })
    }

    #[inline]
    pub(super) fn buffer(&self, source: usize) -> MutexGuard<'_, Buffer> {
        loop {
            match self.shared.buffers.get(source) {
                // Not `lock`, which would let the real writer thread sway a simulation.
                Some(slot) => return slot.0.lock().unwrap_or_else(PoisonError::into_inner),
                None => self.shared.grow(source),
            }
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.enter(Phase::Finishing);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    #[cold]
    fn grow(&self, source: usize) {
        let _alone = lock(&self.phase);
        while self.buffers.count() <= source {
            self.buffers.push(Slot::default());
        }
    }

    fn write(&self, mut timeline: Timeline) {
        let (mut records, mut pause, mut is_last) = (Vec::new(), PERIOD, false);
        while !is_last {
            is_last = self.reaches(Phase::Finishing, pause);
            pause = PERIOD;
            for (source, slot) in &self.buffers {
                let dropped = lock(&slot.0).take(&mut records);
                timeline.draw(source, &records, dropped);
                if records.len() >= BUSY {
                    pause = Duration::ZERO;
                }
                records.clear();
            }
        }
        timeline.finish();
        self.enter(Phase::Finished);
    }

    fn enter(&self, next: Phase) {
        let mut phase = lock(&self.phase);
        if *phase < next {
            *phase = next;
            self.changed.notify_all();
        }
    }

    fn reaches(&self, goal: Phase, within: Duration) -> bool {
        let waited = self.changed.wait_timeout_while(lock(&self.phase), within, |now| *now < goal);
        *waited.unwrap_or_else(PoisonError::into_inner).0 >= goal
    }
}

impl AtExit for Shared {
    fn at_exit(&self) {
        self.enter(Phase::Finishing);
        self.reaches(Phase::Finished, EXIT_PATIENCE);
    }
}
