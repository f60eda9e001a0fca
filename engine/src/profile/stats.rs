//! `TAGWIRE_STATS`: a summary of the performance variables when the rank leaves.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::exit::{self, AtExit};
use crate::tool::{
    self, Category, EventType, Registration, Safety, Session, Tools, VariableClass, VariableHandle,
};
use crate::{Error, Rank, Result};

struct Stats {
    rank: Rank,
    /// Each with the value that says nothing happened.
    handles: Vec<(VariableHandle, u64)>,
    is_printed: AtomicBool,
    _session: Session,
}

pub(super) fn start(tools: &Tools) -> Result<Registration> {
    let (session, mut handles) = (tools.session()?, Vec::new());
    for variable in tool::performance_variables() {
        let handle = match session.handle(variable) {
            Err(Error::Unavailable(_)) => continue,
            handle => handle?,
        };
        match variable.class {
            // By the end it has fallen again.
            VariableClass::Level => {}
            VariableClass::LowWatermark => handles.push(handle.read().map(|idle| (handle, idle))?),
            _ => handles.push((handle, 0)),
        }
    }
    session.start()?;
    let is_printed = false.into();
    let stats = Arc::new(Stats { rank: tools.rank(), handles, is_printed, _session: session });
    exit::enrol(Arc::<Stats>::downgrade(&stats));
    let leave = tools.register(EventType::find("leave")?)?;
    leave.set_callback(Safety::ThreadSafe, move |_| stats.at_exit())?;
    Ok(leave)
}

impl Stats {
    fn line(&self, category: &Category) -> Option<String> {
        let figure = |(handle, idle): &(VariableHandle, u64)| {
            let variable = Some(handle.variable()).filter(|it| it.category == *category)?;
            let value = handle.read().ok().filter(|value| value != idle)?;
            Some(match variable.class {
                VariableClass::Timer => {
                    format!("{} {:.1?}", variable.name, Duration::from_nanos(value))
                }
                _ => format!("{} {value}", variable.name),
            })
        };
        let figures: Vec<_> = self.handles.iter().filter_map(figure).collect();
        (!figures.is_empty()).then(|| {
            format!(
                "tagwire stats, rank {}, {}: {}\n",
                self.rank,
                category.name,
                figures.join(", ")
            )
        })
    }
}

impl AtExit for Stats {
    fn at_exit(&self) {
        if !self.is_printed.swap(true, Relaxed) {
            let lines = tool::categories().iter().filter_map(|category| self.line(category));
            super::print(&lines.collect::<String>());
        }
    }
}
