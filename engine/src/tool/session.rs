//! Sessions and their handles. A handle keeps its own start and value, so none disturbs another.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::catalog::Reading;
use super::port::PortCounter;
use super::state::{Count, Gauge, Mark, Tally};
use super::{Call, PerformanceVariable, Tools, VariableClass};
use crate::process::lock;
use crate::{Error, Refused, Result};

/// A set of handles. Dropping it frees them all.
pub struct Session(Arc<Members>);

/// One tool's view of a performance variable. It is allocated stopped. Dropping it frees it.
pub struct VariableHandle {
    state: Arc<State>,
    session: Arc<Members>,
}

struct Members {
    tools: Tools,
    /// Its lock also keeps starts and stops apart.
    handles: Mutex<Vec<Arc<State>>>,
}

struct State {
    variable: &'static PerformanceVariable,
    meter: Meter,
    is_running: AtomicBool,
    is_freed: AtomicBool,
}

enum Meter {
    /// One word, so that a signal handler finds it whole. With [`RUNNING`] it is what to subtract
    /// from the total; without, the value.
    Difference(Total, AtomicU64),
    Level(Arc<Gauge>),
    Watermark(Arc<Gauge>, Arc<Mark>),
}

enum Total {
    Sum(fn(&Tally) -> &Count),
    Port(PortCounter),
}

const RUNNING: u64 = 1 << 63;

impl Session {
    pub(super) fn new(tools: Tools) -> Self {
        Self(Arc::new(Members { tools, handles: Mutex::default() }))
    }

    /// Allocates a handle. It fails with [`Error::Unavailable`] for a counter that the port lacks.
    pub fn handle(&self, variable: &'static PerformanceVariable) -> Result<VariableHandle> {
        let core = &self.0.tools.core;
        self.0.tools.permit(Call::CreateHandle)?;
        let difference = |total| Meter::Difference(total, AtomicU64::new(0));
        let meter = match (variable.reading, variable.class) {
            (Reading::Sum(count), _) => difference(Total::Sum(count)),
            (Reading::Port(names), _) => {
                let nic = core.nic.as_ref().map(|nic| &nic.info);
                difference(Total::Port(PortCounter::open(nic, names)?))
            }
            (Reading::Gauge(gauge), VariableClass::Level) => {
                Meter::Level(gauge(&core.hub.gauges).clone())
            }
            (Reading::Gauge(gauge), class) => {
                let gauge = gauge(&core.hub.gauges);
                Meter::Watermark(gauge.clone(), gauge.mark(class == VariableClass::HighWatermark))
            }
        };
        let (is_running, is_freed) = Default::default();
        let state = Arc::new(State { variable, meter, is_running, is_freed });
        lock(&self.0.handles).push(state.clone());
        Ok(VariableHandle { state, session: self.0.clone() })
    }

    /// Starts all its handles.
    pub fn start(&self) -> Result<()> {
        self.for_each(|state, tools| state.run(true, tools))
    }

    /// Stops all its handles.
    pub fn stop(&self) -> Result<()> {
        self.for_each(|state, tools| state.run(false, tools))
    }

    /// Resets all its handles. Like [`Self::start`], and unlike one handle's reset, it takes a lock.
    pub fn reset(&self) -> Result<()> {
        self.for_each(|state, tools| state.take(true, tools).map(drop))
    }

    /// As dropping it, but fails where that is not allowed and would leak it.
    pub fn free(self) -> Result<(), Refused<Self>> {
        self.0.tools.permit(Call::CreateSession).map_err(|error| Refused { error, value: self })
    }

    fn for_each(&self, work: impl Fn(&State, &Tools) -> Result<()>) -> Result<()> {
        self.0.tools.permit(Call::StartHandle)?;
        lock(&self.0.handles).iter().try_for_each(|state| work(state, &self.0.tools))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        match self.0.tools.permit(Call::CreateSession) {
            Ok(()) => self.0.free(|_| true),
            Err(_) => std::mem::forget(self.0.clone()),
        }
    }
}

impl Members {
    fn free(&self, which: impl Fn(&Arc<State>) -> bool) {
        for state in lock(&self.handles).extract_if(.., |state| which(state)) {
            // Only reading a port can fail, which has no watch to give up.
            let _ = state.run(false, &self.tools);
            state.is_freed.store(true, Relaxed);
        }
    }
}

impl VariableHandle {
    /// What it reads.
    pub fn variable(&self) -> &'static PerformanceVariable {
        self.state.variable
    }

    /// Lets it count, from the value that it has. A level is current whether it runs or not.
    pub fn start(&self) -> Result<()> {
        self.run(true)
    }

    /// Keeps its value as it is.
    pub fn stop(&self) -> Result<()> {
        self.run(false)
    }

    /// Its value.
    pub fn read(&self) -> Result<u64> {
        self.state.take(false, &self.session.tools)
    }

    /// Sets a count to zero, and a watermark to the present level. Returns the value before that, so
    /// that nothing is lost between two periods.
    pub fn reset(&self) -> Result<u64> {
        self.state.take(true, &self.session.tools)
    }

    /// For a counter, an aggregate or a timer, all that has been counted for anyone: since the engine
    /// started, or by the port. For the other classes, as [`Self::read`].
    pub fn total(&self) -> Result<u64> {
        match &self.state.meter {
            Meter::Difference(total, _) => total.read(&self.session.tools),
            _ => self.read(),
        }
    }

    /// As dropping it, but fails where that is not allowed and would leak it.
    pub fn free(self) -> Result<(), Refused<Self>> {
        let permission = self.session.tools.permit(Call::CreateHandle);
        permission.map_err(|error| Refused { error, value: self })
    }

    fn run(&self, is_on: bool) -> Result<()> {
        self.session.tools.permit(Call::StartHandle)?;
        let _turn = lock(&self.session.handles);
        self.state.run(is_on, &self.session.tools)
    }
}

impl Drop for VariableHandle {
    fn drop(&mut self) {
        match self.session.tools.permit(Call::CreateHandle) {
            Ok(()) => self.session.free(|state| Arc::ptr_eq(state, &self.state)),
            Err(_) => std::mem::forget((self.state.clone(), self.session.clone())),
        }
    }
}

impl State {
    fn require_session(&self) -> Result<()> {
        let freed = Error::Misuse("the handle's session has been freed");
        if self.is_freed.load(Relaxed) { Err(freed) } else { Ok(()) }
    }

    fn run(&self, is_on: bool, tools: &Tools) -> Result<()> {
        self.require_session()?;
        if self.is_running.load(Relaxed) == is_on {
            return Ok(());
        }
        match &self.meter {
            // The value and what to subtract add up to the total.
            Meter::Difference(total, word) => {
                total.update(word, tools, |total, old| {
                    (total.wrapping_sub(old) & !RUNNING) | (!old & RUNNING)
                })?;
            }
            Meter::Watermark(gauge, mark) => gauge.follow(mark, is_on),
            Meter::Level(_) => {}
        }
        self.is_running.store(is_on, Relaxed);
        if self.variable.needs_watch {
            tools.core.count_watcher(is_on);
        }
        Ok(())
    }

    fn take(&self, resets: bool, tools: &Tools) -> Result<u64> {
        self.require_session()?;
        Ok(match &self.meter {
            Meter::Difference(total, word) => {
                let (total, old) = total.update(word, tools, |total, old| match old & RUNNING {
                    _ if !resets => old,
                    0 => 0,
                    _ => total | RUNNING,
                })?;
                if old & RUNNING == 0 { old } else { total.wrapping_sub(old) & !RUNNING }
            }
            Meter::Level(gauge) => gauge.level(),
            Meter::Watermark(gauge, mark) if resets => mark.restart(gauge),
            Meter::Watermark(_, mark) => mark.value(),
        })
    }
}

impl Total {
    fn read(&self, tools: &Tools) -> Result<u64> {
        match self {
            Self::Sum(count) => Ok(tools.core.hub.sum(*count)),
            Self::Port(counter) => counter.read(),
        }
    }

    /// Returns the total and the word that it was read after, so it is never the older of the two.
    fn update(
        &self,
        word: &AtomicU64,
        tools: &Tools,
        new: impl Fn(u64, u64) -> u64,
    ) -> Result<(u64, u64)> {
        use std::sync::atomic::Ordering::{AcqRel, Acquire};
        loop {
            let old = word.load(Acquire);
            let total = self.read(tools)?;
            if word.compare_exchange(old, new(total, old), AcqRel, Acquire).is_ok() {
                return Ok((total, old));
            }
        }
    }
}
